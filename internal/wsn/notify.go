package wsn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/wsn/payload"
	"github.com/tidings/tidings/internal/wsn/topic"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	faultManyTopics = "wsnt:MultipleTopicsSpecified"
	faultNoMessage  = "wsnt:NoCurrentMessageOnTopic"
)

// notify stores all of a request's messages or none, before it is answered.
func (s *service) notify(q *request) (markup, error) {
	id, err := broker.ParseRequestID(q.Header.Get)
	if err != nil {
		return "", err
	}
	var batch broker.Batch
	if err := q.readMessages(&batch); err != nil {
		return "", err
	}
	if q.target == atPullPoint {
		err = s.openDirect(q)
	} else {
		err = s.refuseLoop(q)
	}
	if err == nil {
		_, err = s.broker.Publish(q.Context(), &batch, id)
	}
	return "", err
}

// refuseLoop catches a delivery that comes back under another of the broker's hosts.
func (s *service) refuseLoop(q *request) error {
	name, id, marked := strings.Cut(q.Header.Get(senderHeader), " ")
	if !marked {
		return nil
	}
	if own, _ := s.broker.HasSubscription(q.Context(), name, id); own { // Publish reports any error
		return refuse("", "the subscription %s delivers to its own broker, so each message would come back for ever", name)
	}
	return nil
}

// A message is one that is being published.
type message struct {
	origin  originParts
	topic   topic.Topic
	payload *xmltree.Node
}

func (q *request) readMessages(batch *broker.Batch) error {
	if q.sendsRaw() {
		return message{payload: q.body}.addTo(batch, q.name)
	}
	for element := range q.body.Elements() {
		if element.Local != "NotificationMessage" && element.Space != spaceBase && element.Space != "" {
			continue
		}
		m, err := readMessage(element)
		if err == nil {
			err = m.addTo(batch, q.name)
		}
		if err != nil {
			f := asFault(err, "")
			f.description = fmt.Sprintf("message %d: %s; nothing was published", batch.Len()+1, f.description)
			return f
		}
	}
	if batch.Len() == 0 {
		return refuse("", "Notify needs at least one wsnt:NotificationMessage")
	}
	return nil
}

func readMessage(element *xmltree.Node) (m message, err error) {
	if !element.Is(spaceBase, "NotificationMessage") {
		return m, refuse("", "Notify holds wsnt:NotificationMessage, not %.200s", element.Name)
	}
	parts, err := fields(element, "SubscriptionReference", "Topic", "ProducerReference", "Message")
	if err != nil {
		return m, refuse("", "%v", err)
	}
	if m.payload = parts["Message"].Only(); m.payload == nil || parts["Message"].Text() != "" {
		return m, refuse("", "a wsnt:Message is needed, with exactly one element in it and no text around that")
	}
	// One without an address would make every delivery invalid.
	if producer := parts["ProducerReference"]; producer.Child(spaceAddressing, "Address") != nil {
		m.origin[originProducer] = string(producer.Detach())
	}
	named := parts["Topic"]
	if named == nil {
		return m, nil
	}
	// One topic reads the same in every dialect, and publishers mislabel them.
	expression, err := parseTopics(named, topic.Full)
	if err != nil {
		return m, err
	}
	if m.topic = expression.Published(); m.topic == nil {
		return m, refuse(faultManyTopics, "a message has one topic, so %.100q cannot have *, // or |", named.Text())
	}
	if m.origin[originTopic] = m.topic.String(); m.topic[0].Space != "" {
		m.origin[originPrefix], _, _ = strings.Cut(named.Text(), ":")
	}
	return m, nil
}

func (m message) addTo(batch *broker.Batch, pullPoint string) error {
	m.origin[originRecipient], m.origin[originPayload] = pullPoint, string(m.payload.Detach())
	data, err := publication.AppendJSON(nil, payload.ToJSON(m.payload, m.topic))
	switch {
	case errors.Is(err, publication.ErrTooLarge):
		return problem.New(problem.TooLarge, "as JSON, %w", err)
	case err != nil:
		return refuse("", "as JSON, the payload cannot be a publication: %v", err)
	case pullPoint != "":
		data = directStub(pullPoint)
	}
	return batch.AddWithOrigin(data, m.origin.encode())
}

func (s *service) currentMessage(q *request) (markup, error) {
	named := q.body.Child(spaceBase, "Topic")
	if named == nil {
		return "", refuse(faultInvalidTopic, "GetCurrentMessage needs a wsnt:Topic")
	}
	var f filter
	if err := f.readTopics(named); err != nil {
		return "", err
	}
	t := f.topics[0].Single()
	if t == nil {
		return "", refuse(faultManyTopics, "GetCurrentMessage takes one topic, so %.100q cannot have *, // or |", named.Text())
	}
	// A publication is on the topic if a subscription to that would get it.
	outline, err := f.text()
	if err != nil {
		return "", err
	}
	event, found, err := s.broker.Latest(q.Context(), outline, f.passesWithoutXPath)
	switch {
	case err != nil:
		return "", err
	case !found:
		return "", refuse(faultNoMessage, "the broker holds no message on the topic %.200s", t)
	}
	return currentPayload(event), nil
}

// currentPayload wraps what the OASIS schema does not allow in a GetCurrentMessageResponse:
// an element in no namespace, as those mapped from JSON are, or in the schema's own.
func currentPayload(e publication.Event) markup {
	element, faithful := payloadOf(e)
	if !faithful {
		return element // a tw:Publication
	}
	if cameAsXML(e) {
		if root, err := xmltree.Parse(string(element)); err == nil && root.Space != "" && root.Space != spaceBase {
			return element
		}
	}
	return tag("tw:Payload").With(element)
}
