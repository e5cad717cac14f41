package wsn

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/wsn/topic"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

const (
	faultUnavailable = "r:ResourceUnavailable"
	// maxComponents bounds the properties that one request reads, or its changes.
	maxComponents = 100
)

// properties holds the elements of each property that a resource may have, by
// its written name.
type properties map[string]markup

var producerProperties = sync.OnceValue(func() properties {
	p := properties{
		"wsnt:TopicExpression":    "",
		"wstop:TopicSet":          "",
		"wsnt:FixedTopicSet":      tag("wsnt:FixedTopicSet").Text("false"),
		"br:RequiresRegistration": tag("br:RequiresRegistration").Text("false"),
	}
	for _, dialect := range topic.Dialects() {
		p["wsnt:TopicExpressionDialect"] += tag("wsnt:TopicExpressionDialect").Text(string(dialect))
	}
	for _, level := range subscription.Levels() {
		p["tw:"+continuityPolicy] += continuityElement(level, changeable)
	}
	return p
})

// producerDocument is what a ProducerProperties filter tests. Its root has the
// standard name, so that filters written for other producers work.
var producerDocument = sync.OnceValue(func() *xmltree.Node {
	p := producerProperties()
	root, err := xmltree.Parse(string(tag("wsnt:NotificationProducerRP", declarations()...).With(
		p["wsnt:FixedTopicSet"], p["wsnt:TopicExpressionDialect"], p["br:RequiresRegistration"], p["tw:"+continuityPolicy])))
	if err != nil {
		panic(err)
	}
	return root
})

func subscriptionProperties(spec *subscription.Spec, created int64, base string) properties {
	return properties{
		propertyConsumer:     consumerElement(spec.Consumer, base),
		propertyFilter:       filterElement(spec.Filter),
		propertyPolicy:       policyElement(spec.Policy),
		"wsnt:CreationTime":  tag("wsnt:CreationTime").Text(dateTime(time.Unix(0, created))),
		"rl:CurrentTime":     tag("rl:CurrentTime").Text(dateTime(present())),
		"rl:TerminationTime": expiry("rl:TerminationTime", spec.Policy.Expires),
	}
}

func (s *service) propertiesOf(q *request) (properties, error) {
	switch q.target {
	case atSubscription:
		status, err := s.broker.Get(q.Context(), q.name)
		return subscriptionProperties(&status.Spec, status.Created, q.base), err
	case atRegistration:
		return s.registrationProperties(q)
	default:
		return producerProperties(), nil
	}
}

// find returns the written name of a property that the resource may have.
func (p properties) find(name xmltree.Name) (string, error) {
	property := written(name)
	if _, legal := p[property]; !legal {
		return "", refuse(faultInvalidProperty, "this resource has no property %.200s; it has %s",
			property, strings.Join(slices.Sorted(maps.Keys(p)), ", "))
	}
	return property, nil
}

// resolve is find for a QName that stands in an element.
func (p properties) resolve(scope *xmltree.Node, text string) (string, error) {
	name, err := scope.Resolve(text)
	if err != nil {
		return "", refuse(faultInvalidProperty, "%v", err)
	}
	if name == (xmltree.Name{Space: spaceBase, Local: continuityPolicy}) || name == (xmltree.Name{Local: continuityPolicy}) {
		name.Space = spaceTidings
	}
	return p.find(name)
}

func (s *service) getProperty(q *request) (markup, error) {
	return s.readProperties(q, []*xmltree.Node{q.body})
}

func (s *service) getProperties(q *request) (markup, error) {
	names := slices.Collect(q.body.Elements())
	if len(names) == 0 || len(names) > maxComponents {
		return "", refuse(faultInvalidProperty, "%s takes 1 to %d ResourceProperty elements", q.body.Local, maxComponents)
	}
	return s.readProperties(q, names)
}

func (s *service) readProperties(q *request, names []*xmltree.Node) (markup, error) {
	p, err := s.propertiesOf(q)
	if err != nil {
		return "", err
	}
	var values []markup
	for _, name := range names {
		property, err := p.resolve(name, name.Text())
		if err != nil {
			return "", err
		}
		values = append(values, p[property])
	}
	return xmltree.Join(values), nil
}
