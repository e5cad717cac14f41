// Package packet reads and writes the control packets of MQTT 3.1.1 and 5, in both directions.
//
// Decoding is strict: whatever the standard forbids within one packet is an *Error with
// the reason code to close the connection with. What depends on the connection, such as
// an alias or the order of packets, is for the caller to check, as is the syntax of topic
// filters. The byte slices of a decoded packet share the frame's memory; its strings do not.
//
// Encoding checks nothing, and leaves out what the version cannot say. A string or binary
// field must be at most MaxStringBytes long, and a packet at most MaxBytes.
package packet

import "fmt"

// A Version is a protocol level, as CONNECT gives it.
type Version uint8

// The versions.
const (
	V311 Version = 4
	V5   Version = 5
)

// String returns the version's usual name.
func (v Version) String() string {
	if v == V311 {
		return "3.1.1"
	}
	return fmt.Sprint(uint8(v))
}

// The limits of the format.
const (
	MaxStringBytes = 1<<16 - 1
	MaxBytes       = maxHeaderBytes + maxVarint

	maxHeaderBytes = 5
	maxVarint      = 1<<28 - 1
)

// A Type is the kind of a control packet.
type Type uint8

// The types.
const (
	TypeConnect Type = iota + 1
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
	TypeAuth
)

var typeNames = [16]string{"packet type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH"}

// String returns the standard's name for the type.
func (t Type) String() string { return typeNames[t&15] }

// firstByte returns how a packet of the type begins. Only PUBLISH may add flags.
func (t Type) firstByte() byte {
	if t == TypePubrel || t == TypeSubscribe || t == TypeUnsubscribe {
		return byte(t)<<4 | 2
	}
	return byte(t) << 4
}

// A Packet is a pointer to one of Connect, Connack, Publish, Ack, Subscribe, Suback,
// Unsubscribe, Unsuback, Pingreq, Pingresp, Disconnect and Auth.
type Packet interface {
	// Append appends the whole packet, as version v has it.
	Append(dst []byte, v Version) []byte
}

// An Optional is a property whose absence does not mean zero.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns an Optional that is set.
func Some[T any](value T) Optional[T] { return Optional[T]{value, true} }

// Or returns the value if it is set, and otherwise fallback.
func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

// Decode reads a packet of a connection whose version is v. A CONNECT gives its own.
func Decode(f Frame, v Version) (Packet, error) {
	var p Packet
	d := newDecoder(f, v)
	switch t := f.Type(); t {
	case TypeConnect:
		p = new(d.connect())
	case TypeConnack:
		p = new(d.connack())
	case TypePublish:
		p = new(d.publish())
	case TypePuback, TypePubrec, TypePubrel, TypePubcomp:
		p = new(d.ack())
	case TypeSubscribe:
		p = new(d.subscribe())
	case TypeSuback:
		p = new(d.suback())
	case TypeUnsubscribe:
		p = new(d.unsubscribe())
	case TypeUnsuback:
		p = new(Unsuback(d.suback()))
	case TypePingreq:
		p = &Pingreq{}
	case TypePingresp:
		p = &Pingresp{}
	case TypeDisconnect:
		p = new(d.disconnect())
	case TypeAuth:
		p = new(d.auth())
	}
	if err := d.finish(); err != nil {
		return nil, err
	}
	return p, nil
}
