package correlate

import (
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

const spanSize = 128

// A probe is a comparison between one column of a term's publications and a
// known value. If it holds for some of them, it holds for one of their extremes.
type probe struct {
	plan         *plan
	term, column int
	predicate    *language.Predicate
	known        publication.Value
	binds        bool // the column is the variable, and known the attribute
}

// siftable reports whether a comparison is decided by extremes.
func siftable(p *language.Predicate) bool {
	switch p.Op {
	case language.OpEq, // always negated, or it would bind
		language.OpLess, language.OpLessEq, language.OpGreater, language.OpGreaterEq,
		language.OpTextLess, language.OpTextLessEq, language.OpTextGreater, language.OpTextGreaterEq,
		language.OpBefore, language.OpAfter:
		return true
	default:
		return false
	}
}

func (q *probe) byInstant() bool {
	return q.predicate.Op == language.OpBefore || q.predicate.Op == language.OpAfter
}

func (q *probe) value(x *entry) publication.Value {
	if values, ok := x.valuesFor(q.plan, q.term); ok {
		return values[q.column]
	}
	return several
}

func (q *probe) admits(v publication.Value) bool {
	switch {
	case v.Kind() == publication.Array:
		return true
	case q.binds:
		return q.predicate.Decide(q.predicate.TestWith(q.known, v))
	default:
		return q.predicate.Decide(q.predicate.TestWith(v, q.known))
	}
}

// A rangeIndex summarizes one column of a long list, a span at a time, so that a
// falling price need not be compared with every earlier one. It is only a
// cache: neither the answers of sift nor the steps counted depend on it.
type rangeIndex struct {
	column    int
	byInstant bool
	spans     []span
	next      *rangeIndex
}

// A span's extremes may include those of entries that have since been removed.
type span struct {
	first, last uint64
	extremes    []publication.Value
}

// sift returns the first index in [from, end) whose entry q admits, or end.
func (l *list) sift(from, end int, q *probe) int {
	if end-from <= 2*spanSize || q.admits(q.value(l.entries[from])) {
		return l.scan(from, end, q)
	}
	spans := l.cover(q)
	seq := l.entries[from].seq
	for i := sort.Search(len(spans), func(i int) bool { return spans[i].last >= seq }); i < len(spans); i++ {
		s := &spans[i]
		if !slices.ContainsFunc(s.extremes, q.admits) {
			continue
		}
		low, high := l.find(s.first), l.find(s.last+1)
		stop := min(high, end)
		if found := l.scan(max(low, from), stop, q); found < stop || stop == end {
			return found
		}
		if low >= from {
			s.extremes = extremes(l.entries[low:high], q)
		}
	}
	return l.scan(max(from, l.find(spans[len(spans)-1].last+1)), end, q)
}

func (l *list) scan(from, end int, q *probe) int {
	for i := from; i < end; i++ {
		if q.admits(q.value(l.entries[i])) {
			return i
		}
	}
	return end
}

// cover returns the spans of q's column, brought up to date.
func (l *list) cover(q *probe) []span {
	s := l.rangeIndexes
	for s != nil && (s.column != q.column || s.byInstant != q.byInstant()) {
		s = s.next
	}
	if s == nil {
		s = &rangeIndex{column: q.column, byInstant: q.byInstant(), next: l.rangeIndexes}
		l.rangeIndexes = s
	}
	rest := l.entries
	if len(s.spans) > 0 {
		rest = rest[l.find(s.spans[len(s.spans)-1].last+1):]
	}
	for ; len(rest) >= spanSize; rest = rest[spanSize:] {
		s.spans = append(s.spans, span{rest[0].seq, rest[spanSize-1].seq, extremes(rest[:spanSize], q)})
	}
	return s.spans
}

// extremes returns the least and the greatest value of each kind.
func extremes(entries []*entry, q *probe) []publication.Value {
	compare := publication.Compare
	if q.byInstant() {
		compare = compareInstants
	}
	var pairs []publication.Value
	for _, x := range entries {
		v := q.value(x)
		if q.byInstant() && v.Kind() != publication.Array {
			if _, ok := v.Instant(); !ok {
				continue
			}
		}
		i := slices.IndexFunc(pairs, func(p publication.Value) bool { return p.Kind() == v.Kind() })
		switch {
		case i < 0:
			pairs = append(pairs, v, v)
		case compare(v, pairs[i]) < 0:
			pairs[i] = v
		case compare(v, pairs[i+1]) > 0:
			pairs[i+1] = v
		}
	}
	return pairs
}

func compareInstants(a, b publication.Value) int {
	at, _ := a.Instant()
	bt, _ := b.Instant()
	return at.Compare(bt)
}
