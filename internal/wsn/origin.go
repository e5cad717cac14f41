package wsn

import (
	"bytes"
	"strings"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/wsn/payload"
	"github.com/tidings/tidings/internal/wsn/topic"
)

// An Event.Origin holds these parts of a NotificationMessage, in this order,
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
	originParts
)

type origin [originParts]string

func (o origin) encode() []byte { return []byte(strings.Join(o[:], "\x00")) }

// originPart returns "" for an event that did not come as XML.
func originPart(e publication.Event, place int) string {
	var part []byte
	for rest := e.Origin; place >= 0; place-- {
		part, rest, _ = bytes.Cut(rest, []byte{0})
	}
	return string(part)
}

func isDirect(e publication.Event) bool { return len(e.Origin) > 0 && e.Origin[0] != 0 }

func topicOf(e publication.Event) topic.Topic {
	if len(e.Origin) == 0 {
		return payload.TopicOf(e.Data)
	}
	return topic.FromString(originPart(e, originTopic))
}

// payloadOf returns any event as one element. If it cannot be mapped to XML,
// that is a tw:Publication with its JSON, and faithful is false.
func payloadOf(e publication.Event) (element markup, faithful bool) {
	if len(e.Origin) > 0 {
		return markup(originPart(e, originPayload)), true
	}
	if element, faithful = payload.ToXML(e.Data); !faithful {
		element = tag("tw:Publication").Text(string(e.Data))
	}
	return element, faithful
}
