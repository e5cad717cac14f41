package message

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"

	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/topic"
)

// FromEvent returns a publication as MQTT subscribers get it, or false if it has no valid topic.
// The message's byte slices may share the event's memory.
//
// One that did not come by MQTT has QoS 2, so that the subscription's decides.
func FromEvent(e publication.Event) (m Message, ok bool) {
	if o := origin.Parse(e.Origin); o.Kind == origin.MQTT {
		ok = m.decode(e.Data, o.Body)
	} else {
		ok = m.adopt(e.Data)
	}
	if m.Time = e.Time; m.ExpirySeconds.Set {
		// The wait at other sites counts too.
		if source, _ := origin.SourceOf(e.Origin, origin.Source{}); source.Site != "" {
			m.Time = min(m.Time, source.Time)
		}
	}
	return m, ok
}

// Retains reports whether an Event.Origin is that of a message with the retain flag. It is cheap enough to ask of every publication.
func Retains(stored []byte) bool {
	o := origin.Parse(stored)
	return o.Kind == origin.MQTT && len(o.Body) > 0 && o.Body[0]&flagRetain != 0
}

// decode reads what Encode wrote. The data must be validated JSON, but the two need not belong together.
func (m *Message) decode(data, body []byte) bool {
	if len(body) == 0 || body[0]&flagsQoS > 2 || !bytes.HasPrefix(data, []byte(beforeTopic+`"`)) {
		return false
	}
	flags, body := body[0], body[1:]
	m.QoS, m.Retain = flags&flagsQoS, flags&flagRetain != 0
	if flags&flagSender != 0 {
		if len(body) < 8 {
			return false
		}
		m.Sender, body = binary.LittleEndian.Uint64(body), body[8:]
	}
	if flags&flagProperties != 0 {
		var err error
		if m.Properties, body, err = packet.CutProperties(body); err != nil {
			return false
		}
	}
	topicEnd, _ := publication.SkipString(data, len(beforeTopic))
	m.Topic = string(publication.DecodeString(data[len(beforeTopic):topicEnd], nil))

	f, before := form(flags&flagsForm), beforePayload
	if f == formBase64 {
		before = beforeBase64
	}
	if !bytes.HasPrefix(data[topicEnd:], []byte(before)) {
		return false
	}
	start, end := topicEnd+len(before), len(data)-1
	if len(m.User) > 0 {
		end = publication.SkipValue(data, start)
	}
	ok := true
	switch value := data[start:end:end]; f {
	case formJSON:
		m.Payload = value
	case formText:
		m.Payload, ok = textOf(value)
	case formBase64:
		m.Payload, ok = bytesOf(value)
	case formKept:
		m.Payload = body
	}
	return ok
}

// adopt makes a message of a publication from another front end.
func (m *Message) adopt(data []byte) bool {
	name, _ := textOf(publication.Field(data, topicKey))
	if m.Topic, m.QoS = string(name), 2; !validTopic(m.Topic) {
		return false
	}
	var ok bool
	if value := publication.Field(data, payloadKey); value != nil {
		if m.Payload, ok = textOf(value); !ok {
			m.Payload = value
		}
	} else if m.Payload, ok = bytesOf(publication.Field(data, base64Key)); !ok {
		m.Payload = data
	}
	return true
}

func validTopic(name string) bool { return topic.ValidName(name) && packet.Printable(name) }

// textOf returns the text of JSON that is one string.
func textOf(value []byte) ([]byte, bool) {
	if len(value) == 0 || value[0] != '"' {
		return nil, false
	}
	if end, _ := publication.SkipString(value, 0); end != len(value) {
		return nil, false
	}
	return publication.DecodeString(value, nil), true
}

// bytesOf returns the bytes of JSON that is one string of base64.
func bytesOf(value []byte) ([]byte, bool) {
	text, isText := textOf(value)
	decoded, err := base64.StdEncoding.AppendDecode(nil, text)
	return decoded, isText && err == nil
}
