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
	// If bound is set, the column is this variable of it, and known the attribute.
	bound    []publication.Value
	variable int
}

// siftable reports whether a comparison is decided by extremes.
func siftable(p *language.Predicate) bool {
	switch p.Op {
	case language.OpEq, // negated, or with arithmetic; otherwise it would bind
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
	case q.bound != nil:
		return q.predicate.Decide(q.predicate.TestWith(q.known, q.operand(v)))
	default:
		return q.predicate.Decide(q.predicate.TestWith(v, q.known))
	}
}

// operand returns what the attribute is compared with, if the variable were v.
func (q *probe) operand(v publication.Value) publication.Value {
	if q.bound == nil || q.predicate.Expression == nil {
		return v
	}
	q.bound[q.variable] = v
	v = q.predicate.OperandWith(q.bound)
	q.bound[q.variable] = publication.Value{}
	return v
}

// mayAdmit is given the least and the greatest of each kind among some values.
func (q *probe) mayAdmit(extremes []publication.Value) bool {
	if slices.ContainsFunc(extremes, q.admits) {
		return true
	}
	i := slices.IndexFunc(extremes, func(v publication.Value) bool { return v.Kind() == publication.Number })
	if q.predicate.Expression == nil || i < 0 {
		return false
	}
	low, high := q.operand(extremes[i]), q.operand(extremes[i+1])
	if low.Kind() == publication.Missing || high.Kind() == publication.Missing {
		return true // arithmetic that fails at an extreme may not in between
	}
	return q.predicate.Op == language.OpEq && publication.Compare(q.known, low)*publication.Compare(q.known, high) < 0
}

// A spanIndex summarizes one column of a long list, a span at a time, so that a
// falling price need not be compared with every earlier one. It is only a
// cache: neither the answers of sift nor the steps counted depend on it.
type spanIndex struct {
	column    int
	byInstant bool
	spans     []span
	next      *spanIndex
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
		if !q.mayAdmit(s.extremes) {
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
	s := l.ensureIndexes().spans
	for s != nil && (s.column != q.column || s.byInstant != q.byInstant()) {
		s = s.next
	}
	if s == nil {
		s = &spanIndex{column: q.column, byInstant: q.byInstant(), next: l.indexes.spans}
		l.indexes.spans = s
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
		compare = q.compareInstants
	}
	var pairs []publication.Value
	for _, x := range entries {
		v := q.value(x)
		if q.byInstant() && v.Kind() != publication.Array {
			if _, ok := q.predicate.Instants.Of(v); !ok {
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

func (q *probe) compareInstants(a, b publication.Value) int {
	at, _ := q.predicate.Instants.Of(a)
	bt, _ := q.predicate.Instants.Of(b)
	return at.Compare(bt)
}
