package diagnose

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A mismatch is a value that a pattern passes over because of its type.
type mismatch struct {
	// Of the warnings with one subject, only the first is given.
	subject, warning string
	// mended holds the uses of a variable, each with the path that it should read.
	mended []use
}

// HasWarnings reports whether the pattern is of a kind that can get Warnings.
func (s *Sample) HasWarnings() bool { return s.wary }

func isWary(p *language.Pattern) (wary bool) {
	eachPredicate(p, func(q *language.Predicate) { wary = wary || q.Variable != nil || testsNumbers(q) })
	return wary
}

// eachPredicate visits those in groups and under "has" too.
func eachPredicate(p *language.Pattern, visit func(*language.Predicate)) {
	var walk func(row []language.Predicate)
	walk = func(row []language.Predicate) {
		for i := range row {
			switch q := &row[i]; q.Op {
			case language.OpGroup:
				for _, branch := range q.Branches() {
					walk(branch)
				}
			case language.OpHas:
				walk(q.Nested())
			default:
				visit(q)
			}
		}
	}
	for _, f := range p.Filters {
		walk(f.Predicates)
	}
}

// testsNumbers is for a constant predicate.
func testsNumbers(p *language.Predicate) bool {
	switch {
	case p.Path.Reading != nil && p.Path.Reading.Kind == publication.ReadEverything:
		return false
	case p.Op == language.OpIn:
		return p.List()[0].Kind() == publication.Number
	default:
		return (p.Op == language.OpEq || comparesNumbers(p)) && p.Operand.Kind() == publication.Number
	}
}

// Warnings tells of joins that meet one value as a number and as text, and of
// numeric tests that skip numbers in quotes. They hold whether or not anything matched.
func (s *Sample) Warnings() []string {
	if !s.wary {
		return nil
	}
	rows := s.overview()
	var lines []string
	told := map[string]bool{}
	for _, m := range append(skippedByConstants(s.pattern, rows), mismatches(s.pattern, rows)...) {
		if !told[m.subject] {
			lines, told[m.subject] = append(lines, m.warning), true
		}
	}
	return tidy(lines)
}

// A quoted is a number in quotes, which a predicate skipped.
type quoted struct {
	predicate *language.Predicate
	value     publication.Value
	// in is the publication, or under "has" the object inside it.
	in publication.Event
}

// mismatch also returns the reading that would take the number too, if one can be written.
func (q quoted) mismatch() (mismatch, publication.Path, bool) {
	line := fmt.Sprintf("%s skips numbers in quotes, such as %s at position %d", brief(q.predicate), example(q.value), q.in.Position)
	path, ok := (&table{rows: []publication.Event{q.in}}).through("number", q.predicate.Path)
	if ok {
		line += "; to take them too, write " + path.String()
	}
	return mismatch{subject: q.predicate.Path.String(), warning: line}, path, ok
}

func skippedByConstants(p *language.Pattern, rows []publication.Event) (all []mismatch) {
	told := map[*language.Predicate]bool{}
	for _, row := range rows {
		for _, f := range p.Filters {
			for _, q := range skippedIn(f.Predicates, row) {
				if told[q.predicate] || p.Plain() && len(p.Filters) > 1 && !f.Matches(row.Data) && p.Selects(row.Data) {
					continue
				}
				m, _, _ := q.mismatch()
				all, told[q.predicate] = append(all, m), true
			}
		}
	}
	return all
}

// skippedIn returns the numbers in quotes that may have decided a row of
// predicates. There are none if it fails for some other reason anyway.
func skippedIn(row []language.Predicate, in publication.Event) (all []quoted) {
	for i := range row {
		p := &row[i]
		if p.Variable != nil {
			continue
		}
		// Under "not", a test that skips a value lets the publication through.
		holds, inverted := p.Holds(in.Data), p.Negated && (p.Op == language.OpGroup || p.Op == language.OpHas)
		if holds == inverted {
			before := len(all)
			if all = appendSkipped(all, p, in); len(all) > before {
				continue
			}
		}
		if !holds {
			return nil
		}
	}
	return all
}

func appendSkipped(dst []quoted, p *language.Predicate, in publication.Event) []quoted {
	switch {
	case p.Op == language.OpGroup:
		for _, branch := range p.Branches() {
			dst = append(dst, skippedIn(branch, in)...)
		}
	case p.Op == language.OpHas:
		for _, object := range (&table{rows: []publication.Event{in}}).objectsAt(p.Path).rows {
			dst = append(dst, skippedIn(p.Nested(), object)...)
		}
	case testsNumbers(p):
		// Any number is a fair candidate for a threshold, but not for a list of codes.
		matters := func(text, number publication.Value) bool {
			return comparesNumbers(p) || p.Test(text) != language.Passed && p.Decide(p.Test(number))
		}
		if value, found := quotedAt(p.Path, in.Data, matters); found {
			dst = append(dst, quoted{p, value, in})
		}
	}
	return dst
}

func quotedAt(path publication.Path, data []byte, matters func(text, number publication.Value) bool) (text publication.Value, found bool) {
	path.Values(data, func(raw []byte) bool {
		if raw[0] == '"' {
			text = publication.ValueOf(raw)
			number, spelt := publication.SpelledNumber(text.Text())
			found = spelt && (matters == nil || matters(text, number))
		}
		return !found
	})
	return text, found
}

