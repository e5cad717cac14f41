package index

import "slices"

// A matcher is the working memory for matching on one goroutine. It only reads
// the index, so several can work at once.
type matcher struct {
	*core
	event event

	// meter and meterAll are set while work is metered.
	meter    Meter
	meterAll bool
	account  account
	refused  []uint64 // the tags that could not pay for a reading, or a bill
	// unusual are the ops that satisfied cannot simply run on this publication.
	unusual opSet
	// searchWork and testsWork are parts of lastWork. owed is yet to be billed, and draws picks who pays.
	searchWork, testsWork, owed int
	draws                       uint64
	// undecided holds, when there is no meter, the filters that had no room for a reading. It may have repeats.
	undecided []ref

	queue   []ref // the nodes that the search has come to
	visited int   // of those
	// candidates are the entries whose prefilters have passed, and placements what each points to.
	candidates []*entry
	placements []*placement
	// named are more candidates: the records that the finds hold.
	named []*header
	// waiting are those whose records are being fetched.
	waiting  []candidate
	verified recordSet
	matched  []uint64 // while verifying
	lessons  []lesson

	ahead aheadMemory
}

// A lesson is a prefilter that would have spared a look at an entry's record.
type lesson struct {
	entry *entry
	prefilter
}

const (
	maxLessons = 4096
	// The columns of a publication that needs more are freed after it.
	maxKeptBytes = 8 << 20
)

func (x *matcher) match(data []byte, dst []uint64) []uint64 {
	x.begin(data)
	x.search()
	return x.finish(dst)
}

// begin fills the columns that the search needs, and puts it at the root.
func (x *matcher) begin(data []byte) {
	x.beginWork(len(data))
	x.event.read(&x.schema, data)
	if x.refused, x.undecided = x.refused[:0], x.undecided[:0]; len(x.earlyReadings) > 0 {
		x.readAllEarly()
	}
	if len(x.event.passes) > 0 {
		if x.event.findLiterals(); x.event.gaveUpLiterals() {
			x.event.assumeLiterals()
		}
	}
	x.candidates, x.placements, x.named = x.candidates[:0], x.placements[:0], x.named[:0]
	x.queueFirstLevel()
}

// finish appends the tags of the candidates that hold, and have paid for their readings.
func (x *matcher) finish(dst []uint64) []uint64 {
	start := len(dst)
	if len(x.undecided) > 0 {
		x.dropUndecided()
	}
	if !x.event.gaveUpLiterals() {
		dst = x.verify(dst)
	}
	if x.event.gaveUpLiterals() { // which a late reading can do too
		x.leaveOutCandidates()
		dst = dst[:start]
	} else if len(x.undecided) > 0 {
		dst = x.evaluateUndecided(dst)
	}
	if x.event.derivedBytes() > maxKeptBytes {
		x.event.free()
	}
	if len(x.refused) == 0 {
		return dst
	}
	slices.Sort(x.refused)
	kept := slices.DeleteFunc(dst[start:], func(tag uint64) bool {
		_, refused := slices.BinarySearch(x.refused, tag)
		return refused
	})
	return dst[:start+len(kept)]
}
