package index

import (
	"slices"

	"github.com/tidings/tidings/internal/language"
)

// Each reading may be as large as the publication, or many times that if it gives an
// array, and filters may have any number. So none is computed once a publication's columns take
// maxDerivedBytes. Under a meter, the filters that needed one are left to the owner. Without
// one they go to the evaluator, which is slower but keeps no reading.
const maxDerivedBytes = 16 << 20

// An overflow is what one publication had no room for, when there is no meter.
type overflow struct {
	happened bool
	// early holds the early readings that were left out, whose readers the search may have missed.
	early []*reading
}

// keepParsed remembers the filter being compiled, if the evaluator may have to stand in for its record.
func (x *core) keepParsed(record ref, f *language.Filter) {
	if x.parsed != nil && slices.ContainsFunc(x.draftReadings, func(d draftReading) bool { return !d.lowersName }) {
		x.parsed[record] = f
	}
}

// lacksRoom reports whether a reading must be left out. Without a meter lower(NAME) never is:
// all of those together are about the size of the publication, and their filters need not be kept.
func (x *matcher) lacksRoom(r *reading) bool {
	return x.event.derivedBytes() > x.derivedLimit && (x.meter != nil || x.parsed != nil && !r.lowersName)
}

func (x *matcher) leaveOutEarly(r *reading) {
	if x.meter == nil {
		x.overflow = overflow{true, append(x.overflow.early, r)}
		return
	}
	for _, reader := range r.readers {
		tag := x.header(reader).tag
		x.meter.Undecided(tag)
		x.refused = append(x.refused, tag)
	}
}

// leaveOutLate is for the filter that is being verified.
func (x *matcher) leaveOutLate() {
	if x.account.refused = true; x.meter == nil {
		x.overflow.happened = true
	} else {
		x.meter.Undecided(x.account.tag)
	}
}

// verifyAfterOverflow is verify done again, with the evaluator for each filter that may lack a reading.
func (x *matcher) verifyAfterOverflow(dst []uint64) []uint64 {
	var doubtful []ref
	for _, r := range x.overflow.early {
		doubtful = append(doubtful, r.readers...)
	}
	x.overflow = overflow{}
	x.dropCandidates(func(record ref) bool {
		if x.parsed[record] == nil {
			return false
		}
		doubtful = append(doubtful, record)
		return true
	})
	dst = x.verify(dst)
	slices.Sort(doubtful)
	for _, record := range slices.Compact(doubtful) {
		if x.parsed[record].Matches(x.event.data) {
			dst = append(dst, x.header(record).tag)
		}
	}
	return dst
}

// dropCandidates asks about each candidate by the record of its filter.
func (x *matcher) dropCandidates(drop func(record ref) bool) {
	x.named = slices.DeleteFunc(x.named, func(h *header) bool { return drop(x.filterOf(h.record)) })
	kept := 0
	for i, p := range x.placements {
		if !drop(x.filterOf(p.record)) {
			x.candidates[kept], x.placements[kept] = x.candidates[i], p
			kept++
		}
	}
	x.candidates, x.placements = x.candidates[:kept], x.placements[:kept]
}
