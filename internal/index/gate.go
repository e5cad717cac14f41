package index

import (
	"math"
	"slices"
)

// A reach says how far up and how far down some values go, in the top 31 bits of
// their orders. It packs the two so that one subtraction compares both:
//
//	0 | up | 0 | complement of down
//
// An empty column's reach is zero.
type reach uint64

func reachOf(up, down uint64) reach { return reach(up>>33<<32 | ^down>>33) }

func (r reach) covers(need reach) bool { return (r-need)&(1<<63|1<<31) == 0 }

// A gate is a rough copy of one test, and is open if a column's reach covers its
// need. The zero gate is always open.
type gate struct {
	need   reach
	column uint32
}

// gate returns a gate that is open whenever the first test holds.
func (ts tests) gate() gate {
	switch t := &ts[0]; {
	case t.negated || t.op == opPredicate:
		return gate{}
	case t.op == opNumber || t.op == opText:
		return gate{reachOf(t.order, t.order), t.column}
	case t.op == opAtLeast:
		return gate{reachOf(t.order, math.MaxUint64), t.column}
	case t.op == opAtMost:
		return gate{reachOf(0, t.order), t.column}
	case t.op == opRange:
		return gate{reachOf(t.order, ts[1].order), t.column}
	case t.op == opList:
		l := ts.list()
		first, _ := l.item(0)
		last, _ := l.item(l.len - 1)
		return gate{reachOf(first, last), t.column}
	default:
		// Any value passes, as textOrder and floatOrder stay below the very top.
		return gate{1, t.column}
	}
}

// firstGate returns the gate of the first test that x.path has not dealt with.
func (x *core) firstGate(record ref) gate {
	var routedRange tests
	for ts := x.header(record).tests(); len(ts) > 0; ts = ts.next() {
		switch t := &ts[0]; {
		case t.negated:
		case t.op == opRange:
			if routedRange = ts; !slices.Contains(x.path, cellStep(ts)) {
				return ts.gate()
			}
		case routedRange != nil:
		case t.op == opAtLeast || t.op == opAtMost:
			return ts.gate()
		case !slices.ContainsFunc(x.path, func(s step) bool { return s.column == t.column }):
			return ts.gate()
		}
	}
	if routedRange != nil {
		// A range's cells are wider than it is, so it still rules much out.
		return routedRange.gate()
	}
	return gate{}
}
