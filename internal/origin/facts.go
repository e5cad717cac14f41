package origin

import (
	"encoding/binary"

	"github.com/tidings/tidings/internal/codec"
)

// Facts are what the broker itself knows of how a publication came about. They
// are kept apart from its JSON, so no publisher can write them.
//
// They are stored as a list of
//
//	field (varint) | length (varint) | value
//
// A zero fact is left out, and a reader passes over fields that it does not know.
// So a new fact needs only a number, and a case in Append and in FactsOf. It
// crosses links unless Portable clears it.
type Facts struct {
	// Depth is 0 for what a publisher sent. A chained result has that of its
	// deepest parent, plus one.
	Depth int
	// Trail is the matches of this broker that led to a chained result, by way of
	// the deepest parents, oldest first.
	Trail []Hop
	// Source is set for a publication from another site, and Link is the id of the link that it came by.
	Source Source
	Link   uint64
}

// A Hop is a match that a chained subscription published.
type Hop struct {
	// Subscription is the subscription's number.
	Subscription, Seq uint64
}

// The numbers are stored.
const (
	fieldDepth = iota + 1
	fieldTrail
	fieldLink
	fieldSource
)

// maxPortableDepth keeps another site's word from overflowing a count.
const maxPortableDepth = 255

// Portable returns the facts that hold at another site too. A link applies it to what
// leaves and to what arrives, so this is also the place to bound what a peer claims.
func (f Facts) Portable() Facts {
	f.Trail, f.Source, f.Link = nil, Source{}, 0
	f.Depth = min(max(f.Depth, 0), maxPortableDepth)
	return f
}

// Append appends the stored form of f, which an Origin's may follow.
func (f Facts) Append(dst []byte) []byte {
	// A link appends these for each publication, so the usual ones stay on the stack.
	var fieldsRoom, valueRoom [128]byte
	fields, value := fieldsRoom[:0], valueRoom[:0]
	if f.Depth > 0 {
		fields = appendField(fields, fieldDepth, binary.AppendUvarint(value, uint64(f.Depth)))
	}
	if len(f.Trail) > 0 {
		var trail codec.Writer
		codec.WriteList(&trail, f.Trail, Hop.write)
		fields = appendField(fields, fieldTrail, trail)
	}
	if f.Link != 0 {
		fields = appendField(fields, fieldLink, binary.AppendUvarint(value, f.Link))
	}
	if f.Source.Site != "" {
		fields = appendField(fields, fieldSource, f.Source.append(value))
	}
	if len(fields) == 0 {
		return dst
	}
	return appendField(dst, factsTag, fields)
}

func appendField(dst []byte, field byte, value []byte) []byte {
	return append(binary.AppendUvarint(append(dst, field), uint64(len(value))), value...)
}

// FactsOf reads the facts in an Event.Origin.
func FactsOf(stored []byte) (f Facts) {
	fields, _ := cutFacts(stored)
	for r := codec.NewReader(fields); r.More(); {
		switch field, value := r.Uint(), codec.NewReader(r.Bytes()); field {
		case fieldDepth:
			f.Depth = int(value.Uint())
		case fieldTrail:
			f.Trail = codec.ReadList(value, readHop)
		case fieldLink:
			f.Link = value.Uint()
		case fieldSource:
			f.Source = readSource(value, "")
		}
	}
	return f
}

// cutFacts splits an Event.Origin into the fields of its facts, and the front end's part.
func cutFacts(stored []byte) (fields, rest []byte) {
	if len(stored) == 0 || stored[0] != factsTag {
		return nil, stored
	}
	r := codec.NewReader(stored[1:])
	return r.Bytes(), r.Rest()
}

func (h Hop) write(w *codec.Writer) {
	w.Uint(h.Subscription)
	w.Uint(h.Seq)
}

func readHop(r *codec.Reader) Hop { return Hop{r.Uint(), r.Uint()} }
