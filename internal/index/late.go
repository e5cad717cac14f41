package index

import (
	"cmp"
	"slices"

	"github.com/tidings/tidings/internal/prefetch"
)

// A rule tends to have one telling test, and others that many publications pass:
//
//	[image, str-suffix, \certutil.exe] [command, str-contains, (' -f', ' /f')]
//
// Finding ' -f' in every publication would cost more than looking for it in the few
// that run certutil. So a row's most selective tests guard it, and its other literals
// are late: they are searched for one by one, when the filter is verified.

const (
	// A row has guards enough once so few filters like it are guessed to pass them for one publication.
	maxPassingGuards = 24
	// A longer list is early, even behind guards.
	maxLateLiterals = 32
	// lateSearchWork is the cost of looking for a literal in one value, besides that of its bytes.
	lateSearchWork = 8
)

// deferLiterals makes late what it can of a row.
func (x *core) deferLiterals(row tests) {
	var room [16]tests
	rest := room[:0]
	for ts := row; len(ts) > 0; ts = ts.next() {
		if op := ts[0].op; op == opLiteral || op == opLiterals || op == opGroup {
			rest = append(rest, ts)
		}
	}
	if len(rest) > 1 {
		slices.SortStableFunc(rest, func(a, b tests) int { return cmp.Compare(x.guardCost(a), x.guardCost(b)) })
	}
	passing, deferred := float32(x.recordCount+len(x.popularity)), false
	for _, ts := range rest {
		if passing <= maxPassingGuards {
			deferred = makeLate(ts) || deferred
			continue
		}
		if passing *= min(x.share(ts), 1); ts[0].op == opGroup {
			ts.eachRow(x.deferLiterals)
		}
	}
	if deferred {
		x.sortTests(row)
	}
}

// guardCost favours a list, as each of its literals would be a search if it were late.
func (x *core) guardCost(ts tests) float32 {
	return x.share(ts) / float32(max(countLiterals(ts[:ts[0].cells()]), 1))
}

func countLiterals(ts tests) (count int) {
	for ; len(ts) > 0; ts = ts.next() {
		if ts.eachLiteral(func(ref) { count++ }); ts[0].op == opGroup || ts[0].op == opRow {
			count += countLiterals(ts.inner())
		}
	}
	return count
}

// makeLate reports whether it has changed the first test itself.
func makeLate(ts tests) bool {
	switch t := &ts[0]; {
	case t.op == opLiteral:
		t.op = opLateLiteral
	case t.op == opLiterals && ts.list().len <= maxLateLiterals:
		t.op = opLateLiterals
	case t.op == opGroup:
		ts.eachRow(func(row tests) {
			for ; len(row) > 0; row = row.next() {
				makeLate(row)
			}
		})
		return false
	default:
		return false
	}
	return true
}

// sortTests is sortDrafts for a row that is in its record.
func (x *core) sortTests(row tests) {
	var each []tests
	for ts := slices.Clone(row); len(ts) > 0; ts = ts.next() {
		each = append(each, ts[:ts[0].cells()])
	}
	slices.SortStableFunc(each, func(a, b tests) int { return cmp.Compare(x.rank(&a[0]), x.rank(&b[0])) })
	for _, ts := range each {
		row = row[copy(row, ts):]
	}
}

// seekLiterals has the early literals of some tests sought.
func (x *core) seekLiterals(ts tests) {
	for ; len(ts) > 0; ts = ts.next() {
		switch ts[0].op {
		case opLiteral, opLiterals:
			ts.eachLiteral(x.schema.dictionaryOf(ts[0].column).seek)
		case opGroup, opRow:
			x.seekLiterals(ts.inner())
		}
	}
}

// hasLateLiteral reports whether the publication has a literal of the first test.
func (e *event) hasLateLiteral(ts tests) bool {
	last := e.lastHaystacks[ts[0].column]
	if last == 0 {
		return false
	}
	if ts[0].op == opLateLiteral {
		return e.searchFor(literalNumber(ts[0].order), last)
	}
	l := ts.list()
	for i := range l.len {
		prefetch.Bytes(e.schema.literals.at(l.literal(i)), usualLiteralBytes)
	}
	for i := range l.len {
		if e.searchFor(l.literal(i), last) {
			return true
		}
	}
	return false
}

func (e *event) searchFor(number ref, last uint32) bool {
	l := e.schema.literals.at(number)
	if l.earlyUses > 0 { // for another filter
		return e.hasLiteral(number)
	}
	for place := last; place != 0; place = e.haystacks[place-1].earlier {
		if e.haystacks[place-1].has(l.text()) {
			return true
		}
	}
	return false
}

// lateWork is the most that hasLateLiteral may cost.
func (e *event) lateWork(ts tests) (work int) {
	for place := e.lastHaystacks[ts[0].column]; place != 0; place = e.haystacks[place-1].earlier {
		work += lateSearchWork + len(e.haystacks[place-1].framed)/searchBytesPerWork
	}
	if ts[0].op == opLateLiterals {
		work *= ts.list().len
	}
	return work
}
