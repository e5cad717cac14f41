package language

import (
	"slices"

	"github.com/tidings/tidings/internal/prose"
)

// Having is a condition on the recent publications of a pattern's one filter.
type Having struct {
	Condition *Expr
	// Measures holds each different aggregate, in order of first use.
	Measures []*Expr
	// Per holds the variables whose values each have a window, as indexes into Variables.
	Per []int
}

// having reads what follows the word.
func (p *parser) having(at int) error {
	if p.root = p.mergeChoices(p.root); p.root.node.Kind != NodeFilter {
		return p.errorAt(at, `"having" follows one filter, with no "&&", "->" or count; a choice goes in a group, as in [user, eq, $U]{[a, eq, 1] || [b, eq, 1]}`)
	}
	reader, start := exprParser{scanner: &p.scanner, having: true}, p.next()
	condition, err := reader.whole()
	switch c := p.peek(); {
	case err != nil:
		return err
	case c == '&' || c == '|':
		return p.errorAt(p.at, `the comparisons after "having" are joined by "and" and "or"`)
	case !condition.Kind.isCondition():
		return p.errorAt(start, `"having" needs a comparison, as in having %s > 100`, prose.Shorten(condition.String(), 60))
	}
	h, next := &Having{Condition: condition}, 0
	condition.EachVariable(func(v *Variable) {
		if v.Index = slices.Index(p.pattern.Variables, v.Name); v.Index < 0 && err == nil {
			err = p.unknownVariable(reader.variableAt[next], v.String())
		}
		next++
	})
	if h.collectMeasures(condition); len(h.Measures) > MaxMeasures && err == nil {
		err = p.errorAt(start, "the condition has more than the limit of %d different aggregates", MaxMeasures)
	}
	if p.pattern.Having, p.havingAt = h, at; err == nil && p.acceptKeyword("per") {
		h.Per, err = p.perVariables()
	}
	return err
}

func (h *Having) collectMeasures(e *Expr) {
	switch {
	case e == nil:
	case e.Kind.IsAggregate():
		text := e.String()
		if e.Measure = slices.IndexFunc(h.Measures, func(m *Expr) bool { return m.String() == text }); e.Measure < 0 {
			e.Measure, h.Measures = len(h.Measures), append(h.Measures, e)
		}
	default:
		h.collectMeasures(e.Left)
		h.collectMeasures(e.Right)
	}
}

func (p *parser) checkHaving() error {
	h := p.pattern.Having
	switch {
	case h == nil:
		return nil
	case p.pattern.Within == 0:
		return p.errorAt(p.havingAt, `"having" needs a window that says which publications count; add one like "within 5m"`)
	case p.pattern.Once:
		return p.errorAt(p.havingAt, `"having" takes no "once": it matches once each time that its condition turns true`)
	}
	for _, variable := range p.pattern.Per {
		if !slices.Contains(h.Per, variable) {
			return p.errorAt(p.perAt[variable], `with "having", "quiet" can compare only the variables after its "per"; leave $%s out`, p.pattern.Variables[variable])
		}
	}
	return nil
}

// checkClocks makes sure that no match, window or quiet period spans two clocks.
func (p *parser) checkClocks() error {
	if p.pattern.By == nil {
		return nil
	}
	for _, variable := range p.pattern.By.Per {
		name, at := prose.Shorten(p.pattern.Variables[variable], 60), p.perAt[variable]
		for term := range p.pattern.Filters {
			if !slices.ContainsFunc(p.uses, func(u use) bool { return u.binds && u.term == term && u.variable == variable }) {
				return p.errorAt(at, `$%s chooses a publication's clock, so every filter must bind it with [name, eq, $%[1]s], those under "!" too`, name)
			}
		}
		if h := p.pattern.Having; h != nil && !slices.Contains(h.Per, variable) {
			return p.errorAt(at, `a window runs on one clock, so "having" needs "per $%s" too`, name)
		}
		if len(p.pattern.Per) > 0 && !slices.Contains(p.pattern.Per, variable) {
			return p.errorAt(at, `a quiet period runs on one clock, so "quiet" needs $%s after its "per" too`, name)
		}
	}
	return nil
}
