package interest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
)

const (
	// maxTests bounds the cost of comparing two filters. Leaving a test out only widens a filter.
	maxTests = 32
	// maxRows bounds the filters that one term's choices are multiplied out to.
	maxRows = 32
)

// A test is a constant predicate whose text means the same at every site.
type test struct {
	*language.Predicate
	// name is empty for a group.
	name, text string
}

// A row holds if all its tests do.
type row []test

// A filter is a row as it was parsed from its text, so it is what the other end will run.
type filter struct {
	row
	text string
	// weight is its share of MaxBytes. It is never under its share of MaxFilters,
	// nor of the memory that regular expressions may take once they are compiled.
	weight int
	// covered is set when it is found to add nothing.
	covered bool
}

func newTest(p *language.Predicate) test {
	if p.Op == language.OpGroup {
		return test{Predicate: p, text: p.String()}
	}
	t := test{Predicate: p, name: p.Path.String()}
	if p.Op == language.OpIn && !p.Negated {
		t.text = listText(t.name, p.Op, p.List())
	} else if p.Choices() != nil && !p.Negated {
		t.text = listText(t.name, p.Op, t.operands())
	} else {
		t.text = p.String()
	}
	return t
}

// listText writes a predicate with a list as briefly as the language allows.
func listText(name string, op language.Op, values []publication.Value) string {
	if op == language.OpEq {
		op = language.OpIn
	}
	var text strings.Builder
	text.WriteString("[" + name + ", " + op.String() + ", (")
	for i, v := range values {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(constantText(v))
	}
	if len(values) == 1 && op != language.OpIn {
		text.WriteByte(',') // it is the comma that makes a list
	}
	return text.String() + ")]"
}

// constantText writes an operand as the language prints it.
func constantText(v publication.Value) string {
	text := (&language.Predicate{Path: publication.Path{Literal: "x"}, Operand: v}).String()
	return text[len("[x, eq, ") : len(text)-len("]")]
}

// portable reports whether a constant predicate keeps its meaning when its text is read as a subscription of level.Rules.
func portable(p *language.Predicate) bool {
	if p.Op == language.OpGroup {
		return !slices.ContainsFunc(p.Branches(), func(branch []language.Predicate) bool { return !allPortable(branch) })
	}
	switch reading := p.Path.Reading; {
	case p.Instants != publication.AllInstants:
		return false
	case reading == nil && strings.Contains(p.Path.Literal, "("): // an older filter's key, which may now be a reading
		return false
	case reading != nil && reading.Kind != publication.ReadEverything && p.Path.Literal == "": // see language.ParseBound
		return false
	}
	return p.Op != language.OpHas || allPortable(p.Nested())
}

func allPortable(predicates []language.Predicate) bool {
	for i := range predicates {
		if !portable(&predicates[i]) {
			return false
		}
	}
	return true
}

// rowsOf returns rows of which one holds whenever a publication passes the constant part of a term of p.
func rowsOf(p *language.Pattern) (rows []row) {
	for _, term := range p.Filters {
		rows = append(rows, expand(term.Predicates)...)
	}
	return rows
}

// expand multiplies out the groups that are small, since covering and merging do not look inside one.
func expand(predicates []language.Predicate) []row {
	rows := []row{nil}
	for i := range predicates {
		p := &predicates[i]
		if p.Op == language.OpGroup && !p.Negated && len(rows)*len(p.Branches()) <= maxRows {
			var choices []row
			for _, branch := range p.Branches() {
				choices = append(choices, expand(branch)...)
			}
			if len(rows)*len(choices) <= maxRows {
				rows = product(rows, choices)
				continue
			}
		}
		if p.Variable == nil && portable(p) {
			t := newTest(p)
			for j := range rows {
				rows[j] = append(rows[j], t)
			}
		}
	}
	return rows
}

// product returns the rows that need one of a and one of b.
func product(a, b []row) (rows []row) {
	for _, left := range a {
		for _, right := range b {
			rows = append(rows, slices.Concat(left, right))
		}
	}
	return rows
}

// tidy puts a row in order, in place, and drops the tests that others imply.
func (r row) tidy() row {
	if len(r) > maxTests {
		slices.SortStableFunc(r, func(a, b test) int { return cmp.Compare(a.Op, b.Op) }) // equalities come first
		r = r[:maxTests]
	}
	slices.SortFunc(r, func(a, b test) int { return strings.Compare(a.text, b.text) })
	for i := len(r) - 1; i >= 0; i-- {
		if r[:i].implies(r[i]) || r[i+1:].implies(r[i]) {
			r = slices.Delete(r, i, i+1)
		}
	}
	return r
}

func (r row) String() string {
	var text strings.Builder
	for _, t := range r {
		text.WriteString(t.text)
	}
	return text.String()
}

// withoutLongest returns a wider row than r, which is not empty.
func (r row) withoutLongest() row {
	longest := slices.MaxFunc(r, func(a, b test) int { return cmp.Compare(len(a.text), len(b.text)) })
	return r.without(longest)
}

func (r row) without(t test) row {
	return slices.DeleteFunc(slices.Clone(r), func(other test) bool { return other.text == t.text })
}

// filter returns a tidy row as a filter, less whatever takes it over the language's limits.
func (r row) filter() *filter {
	for ; ; r = r.withoutLongest() {
		if f, ok := parse(r.String()); ok {
			return f
		}
	}
}

// parse reads one of a Set's texts. If it cannot, it returns the filter that selects everything.
func parse(text string) (_ *filter, ok bool) {
	const minWeight, unicodeClassWeight = MaxBytes/MaxFilters + 1, 500
	p, err := language.ParseAt(text, level.Rules)
	if err != nil || len(p.Filters) != 1 || !p.Plain() {
		return &filter{weight: minWeight}, text == ""
	}
	f := &filter{text: text}
	for i := range p.Filters[0].Predicates {
		f.row = append(f.row, newTest(&p.Filters[0].Predicates[i]))
	}
	f.row = f.tidy()
	classes := strings.Count(text, `\p`) + strings.Count(text, `\P`)
	f.weight = max(minWeight, lengthBytes+len(text), p.WorkPerByte()+classes*unicodeClassWeight)
	return f, true
}

// maxWeight is what the filters of a Set may weigh together.
const maxWeight = MaxBytes - lengthBytes

// parse returns the filters of s. It gives up on a set that weighs more than a
// Builder allows, and takes that for Everything.
func (s Set) parse() (filters []*filter) {
	weight := 0
	for _, text := range s.texts {
		f, _ := parse(text)
		if weight += f.weight; weight > maxWeight || len(f.row) == 0 {
			return []*filter{row{}.filter()}
		}
		filters = append(filters, f)
	}
	return filters
}
