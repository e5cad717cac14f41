package interest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A family is filters that are merged only with each other: those with the same
// key, or with no key and the same names. A filter's key is the name that tells
// it best from the others, such as the symbol of a price alert.
type family struct {
	key     string
	filters []*filter
	weight  int
}

// widenings are the ways to make a family lighter, from the one that lets in least:
//
//	[symbol, eq, A][price, >, 5]  [symbol, eq, A][price, >, 7]  [symbol, eq, B][price, >, 3]
//	[symbol, eq, A][price, >, 5]  [symbol, eq, B][price, >, 3]
//	[symbol, in, (A,B)][price, >, 3]
//	the same with prefixes or ranges for the list
//	[symbol, isPresent][price, >, 3]
var widenings = []func(f *family, excess int) []*filter{
	(*family).joinNeighbours, (*family).listByShape, (*family).list, (*family).blur, (*family).blurHalf, (*family).joinAll, (*family).dropTests,
}

// merge returns filters that select at least as much, and weigh at most limit.
// It widens the heaviest families, so a crowd of alerts costs a lone rule nothing.
func merge(filters []*filter, limit int) (merged []*filter) {
	open, excess := familiesOf(filters), weigh(filters)-limit
	for excess > 0 && len(open) > 0 {
		slices.SortStableFunc(open, func(a, b *family) int { return cmp.Compare(b.weight, a.weight) })
		heaviest := open[0].weight
		open = slices.DeleteFunc(open, func(f *family) bool {
			if excess <= 0 || f.weight <= heaviest/2 {
				return false
			}
			saved := f.widen(excess)
			if excess -= saved; saved == 0 {
				merged = append(merged, f.filters...)
			}
			return saved == 0
		})
	}
	if excess > 0 {
		return []*filter{row{}.filter()}
	}
	for _, f := range open {
		merged = append(merged, f.filters...)
	}
	return merged
}

// widen takes the first way that saves enough to be worth another round, and returns the saving.
func (f *family) widen(excess int) (saved int) {
	for _, way := range widenings {
		wider := way(f, excess)
		if saved = f.weight - weigh(wider); saved > 0 && saved >= min(excess/2, f.weight/16) {
			f.filters, f.weight = wider, f.weight-saved
			return saved
		}
	}
	return 0
}

// listOp returns the operator of a list that could hold the operands of t.
func (t test) listOp() (_ language.Op, ok bool) {
	switch t.Op {
	case language.OpEq, language.OpIn:
		return language.OpIn, !t.Negated && t.Operand.Kind() != publication.Null
	case language.OpPrefix, language.OpSuffix, language.OpContains, language.OpEqIgnoreCase, language.OpLike, language.OpTopic, language.OpCIDR:
		return t.Op, !t.Negated
	default:
		return 0, false
	}
}

func familiesOf(filters []*filter) (families []*family) {
	seen, distinct := map[anchor]bool{}, map[string]int{}
	for _, f := range filters {
		for _, t := range f.row {
			if _, ok := t.listOp(); !ok {
				continue
			}
			name := nameAnchor(t.name)
			for _, v := range t.operands() {
				if a := name.withValue(v); !seen[a] {
					seen[a] = true
					distinct[t.name]++
				}
			}
		}
	}
	keyOf := func(f *filter) (key string) {
		for _, t := range f.row {
			if _, ok := t.listOp(); ok && distinct[t.name] > distinct[key] {
				key = t.name
			}
		}
		return key
	}
	for _, part := range partition(filters, func(f *filter) string { return cmp.Or(keyOf(f), ","+f.shape()) }) {
		families = append(families, &family{key: keyOf(part[0]), filters: part, weight: weigh(part)})
	}
	return families
}

// partition divides filters by a label, and orders the parts by it.
func partition(filters []*filter, label func(*filter) string) (parts [][]*filter) {
	byLabel := map[string][]*filter{}
	for _, f := range filters {
		l := label(f)
		byLabel[l] = append(byLabel[l], f)
	}
	for _, l := range slices.Sorted(maps.Keys(byLabel)) {
		parts = append(parts, byLabel[l])
	}
	return parts
}

// shape is a row without its operands.
func (r row) shape() string {
	parts := make([]string, len(r))
	for i, t := range r {
		parts[i] = t.name
		if sign, _ := side(t.Op); sign != 0 {
			parts[i] += [...]string{",<", "", ",>"}[sign+1]
		}
	}
	slices.Sort(parts)
	return strings.Join(parts, "]")
}

// keyTest returns the longest test of a name whose operands a list could hold, or the zero test.
func (r row) keyTest(name string) (key test) {
	for _, t := range r {
		if _, ok := t.listOp(); ok && t.name == name && len(t.text) > len(key.text) {
			key = t
		}
	}
	return key
}

// joinNeighbours joins a few at a time of the filters that have one shape and one value of the key.
func (f *family) joinNeighbours(int) (wider []*filter) {
	const neighbours = 4
	for _, part := range partition(f.filters, func(g *filter) string { return g.keyTest(f.key).text + g.shape() }) {
		slices.SortStableFunc(part, func(a, b *filter) int { return publication.Compare(a.firstBound(), b.firstBound()) })
		for _, near := range clusters(part, neighbours, func(g *filter) float64 { return g.firstBound().Float() }) {
			wider = append(wider, join(near))
		}
	}
	return wider
}

