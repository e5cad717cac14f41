package index

import "math"

// A Work is what a publication cost in about nanoseconds, besides its slow tests.
type Work struct {
	// Finding is the scan and the search, and Verifying the tests of what those found.
	Finding, Verifying int
}

// Total returns the two together.
func (w Work) Total() int { return w.Finding + w.Verifying }

// Add adds another to w.
func (w *Work) Add(other Work) {
	w.Finding, w.Verifying = w.Finding+other.Finding, w.Verifying+other.Verifying
}

const (
	// candidateWork is the cost of verifying a filter, besides its tests.
	candidateWork = 30
	nodeWork      = 40
	probeWork     = 4
	// linkWork is the cost of trying one literal, or one family, at one place.
	linkWork = 8

	// A search may take freeWork, and this much for each byte of its publication, and be nobody's fault.
	freeWorkPerByte = 16
	// billWork is what one filter is charged at a time for work that several have caused.
	billWork = 500
)

// lastWork is that of the last publication.
func (x *matcher) lastWork() Work {
	return Work{
		Finding:   len(x.event.data) + x.event.literalWork + nodeWork*len(x.queue) + x.searchWork,
		Verifying: candidateWork*x.candidateCount() + x.testsWork,
	}
}

func (x *matcher) candidateCount() int { return len(x.candidates) + len(x.named) }

// beginWork starts the counts for a publication of a size.
func (x *matcher) beginWork(size int) {
	x.searchWork, x.testsWork, x.event.literalWork, x.event.maxLiteralWork = 0, 0, 0, math.MaxInt
	switch {
	case x.meterAll:
		x.event.maxLiteralWork = 8*freeWork + freeWorkPerByte*size
	case x.meter != nil:
		x.event.maxLiteralWork = maxAheadWork/2 + freeWorkPerByte*size
	}
}

// Asking the meter about each entry of a node would cost far more than passing over it.
// So such work adds up, and whichever filter is at hand when it reaches billWork pays that.
// On average each then pays its own part.

// billVisit follows a visit to a node, when everything is metered. searchWork was at before.
func (x *matcher) billVisit(n *node, before int) {
	if nodeWork*len(x.queue)+x.searchWork <= freeWork+freeWorkPerByte*len(x.event.data) {
		return
	}
	for x.owed += nodeWork + x.searchWork - before; x.owed >= billWork; x.owed -= billWork {
		if record := x.someRecordUnder(n); record != 0 {
			x.bill(record)
		}
	}
}

// billRepeat is for a record that a publication has reached again, when everything is metered.
func (x *matcher) billRepeat(record ref) {
	if x.owed += candidateWork; x.owed >= billWork {
		x.owed -= billWork
		x.bill(record)
	}
}

func (x *matcher) bill(record ref) {
	if tag := x.header(record).tag; !x.meter.Allow(tag, billWork) {
		x.refused = append(x.refused, tag)
	}
}

// someRecordUnder draws one from a node or below it. It gives zero for the edges that literals hold.
func (x *matcher) someRecordUnder(n *node) ref {
	for n.entries.len+n.branches.len > 0 {
		x.draws++
		draw := hashNumber(x.draws)
		i := draw % (n.entries.len + n.branches.len)
		if i < n.entries.len {
			return x.placement(x.entries.view(n.entries)[i].placement).record
		}
		child := x.tables.someChild(&x.branches.view(n.branches)[i-n.entries.len].table, twist(draw))
		if child == 0 {
			break
		}
		n = x.nodes.at(child)
	}
	return 0
}
