package index

import (
	"math"
	"slices"
)

// A reach is the greatest (up) and the least (down) of some values, each cut to
// the top 31 bits of its order, and packed into one word:
//
//	0 | up | 0 | complement of down
//
// Each half grows as the values spread. So when one reach is subtracted from
// another, a half that falls short borrows from the zero bit above it, and one
// subtraction compares both. An empty column's reach is zero.
type reach uint64

func reachOf(up, down uint64) reach { return reach(up>>33<<32 | ^down>>33) }

func (r reach) covers(need reach) bool { return (r-need)&(1<<63|1<<31) == 0 }

func (r reach) union(other reach) reach {
	return max(r>>32, other>>32)<<32 | reach(max(uint32(r), uint32(other)))
}

// A prefilter is a rough copy of one of a filter's tests, small enough to lie in
// the tree. It passes a publication if the column's reach covers its need: for
// [n, >=, 5], if the greatest n is about 5 or more. The zero prefilter passes all.
type prefilter struct {
	need   reach
	column uint32
}

// prefilter returns a prefilter that passes whenever the first test holds.
func (ts tests) prefilter() prefilter {
	switch t := &ts[0]; {
	case t.isOpaque():
		return prefilter{}
	case t.isEquality() || t.op == opLiteral:
		order, _ := t.wanted()
		return prefilter{reachOf(order, order), t.column}
	case t.op == opAtLeast:
		return prefilter{reachOf(t.order, math.MaxUint64), t.column}
	case t.op == opAtMost:
		return prefilter{reachOf(0, t.order), t.column}
	case t.op == opRange:
		return prefilter{reachOf(t.order, ts[1].order), t.column}
	case t.op == opList || t.op == opLiterals:
		l := ts.list()
		first, _ := l.item(0)
		last, _ := l.item(l.len - 1)
		return prefilter{reachOf(first, last), t.column}
	default:
		// Any value passes, as textOrder and floatOrder stay below the very top.
		return prefilter{1, t.column}
	}
}

// choosePrefilter chooses a record's prefilter: that of the first test which the way down
// the tree, x.path, has not already checked. A checked test would reject nothing.
func (x *core) choosePrefilter(record ref) prefilter {
	var routedRange tests
	for ts := x.header(record).tests(); len(ts) > 0; ts = ts.next() {
		switch t := &ts[0]; {
		case t.negated || t.isLate(): // it has no prefilter
		case t.op == opRange:
			if routedRange = ts; !slices.Contains(x.path, gridStep(ts)) {
				return ts.prefilter()
			}
		case routedRange != nil: // only another range is a better choice
		case t.op == opAtLeast || t.op == opAtMost:
			return ts.prefilter()
		case !slices.ContainsFunc(x.path, func(s step) bool { return s.column == t.column }):
			return ts.prefilter()
		}
	}
	if routedRange != nil {
		// A range's cells are wider than it is, so it still rules much out.
		return routedRange.prefilter()
	}
	return prefilter{}
}
