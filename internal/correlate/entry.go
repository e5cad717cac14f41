package correlate

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tidings/tidings/internal/publication"
)

// An entry is a publication as one engine sees it.
type entry struct {
	older, newer *entry
	seq          uint64 // its place in the order taken, from 1
	time         int64  // on the pattern's clock
	position     uint64
	logTime      int64
	list         *list // if it is in exactly one

	body     []byte // Data, then Origin
	dataSize uint32
	used     bool  // it may cancel matches, but not be part of one
	lent     bool  // its body is from a room's spares
	roomFor  uint8 // the values that fit in its own memory

	terms  string              // the numbers of the terms that it passes, a byte each
	values []publication.Value // those of each term in turn
}

// Most entries have one value or two, which then follow them in memory.
type (
	entryOfOne struct {
		entry
		room [1]publication.Value
	}
	entryOfTwo struct {
		entry
		room [2]publication.Value
	}
)

// spareEntries spares the garbage collector most of a steady stream's entries. It is by their room.
var spareEntries = [...]sync.Pool{
	{New: func() any { return new(entry) }},
	{New: func() any { x := new(entryOfOne); return x.withRoom(x.room[:]) }},
	{New: func() any { x := new(entryOfTwo); return x.withRoom(x.room[:]) }},
}

func (x *entry) withRoom(room []publication.Value) *entry {
	x.values, x.roomFor = room[:0], uint8(len(room))
	return x
}

// newEntry returns an entry with no body, whose values are not yet looked up.
func newEntry(pl *plan, e *publication.Event, time int64, terms []int) *entry {
	t := &pl.terms[terms[0]]
	room := len(t.binds) + len(t.tests)
	if len(terms) > 1 || room >= len(spareEntries) {
		room = 0
	}
	x := spareEntries[room].Get().(*entry)
	x.seq, x.time, x.position, x.logTime = 0, time, e.Position, e.Time
	x.dataSize, x.used, x.lent, x.terms = uint32(len(e.Data)), false, false, packTerms(terms)
	return x
}

// free offers for reuse an entry that nothing refers to.
func (x *entry) free() {
	switch x.body = nil; {
	case x.roomFor == 0:
		x.values = nil
	case cap(x.values) != int(x.roomFor):
		return
	}
	values := x.values[:cap(x.values)]
	for i := range values {
		values[i] = publication.Value{}
	}
	x.values = values[:0]
	spareEntries[x.roomFor].Put(x)
}

func (x *entry) data() []byte { return x.body[:x.dataSize:x.dataSize] }

func (x *entry) event() (e publication.Event) {
	x.fill(&e)
	return e
}

func (x *entry) fill(e *publication.Event) { fillEvent(e, x.position, x.logTime, x.body, x.dataSize) }

// fillEvent writes an empty event in place, as a copy of it would wait for each field to be stored.
func fillEvent(e *publication.Event, position uint64, logTime int64, body []byte, dataSize uint32) {
	if e.Position, e.Time, e.Data = position, logTime, body[:dataSize:dataSize]; len(body) > len(e.Data) {
		e.Origin = body[dataSize:]
	}
}

func eventsOf(set []*entry) []publication.Event {
	events := make([]publication.Event, len(set))
	for i, x := range set {
		x.fill(&events[i])
	}
	return events
}

// valuesFor returns the entry's values for a term, if it passes that term.
func (x *entry) valuesFor(pl *plan, number int) ([]publication.Value, bool) {
	offset := 0
	for i := range len(x.terms) {
		t := &pl.terms[x.terms[i]]
		end := offset + len(t.binds) + len(t.tests)
		if int(x.terms[i]) == number {
			return x.values[offset:end], true
		}
		offset = end
	}
	return nil, false
}

// keepTerms drops the terms that keep refuses, with their values.
func (x *entry) keepTerms(pl *plan, keep func(t *term, values []publication.Value) bool) {
	var buffer [16]byte
	terms, kept, rest := buffer[:0], x.values[:0], x.values
	for i := range len(x.terms) {
		t := &pl.terms[x.terms[i]]
		values := rest[:len(t.binds)+len(t.tests)]
		rest = rest[len(values):]
		if keep(t, values) {
			terms, kept = append(terms, x.terms[i]), append(kept, values...)
		}
	}
	if len(terms) < len(x.terms) {
		x.terms, x.values = string(terms), kept
	}
}

// anyTerm reports whether one of the packed terms has a property.
func (pl *plan) anyTerm(terms string, has func(*term) bool) bool {
	for i := range len(terms) {
		if has(&pl.terms[terms[i]]) {
			return true
		}
	}
	return false
}

func isHeld(t *term) bool     { return t.held }
func isNegative(t *term) bool { return t.negative }
func canEnd(t *term) bool     { return len(t.ends) > 0 }
func canStart(t *term) bool   { return len(t.starts) > 0 }

func packTerms(terms []int) string {
	if len(terms) == 1 {
		return string([]byte{byte(terms[0])}) // which allocates nothing
	}
	var buffer [16]byte
	packed := buffer[:0]
	for _, t := range terms {
		packed = append(packed, byte(t))
	}
	return string(packed)
}

// bind looks up x's values, and drops the terms whose
// variable predicates cannot hold.
func (x *entry) bind(pl *plan, in *Input) {
	var buffer [16]byte
	passed, room := buffer[:0], x.values
	for i := range len(x.terms) {
		if t := &pl.terms[x.terms[i]]; t.negative || !x.used {
			var ok bool
			if room, ok = in.appendValues(room, t); ok {
				passed = append(passed, x.terms[i])
			}
		}
	}
	if x.values = room; len(passed) < len(x.terms) {
		x.terms = string(passed)
	}
}

func bySeq(a, b *entry) int { return cmp.Compare(a.seq, b.seq) }

func byTime(a, b *entry) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return cmp.Compare(a.position, b.position)
}

// compareSets orders sets of publications as matches that complete together.
func compareSets(a, b []*entry) int { return slices.CompareFunc(a, b, bySeq) }
