package index

import "math/bits"

// A Meter lets the owner of the filters bound what each of them costs. Work is
// an estimate, in about nanoseconds.
type Meter interface {
	// Allow is asked before work is done for the filter with a tag. If it says
	// no, the filter is not reported, whether or not it holds.
	Allow(tag uint64, work int) bool
	// Undecided is told of a filter that is not reported, whether or not it holds, because the publication's
	// readings have taken all the memory that they may, or its literals all the time. It can be told twice.
	Undecided(tag uint64)
}

const (
	slowOps = opSet(1<<opExpression | 1<<opPredicate | 1<<opContains | 1<<opTopic | 1<<opLateLiteral | 1<<opLateLiterals)
	// eachValueOps are slow as well, on a publication with an array.
	eachValueOps = opSet(1<<opPrefix | 1<<opSuffix | 1<<opList)
	// A search of less text than this is not worth asking about.
	minMeteredTextBytes = 4 << 10

	// A test costs cheapTestWork, and valueWork for each value that it goes through.
	cheapTestWork = 8
	valueWork     = 4
	// A search of a short text reads this many bytes in a nanosecond.
	searchBytesPerWork = 8
	// A comparison of two texts reads this many.
	compareBytesPerWork = 32
	// freeWork is what a filter may spend on its groups, or on one test, before the meter is asked.
	freeWork = 256
)

// MatchMetered is Match, but asks m before each test that can be slow. It returns the rest
// of its work, and with everything it also charges that to the filters that caused it.
func (x *Index) MatchMetered(data []byte, dst []uint64, m Meter, everything bool) (tags []uint64, rest Work) {
	if x.core == nil {
		return dst, Work{}
	}
	x.own.meter, x.own.meterAll = m, everything
	tags = x.Match(data, dst)
	x.own.meter, x.own.meterAll = nil, false
	return tags, x.own.lastWork()
}

// allowed asks the meter about the first test, which is one of slowOps or eachValueOps, unless it is quick this time.
func (x *matcher) allowed(tag uint64, ts tests) bool {
	switch t := &ts[0]; t.op {
	case opExpression:
		x.account = account{tag: tag}
		return x.spend(x.slowWork(t))
	case opPredicate:
		return x.meter.Allow(tag, x.slowWork(t))
	case opContains, opTopic:
		if work := x.slowWork(t); work >= minMeteredTextBytes {
			return x.meter.Allow(tag, work)
		}
		x.testsWork += x.testWork(ts)
		return true
	default:
		work := x.testWork(ts) - cheapTestWork
		if work > freeWork {
			return x.meter.Allow(tag, work)
		}
		x.testsWork += work
		return true
	}
}

// slowWork is the most that a test which reads text or the publication may cost. A regular expression may ask for more.
func (x *matcher) slowWork(t *test) int {
	if t.op == opPredicate {
		return len(x.event.data) * x.operands.byNumber[t.order].workPerByte
	}
	size := x.event.textBytes(t.column)
	if t.op == opExpression {
		return size * x.operands.byNumber[t.order].firstWorkPerByte()
	}
	return size
}

// testWork is the cost of the first test, without the tests inside it.
func (x *matcher) testWork(ts tests) int {
	t := &ts[0]
	values := int(x.event.columns[t.column].count)
	switch t.op {
	case opExpression, opPredicate:
		return cheapTestWork + x.slowWork(t)
	case opContains, opTopic:
		work := x.slowWork(t)
		if work < minMeteredTextBytes {
			work /= searchBytesPerWork
		}
		return cheapTestWork + values*valueWork + work
	case opPrefix, opSuffix:
		return cheapTestWork + values*valueWork + min(values*len(ts.payload()), x.event.textBytes(t.column))/compareBytesPerWork
	case opList:
		return cheapTestWork + min(values, ts.list().len)*valueWork*bits.Len(uint(max(values, ts.list().len)))
	case opLiterals:
		return cheapTestWork + x.event.anyLiteralWork(ts)
	case opLateLiteral, opLateLiterals:
		return cheapTestWork + x.event.lateWork(&ts[0])
	case opRead:
		if r := x.schema.readingOf(t.column); x.event.awaits(r) {
			return r.work(x.event.lateBytes(r))
		}
	}
	return cheapTestWork
}

// An account holds the work that one filter's groups, or one of its expressions, have taken for one publication.
type account struct {
	tag         uint64
	record      ref
	spent, paid int
	refused     bool
}

// spend pays ahead, each time at least as much as it has paid so far. So the meter
// is seldom asked, a group that stops early pays for little, and many small tests
// cannot hide that they add up to one long operation.
func (x *matcher) spend(work int) bool {
	a := &x.account
	if a.spent += work; a.spent > a.paid && !a.refused {
		payment := max(a.spent-a.paid, a.paid)
		a.paid, a.refused = a.paid+payment, !x.meter.Allow(a.tag, payment)
	}
	return !a.refused
}
