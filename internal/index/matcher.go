package index

// A matcher is the working memory for matching on one goroutine. It only reads
// the index, so several can work at once.
type matcher struct {
	*core
	event event

	// meter and meterAll are set while work is metered.
	meter    Meter
	meterAll bool
	account  account
	refused  []uint64 // the tags that could not pay for a reading

	queue      []ref // the nodes that the search has come to
	entriesMet int
	candidates []candidate
	repeated   []candidate
	led        []ref // the records that leads have named
	lessons    []lesson

	ahead aheadMemory
}

// A lesson is a prefilter that would have spared a look at an entry's record.
type lesson struct {
	entry *entry
	prefilter
}

const maxLessons = 4096

func (x *matcher) match(data []byte, dst []uint64) []uint64 {
	x.event.read(&x.schema, data)
	if len(x.earlyReadings) > 0 {
		return x.matchWithReadings(dst)
	}
	x.search()
	return x.verify(dst)
}

// teach changes the entries' prefilters, so no other matcher may be at work.
func (x *matcher) teach() {
	for _, l := range x.lessons {
		l.entry.setPrefilter(l.prefilter)
	}
	clear(x.lessons)
	x.lessons = x.lessons[:0]
}

// lastWork estimates what the last publication cost, besides its slow tests.
func (x *matcher) lastWork() int {
	const nodeWork = 40
	return len(x.event.data) + nodeWork*len(x.queue) + x.entriesMet + CandidateWork*len(x.candidates)
}
