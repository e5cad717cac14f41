package index

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A Result is what MatchAhead found for one publication.
type Result struct {
	Tags []uint64
	// Candidates counts the filters that the tree could not rule out.
	Candidates int
	// Charges are what MatchMetered would have asked of its meter.
	Charges []Charge
	// TooCostly says that the tests were given up, and that Tags means nothing.
	TooCostly bool
}

// A Charge is work that was done for the filter with a tag.
type Charge struct {
	Tag  uint64
	Work int
}

const (
	// maxAheadWork bounds what is done, and the tags that pile up, before the
	// caller can act on the results.
	maxAheadWork = 8_000_000
	// minShareWork is what makes it worth waking another core.
	minShareWork = 100_000
)

// aheadMemory holds one matcher's results, and is its meter.
type aheadMemory struct {
	tags     []uint64
	charges  []Charge
	workLeft int
}

func (m *aheadMemory) Allow(tag uint64, work int) bool {
	if m.workLeft -= work; m.workLeft < 0 {
		return false
	}
	m.charges = append(m.charges, Charge{tag, work})
	return true
}

// A batch is publications that matchers take in turn.
type batch struct {
	publications [][]byte
	results      []Result
	maxSlowWork  int
	// open is read-locked by each helper at work. The caller locks it for good, and
	// so waits for those, but not for one that has yet to get a core.
	open        sync.RWMutex
	taken, work atomic.Int64
}

// MatchAhead matches the first of some publications, and at least one, on as
// many cores as that is worth. The results are valid until the next call.
//
// Unless maxSlowWork is 0, they have Charges, and one whose slow tests would cost
// more than that is TooCostly. How many results there are can vary, but not what they say.
func (x *Index) MatchAhead(publications [][]byte, maxSlowWork int) []Result {
	if x.core == nil {
		return noResults[:min(len(publications), len(noResults))]
	}
	x.results = slices.Grow(x.results[:0], len(publications))[:len(publications)]
	cores := min(len(publications)*x.meanWork/minShareWork, len(publications))
	if cores > 1 {
		cores = min(cores, runtime.GOMAXPROCS(0), maxCores)
	}
	b := &x.solo
	if cores > 1 {
		b = new(batch) // a helper may find it after this call has returned
	}
	b.publications, b.results, b.maxSlowWork = publications, x.results, maxSlowWork
	for len(x.helpers) < cores-1 {
		x.helpers = append(x.helpers, &matcher{core: x.core})
	}
	helpers := x.helpers[:max(cores-1, 0)]
	for _, helper := range helpers {
		go b.help(helper)
	}
	if b.workThrough(&x.own); cores > 1 {
		b.open.Lock()
	}
	for _, helper := range helpers {
		helper.teach()
	}
	x.own.teach()
	done := min(int(b.taken.Swap(0)), len(publications))
	x.meanWork, b.publications = int(b.work.Swap(0))/done, nil
	return x.results[:done]
}

var noResults [256]Result

// maxCores is for a process that has more threads than cores, as a broker does.
var maxCores = runtime.NumCPU()

func (b *batch) help(x *matcher) {
	if b.open.TryRLock() {
		b.workThrough(x)
		b.open.RUnlock()
	}
}

func (b *batch) workThrough(x *matcher) {
	m := &x.ahead
	m.tags, m.charges = m.tags[:0], m.charges[:0]
	if b.maxSlowWork > 0 {
		x.meter = m
	}
	for work := int64(0); work < maxAheadWork; {
		i := int(b.taken.Add(1)) - 1
		if i >= len(b.publications) {
			break
		}
		tagsBefore, chargesBefore := len(m.tags), len(m.charges)
		m.workLeft = b.maxSlowWork
		m.tags = x.match(b.publications[i], m.tags)
		b.results[i] = Result{slices.Clip(m.tags[tagsBefore:]), len(x.candidates), m.charges[chargesBefore:], m.workLeft < 0}
		work = b.work.Add(int64(x.lastWork() + b.maxSlowWork - max(m.workLeft, 0)))
	}
	x.meter = nil
}
