package index

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/topic"
)

// recordsAhead is how many records are fetched before their turn: enough for their
// cache misses to overlap, and few enough to stay in the nearest cache.
const recordsAhead = 32

const usualRecordBytes = 96

// A candidate is a record to verify, with the entry that led to it, if one did.
type candidate struct {
	entry  *entry
	header *header
}

// verify appends the tags of the candidates whose records hold.
func (x *matcher) verify(dst []uint64) []uint64 {
	x.matched, x.waiting = dst, x.waiting[:0]
	x.verified.reset(min(2*x.candidateCount(), x.recordCount))
	if x.unusual = unusualOps; x.event.hasArray && x.meter != nil {
		x.unusual |= eachValueOps
	}
	for i, h := range x.named {
		if i%recordsAhead == 0 && i+recordsAhead < len(x.named) {
			fetchFrom(x.named, i+recordsAhead)
		}
		x.try(candidate{header: h})
	}
	for i, p := range x.placements {
		if i%recordsAhead == 0 && i+recordsAhead < len(x.placements) {
			fetchFrom(x.placements, i+recordsAhead)
		}
		if p.record != x.candidates[i].placement {
			x.tryLater(x.candidates[i], p.record) // p is a copy, with no header around it
			continue
		}
		c := candidate{x.candidates[i], (*header)(unsafe.Pointer(p))}
		if c.header.copies != 1 || x.meterAll {
			x.try(c)
			continue
		}
		// This is the rest of try, without the call: most are like this, and hundreds may match.
		if ts := x.passEqualities(c.header.tests()); len(ts) == 0 || x.satisfied(c, ts) {
			x.matched = append(x.matched, c.header.tag)
		}
	}
	for i := 0; i < len(x.waiting); i++ { //nolint:intrange // It grows: a lead adds its record.
		x.decide(x.waiting[i])
	}
	dst, x.matched = x.matched, nil
	return dst
}

func fetchFrom[T any](records []*T, first int) {
	prefetch.Each(records[first:min(first+recordsAhead, len(records))])
}

// isRepeat reports whether the publication has reached a record before.
func (x *matcher) isRepeat(record ref) bool {
	if x.verified.add(record) {
		return false
	}
	if x.meterAll {
		x.billRepeat(record)
	}
	return true
}

// tryLater is try for a record that has yet to be fetched. The entry may be nil.
func (x *matcher) tryLater(e *entry, record ref) {
	if x.isRepeat(record) {
		return
	}
	h := x.header(record)
	prefetch.Bytes(h, usualRecordBytes)
	x.waiting = append(x.waiting, candidate{e, h})
}

func (x *matcher) try(c candidate) {
	if c.header.copies == 1 || !x.isRepeat(c.header.record) {
		x.decide(c)
	}
}

// decide notes a candidate's tag if its tests hold.
func (x *matcher) decide(c candidate) {
	h, before := c.header, x.testsWork
	ts := h.tests()
	if len(ts) > 0 && !unusualOps.has(ts[0].op) {
		ts = x.passEqualities(ts)
	}
	if len(ts) == 0 || x.satisfied(c, ts) {
		x.matched = append(x.matched, h.tag)
	}
	if x.meterAll && !x.meter.Allow(h.tag, candidateWork+x.testsWork-before) {
		x.refused = append(x.refused, h.tag)
	}
}

func (x *matcher) passEqualities(ts tests) tests {
	rest := x.event.passEqualities(ts)
	x.testsWork += len(ts) - len(rest)
	return rest
}

// satisfied runs the rest of a candidate's tests.
func (x *matcher) satisfied(c candidate, ts tests) bool {
	for ; len(ts) > 0; ts = ts.next() {
		t := &ts[0]
		if x.testsWork += valueWork; x.unusual.has(t.op) {
			switch {
			case t.isImplied():
				return true
			case t.op == opLead && t.decides():
				return x.verified.add(t.leadsTo())
			case t.op == opLead:
				x.tryLater(nil, t.leadsTo())
				return false
			case t.op == opGroup:
				return x.restHolds(c.header, ts)
			case x.meter != nil && (slowOps | eachValueOps).has(t.op) && !x.allowed(c.header.tag, ts):
				return false
			case t.op == opLiterals:
				x.testsWork += x.event.anyLiteralWork(ts)
			case t.isLate():
				if x.event.hasLateLiteral(t) == t.negated {
					return false
				}
				continue
			}
		}
		if x.anySatisfies(ts) == t.negated {
			x.learn(c.entry, ts)
			return false
		}
	}
	return true
}

