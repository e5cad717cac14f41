package index

import "encoding/binary"

// A filter's plan is which of its literals are early. Its cost is that for the
// mean publication, in units of verifying the filter once.
const (
	// A larger filter keeps the plan that it has, as moving it takes long.
	maxTunableCells = 256
	// A filter is moved if that divides its cost by this much, and by more than one sample could account for.
	minGain = 1.5
	// One guard is worth a try if no more than this share of publications pass it.
	maxSoleGuardShare = 0.2
	// newSearchShare is added to the share of a literal that would need a search or a pass of its own.
	newSearchShare = 0.1
)

// isTunable reports whether a filter has a choice of guards. That is the same under every plan.
func isTunable(h *header) bool { return h.cells <= maxTunableCells && countLiteralTests(h.tests()) > 1 }

func countLiteralTests(ts tests) (count int) {
	for ; len(ts) > 0; ts = ts.next() {
		switch ts[0].op {
		case opLiteral, opLiterals, opLateLiteral, opLateLiterals:
			count++
		case opGroup, opRow:
			count += countLiteralTests(ts.inner())
		}
	}
	return count
}

// replan measures a filter's literals, and returns its tests under a better plan, or nil.
func (x *core) replan(present tests) (best tests) {
	t := x.tuner
	x.measureLiterals(present)
	least := (x.planCost(present) - 1/float32(t.frequencies.samples)) / minGain
	// It tries few guards, and as many as a new filter gets.
	for i, enough := range [len(t.plans)]float32{maxSoleGuardShare, x.guardedShare()} {
		plan := append(t.plans[i][:0], present...)
		t.plans[i] = plan
		x.forgetPlan(plan)
		x.deferLiterals(plan, enough)
		if cost := x.planCost(plan); cost < least {
			best, least = plan, cost
		}
	}
	return best
}

func (x *core) measureLiterals(ts tests) {
	for ; len(ts) > 0; ts = ts.next() {
		if t := &ts[0]; t.op == opGroup || t.op == opRow {
			x.measureLiterals(ts.inner())
		} else {
			ts.eachLiteral(func(number ref) { x.tuner.frequencies.measure(t.column, x.schema.literals.at(number)) })
		}
	}
}

// forgetPlan returns a row to how it was drafted: no test is late, and none is implied.
func (x *core) forgetPlan(row tests) {
	for ts := row; len(ts) > 0; ts = ts.next() {
		switch t := &ts[0]; t.op {
		case opLateLiteral:
			t.op, t.order = opLiteral, literalOrder(ref(t.lateItems()[0].Number))
		case opLateLiterals:
			// As in encodeValues, where every item's text is empty.
			payload := ts.payload()
			for i, item := range t.lateItems() {
				binary.LittleEndian.PutUint64(payload[i*listItemBytes:], literalOrder(ref(item.Number))|uint64(len(payload)))
			}
			t.op = opLiterals
		case opGroup:
			ts.eachRow(x.forgetPlan)
		}
		if ts[0].isImplied() {
			ts[0].rest = 0
		}
	}
	x.sortTests(row)
}

// planCost takes a find to cost as much as verifying, but the filters that have its literal share that.
func (x *core) planCost(row tests) float32 {
	passing, finding := float32(1), float32(0)
	for ts := row; len(ts) > 0; ts = ts.next() {
		if ts[0].canGuard() {
			passing *= min(x.share(ts), 1)
		}
	}
	x.eachEarlyLiteral(row, func(d *dictionary, number ref) {
		l := d.at(number)
		finding += d.measuredShare(l) / float32(max(l.earlyUses, 1))
	})
	return passing + finding
}

// measuredShare is literalShare for one literal that has been measured.
func (d *dictionary) measuredShare(l *literal) float32 {
	share := l.sampledShare() + equalityShare
	switch {
	case l.earlyUses > 0 || l.length > 1 && d.tiers[tierOf(l.length)].anchors.count > 0:
		return share
	case int(l.length) >= widthOf(windowWidths-1):
		// The column's other literals are likely to follow, and someone has to be first.
		return share + newSearchShare/float32(d.byText.count)
	}
	return share + newSearchShare
}

// adopt gives a filter the tests that replan returned, and moves it to where they lead.
func (x *core) adopt(h *header, plan tests) {
	record := h.record
	x.takeOut(record)
	x.seekLiterals(plan)
	x.eachEarlyLiteral(h.tests(), (*dictionary).stopSeeking)
	copy(h.tests(), plan)
	h.placement, h.copies = placement{record: record}, 1
	x.putIn(record)
}
