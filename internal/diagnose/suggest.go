package diagnose

import (
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// Suggestions returns, for each predicate of a pattern in text order, the name or the
// value that it was probably meant to have, or "". One that any of the publications
// has is taken to be right.
func Suggestions(pattern *language.Pattern, publications [][]byte) (suggestions []string) {
	const mostNames = 1000
	t := new(table)
	for _, data := range publications {
		t.rows = append(t.rows, publication.Event{Data: data})
	}
	t.listed = t.names()[:min(len(t.names()), mostNames)]
	s := suggester{table: t, looks: 100, searches: 8}
	for _, f := range pattern.Filters {
		for i := range f.Predicates {
			suggestions = append(suggestions, s.suggest(&f.Predicates[i]))
		}
	}
	return suggestions
}

// A suggester counts down its looks through the rows, and its searches for a near spelling, which cost more.
type suggester struct {
	*table
	looks, searches int
}

func (s *suggester) suggest(p *language.Predicate) string {
	if s.looks--; s.looks < 0 || s.searches == 0 || p.Op == language.OpAbsent {
		return ""
	}
	if p.Op == language.OpGroup {
		return s.suggestInGroup(p)
	}
	if !s.has(p.Path) {
		s.searches--
		return s.meantFor(p.Path)
	}
	for _, row := range s.rows {
		if canHold(p, row.Data) {
			return ""
		}
	}
	const mostValues = 1000
	s.searches--
	values := s.valuesAt(p.Path)
	return nearestValue(p, values[:min(len(values), mostValues)])
}

func (s *suggester) suggestInGroup(group *language.Predicate) string {
	for _, branch := range group.Branches() {
		for i := range branch {
			if near := s.suggest(&branch[i]); near != "" {
				return near
			}
		}
	}
	return ""
}

// meantFor looks inside readings, as whyMissing does, for the name that gives nothing.
func (t *table) meantFor(path publication.Path) string {
	switch r := path.Reading; {
	case r == nil:
	case r.Kind == publication.ReadEverything:
		return ""
	case !t.has(r.Of):
		return t.meantFor(r.Of)
	case r.Inside == nil:
		return ""
	}
	return meant(path, t.names())
}
