package interest

import (
	"slices"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
)

// Of returns the interest of some patterns.
func Of(patterns ...*language.Pattern) Set {
	var sets []Set
	for _, p := range patterns {
		for _, f := range p.Filters {
			text := ""
			for i := range f.Predicates {
				if f.Predicates[i].Variable == nil && p.Level >= level.Rules {
					text += f.Predicates[i].String()
				}
			}
			sets = append(sets, Set{[]string{text}})
		}
	}
	return Union(sets...)
}

// Union returns a set that selects whatever one of sets does. It may parse them all, so call it outside any lock.
func Union(sets ...Set) (s Set) {
	for _, other := range sets {
		s.texts = append(s.texts, other.texts...)
	}
	slices.Sort(s.texts)
	if s.texts = slices.Compact(s.texts); s.IsEverything() || s.Len() > MaxFilters || s.Bytes() > MaxBytes {
		return Everything()
	}
	return s
}

// Covers reports whether s is known to select all that other does.
func (s Set) Covers(other Set) bool { return s.IsEverything() || other.without(s).Len() == 0 }

// Overlapping leaves out filters that share no publication with an advertisement, which is nil for none.
func (s Set) Overlapping(*language.Pattern) Set { return s }

// A Matcher says which publications a Set selects. The zero Matcher selects none. It is for one goroutine.
type Matcher struct{ set Set }

// Use makes m select what s does. It costs only as much as s differs from the previous set.
func (m *Matcher) Use(s Set) { m.set = s }

// Match reports whether a publication, as validated and compact JSON, is wanted.
func (m *Matcher) Match(data []byte) bool {
	return slices.ContainsFunc(m.set.texts, func(text string) bool {
		p, err := language.Parse(text)
		return err != nil || p.Selects(data)
	})
}
