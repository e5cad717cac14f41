package index

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// A kind is a way for a branch to get keys from a column.
type kind uint8

const (
	byValue    kind = iota
	byPrefix        // the first size bytes
	bySuffix        // the last size bytes
	byLevel         // the level of a topic that has size levels before it
	byGridCell      // the cell, 2^size wide, in which a range begins
	byAtLeast       // the digit of a lower bound's order that begins at bit size
	byAtMost        // the same for the complement of an upper bound's order
	byColumn        // a rare column that the filter needs; the dimension has none
	byLiteral       // an early literal; no two have one key
)

// A dimension is what one branch tells filters apart by, such as the value of
// "city", or the first four bytes of "path".
type dimension struct {
	base   uint64 // for bounds: the digits above this one, which all here share
	column uint32
	size   int16
	kind   kind
}

func (d dimension) compare(other dimension) int {
	if (d.kind == byLiteral) != (other.kind == byLiteral) {
		return int(d.kind) - int(other.kind) // they come last
	}
	if d.column != other.column {
		return cmp.Compare(d.column, other.column)
	}
	if d.kind != other.kind || d.size != other.size {
		return (int(d.kind)-int(other.kind))<<16 + int(d.size) - int(other.size)
	}
	return cmp.Compare(d.base, other.base)
}

func (d dimension) isBound() bool { return d.kind == byAtLeast || d.kind == byAtMost }

// A step is an edge of the tree, as the filters below it see it.
type step struct {
	dimension
	key uint32
}

// A route is a step that a filter could take.
type route struct {
	step
	// list, if it has items, replaces the key: the filter goes under each.
	list list
	// tests are, for literals, those of the record from the one that offers the route on.
	tests tests
	// weight is what a publication saves by avoiding this filter, where passing
	// an entry through its prefilter costs 1.
	weight float32
	// operand is, for a bound, a hash of all of it. A split votes by this and not
	// by the key, since bounds that share this digit can be told apart by the next.
	operand uint32
	// popularity is, for an equality or literals, about how many filters have it.
	popularity uint32
	// outclassed marks an equality beside which the filter has a far rarer one.
	// The filter had better wait for a branch on that.
	outclassed bool
}

const (
	// A bound's first digit has its sign, its exponent and four bits more.
	firstDigitShift = 48
	digitBits       = 4

	// Cell widths stay far from overflow and underflow.
	minGridSize = -900
	maxWidth    = 0x1p900

	maxFragment = 1 << 10

	// A column is rare if at most one filter in this many tests it.
	rareColumn = 128

	// A prefilter cannot test part of a text, so the record has to be read.
	recordReadWeight = 4
	// A bound only ever rules out some publications, say half.
	boundWeight = 0.4
	// An equality is outclassed by one that is this many times less popular.
	outclassing      = 24
	outclassedWeight = 0.25
)

// findRoutes sets x.routes to the steps that a filter may take after x.path.
func (x *core) findRoutes(record ref) {
	x.routes = x.routes[:0]
	h := x.header(record)
	rarest, leastPopular, nextBoundWeight := uint32(noColumn), uint32(math.MaxUint32), float32(boundWeight)
	for ts := h.tests(); len(ts) > 0; ts = ts.next() {
		t := &ts[0]
		if t.isOpaque() {
			continue
		}
		if rarest == noColumn || x.schema.columns[t.column].tests < x.schema.columns[rarest].tests {
			rarest = t.column
		}
		switch t.op {
		case opNumber, opText, opShortText:
			leastPopular = x.offerEquality(t, leastPopular)
		case opList:
			x.offerList(dimension{column: t.column, kind: byValue}, ts.list(), h.copies)
		case opPrefix, opSuffix:
			x.offerEnds(t, asText(ts.payload()))
		case opTopic:
			x.offerLevels(t.column, asText(ts.payload()))
		case opLiteral, opLiterals:
			x.offerLiterals(ts, h.copies)
		case opRange:
			if x.offer(gridStep(ts), 1) {
				nextBoundWeight = boundWeight / 4
			}
		case opAtLeast, opAtMost:
			// People write the bound that matters first, and refinements after it.
			x.offerBound(t, nextBoundWeight)
			nextBoundWeight = min(nextBoundWeight, boundWeight/2)
		}
	}
	if rarest != noColumn && int(x.schema.columns[rarest].tests)*rareColumn <= x.recordCount && !x.pathHas(dimension{kind: byColumn}) {
		x.offer(step{dimension{kind: byColumn}, hashNumber(uint64(rarest))}, 1)
	}
}

// offer adds a route, unless the filter has taken it already.
func (x *core) offer(s step, weight float32) bool {
	if slices.Contains(x.path, s) {
		return false
	}
	x.routes = append(x.routes, route{step: s, weight: weight})
	return true
}

