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
	Work Work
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

// Undecided makes the publication TooCostly.
func (m *aheadMemory) Undecided(uint64) { m.workLeft = -1 }

// A plan says how a batch is to be matched.
type plan struct {
	maxSlowWork     int
	cores, teamSize int
	// preview is nil for the index's owner.
	preview *Preview
}

// A batch is publications that matchers take in turn.
type batch struct {
	plan
	publications [][]byte
	results      []Result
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
	x.crew.match(x.core, publications, plan{maxSlowWork: maxSlowWork, cores: maxCores, teamSize: x.teamSize()})
	x.teach(x.crew.teams...)
	if x.isTuned() {
		x.tuneBy(publications[:len(x.crew.results)]...)
	}
	return x.crew.results
}

// A crew is the matchers for one batch at a time, with a team for each core.
type crew struct {
	teams   []team
	results []Result
	solo    batch
}

// match sets c.results.
func (c *crew) match(x *core, publications [][]byte, p plan) {
	c.results = slices.Grow(c.results[:0], len(publications))[:len(publications)]
	cores := max(min(len(publications)*int(x.meanWork.Load())/minShareWork, len(publications), p.cores), 1)
	if cores > 1 {
		cores = min(cores, runtime.GOMAXPROCS(0))
	}
	b := &c.solo
	if cores > 1 {
		b = new(batch) // a helper may find it after this call has returned
	}
	b.plan, b.publications, b.results, b.firstLeft = p, publications, c.results, len(publications)
	for len(c.teams) < cores {
		c.teams = append(c.teams, nil)
	}
	size := min(p.teamSize, len(publications))
	for i := 1; i < cores; i++ {
		go b.help(x.enlist(&c.teams[i], size))
	}
	if b.workThrough(x.enlist(&c.teams[0], size)); cores > 1 {
		b.open.Lock()
	}
	for _, t := range c.teams[:cores] {
		t[:size].shrink()
	}
	c.results, b.publications = c.results[:min(int(b.taken.Swap(0)), b.firstLeft)], nil
	if work := b.work.Swap(0); len(c.results) > 0 {
		x.meanWork.Store(work / int64(len(c.results)))
	}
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
		if first >= len(b.publications) || !b.matchShare(t, first, min(first+len(t), len(b.publications))) {
			break
		}
	}
	for _, x := range t {
		x.meter = nil
	}
}

// matchShare reports whether it got through the publications that a team has taken.
func (b *batch) matchShare(t team, first, end int) bool {
	if !b.preview.beginReading() {
		b.leaveFrom(first)
		return false
	}
	defer b.preview.endReading()
	for first < end {
		together := end - first
		if slices.ContainsFunc(b.publications[first:end], func(data []byte) bool { return len(data) > maxTeamBytes }) {
			together = 1
		}
		if first += b.matchTogether(t[:together], first); first < end && b.work.Load() >= maxAheadWork {
			b.leaveFrom(first)
			return false
		}
	}
	return true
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
		r.Tags, r.Work, r.Charges, r.TooCostly = slices.Clip(m.tags[firstTag:]), x.lastWork(), m.charges[m.firstCharge:], m.workLeft < 0
		work += r.Work.Total() + b.maxSlowWork - max(m.workLeft, 0)
	}
	b.work.Add(int64(work))
	return matched
}
