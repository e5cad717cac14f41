package message

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
)

// An Encoder turns messages into publications, and reuses its memory. The zero Encoder is ready.
type Encoder struct {
	data, body, properties []byte
	validator              publication.Validator
}

var encoders = sync.Pool{New: func() any { return new(Encoder) }}

// Encode is Encoder.Encode into memory of its own.
func Encode(m *Message) (data []byte, o origin.Origin, err error) {
	e := encoders.Get().(*Encoder)
	defer encoders.Put(e)
	data, o, err = e.Encode(m)
	o.Body = bytes.Clone(o.Body)
	return bytes.Clone(data), o, err
}

// Encode returns a message's validated, compact JSON and its origin, which last until the next call.
// The message's strings must be valid, as those of a decoded packet are. The only error is publication.ErrTooLarge.
func (e *Encoder) Encode(m *Message) (data []byte, o origin.Origin, err error) {
	e.properties = appendUserProperties(e.properties[:0], m.User)
	e.data = publication.AppendString(append(e.data[:0], beforeTopic...), m.Topic)
	f := e.addPayload(m.Payload, publication.MaxBytes-len(e.properties)-len("}"))
	e.data = append(append(e.data, e.properties...), '}')
	e.body = m.appendOrigin(e.body[:0], f)
	if len(e.data) > publication.MaxBytes || len(m.Payload) > publication.MaxBytes {
		return nil, origin.Origin{}, publication.ErrTooLarge
	}
	return e.data, origin.Origin{Kind: origin.MQTT, Body: e.body}, nil
}

// addPayload adds the payload to e.data, in the first form that it has and that keeps e.data within maxBytes.
func (e *Encoder) addPayload(payload []byte, maxBytes int) form {
	start := len(e.data)
	if value := e.compact(payload); value != nil {
		if e.data = append(append(e.data[:start], beforePayload...), value...); len(value) == len(payload) {
			return formJSON
		}
		return formKept
	}
	if utf8.Valid(payload) {
		// Escapes can make text six times as long.
		if e.data = publication.AppendString(append(e.data[:start], beforePayload...), string(payload)); len(e.data) <= maxBytes {
			return formText
		}
	}
	e.data = append(base64.StdEncoding.AppendEncode(append(e.data[:start], beforeBase64+`"`...), payload), '"')
	return formBase64
}

// compact returns the payload as compact JSON, or nil unless it is one value that a publication may hold.
func (e *Encoder) compact(payload []byte) []byte {
	if len(payload) == 0 || strings.IndexByte("{[\"-0123456789tfn \t\r\n", payload[0]) < 0 {
		return nil
	}
	const wrapper = `{"":`
	e.body = append(append(append(e.body[:0], wrapper...), payload...), '}')
	object, _, err := e.validator.Compact(e.body)
	// A payload such as 1,"topic":"x" is valid here too, and must not add members.
	if err != nil || publication.SkipValue(object, len(wrapper)) != len(object)-1 {
		return nil
	}
	return object[len(wrapper) : len(object)-1]
}

// appendUserProperties appends the member "properties", in which a name that repeats has an array.
func appendUserProperties(dst []byte, user []packet.UserProperty) []byte {
	if len(user) == 0 {
		return dst
	}
	values := make(map[string][]string, len(user))
	for _, p := range user {
		values[p.Name] = append(values[p.Name], p.Value)
	}
	dst = append(dst, beforeProperties+"{"...)
	for _, p := range user {
		if all, first := values[p.Name]; first {
			dst = append(appendValues(append(publication.AppendString(dst, p.Name), ':'), all), ',')
			delete(values, p.Name)
		}
	}
	return append(dst[:len(dst)-1], '}')
}

func appendValues(dst []byte, values []string) []byte {
	if len(values) == 1 {
		return publication.AppendString(dst, values[0])
	}
	dst = append(dst, '[')
	for _, value := range values {
		dst = append(publication.AppendString(dst, value), ',')
	}
	return append(dst[:len(dst)-1], ']')
}

// appendOrigin appends the body of the message's origin.
func (m *Message) appendOrigin(dst []byte, f form) []byte {
	flags := len(dst)
	if dst = append(dst, m.QoS|byte(f)); m.Retain {
		dst[flags] |= flagRetain
	}
	if m.Sender != 0 {
		dst[flags] |= flagSender
		dst = binary.LittleEndian.AppendUint64(dst, m.Sender)
	}
	properties := &m.Properties
	if with := properties.Append(dst); len(with) > len(dst)+1 { // more than their length
		dst = with
		dst[flags] |= flagProperties
	}
	if f == formKept {
		dst = append(dst, m.Payload...)
	}
	return dst
}
