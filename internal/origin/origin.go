// Package origin tags the form in which a front end received a publication, so
// that each front end can tell its own from the others'.
//
// An Event.Origin is empty, or is
//
//	kind (1 byte, from 1 to 31) | body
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

	lastTag Kind = 31
)

// An Origin is what a front end keeps beside a publication's JSON.
type Origin struct {
	Kind Kind
	Body []byte
}

// Parse reads an Event.Origin of any level. The body shares its memory.
func Parse(stored []byte) Origin {
	if len(stored) == 0 {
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

// Untagged returns a stored origin as level.First wrote it. A kind that did not
// exist then keeps its tag, and ok is false.
func Untagged(stored []byte) (_ []byte, ok bool) {
	if o := Parse(stored); o.Kind <= SOAP {
		return o.Body, true
	}
	return stored, false
}
