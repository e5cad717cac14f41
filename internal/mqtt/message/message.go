// Package message turns MQTT's messages into publications, and publications into messages.
//
// A message's JSON is
//
//	{"topic": …, "payload" or "payload_base64": …, "properties": {…}}
//
// and the body of its origin has the rest:
//
//	flags (1 byte) | sender (8 bytes, if flagged) | properties (as in MQTT 5, if flagged) | payload (if kept)
//
// The payload is kept there only if the JSON cannot give it back, which is when it is JSON with white space.
package message

import (
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/mqtt/packet"
)

// A Message is what a client published, or what a publication from elsewhere is to subscribers.
type Message struct {
	Topic   string
	Payload []byte
	QoS     uint8
	Retain  bool
	// Sender is SenderOf the session that published it, for subscriptions that leave out their own. It may be 0.
	Sender uint64
	// Time is when it was first stored, at any site, in Unix nanoseconds. Only FromEvent sets it.
	Time int64
	packet.Properties
}

// SenderOf returns the number that stands for a session in its messages. It is never 0.
func SenderOf(tokenName, clientID string) uint64 {
	return max(1, xxh3.HashStringSeed(clientID, xxh3.HashString(tokenName)))
}

// FromPublish returns the message of a packet whose topic is not an alias. It shares the packet's memory.
func FromPublish(p *packet.Publish, sender uint64) Message {
	return Message{Topic: p.Topic, Payload: p.Payload, QoS: p.QoS, Retain: p.Retain, Sender: sender, Properties: p.Properties}
}

// FromWill returns a will's message. It shares the will's memory.
func FromWill(w *packet.Will, sender uint64) Message {
	return Message{Topic: w.Topic, Payload: w.Payload, QoS: w.QoS, Retain: w.Retain, Sender: sender, Properties: w.Properties}
}

// ExpiresAt returns the time from which the message is not to be sent, if it has one.
func (m *Message) ExpiresAt() (unixNanos int64, expires bool) {
	// An interval of 0 would let nobody have it, so it lasts as long as any that rounds down to 0.
	return m.Time + int64(max(m.ExpirySeconds.Value, 1))*int64(time.Second), m.ExpirySeconds.Set
}

// Expired reports whether the message has waited too long.
func (m *Message) Expired(nowUnixNanos int64) bool {
	at, expires := m.ExpiresAt()
	return expires && nowUnixNanos >= at
}

// Publish returns the message as a packet, with its expiry less the whole seconds that it has waited.
// The QoS and the retain flag are the publisher's, for the caller to lower.
func (m *Message) Publish(nowUnixNanos int64) packet.Publish {
	p := packet.Publish{Topic: m.Topic, Payload: m.Payload, QoS: m.QoS, Retain: m.Retain, Properties: m.Properties}
	waited := max(nowUnixNanos-m.Time, 0) / int64(time.Second)
	p.ExpirySeconds.Value = uint32(max(int64(p.ExpirySeconds.Value)-waited, 0))
	return p
}

// The flags. Their values are stored.
const (
	flagsQoS       = 0x03
	flagRetain     = 0x04
	flagSender     = 0x08
	flagProperties = 0x10
	flagsForm      = 0x60
)

// A form says where a payload's bytes are. It is a part of the flags.
type form uint8

const (
	formJSON   form = 0x00 // the JSON under "payload"
	formText   form = 0x20 // the text of the string under "payload"
	formBase64 form = 0x40 // encoded, under "payload_base64"
	formKept   form = 0x60 // at the end of the origin
)

// The keys of a message's JSON, and what comes before each value there.
const (
	topicKey   = "topic"
	payloadKey = "payload"
	base64Key  = "payload_base64"

	beforeTopic      = `{"` + topicKey + `":`
	beforePayload    = `,"` + payloadKey + `":`
	beforeBase64     = `,"` + base64Key + `":`
	beforeProperties = `,"properties":`
)
