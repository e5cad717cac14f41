package wsn

import (
	"strings"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	faultRegistration = "br:PublisherRegistrationFailed"
	faultRejected     = "br:PublisherRegistrationRejected"
)

// resourceKind is for the address of a pull point or a registration.
func (t target) resourceKind() broker.ResourceKind {
	if t == atRegistration {
		return broker.Registration
	}
	return broker.PullPoint
}

func unknownResource(q *request) error {
	return refuse(faultUnknownResource, "there is nothing at %.200q: it never existed, has expired or was destroyed", q.URL.Path)
}

// resource returns the stored value of the pull point or registration addressed.
func (s *service) resource(q *request) (string, error) {
	stored, found, err := s.broker.Resource(q.Context(), q.target.resourceKind(), q.name)
	if err == nil && !found {
		err = unknownResource(q)
	}
	return stored.Value, err
}

func (s *service) destroyResource(q *request) (markup, error) {
	if _, err := s.resource(q); err != nil {
		return "", err
	}
	return "", s.broker.PutResource(q.Context(), q.target.resourceKind(), q.name, broker.Resource{})
}

// register stores the time, a space, and the request.
func (s *service) register(q *request) (markup, error) {
	for part := range q.body.Elements() {
		if err := checkRegistration(part); err != nil {
			return "", err
		}
	}
	name, now := newName("publisher-"), present()
	expires, err := readExpiry(q.body.Child(spaceBrokered, "InitialTerminationTime"), now, faultInitialTime)
	if err != nil {
		return "", err
	}
	err = s.broker.PutResource(q.Context(), broker.Registration, name, broker.Resource{Value: dateTime(now) + " " + string(q.body.Detach()), Expires: expires})
	return reference("br:PublisherRegistrationReference", atRegistration.address(q.base, name)) +
		reference("br:ConsumerReference", atBroker.address(q.base, "")), err
}

func checkRegistration(part *xmltree.Node) error {
	switch text := part.Text(); {
	case part.Local == "Demand" && xmltree.IsTrue(text):
		return refuse(faultRejected, "publishing on demand is not offered; register with Demand false, and send Notify at any time")
	case part.Local == "Demand" && text != "" && text != "false" && text != "0":
		return refuse(faultRegistration, "Demand is true or false, not %.40q", text)
	case part.Local == "Topic":
		if err := new(filter).readTopics(part); err != nil {
			return refuse(faultInvalidTopic, "%v", err) // no fault for dialects is declared here
		}
	}
	return nil
}

func (s *service) registrationProperties(q *request) (properties, error) {
	stored, err := s.resource(q)
	if err != nil {
		return nil, err
	}
	created, source, _ := strings.Cut(stored, " ")
	registration, err := xmltree.Parse(source)
	p := properties{
		"br:PublisherReference": "",
		"br:Topic":              "",
		"br:Demand":             tag("br:Demand").Text("false"),
		"br:CreationTime":       tag("br:CreationTime").Text(created),
	}
	for part := range registration.Elements() {
		if name := written(part.Name); name == "br:PublisherReference" || name == "br:Topic" {
			p[name] += part.Detach()
		}
	}
	return p, err
}
