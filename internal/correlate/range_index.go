package correlate

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A long list that is searched by comparisons gets a range index, which lets a
// search pass over the publications that fail them.
//
// The index is only a cache, so no output may depend on it, not even the gap of
// a search that runs out of steps. A search is therefore charged for what it
// passes over at least what trying each would have cost. If it ends within its
// limit even so, it would have without the index. If not, it is run again without.

const (
	// A list gets an index at minIndexed publications, and loses it at half of that.
	minIndexed = 32
	// maxIndexes keeps a list's indexes within what its publications count for.
	maxIndexes = 2
	// maxIndexWork bounds the steps that one search spends in indexes. One that
	// lacks many publications gains them over several searches.
	maxIndexWork   = 32_768
	stepsPerInsert = 8
	// fewResults are worth collecting even if only the first is wanted.
	fewResults = 64
)

// An axis is a comparison as a condition on a held publication: the number that
// it gives, times sign, is at most some limit.
type axis struct {
	*use // nil for none
	sign float64
	// column is where its values hold the attribute, or -1 if they give the operand.
	column int
}

// A rangeIndex has a point for each publication of a list up to a seq.
type rangeIndex struct {
	plan    *plan
	term    int
	axes    [2]axis
	through uint64
	tree    intervalTree
	next    *rangeIndex
}

// indexUse is what a search knows of the range indexes.
type indexUse struct {
	workLeft int
	allowed  bool
	// passedOver is the steps that were charged and not spent.
	passedOver int
	// query is the last one, of queried, with its seqs sorted.
	query   treeQuery
	queried *rangeIndex
}

// runIndexed is run for a search that has all its steps to itself.
func (s *search) runIndexed(anchor *entry, closing bool) {
	s.allowed, s.workLeft, s.passedOver = true, maxIndexWork, 0
	s.run(anchor, closing)
	s.allowed, s.queried = false, nil
	s.store.steps += maxIndexWork - s.workLeft - s.passedOver
	if s.exhausted() && s.passedOver > 0 {
		s.store.steps += s.granted - s.steps
		s.grant(s.granted)
		s.reset(s.keep)
		s.run(anchor, closing)
	}
}

// nextCandidate is skip, but may also pass over publications that would not unify.
func (s *search) nextCandidate(number int, l *list, from, end int) int {
	// With a cutoff, even a candidate that fails can end a search.
	if !s.allowed || from >= end || len(l.entries) < minIndexed || s.cutoff != nil {
		return s.skip(s.plan, number, l, from, end)
	}
	seqs, stepsEach, ok := s.queryIndex(number, l, end-from)
	if !ok {
		return s.skip(s.plan, number, l, from, end)
	}
	found := end
	first, _ := slices.BinarySearch(seqs, l.entries[from].seq)
	for _, seq := range seqs[first:] {
		at := l.findNear(seq)
		if at >= end {
			break
		}
		// It stops only where skip would, or else skip might go further, and cost more.
		if q, sifts := s.probeFor(s.plan, number); !sifts || q.admits(q.value(l.entries[at])) {
			found = at
			break
		}
		s.workLeft--
	}
	s.steps -= (found - from) * stepsEach
	s.passedOver += (found - from) * stepsEach
	return found
}

// queryIndex returns the seqs in a list that may unify, and the most steps that
// trying any other would take. It fails where an index is of no use for so many candidates.
func (s *search) queryIndex(number int, l *list, candidates int) (seqs []uint64, stepsEach int, ok bool) {
	axes, limits, stepsEach := s.conditions(&s.plan.terms[number])
	if stepsEach += 1 + len(s.alternative.slots)/8; axes[0].use == nil || candidates*stepsEach > s.steps {
		return nil, 0, false
	}
	index := l.indexOn(s.plan, number, axes)
	if index == nil || !s.catchUp(index, l) {
		return nil, 0, false
	}
	q := &s.query
	if s.queried != index || q.limits != limits {
		if candidates < minIndexed/2 || s.workLeft <= 0 {
			return nil, 0, false
		}
		*q = treeQuery{limits: limits, seqs: q.seqs[:0], most: fewResults + min(s.keep, candidates/8)}
		if q.collect(&index.tree); len(q.seqs) <= q.most {
			slices.Sort(q.seqs)
		}
		s.queried = index
		s.workLeft -= q.visited + len(q.seqs)
	}
	return q.seqs, stepsEach, len(q.seqs) <= q.most
}

