package index

import (
	"cmp"
	"slices"

	"github.com/tidings/tidings/internal/language"
)

// A draft is a test on its way into a record.
type draft struct {
	test
	payload string
	upper   test    // the upper bound of an opRange
	rank    float32 // the lowest is tested first
}

// ranks guess at the share of publications that pass each op, and rise past 1
// for the costly ones. An equality's share is taken from its popularity.
var ranks = [...]float32{
	opRead: -1, opRange: 0.1, opAtLeast: 0.5, opAtMost: 0.5, opPrefix: 0.6, opSuffix: 0.6, opList: 0.7,
	opLiteral: 0.2, opLiterals: 0.65, opTopic: 0.6,
	opExists: 0.9, opContains: 1.1, opLateLiteral: 1.1, opLateLiterals: 1.2, opGroup: 2.5, opExpression: 3, opPredicate: 6,
}

// maxUngroupedTests bounds what a candidate can cost without the meter's knowing.
// A filter's further tests go into a group of one row.
const maxUngroupedTests = 32

// compile stores a filter as a record that is not yet in the tree.
func (x *core) compile(f *language.Filter, tag uint64, narrowed bool) ref {
	x.recordCount++
	x.draftHasEquality = slices.ContainsFunc(f.Predicates, isPlainEquality)
	for i := range f.Predicates {
		if p := &f.Predicates[i]; p.Variable == nil {
			x.draftPredicate(p, false)
		} else if narrowed {
			x.draftExtractGuard(p)
		}
	}
	x.sortDrafts(0)
	if len(x.drafts) > maxUngroupedTests {
		x.pushGroup(x.popRow(nil, maxUngroupedTests), false)
	}
	h := x.newRecord(tag, x.draftCells(0))
	x.popDrafts(h.tests(), 0)
	if x.schema.literals != nil {
		x.deferLiterals(h.tests(), x.guardedShare())
		x.seekLiterals(h.tests())
	}
	x.countEqualities(h.tests())
	x.keepParsed(h.record, f)
	x.startReadingEarly(h.record)
	return h.record
}

func isPlainEquality(p language.Predicate) bool {
	return (p.Op == language.OpEq || p.Op == language.OpIn) && !p.Negated && p.Variable == nil && p.Path.Reading == nil
}

func (x *core) countEqualities(ts tests) {
	for ; len(ts) > 0; ts = ts.next() {
		if count := x.popularityOf(&ts[0]); count != nil {
			*count++
		}
	}
}

// draftGroup drafts one test, from the rows that draftRow drafts.
func (x *core) draftGroup(rowCount int, negated bool, draftRow func(row int)) {
	var rows tests
	for row := range rowCount {
		first := len(x.drafts)
		draftRow(row)
		if only := x.drafts[first:]; len(only) == 1 && only[0].op == opGroup && !only[0].negated {
			rows = x.popRowsOfGroup(rows) // a choice of choices is one choice
			continue
		}
		x.sortDrafts(first)
		rows = x.popRow(rows, first)
	}
	x.pushGroup(rows, negated)
}

func (x *core) pushGroup(rows tests, negated bool) {
	payload := asText(rows.bytes())
	x.drafts = append(x.drafts, draft{test: test{op: opGroup, order: uint64(len(payload)), negated: negated}, payload: payload})
}

// popRow appends the drafts from first on to rows, as one opRow.
func (x *core) popRow(rows tests, first int) tests {
	cells := x.draftCells(first)
	rows = append(rows, test{op: opRow, order: uint64(cells * cellBytes)})
	start := len(rows)
	rows = append(rows, make(tests, cells)...)
	x.popDrafts(rows[start:], first)
	return rows
}

// popRowsOfGroup appends to rows those of the last draft, which is a group.
func (x *core) popRowsOfGroup(rows tests) tests {
	last, start := len(x.drafts)-1, len(rows)
	rows = append(rows, make(tests, x.drafts[last].cells()-1)...)
	copy(rows[start:].bytes(), x.drafts[last].payload)
	x.drafts = slices.Delete(x.drafts, last, last+1)
	return rows
}

func (x *core) draftCells(first int) (cells uint32) {
	for i := first; i < len(x.drafts); i++ {
		cells += x.drafts[i].cells()
	}
	return cells
}

// popDrafts moves the drafts from first on into ts, which has just the room.
func (x *core) popDrafts(ts tests, first int) {
	for _, d := range x.drafts[first:] {
		if ts[0] = d.test; d.op == opRange {
			ts[1] = d.upper
		} else if d.op >= opText {
			copy(ts.payload(), d.payload)
		}
		ts = ts.next()
	}
	clear(x.drafts[first:])
	x.drafts = x.drafts[:first]
}

// sortDrafts puts the drafts from first on, which are one row, in the order for testing.
func (x *core) sortDrafts(first int) {
	x.pairBounds(first)
	row := x.drafts[first:]
	for i := range row {
		row[i].rank = x.rank(&row[i].test)
	}
	slices.SortStableFunc(row, func(a, b draft) int { return cmp.Compare(a.rank, b.rank) })
}

// rank is for a test that has not been counted in the popularity.
func (x *core) rank(t *test) float32 {
	if count := x.popularityOf(t); count != nil {
		return min(float32(*count+1)/float32(x.recordCount), 1)
	}
	if t.negated {
		return ranks[t.op] + 1
	}
	return ranks[t.op]
}

// pairBounds joins each lower bound from first on with an upper bound on the same column.
func (x *core) pairBounds(first int) {
	for i := first; i < len(x.drafts); i++ {
		lower := &x.drafts[i]
		if lower.op != opAtLeast || lower.negated {
			continue
		}
		for j := first; j < len(x.drafts); j++ {
			if upper := &x.drafts[j].test; closesRange(&lower.test, upper) {
				lower.op, lower.upper = opRange, *upper
				if x.drafts = slices.Delete(x.drafts, j, j+1); j < i {
					i--
				}
				break
			}
		}
	}
}

func closesRange(lower, upper *test) bool {
	if upper.op != opAtMost || upper.negated || upper.column != lower.column {
		return false
	}
	width := floatOf(upper.order) - floatOf(lower.order)
	return width >= 0 && width < maxWidth
}