func (r row) firstBound() publication.Value {
	for _, t := range r {
		if sign, _ := side(t.Op); sign != 0 && t.Operand.Kind() == publication.Number {
			return t.Operand
		}
	}
	return publication.IntValue(0)
}

// clusters cuts sorted items, of which there is one at least, at the widest spaces, into runs of a mean size.
func clusters[T any](items []T, size int, place func(T) float64) (runs [][]T) {
	starts, spaces := make([]int, len(items)-1), make([]float64, len(items))
	for i := 1; i < len(items); i++ {
		starts[i-1], spaces[i] = i, place(items[i])-place(items[i-1])
	}
	slices.SortStableFunc(starts, func(a, b int) int { return cmp.Or(cmp.Compare(spaces[b], spaces[a]), cmp.Compare(a%size, b%size)) })
	starts = append(starts[:len(starts)/size], 0, len(items))
	slices.Sort(starts)
	for i, start := range starts[:len(starts)-1] {
		runs = append(runs, items[start:starts[i+1]])
	}
	return runs
}

func (f *family) listByShape(int) (wider []*filter) {
	for _, part := range partition(f.filters, (*filter).shape) {
		wider = append(wider, listOf(part, f.key).filters()...)
	}
	return wider
}

func (f *family) list(int) []*filter { return listOf(f.filters, f.key).filters() }

func (f *family) blur(excess int) []*filter {
	l := listOf(f.filters, f.key)
	l.shortenText(excess + f.weight/32) // the list of prefixes costs something too
	l.joinNumbers()
	return l.filters()
}

func (f *family) blurHalf(int) []*filter { return f.blur(f.weight / 2) }

func (f *family) joinAll(int) []*filter { return []*filter{join(f.filters)} }

// dropTests is for a filter that is heavy by itself.
func (f *family) dropTests(int) []*filter {
	whole := join(f.filters)
	if len(whole.row) == 0 {
		return []*filter{whole}
	}
	return []*filter{whole.withoutLongest().filter()}
}

func join(filters []*filter) *filter {
	if len(filters) == 1 {
		return filters[0]
	}
	rows := make([]row, len(filters))
	for i, f := range filters {
		rows[i] = f.row
	}
	return hull(rows).filter()
}

// hull returns a row that covers each of rows.
func hull(rows []row) (wide row) {
	names := map[string]bool{"": true}
	for _, t := range rows[0] {
		if !slices.ContainsFunc(rows, func(r row) bool { return !r.implies(t) }) {
			wide = append(wide, t)
		}
		if names[t.name] {
			continue
		}
		names[t.name] = true
		text := fewValues(rows, t.name)
		if text == "" {
			text = outerBound(rows, t.name, language.OpGreaterEq) + outerBound(rows, t.name, language.OpLessEq)
		}
		if text == "" && !slices.ContainsFunc(rows, func(r row) bool { return !r.needsPresence(t.name) }) {
			text = "[" + t.name + ", isPresent]"
		}
		parsed, _ := parse(text)
		wide = append(wide, parsed.row...)
	}
	return wide.tidy()
}

func (r row) needsPresence(name string) bool {
	return slices.ContainsFunc(r, func(t test) bool { return t.name == name && t.needsPresence() })
}

// fewValues returns a test for the values that rows need of a name, if all need one and there are few.
func fewValues(rows []row, name string) string {
	const few = 16
	var values []publication.Value
	for _, r := range rows {
		t := r.keyTest(name)
		if t.Predicate == nil || !t.isEquality() {
			return ""
		}
		for _, v := range t.operands() {
			if slices.Contains(values, v) {
				continue
			}
			if values = append(values, v); len(values) > few {
				return ""
			}
		}
	}
	return listText(name, language.OpIn, values)
}

// outerBound returns a test, with >= or <=, for the loosest bound that rows set on a name's numbers, if all set one.
func outerBound(rows []row, name string, op language.Op) string {
	sign, _ := side(op)
	var outer publication.Value
	for i, r := range rows {
		bound := r.bound(name, sign)
		if bound.Kind() != publication.Number {
			return ""
		}
		if i == 0 || sign*publication.Compare(bound, outer) < 0 {
			outer = bound
		}
	}
	return boundText(name, op, outer)
}

func boundText(name string, op language.Op, v publication.Value) string {
	return "[" + name + ", " + op.String() + ", " + constantText(v) + "]"
}

// bound returns a number that some value of a name must reach, from above if sign is -1. It is missing if there is none.
func (r row) bound(name string, sign int) publication.Value {
	for _, t := range r {
		if t.name != name || t.Negated {
			continue
		}
		if own, _ := side(t.Op); own == sign && t.Operand.Kind() == publication.Number {
			return t.Operand
		}
		if !t.isEquality() {
			continue
		}
		values := t.operands()
		if low, high := values[0], values[len(values)-1]; low.Kind() == publication.Number && high.Kind() == publication.Number {
			return [...]publication.Value{high, {}, low}[sign+1]
		}
	}
	return publication.Value{}
}