// conditions chooses two of the comparisons that a term's next publication would
// decide, on opposite sides if it can. steps is what deciding them all may take.
func (b *bindings) conditions(t *term) (axes [2]axis, limits [2]float64, steps int) {
	add := func(u *use, column int, known publication.Value) {
		for _, sign := range signsOf(u.Predicate) {
			if column < 0 {
				sign = -sign
			}
			a := axis{u, sign, column}
			if axes[0].use == nil {
				axes[0], limits[0] = a, a.place(known, math.Inf(-1))
			} else if axes[1].use == nil || axes[1].sign == axes[0].sign && sign != axes[0].sign {
				axes[1], limits[1] = a, a.place(known, math.Inf(-1))
			}
		}
	}
	for i := range t.tests {
		u := &t.tests[i]
		if steps += len(u.variables) / 4; b.ready(u) {
			add(u, len(t.binds)+i, u.OperandWith(b.bound))
		}
	}
	for i := range b.pending {
		c := &b.pending[i]
		if costsSteps(c.value) {
			return [2]axis{}, limits, 0
		}
		if steps += len(c.variables) / 4; !b.ready(c.use) && t.bindsAll(c.use) {
			add(c.use, -1, c.value)
		}
	}
	return axes, limits, steps
}

func (t *term) bindsAll(u *use) bool {
	return t.bound.has(u.variable) && !slices.ContainsFunc(u.variables, func(v int) bool { return !t.bound.has(v) })
}

// costsSteps reports whether a search is charged for the size of a value.
func costsSteps(v publication.Value) bool {
	return v.Kind() == publication.Array || len(v.Text()) >= bytesPerStep
}

var bothSigns = []float64{+1, -1}

// signsOf returns each sign for which a predicate holds only if
// sign × attribute <= sign × operand.
func signsOf(p *language.Predicate) []float64 {
	less := p.Op == language.OpLess || p.Op == language.OpLessEq || p.Op == language.OpBefore
	greater := p.Op == language.OpGreater || p.Op == language.OpGreaterEq || p.Op == language.OpAfter
	switch {
	case p.Op == language.OpEq && p.Expression != nil && !p.Negated:
		return bothSigns
	case !less && !greater:
		return nil
	case less != p.Negated:
		return bothSigns[:1]
	default:
		return bothSigns[1:]
	}
}

// place returns where a value is on the axis, or else ifNone. Rounding may
// make two values equal, but never changes their order.
func (a *axis) place(v publication.Value, ifNone float64) float64 {
	if a.Op == language.OpBefore || a.Op == language.OpAfter {
		if at, ok := a.Instants.Of(v); ok {
			return a.sign * (float64(at.Unix()) + float64(at.Nanosecond())/1e9)
		}
	} else if v.Kind() == publication.Number {
		return a.sign * v.Float()
	}
	return ifNone
}

// indexOn returns the list's index on some axes, which may be new, or nil if it may have no more.
func (l *list) indexOn(pl *plan, number int, axes [2]axis) *rangeIndex {
	count := 0
	for index := l.ensureIndexes().ranges; index != nil; index = index.next {
		if count++; index.axes == axes && index.term == number {
			return index
		}
	}
	if count == maxIndexes {
		return nil
	}
	l.indexes.ranges = &rangeIndex{plan: pl, term: number, axes: axes, next: l.indexes.ranges}
	return l.indexes.ranges
}

// catchUp adds what the list has gained, as far as one search may, and reports whether that was all.
func (s *search) catchUp(index *rangeIndex, l *list) bool {
	if l.entries[len(l.entries)-1].seq <= index.through {
		return true
	}
	for _, x := range l.entries[l.findNear(index.through+1):] {
		if s.workLeft <= 0 {
			return false
		}
		index.tree.insert(index.pointOf(x))
		index.through = x.seq
		s.workLeft -= stepsPerInsert
	}
	return true
}

// unindex takes a publication that leaves a list out of its indexes.
func (l *list) unindex(x *entry) {
	if len(l.entries) < minIndexed/2 {
		l.indexes.ranges = nil
	}
	for index := l.indexes.ranges; index != nil; index = index.next {
		if x.seq <= index.through {
			index.tree.remove(index.pointOf(x))
		}
	}
}

// pointOf puts a publication that costs extra steps where every query finds it.
func (index *rangeIndex) pointOf(x *entry) point {
	at := [2]float64{math.Inf(-1), math.Inf(-1)}
	values, ok := x.valuesFor(index.plan, index.term)
	if ok && !slices.ContainsFunc(values, costsSteps) {
		for i := range index.axes {
			if a := &index.axes[i]; a.use != nil {
				at[i] = a.place(a.valueOf(&index.plan.terms[index.term], values), math.Inf(+1))
			}
		}
	}
	return point{at[0], at[1], x.seq}
}

// valueOf returns a held publication's side of the comparison.
func (a *axis) valueOf(t *term, values []publication.Value) publication.Value {
	switch {
	case a.column >= 0:
		return values[a.column]
	case a.Expression == nil:
		return values[t.column(a.variable)]
	}
	var room [8]publication.Value
	variables := resized(room[:], slices.Max(a.variables)+1)
	for _, v := range a.variables {
		variables[v] = values[t.column(v)]
	}
	return a.OperandWith(variables)
}
