package index

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/tidings/tidings/internal/bytescan"
)

// A rule tends to have one telling test, and others that many publications pass:
//
//	[image, str-suffix, \certutil.exe] [command, str-contains, (' -f', ' /f')]
//
// Finding ' -f' in every publication would cost more than looking for it in the few
// that run certutil. So a row's most selective tests guard it, and its other literals
// are late: they are searched for one by one, when the filter is verified. The test keeps a
// sample of each beside its number, which rules most out without a look at the literal.

const (
	// A row has guards enough once so few filters like it are guessed to pass them for one publication.
	maxPassingGuards = 64
	// A longer list is early, even behind guards.
	maxLateLiterals = bytescan.MaxItems
	// lateSearchWork is the cost of looking for a literal in one value, besides that of its bytes.
	lateSearchWork = 8
)

// guardedShare is the share of publications that may pass a row's guards.
func (x *core) guardedShare() float32 {
	return maxPassingGuards / float32(x.recordCount+len(x.popularity))
}

func (t *test) canGuard() bool { return t.op == opLiteral || t.op == opLiterals || t.op == opGroup }

// deferLiterals makes late what it can of a row, behind guards that so small a share of publications pass.
func (x *core) deferLiterals(row tests, enough float32) {
	var room [16]tests
	rest := room[:0]
	for ts := row; len(ts) > 0; ts = ts.next() {
		if ts[0].canGuard() {
			rest = append(rest, ts)
		}
	}
	if len(rest) > 1 {
		slices.SortStableFunc(rest, func(a, b tests) int { return cmp.Compare(x.guardCost(a), x.guardCost(b)) })
	}
	passing, deferred := float32(1), false
	for _, ts := range rest {
		if passing <= enough {
			deferred = x.makeLate(ts) || deferred
			continue
		}
		if passing *= min(x.share(ts), 1); ts[0].op == opGroup {
			ts.eachRow(func(row tests) { x.deferLiterals(row, enough) })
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
func (x *core) makeLate(ts tests) bool {
	switch t := &ts[0]; {
	case t.op == opLiteral:
		t.op = opLateLiteral
		t.lateItems()[0].Number = uint32(literalNumber(t.order))
	case t.op == opLiterals && ts.list().len <= maxLateLiterals:
		t.op = opLateLiterals
		for l, i := ts.list(), 0; i < l.len; i++ {
			t.lateItems()[i].Number = uint32(l.literal(i))
		}
	case t.op == opGroup:
		ts.eachRow(func(row tests) {
			for ; len(row) > 0; row = row.next() {
				x.makeLate(row)
			}
		})
		return false
	default:
		return false
	}
	x.schema.literals.takeSamples(ts[0].lateItems())
	return true
}

// lateItems returns the literals of a late test. They take the place of its list, and a lone one that of its order.
func (t *test) lateItems() []bytescan.Item {
	first, count := unsafe.Pointer(t), uint32(1)
	if t.op == opLateLiterals {
		first, count = unsafe.Add(first, cellBytes), uint32(t.order>>32)
	}
	return (*[maxLateLiterals]bytescan.Item)(first)[:count:count]
}

// takeSamples samples the middle of each literal's least common window. Wide samples
// rule more out, and are taken unless a literal is long enough only for a narrow one.
func (s *literalStore) takeSamples(items []bytescan.Item) {
	width := bytescan.WideBytes
	for _, item := range items {
		if length := s.at(ref(item.Number)).length; length >= bytescan.NarrowBytes && length < bytescan.WideBytes {
			width = bytescan.NarrowBytes
		}
	}
	for i := range items {
		l, least, at := s.at(ref(items[i].Number)), math.MaxInt, 0
		l.eachWindow(func(offset int, key uint32) {
			if count := int(*s.commonnessOf(key)); count < least {
				least, at = count, offset+max(widthOf(tierOf(l.length))-width, 0)/2
			}
		})
		items[i].Sample = bytescan.SampleOf(l.bytes()[at:], width)
	}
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
func (x *core) seekLiterals(ts tests) { x.eachEarlyLiteral(ts, (*dictionary).seek) }

func (x *core) eachEarlyLiteral(ts tests, visit func(*dictionary, ref)) {
	for ; len(ts) > 0; ts = ts.next() {
		switch ts[0].op {
		case opLiteral, opLiterals:
			d := x.schema.dictionaryOf(ts[0].column)
			ts.eachLiteral(func(number ref) { visit(d, number) })
		case opGroup, opRow:
			x.eachEarlyLiteral(ts.inner(), visit)
		}
	}
}

// hasLateLiteral reports whether the publication has a literal of a late test.
func (e *event) hasLateLiteral(t *test) bool {
	for h := &e.literalColumns[t.column].last; h != nil && h.end > 0; h = e.before(h) {
		if likely := bytescan.Sampled(e.text, int(h.start), int(h.end), t.lateItems()); likely != 0 && e.hasLikely(t, likely, h) {
			return true
		}
	}
	return false
}

// hasLikely searches a haystack for the items that have their bits set.
func (e *event) hasLikely(t *test, likely uint32, h *haystack) bool {
	items, framed := t.lateItems(), e.text[h.start:h.end]
	for ; likely != 0; likely &= likely - 1 {
		number := ref(items[bits.TrailingZeros32(likely)].Number)
		// One that is early for another filter has been sought already.
		if l := e.schema.literals.at(number); l.earlyUses > 0 && e.hasLiteral(number) || l.earlyUses == 0 && l.isIn(framed) {
			return true
		}
	}
	return false
}

// lateWork is the most that hasLateLiteral may cost.
func (e *event) lateWork(t *test) int {
	return int(e.literalColumns[t.column].searchWork) * len(t.lateItems())
}