// learn is given a test that has failed. If a prefilter made from it would have rejected the publication,
// that becomes the entry's. So prefilters settle on the tests that reject real publications.
func (x *matcher) learn(e *entry, ts tests) {
	if e == nil || len(x.lessons) == maxLessons {
		return
	}
	if f := ts.prefilter(); !x.event.reaches[f.column].covers(f.need) {
		x.lessons = append(x.lessons, lesson{e, f})
	}
}

// unusualOps are those that satisfied cannot simply run.
const unusualOps = slowOps | impliableOps | 1<<opLead

// restHolds runs a record's tests from its first group on. There may be thousands,
// so they are all counted.
func (x *matcher) restHolds(h *header, ts tests) bool {
	x.account = account{tag: h.tag, record: h.record, paid: freeWork}
	holds := x.allHold(ts) && !x.account.refused
	x.testsWork += min(x.account.spent, freeWork)
	return holds
}

func (x *matcher) allHold(ts tests) bool {
	for ; len(ts) > 0 && !ts[0].isImplied(); ts = ts.next() {
		if x.meter != nil && !x.spend(x.testWork(ts)) {
			return false
		}
		held := true
		switch ts[0].op {
		case opGroup:
			held = x.anyRowHolds(ts.inner())
		case opRead:
			x.readLate(x.schema.readingOf(ts[0].column))
		default:
			held = x.anySatisfies(ts)
		}
		if held == ts[0].negated {
			return false
		}
	}
	return true
}

func (x *matcher) anyRowHolds(rows tests) bool {
	for ; len(rows) > 0 && !x.account.refused; rows = rows.next() {
		if x.allHold(rows.inner()) {
			return true
		}
	}
	return false
}

// anySatisfies reports whether a value in its column satisfies the first test.
func (x *matcher) anySatisfies(ts tests) bool {
	t := &ts[0]
	values := x.event.valuesOf(t.column)
	if len(values) == 0 {
		switch t.op {
		case opLateLiteral, opLateLiterals:
			return x.event.hasLateLiteral(t)
		case opLiteral:
			return x.event.hasLiteral(literalNumber(t.order))
		case opLiterals:
			return x.event.hasAnyLiteral(ts)
		}
		return t.op == opPredicate && x.operands.byNumber[t.order].predicate.Holds(x.event.data)
	}
	least, greatest := &values[0], &values[len(values)-1]
	switch t.op {
	case opExists:
		return true
	case opNumber:
		if least == greatest {
			return least.order == t.order && least.rest == t.rest
		}
		return containsValue(values, t.order, t.rest, "")
	case opText:
		if least == greatest {
			return least.order == t.order && least.text == asText(ts.payload())
		}
		return containsValue(values, t.order, 0, asText(ts.payload()))
	case opShortText:
		if least == greatest {
			return least.text == t.shortText()
		}
		return containsValue(values, textOrder(t.shortText()), 0, t.shortText())
	case opAtLeast:
		return greatest.atLeast(t)
	case opAtMost:
		return least.atMost(t)
	case opRange:
		return greatest.atLeast(t) && least.atMost(&ts[1])
	case opList:
		return ts.list().intersects(values)
	}
	for i := range values {
		if x.textSatisfies(ts, values[i].text) {
			return true
		}
	}
	return false
}

func (v *value) atLeast(t *test) bool {
	return v.order > t.order || v.order == t.order && v.rest >= t.rest
}

func (v *value) atMost(t *test) bool {
	return v.order < t.order || v.order == t.order && v.rest <= t.rest
}

func (x *matcher) textSatisfies(ts tests, text string) bool {
	if ts[0].op == opExpression {
		return x.expressionHolds(x.operands.byNumber[ts[0].order], text)
	}
	return ts[0].op.holdsOfText(asText(ts.payload()), text)
}

// holdsOfText is for opText, opPrefix, opSuffix, opContains and opTopic.
func (o op) holdsOfText(operand, text string) bool {
	switch o {
	case opText:
		return text == operand
	case opPrefix:
		return strings.HasPrefix(text, operand)
	case opSuffix:
		return strings.HasSuffix(text, operand)
	case opTopic:
		return topic.Match(operand, text)
	}
	return strings.Contains(text, operand)
}

// containsValue searches the values of a column.
func containsValue(values []value, order uint64, rest int16, text string) bool {
	i, _ := slices.BinarySearchFunc(values, order, func(v value, order uint64) int { return v.compare(order, rest) })
	for ; i < len(values) && values[i].compare(order, rest) == 0; i++ {
		if values[i].text == text {
			return true
		}
	}
	return false
}