// mismatches looks at the values that a pattern's variables meet.
func mismatches(p *language.Pattern, rows []publication.Event) (all []mismatch) {
	uses := usesOf(p)
	if len(uses) == 0 {
		return nil
	}
	passing := make([]table, len(p.Filters))
	for term, f := range p.Filters {
		for _, row := range rows {
			if f.Matches(row.Data) {
				passing[term].rows = append(passing[term].rows, row)
			}
		}
	}
	numeric := numericVariables(p, uses)
	equals := make([][]use, len(p.Variables))
	for _, u := range uses {
		isEquality := u.Op == language.OpEq && u.Expression == nil
		if comparesNumbers(u.Predicate) || isEquality && numeric[u.Variable.Index] {
			all = append(all, passing[u.term].skippedByVariable(u)...)
		} else if isEquality {
			equals[u.Variable.Index] = append(equals[u.Variable.Index], u)
		}
	}
	for _, joined := range equals {
		all = append(all, mixedJoin(p, joined, passing)...)
	}
	return all
}

// numericVariables marks those that are of no use unless they are numbers.
func numericVariables(p *language.Pattern, uses []use) []bool {
	numeric := make([]bool, len(p.Variables))
	mark := func(v *language.Variable) { numeric[v.Index] = true }
	for _, u := range uses {
		if comparesNumbers(u.Predicate) || u.Variable.Type == language.WholeVariable || u.Variable.Type == language.NumberVariable {
			u.EachVariable(mark)
		}
	}
	var walk func(e *language.Expr)
	walk = func(e *language.Expr) {
		if e == nil || e.Kind == language.ExprDistinct {
			return
		}
		if e.Variable != nil {
			mark(e.Variable)
		}
		walk(e.Left)
		walk(e.Right)
	}
	if p.Having != nil {
		walk(p.Having.Condition)
	}
	return numeric
}

func (t *table) skippedByVariable(u use) []mismatch {
	for _, row := range t.rows {
		if value, found := quotedAt(u.Path, row.Data, nil); found {
			m, path, ok := quoted{u.Predicate, value, row}.mismatch()
			if ok {
				m.mended = []use{u.reading(path)}
			}
			return []mismatch{m}
		}
	}
	return nil
}

func (u use) reading(path publication.Path) use {
	u.Predicate = new(*u.Predicate)
	u.Path = path
	return u
}

// A sighting is a value that a use of a variable had.
type sighting struct {
	use
	value    publication.Value
	position uint64
}

func (s sighting) String() string {
	return fmt.Sprintf("%s in %s at position %d", example(s.value), brief(s.Path), s.position)
}

// mixedJoin finds one value that the uses of a variable meet both as a number and as text.
func mixedJoin(p *language.Pattern, uses []use, passing []table) []mismatch {
	var texts []sighting
	numbers := map[publication.Value][]sighting{}
	for _, u := range uses {
		for _, row := range passing[u.term].rows {
			raw := u.Path.Single(row.Data)
			if raw == nil || u.Variable.Type != language.AnyVariable {
				continue
			}
			seen := sighting{u, publication.ValueOf(raw), row.Position}
			if known := numbers[seen.value]; seen.value.Kind() == publication.Number && (known == nil || known[len(known)-1].use != u) {
				numbers[seen.value] = append(known, seen)
			} else if seen.value.Kind() == publication.Text {
				texts = append(texts, seen)
			}
		}
	}
	for i := 0; i < len(texts) && len(numbers) > 0; i++ {
		spelt, _ := publication.SpelledNumber(texts[i].value.Text())
		for _, number := range numbers[spelt] {
			if canMeet(p, number, texts[i]) {
				return []mismatch{mendJoin(uses, passing, number, texts[i])}
			}
		}
	}
	return nil
}

// canMeet reports whether a match, or a key, ever compares two sightings.
func canMeet(p *language.Pattern, a, b sighting) bool {
	if a.term == b.term && a.position == b.position || p.Quiet > 0 {
		return true
	}
	if h := p.Having; h != nil {
		counts := func(m *language.Expr) bool {
			return m.Kind == language.ExprDistinct && m.Variable.Index == a.Variable.Index
		}
		return slices.Contains(h.Per, a.Variable.Index) || slices.ContainsFunc(h.Measures, counts)
	}
	holds := func(n *language.Node, term int) bool {
		return slices.ContainsFunc(nodesOf(n, language.NodeFilter), func(f *language.Node) bool { return f.Term == term })
	}
	for n := p.Root; ; {
		both := slices.IndexFunc(n.Children, func(child *language.Node) bool { return holds(child, a.term) && holds(child, b.term) })
		if both < 0 || n.Kind == language.NodeRepeat {
			return n.Kind != language.NodeOr && n.Kind != language.NodeFilter
		}
		n = n.Children[both]
	}
}

func mendJoin(uses []use, passing []table, number, text sighting) mismatch {
	m := mismatch{subject: number.Variable.String()}
	m.warning = fmt.Sprintf("%s meets %s and %s, and a number never equals text", brief(number.Variable), number, text)
	reading := "text" // which loses no value, where number would lose those that are words
	if text.value.Text() != number.value.String() {
		reading = "number" // for "007"
	}
	var names []string
	for _, u := range uses {
		if path, ok := passing[u.term].through(reading, u.Path); ok {
			if m.mended = append(m.mended, u.reading(path)); !slices.Contains(names, path.String()) {
				names = append(names, path.String())
			}
		}
	}
	if len(names) > 0 {
		m.warning += "; to join them, write " + series(names)
	}
	return m
}
