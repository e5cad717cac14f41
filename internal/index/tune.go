package index

// A filter's guards are first chosen by a guess at how rare its literals are (late.go). A wrong
// guess has the filter verified for many publications that it does not match. So now and then a
// publication is taken as a sample: its text is counted (frequency.go), and the filters that
// it reaches may get other guards (replan.go). Results never depend on any of this.
const (
	// Tuning is for an index with so many filters that have a choice of guards, once it has matched so many publications.
	minTunableFilters = 32
	firstSample       = 1024

	// The mean number of publications between samples stays within these. It changes after
	// each round: it shrinks if more than a few filters were moved in that, and otherwise grows.
	minInterval, maxInterval = 16, 4096
	roundSamples             = 256
	fewMoves                 = 64

	// A sample costs a search, the counting of its text, and the review of some of its candidates.
	// Its readings stop at maxSampleWork, and so do its reviews.
	maxSampleBytes                     = 16 << 10
	maxSampleWork                      = 100_000
	maxReviews                         = 16
	windowWork                         = 2
	reviewWorkPerCell, moveWorkPerCell = 200, 500
	// The next sample waits one more publication for this much work, which so bounds the mean cost.
	workPerPublication = 128
)

// A tuner is the memory for sampling. It belongs to the index's owner.
type tuner struct {
	matcher     matcher
	frequencies frequencies
	draws       uint64
	interval    int
	// These are for the present round, in which a filter is reviewed once at most.
	samples, moves int
	reviewed       map[ref]bool

	reached []ref
	plans   [2]tests
}

// draw returns a scattered number below a limit, which keeps samples out of step with a periodic stream.
func (t *tuner) draw(limit int) int {
	t.draws++
	return int(uint64(hashNumber(t.draws)) * uint64(limit) >> 32)
}

// countTunable is told of each filter that comes (1) or goes (-1).
func (x *core) countTunable(record ref, change int) {
	if x.schema.literals == nil || !isTunable(x.header(record)) {
		return
	}
	if x.tunable += change; x.tunable < minTunableFilters {
		x.tuner, x.schema.literals.frequencies, x.untilSample = nil, nil, firstSample
	}
}

// tuneBy is shown all publications, once they are matched and their lessons are taught.
func (x *Index) tuneBy(publications ...[]byte) {
	for x.untilSample < len(publications) {
		publications = publications[x.untilSample:]
		x.untilSample, publications = x.sample(publications[0]), publications[1:]
	}
	x.untilSample -= len(publications)
}

func (x *core) isTuned() bool { return x.tunable >= minTunableFilters }

// sample returns how many publications are to pass before the next.
func (x *Index) sample(data []byte) (wait int) {
	if x.tuner == nil {
		x.tuner = &tuner{matcher: matcher{core: x.core}, interval: minInterval, reviewed: map[ref]bool{}}
		x.schema.literals.frequencies = &x.tuner.frequencies
	}
	t, work := x.tuner, 0
	if len(data) <= maxSampleBytes {
		work = t.observe(data)
		work += x.review(t.reached)
	}
	if t.samples++; t.samples == roundSamples {
		x.endRound()
	}
	return t.interval/2 + t.draw(t.interval) + work/workPerPublication
}

// observe counts a publication's text, and sets t.reached to some of the filters that it reaches.
func (t *tuner) observe(data []byte) (work int) {
	m := &t.matcher
	m.meter, m.ahead.workLeft, m.ahead.charges = &m.ahead, maxSampleWork, m.ahead.charges[:0]
	m.begin(data)
	work, t.reached = maxSampleWork-max(m.ahead.workLeft, 0), t.reached[:0]
	// The literals of a reading that was left out would look rare.
	if m.ahead.workLeft >= 0 {
		m.search()
		work += m.lastWork().Total() + windowWork*t.frequencies.add(&m.event)
		if count := m.candidateCount(); count > 0 && t.frequencies.samples >= minSamples {
			first := t.draw(count)
			for i := range min(count, maxReviews) {
				t.reached = append(t.reached, m.candidateFilter((first+i)%count))
			}
		}
	}
	if m.isBloated() || m.event.derivedBytes() > maxKeptBytes/8 {
		*m = matcher{core: m.core}
	}
	return work
}

// candidateFilter returns the record of the filter that a candidate is, or is a lead to.
func (x *matcher) candidateFilter(i int) ref {
	if i < len(x.named) {
		return x.filterOf(x.named[i].record)
	}
	return x.filterOf(x.placements[i-len(x.named)].record)
}

// review moves those of some filters that have better guards.
func (x *Index) review(records []ref) (work int) {
	locked := false
	for _, record := range records {
		h := x.header(record)
		if work > maxSampleWork || x.tuner.reviewed[record] || !isTunable(h) {
			continue
		}
		x.tuner.reviewed[record] = true
		work += reviewWorkPerCell * int(h.cells)
		plan := x.replan(h.tests())
		if plan == nil {
			continue
		}
		if !locked {
			x.changing.Lock()
			locked = true
		}
		x.adopt(h, plan)
		work += moveWorkPerCell * int(h.cells)
		x.moves++
		x.tuner.moves++
	}
	if locked {
		x.changing.Unlock()
	}
	return work
}

func (x *Index) endRound() {
	const factor = 4
	t := x.tuner
	if t.moves > 0 {
		// The windows of the former guards are common, and would go on passing the sieves.
		x.changing.Lock()
		x.schema.dropStaleWindows()
		x.changing.Unlock()
	}
	if t.moves > fewMoves {
		t.interval = max(t.interval/factor, minInterval)
	} else {
		t.interval = min(t.interval*factor, maxInterval)
	}
	t.samples, t.moves = 0, 0
	clear(t.reviewed)
}
