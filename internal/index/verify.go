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
	x.copied, x.led = x.copied[:0], x.led[:0]
	x.verified.reset(2 * x.candidateCount())
	for i, p := range x.placements {
		fetchAhead(x.placements, i)
		c := candidate{entry: x.candidates[i], header: (*header)(unsafe.Pointer(p))}
		if p.record != c.entry.placement {
			c.header = x.header(p.record)
			prefetch.Bytes(c.header, usualRecordBytes)
			x.copied = append(x.copied, c)
		} else if x.isNew(c.header) && x.satisfied(c) {
			dst = append(dst, c.header.tag)
		}
	}
	for i, h := range x.named {
		if fetchAhead(x.named, i); x.isNew(h) && x.satisfied(candidate{header: h}) {
			dst = append(dst, h.tag)
		}
	}
	for _, c := range x.copied {
		if x.isNew(c.header) && x.satisfied(c) {
			dst = append(dst, c.header.tag)
		}
	}
	for _, h := range x.led {
		if x.satisfied(candidate{header: h}) {
			dst = append(dst, h.tag)
		}
	}
	return dst
}

// fetchAhead is called for each record in turn, once the first recordsAhead have been fetched.
func fetchAhead[T any](records []*T, i int) {
	if i%recordsAhead == 0 && i+recordsAhead < len(records) {
		prefetch.Each(records[i+recordsAhead : min(i+2*recordsAhead, len(records))])
	}
}

// isNew reports whether the publication has reached a record in the tree for the first time.
func (x *matcher) isNew(h *header) bool { return h.copies == 1 || x.verified.add(h.record) }

// satisfied runs a candidate's tests. If one fails, and a prefilter made from it
// would have rejected the publication, that becomes the entry's prefilter. So
// prefilters settle on the tests that reject real publications.
func (x *matcher) satisfied(c candidate) bool {
	if x.meterAll && !x.meter.Allow(c.header.tag, CandidateWork) {
		return false
	}
	ts := c.header.tests()
	if len(ts) > 0 && unusualOps>>ts[0].op&1 == 0 {
		ts = x.event.passEqualities(ts)
	}
	for ; len(ts) > 0; ts = ts.next() {
		if t := &ts[0]; unusualOps>>t.op&1 != 0 {
			switch t.op {
			case opLiteral, opLiterals:
				if t.isImplied() {
					continue
				}
			case opLateLiteral, opLateLiterals:
				if x.meter != nil && !x.allowed(c.header.tag, ts) || x.event.hasLateLiteral(t) == t.negated {
					return false
				}
				continue
			case opLead:
				x.noteLed(t.leadsTo())
				return false
			case opGroup:
				return x.restHolds(c.header.tag, ts)
			default:
				if x.meter != nil && !x.allowed(c.header.tag, ts) {
					return false
				}
			}
		}
		if x.anySatisfies(ts) == ts[0].negated {
			if f := ts.prefilter(); c.entry != nil && !x.event.reaches[f.column].covers(f.need) && len(x.lessons) < maxLessons {
				x.lessons = append(x.lessons, lesson{c.entry, f})
			}
			return false
		}
	}
	return true
}

// unusualOps are those that satisfied cannot simply run.
const unusualOps = slowOps | 1<<opLiteral | 1<<opLiterals | 1<<opLead | 1<<opGroup

// restHolds runs a record's tests from its first group on. There may be thousands,
// so they are all counted.
func (x *matcher) restHolds(tag uint64, ts tests) bool {
	x.account = account{tag: tag, paid: freeWork}
	return x.allHold(ts) && !x.account.refused
}

func (x *matcher) allHold(ts tests) bool {
	for ; len(ts) > 0; ts = ts.next() {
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
			return t.isImplied() || x.event.hasAnyLiteral(ts)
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
		return x.operands.byNumber[ts[0].order].matches(text)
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
