package index

// A Meter lets the owner of the filters bound what each of them costs. Work is
// an estimate, in about nanoseconds.
type Meter interface {
	// Allow is asked before work is done for the filter with a tag. If it says
	// no, the filter is not reported, whether or not it holds.
	Allow(tag uint64, work int) bool
}

const (
	// CandidateWork is the cost of verifying a filter that has no slow test.
	CandidateWork = 30
	slowOps       = uint32(1<<opRegexp | 1<<opPredicate | 1<<opContains)
	// A search of less text than this is not worth asking about.
	minMeteredTextBytes = 4 << 10
)

// MatchMetered is Match, but asks m before each test that can be slow, and with
// everyCandidate before verifying any filter. It also returns how many filters
// the tree could not rule out.
func (x *Index) MatchMetered(data []byte, dst []uint64, m Meter, everyCandidate bool) (tags []uint64, candidates int) {
	if x.core == nil {
		return dst, 0
	}
	x.meter, x.meterAll = m, everyCandidate
	tags = x.Match(data, dst)
	x.meter, x.meterAll = nil, false
	return tags, len(x.candidates)
}

// allowed asks the meter about the first test, which reads text or the publication.
func (x *core) allowed(tag uint64, ts tests) bool {
	t := &ts[0]
	if t.op == opPredicate {
		return x.meter.Allow(tag, len(x.event.data)*x.operands.byNumber[t.order].workPerByte)
	}
	size := 0
	for _, v := range x.event.valuesOf(t.column) {
		size += len(v.text) + 1
	}
	if t.op == opRegexp {
		return x.meter.Allow(tag, size*x.operands.byNumber[t.order].workPerByte)
	}
	return size < minMeteredTextBytes || x.meter.Allow(tag, size)
}
