package diagnose

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A use is a predicate with a variable, by its place in a pattern.
type use struct {
	term, index int
	*language.Predicate
}

func usesOf(p *language.Pattern) (uses []use) {
	for term, f := range p.Filters {
		for i := range f.Predicates {
			if f.Predicates[i].Variable != nil {
				uses = append(uses, use{term, i, &f.Predicates[i]})
			}
		}
	}
	return uses
}

// comparisons frees each predicate that compares with a variable.
func (s search) comparisons() []string { return s.freeEach(func(u use) bool { return !u.Binds() }) }

// joins frees each predicate that must agree with an earlier one.
func (s search) joins() []string {
	bound := map[int]bool{}
	return s.freeEach(func(u use) bool {
		again := u.Binds() && bound[u.Variable.Index]
		bound[u.Variable.Index] = bound[u.Variable.Index] || u.Binds()
		return again
	})
}

func (s search) freeEach(chosen func(use) bool) (lines []string) {
	required, tried := requiredTerms(s.pattern.Root), 0
	for _, u := range usesOf(s.pattern) {
		if tried < mostTried && slices.Contains(required, u.term) && chosen(u) {
			lines, tried = append(lines, s.free(u)...), tried+1
		}
	}
	return lines
}

// free has a predicate bind a variable of its own, so that each match tells both
// what the attribute was and what it had to be. It describes the closest.
func (s search) free(u use) []string {
	own := "found"
	for slices.Contains(s.pattern.Variables, own) {
		own += "_"
	}
	freed := variant(s.pattern, func(d *language.Pattern) {
		d.Once = false
		d.Filters[u.term].Predicates[u.index] = language.Predicate{Path: u.Path, Op: language.OpEq, Variable: &language.Variable{Name: own}}
	})
	variables := make([]publication.Value, len(s.pattern.Variables))
	sides := func(match *engine.Output) (found, wanted publication.Value) {
		for i, name := range s.pattern.Variables {
			variables[i] = valueOf(match, name)
		}
		return valueOf(match, own), u.OperandWith(variables)
	}
	match := s.best(freed, func(match *engine.Output) float64 {
		if found, wanted := sides(match); found.Kind() != publication.Missing {
			return distance(found, wanted)
		}
		return math.MaxFloat64 // it took another way through an ||
	})
	if match == nil {
		return nil
	}
	found, wanted := sides(match)
	if found.Kind() == publication.Missing || u.Decide(u.TestWith(found, wanted)) {
		return nil
	}
	operand := u.Variable.String()
	if u.Expression != nil {
		operand = brief(u.Expression)
	}
	return []string{fmt.Sprintf("only %s failed at %s: %s, and %s", brief(u), positions(match.Events), is(brief(u.Path), found), is(operand, wanted))}
}

func valueOf(match *engine.Output, variable string) publication.Value {
	if match.Variables != nil {
		if raw := publication.Field(match.Variables, variable); raw != nil {
			return publication.ValueOf(raw)
		}
	}
	return publication.Value{}
}

func is(what string, v publication.Value) string {
	if v.Kind() == publication.Missing {
		return what + " has no value"
	}
	return what + " is " + example(v)
}

// distance runs from 0, for values that are the same, to 3 for those that cannot be compared.
func distance(a, b publication.Value) float64 {
	switch {
	case a.Kind() != b.Kind() || a.Kind() == publication.Missing:
		return 3
	case a == b:
		return 0
	case a.Kind() == publication.Number:
		if apart := math.Abs(a.Float()-b.Float()) / max(math.Abs(a.Float()), math.Abs(b.Float())); apart < 2 {
			// Against a threshold of 0, every number is as far as any other but for this.
			return apart + 1e-9*math.Log1p(math.Abs(a.Float()-b.Float()))
		}
	case strings.EqualFold(strings.TrimSpace(a.Text()), strings.TrimSpace(b.Text())):
		return 0.01
	}
	return 2
}
