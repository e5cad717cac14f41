package wsn

import (
	"bytes"
	"strings"

	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/wsn/payload"
	"github.com/tidings/tidings/internal/wsn/topic"
)

// The body of a SOAP origin holds these parts of a NotificationMessage, in this order,
// with NUL between them, which XML cannot contain.
const (
	// originRecipient is the pull point that the message was sent to, if any.
	originRecipient = iota
	originTopic
	// originPrefix is the publisher's prefix for the topic. Consumers that
	// compare topics as text, as many do, need it.
	originPrefix
	originProducer
	originPayload
	originPartCount
)

type originParts [originPartCount]string

func (p originParts) encode() origin.Origin {
	return origin.Origin{Kind: origin.SOAP, Body: []byte(strings.Join(p[:], "\x00"))}
}

func cameAsXML(e publication.Event) bool { return origin.Parse(e.Origin).Kind == origin.SOAP }

// originPart returns nil for an event that did not come as XML.
func originPart(e publication.Event, place int) (part []byte) {
	if o := origin.Parse(e.Origin); o.Kind == origin.SOAP {
		for rest := o.Body; place >= 0; place-- {
			part, rest, _ = bytes.Cut(rest, []byte{0})
		}
	}
	return part
}

// isDirect reports whether an event was sent straight to a pull point.
func isDirect(e publication.Event) bool { return len(originPart(e, originRecipient)) > 0 }

func topicOf(e publication.Event) topic.Topic {
	if !cameAsXML(e) {
		return payload.TopicOf(e.Data)
	}
	return topic.FromString(string(originPart(e, originTopic)))
}

// payloadOf returns any event as one element. If it cannot be mapped to XML,
// that is a tw:Publication with its JSON, and faithful is false.
func payloadOf(e publication.Event) (element markup, faithful bool) {
	if cameAsXML(e) {
		return markup(originPart(e, originPayload)), true
	}
	if element, faithful = payload.ToXML(e.Data); !faithful {
		element = tag("tw:Publication").Text(string(e.Data))
	}
	return element, faithful
}
