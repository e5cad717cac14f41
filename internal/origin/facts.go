package origin

import "github.com/tidings/tidings/internal/codec"

// Facts are what the broker itself knows of how a publication came about. They
// are kept apart from its JSON, so no publisher can write them.
//
// They are stored as a list of
//
//	field (varint) | length (varint) | value
//
// A zero fact is left out, and a reader passes over fields that it does not know.
// So a new fact needs only a number, and a case in Append and in FactsOf.
type Facts struct {
	// Depth is 0 for what a publisher sent. A chained result has that of its
	// deepest parent, plus one.
	Depth int
	// Trail is the matches of this broker that led to a chained result, by way of
	// the deepest parents, oldest first.
	Trail []Hop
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
)

// Append appends the stored form of f, which an Origin's may follow.
func (f Facts) Append(dst []byte) []byte {
	var fields codec.Writer
	add := func(field uint64, write func(*codec.Writer)) {
		var value codec.Writer
		write(&value)
		fields.Uint(field)
		fields.Bytes(value)
	}
	if f.Depth > 0 {
		add(fieldDepth, func(w *codec.Writer) { w.Count(f.Depth) })
	}
	if len(f.Trail) > 0 {
		add(fieldTrail, func(w *codec.Writer) { codec.WriteList(w, f.Trail, Hop.write) })
	}
	if len(fields) == 0 {
		return dst
	}
	w := codec.Writer(append(dst, factsTag))
	w.Bytes(fields)
	return w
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