func (x *core) pathHas(d dimension) bool {
	return slices.ContainsFunc(x.path, func(s step) bool { return s.dimension == d })
}

// offerEquality offers an equality's value. least is the lowest popularity among
// the filter's earlier equalities; the result is the lowest with this one.
func (x *core) offerEquality(t *test, least uint32) uint32 {
	if !x.offer(step{dimension{column: t.column, kind: byValue}, equalKey(t.wanted())}, 1) {
		return least
	}
	r := &x.routes[len(x.routes)-1]
	if r.popularity = *x.popularityOf(t); r.popularity/outclassing > least {
		r.outclassed, r.weight = true, outclassedWeight
	}
	return min(least, r.popularity)
}

// offerList offers to put a filter under each item of an "in" list. It declines
// if earlier lists have made many copies already, as the copies would multiply.
func (x *core) offerList(d dimension, l list, copies uint32) {
	if int(copies) <= 4*l.len && !x.pathHas(d) {
		// Long lists weigh more, so that few have to be copied out at one split.
		x.routes = append(x.routes, route{step: step{dimension: d}, list: l, weight: recordReadWeight + float32(l.len)/8})
	}
}

// offerEnds offers a prefix or suffix in two ways. Cut to a power of two, it
// shares a branch with those of other lengths. Whole, it is told apart from
// those that differ only beyond the cut.
func (x *core) offerEnds(t *test, text string) {
	whole := min(len(text), maxFragment)
	if whole == 0 {
		return
	}
	d := dimension{column: t.column, kind: byPrefix, size: int16(whole)}
	if t.op == opSuffix {
		d.kind = bySuffix
	}
	if x.offer(step{d, d.endKey(text)}, recordReadWeight) && whole&(whole-1) != 0 {
		d.size = 1 << (bits.Len(uint(whole)) - 1)
		x.offer(step{d, d.endKey(text)}, recordReadWeight)
	}
}

// endKey returns the key of text that is long enough for the dimension.
func (d *dimension) endKey(text string) uint32 {
	if d.kind == byPrefix {
		return hashText(text[:d.size])
	}
	return hashText(text[len(text)-int(d.size):])
}

func (x *core) offerLiterals(ts tests, copies uint32) {
	t, offered := &ts[0], len(x.routes)
	if d := (dimension{column: t.column, kind: byLiteral}); t.op == opLiterals {
		x.offerList(d, ts.list(), copies)
	} else {
		x.offer(step{d, literalKey(literalNumber(t.order))}, recordReadWeight)
	}
	if len(x.routes) > offered {
		r := &x.routes[offered]
		r.tests, r.popularity = ts, 1+uint32(min(x.literalShare(ts), 1)*float32(x.recordCount))
	}
}

// literalKey is a hash that literalOfKey undoes.
func literalKey(number ref) uint32 { return twist(uint32(number) * 0x9e3779b1) }

func literalOfKey(key uint32) ref { return ref(twist(key) * 0x0e8b2f51) }

// itemKey returns the key of an item of the route's list.
func (r *route) itemKey(i int) uint32 {
	if r.kind == byLiteral {
		return literalKey(r.list.literal(i))
	}
	order, _ := r.list.item(i)
	return equalKey(order, 0)
}

// gridStep puts a range in a grid whose cells are at least as wide as it is. So
// a number can only be in the ranges of its own cell and of the one before.
func gridStep(ts tests) step {
	low, high := floatOf(ts[0].order), floatOf(ts[1].order)
	_, size := math.Frexp(max(high-low, math.Abs(low)*0x1p-52))
	d := dimension{column: ts[0].column, kind: byGridCell, size: int16(max(size, minGridSize))}
	return step{d, hashNumber(uint64(d.cell(ts[0].order)))}
}

func (d *dimension) cell(order uint64) int64 {
	const farthest = 1 << 60 // no range lies beyond 2^54
	scale := math.Float64frombits(uint64(1023-d.size) << 52)
	return int64(math.Floor(max(min(floatOf(order)*scale, farthest), -farthest)))
}

// offerBound offers the next digit of a bound. Digits sort as bounds do, so the
// bounds that a number satisfies lie under the keys up to its own digit.
func (x *core) offerBound(t *test, weight float32) {
	d, order := dimension{column: t.column, kind: byAtLeast}, t.order
	if t.op == opAtMost {
		d.kind, order = byAtMost, ^order
	}
	for d.size = firstDigitShift; d.size >= 0; d.size -= digitBits {
		if x.offer(step{d, uint32((order - d.base) >> d.size)}, weight) {
			x.routes[len(x.routes)-1].operand = hashNumber(order)
			return
		}
		if math.Float64bits(floatOf(t.order))<<(64-d.size) == 0 {
			return // a round number has no more digits to be told apart by
		}
		d.base = order >> d.size << d.size
	}
}
