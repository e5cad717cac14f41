// Package origin holds what is stored beside a publication's JSON: the broker's
// own facts about it, and the form in which a front end received it, tagged so
// that each front end can tell its own from the others'.
//
// An Event.Origin has two parts, either of which may be missing:
//
//	31 (1 byte) | length (varint) | facts
//	kind (1 byte, from 1 to 30) | body
//
// level.First had no tag, and only SOAP stored origins. Those begin with NUL or
// with the name of a pull point, so no tag can be mistaken for one.
package origin

// A Kind says which front end can read an origin's body. The numbers are stored.
type Kind uint8

// The kinds.
const (
	// None is the kind of a publication that its JSON says all about.
	None Kind = iota
	SOAP
	// MQTT needs level.Rules.
	MQTT

	lastTag Kind = 30
)

// factsTag needs level.Rules.
const factsTag = 31

// An Origin is what a front end keeps beside a publication's JSON.
type Origin struct {
	Kind Kind
	Body []byte
}

// Parse reads the front end's part of an Event.Origin of any level. The body shares its memory.
func Parse(stored []byte) Origin {
	if _, stored = cutFacts(stored); len(stored) == 0 {
		return Origin{}
	}
	if kind := Kind(stored[0]); kind != None && kind <= lastTag {
		return Origin{kind, stored[1:]}
	}
	return Origin{SOAP, stored}
}

// Append appends the tagged form of o.
func (o Origin) Append(dst []byte) []byte {
	if o.Kind == None {
		return dst
	}
	return append(append(dst, byte(o.Kind)), o.Body...)
}

// Untagged returns a stored origin as level.First wrote it. One with facts, or
// of a kind that did not exist then, comes back as it is, and ok is false.
func Untagged(stored []byte) (_ []byte, ok bool) {
	fields, _ := cutFacts(stored)
	if o := Parse(stored); o.Kind <= SOAP && fields == nil {
		return o.Body, true
	}
	return stored, false
}
