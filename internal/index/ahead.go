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
	minShareWork = 60_000
)

// aheadMemory holds one matcher's results, and is its meter.
type aheadMemory struct {
	tags    []uint64
	charges []Charge
	// These are for the publication under way.
	workLeft, firstCharge int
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
	// leaving guards firstLeft, before which all that were taken have results.
	leaving   sync.Mutex
	firstLeft int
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
	b.publications, b.results, b.maxSlowWork, b.firstLeft = publications, x.results, maxSlowWork, len(publications)
	for len(x.teams) < cores {
		x.teams = append(x.teams, nil)
	}
	teams, size := x.teams[:max(cores, 1)], min(x.teamSize(), len(publications))
	for i := 1; i < len(teams); i++ {
		go b.help(x.enlist(&teams[i], size))
	}
	if b.workThrough(x.enlist(&teams[0], size)); cores > 1 {
		b.open.Lock()
	}
	for _, t := range teams {
		for _, m := range t[:size] {
			m.teach()
		}
		t[:size].shrink()
	}
	done := min(int(b.taken.Swap(0)), b.firstLeft)
	x.meanWork, b.publications = int(b.work.Swap(0))/done, nil
	return x.results[:done]
}

var noResults [256]Result

// maxCores is for a process that has more threads than cores, as a broker does.
var maxCores = runtime.NumCPU()

func (b *batch) help(t team) {
	if b.open.TryRLock() {
		b.workThrough(t)
		b.open.RUnlock()
	}
}

func (b *batch) workThrough(t team) {
	for _, x := range t {
		x.ahead.tags, x.ahead.charges = x.ahead.tags[:0], x.ahead.charges[:0]
		if b.maxSlowWork > 0 {
			x.meter = &x.ahead
		}
	}
	for b.work.Load() < maxAheadWork {
		first := int(b.taken.Add(int64(len(t)))) - len(t)
		if first >= len(b.publications) {
			break
		}
		for end := min(first+len(t), len(b.publications)); first < end; {
			together := end - first
			if slices.ContainsFunc(b.publications[first:end], func(data []byte) bool { return len(data) > maxTeamBytes }) {
				together = 1
			}
			if first += b.matchTogether(t[:together], first); first < end && b.work.Load() >= maxAheadWork {
				b.leaveFrom(first)
				break
			}
		}
	}
	for _, x := range t {
		x.meter = nil
	}
}

// leaveFrom ends the results before a publication that was taken, and not matched.
func (b *batch) leaveFrom(index int) {
	b.leaving.Lock()
	defer b.leaving.Unlock()
	b.firstLeft = min(b.firstLeft, index)
}

// matchTogether gives each of a team one publication, from an index on. It returns
// how many it matched: all, unless they were too much work, and at least one.
func (b *batch) matchTogether(t team, first int) (matched int) {
	for i, x := range t {
		x.ahead.workLeft, x.ahead.firstCharge = b.maxSlowWork, len(x.ahead.charges)
		x.begin(b.publications[first+i])
	}
	if len(t) > 1 {
		t.search()
	}
	work := 0
	for left := max(maxAheadWork-int(b.work.Load()), 1); matched < len(t) && work < left; matched++ {
		x := t[matched]
		m, firstTag := &x.ahead, len(x.ahead.tags)
		x.search()
		m.tags = x.finish(m.tags)
		r := &b.results[first+matched]
		r.Tags, r.Candidates, r.Charges, r.TooCostly = slices.Clip(m.tags[firstTag:]), len(x.candidates), m.charges[m.firstCharge:], m.workLeft < 0
		work += x.lastWork() + b.maxSlowWork - max(m.workLeft, 0)
	}
	b.work.Add(int64(work))
	return matched
}
