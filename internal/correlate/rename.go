package correlate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
)

// A likeness scores two variables as being one, strongest evidence first.
type likeness [8]int

// A profile says where a variable is used, at three levels of detail: the
// attribute, that in a filter, and that at a depth in the sequence.
type profile struct {
	name                    string
	places, filters, fields []string
	keysQuiet               bool
	// boundIn counts the alternatives that bind it, from level.Rules on.
	boundIn int
}

// matchVariables returns, for each variable of the next pattern, the variable
// of the old one that it continues, or -1. A name says little, since renaming
// variables leaves a filter equivalent; what they are bound to says more.
func matchVariables(old, next *Engine) []int {
	type pair struct {
		old, next int
		likeness  likeness
	}
	var pairs []pair
	before, after := old.profiles(next.pattern.Level), next.profiles(next.pattern.Level)
	for i, a := range before {
		for j, b := range after {
			if l := a.likeness(b); l != (likeness{}) {
				pairs = append(pairs, pair{i, j, l})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return slices.Compare(b.likeness[:], a.likeness[:]) })
	formerly := slices.Repeat([]int{-1}, len(after))
	continued := make([]bool, len(before))
	for _, p := range pairs {
		if formerly[p.next] < 0 && !continued[p.old] {
			formerly[p.next], continued[p.old] = p.old, true
		}
	}
	return formerly
}

func (a profile) likeness(b profile) likeness {
	score := func(holds bool) int {
		if holds {
			return 1
		}
		return 0
	}
	return likeness{
		score(slices.Equal(a.places, b.places)),
		score(slices.Equal(a.fields, b.fields)),
		countCommon(a.filters, b.filters),
		countCommon(a.places, b.places),
		countCommon(a.fields, b.fields),
		score(a.keysQuiet && b.keysQuiet && countCommon(a.fields, b.fields) > 0),
		score(a.boundIn > 0 && a.boundIn == b.boundIn && slices.Equal(a.places, b.places)),
		score(a.name == b.name),
	}
}

func countCommon(a, b []string) (n int) {
	for _, item := range a {
		if _, found := slices.BinarySearch(b, item); found {
			n++
		}
	}
	return n
}

func (e *Engine) profiles(at level.Level) []profile {
	profiles := make([]profile, len(e.pattern.Variables))
	depths := e.plan.depths()
	for number, f := range e.pattern.Filters {
		digest := digestOf(f.Predicates)
		for _, p := range f.Predicates {
			p.EachVariable(func(variable *language.Variable) {
				v := &profiles[variable.Index]
				field := fmt.Sprint(p.Path, p.Op, p.Negated)
				v.fields = append(v.fields, field)
				v.filters = append(v.filters, fmt.Sprint(field, digest))
				v.places = append(v.places, fmt.Sprint(field, digest, depths[number]))
			})
		}
	}
	for i := range profiles {
		v := &profiles[i]
		*v = profile{e.pattern.Variables[i], sortedSet(v.places), sortedSet(v.filters), sortedSet(v.fields), slices.Contains(e.plan.quietBy, i), 0}
		for _, a := range e.plan.alternatives {
			if at >= level.Rules && a.bound.has(i) {
				v.boundIn++
			}
		}
	}
	return profiles
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}

// digestOf identifies predicates, whatever their order and their variables' names.
func digestOf(predicates []language.Predicate) [sha256.Size]byte {
	var texts []string
	for _, p := range predicates {
		text := fmt.Sprint(p.Path, p.Op, p.Negated, p.Operand)
		switch {
		case p.Op == language.OpIn:
			text += fmt.Sprint(p.List())
		case p.Op == language.OpHas:
			text += fmt.Sprint(digestOf(p.Nested()))
		case p.Op == language.OpGroup || p.Choices() != nil:
			text = p.String()
		}
		texts = append(texts, text)
	}
	return sha256.Sum256([]byte(strings.Join(sortedSet(texts), "\n")))
}

// depths returns, for each term, the longest sequence that leads up to it,
// which is negative for a ! term.
func (pl *plan) depths() []int {
	depths := make([]int, len(pl.terms))
	for _, a := range pl.alternatives {
		reached := make([]int, len(a.slots))
		for i, s := range a.slots {
			for _, before := range s.after {
				reached[i] = max(reached[i], reached[before])
			}
			reached[i] += s.count
			depths[s.term] = max(depths[s.term], reached[i])
		}
		for _, g := range a.guards {
			for _, n := range g.terms {
				for _, before := range g.left {
					depths[n] = min(depths[n], -reached[before])
				}
			}
		}
	}
	return depths
}
