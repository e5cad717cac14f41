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
		x.undecided = append(x.undecided, r.readers...)
		return
	}
	for _, reader := range r.readers {
		tag := x.header(reader).tag
		x.meter.Undecided(tag)
		x.refused = append(x.refused, tag)
	}
}

// leaveOutLate is for the filter that is being verified, which then fails.
func (x *matcher) leaveOutLate() {
	x.account.refused = true
	if x.meter == nil {
		x.undecided = append(x.undecided, x.account.record)
	} else {
		x.meter.Undecided(x.account.tag)
	}
}

// leaveOutCandidates is for a publication whose literals were given up.
func (x *matcher) leaveOutCandidates() {
	for _, h := range x.named {
		x.meter.Undecided(h.tag)
	}
	for _, p := range x.placements {
		x.meter.Undecided(x.header(p.record).tag)
	}
}

// dropUndecided keeps from verify the filters that lack an early reading, whose records could hold by mistake.
func (x *matcher) dropUndecided() {
	slices.Sort(x.undecided)
	isUndecided := func(candidate ref) bool {
		_, found := slices.BinarySearch(x.undecided, x.filterOf(candidate))
		return found
	}
	x.named = slices.DeleteFunc(x.named, func(h *header) bool { return isUndecided(h.record) })
	kept := 0
	for i, p := range x.placements {
		if !isUndecided(p.record) {
			x.candidates[kept], x.placements[kept] = x.candidates[i], p
			kept++
		}
	}
	x.candidates, x.placements = x.candidates[:kept], x.placements[:kept]
}

// evaluateUndecided appends the tags of those that hold.
func (x *matcher) evaluateUndecided(dst []uint64) []uint64 {
	slices.Sort(x.undecided)
	for _, record := range slices.Compact(x.undecided) {
		if x.parsed[record].Matches(x.event.data) {
			dst = append(dst, x.header(record).tag)
		}
	}
	return dst
}
