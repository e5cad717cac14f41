package packet

import (
	"encoding/binary"
	"strings"
)

// A property is the identifier of one of MQTT 5's properties.
type property uint8

const (
	payloadFormat        property = 0x01
	messageExpiry        property = 0x02
	contentType          property = 0x03
	responseTopic        property = 0x08
	correlationData      property = 0x09
	subscriptionID       property = 0x0B
	sessionExpiry        property = 0x11
	assignedClientID     property = 0x12
	serverKeepAlive      property = 0x13
	authMethod           property = 0x15
	authData             property = 0x16
	requestProblemInfo   property = 0x17
	willDelay            property = 0x18
	requestResponseInfo  property = 0x19
	responseInfo         property = 0x1A
	serverReference      property = 0x1C
	reasonString         property = 0x1F
	receiveMaximum       property = 0x21
	topicAliasMaximum    property = 0x22
	topicAlias           property = 0x23
	maximumQoS           property = 0x24
	retainAvailable      property = 0x25
	userProperty         property = 0x26
	maximumPacketSize    property = 0x27
	wildcardsAvailable   property = 0x28
	identifiersAvailable property = 0x29
	sharedAvailable      property = 0x2A
)

// A UserProperty is a pair of strings. Their order is kept, and a name may repeat.
type UserProperty struct{ Name, Value string }

// MaxUserProperties bounds those of one packet or will, since a decoded one can take six times its bytes.
const MaxUserProperties = 1024

// properties reads a packet's properties. It calls read to take the value of each but the
// user properties, which it returns. read reports whether the property belongs there.
func (d *decoder) properties(read func(property) bool) (user []UserProperty) {
	if d.version != V5 {
		return nil
	}
	section := d.cut(d.varint())
	after, seen := d.rest, uint64(0)
	for d.rest = section; d.more(); {
		id := property(d.uint8())
		switch {
		case id == userProperty && len(user) == MaxUserProperties:
			d.fail(PacketTooLarge, "has over %d user properties", MaxUserProperties)
		case id == userProperty:
			user = append(user, UserProperty{d.text(), d.text()})
		case seen&(1<<id) != 0 && (id != subscriptionID || d.kind() != TypePublish):
			d.fail(ProtocolError, "has the property 0x%02X twice", uint8(id))
		case !read(id):
			d.fail(MalformedPacket, "cannot have the property 0x%02X", uint8(id))
		}
		seen |= 1 << id
	}
	if d.err == nil {
		d.rest = after
	}
	return user
}

// reason reads the properties of a packet that has no others.
func (d *decoder) reason() (reason string, user []UserProperty) {
	user = d.properties(func(id property) bool {
		if id == reasonString {
			reason = d.text()
		}
		return id == reasonString
	})
	return reason, user
}

func (d *decoder) subscriptionID() uint32 {
	return nonzero(d, uint32(d.varint()), "subscription identifier")
}

// These append a property if it is set.

func (id property) appendByte(dst []byte, value byte, set bool) []byte {
	if !set {
		return dst
	}
	return append(dst, byte(id), value)
}

func (id property) appendUint16(dst []byte, value uint16, set bool) []byte {
	if !set {
		return dst
	}
	return appendUint16(append(dst, byte(id)), value)
}

func (id property) appendUint32(dst []byte, value uint32, set bool) []byte {
	if !set {
		return dst
	}
	return binary.BigEndian.AppendUint32(append(dst, byte(id)), value)
}

func (id property) appendText(dst []byte, value string) []byte {
	return id.appendOptionalText(dst, Optional[string]{value, value != ""})
}

func (id property) appendOptionalText(dst []byte, text Optional[string]) []byte {
	if !text.Set {
		return dst
	}
	return appendString(append(dst, byte(id)), text.Value)
}

func (id property) appendBinary(dst, value []byte) []byte {
	if value == nil {
		return dst
	}
	return appendString(append(dst, byte(id)), value)
}

func appendSubscriptionID(dst []byte, id uint32) []byte {
	if id == 0 {
		return dst
	}
	return appendVarint(append(dst, byte(subscriptionID)), int(id))
}

func appendUser(dst []byte, user []UserProperty) []byte {
	for _, p := range user {
		dst = appendString(appendString(append(dst, byte(userProperty)), p.Name), p.Value)
	}
	return dst
}

// maxReasonBytes is enough for a few sentences.
const maxReasonBytes = 1024

// appendReason makes a valid string of any reason, which is often an error that quotes a client.
func appendReason(dst []byte, reason string) []byte {
	if len(reason) > maxReasonBytes {
		reason = reason[:maxReasonBytes]
	}
	return reasonString.appendText(dst, strings.Map(func(r rune) rune {
		if unprintable(r) {
			return ' '
		}
		return r // which Map writes as U+FFFD where the bytes are not UTF-8
	}, reason))
}

// appendReasonSection appends the properties of a packet that has no others.
func appendReasonSection(dst []byte, reason string, user []UserProperty) []byte {
	dst, start := beginLength(dst)
	return endLength(appendUser(appendReason(dst, reason), user), start)
}
