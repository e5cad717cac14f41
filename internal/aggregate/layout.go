package aggregate

import (
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

// A Layout says how publications are grouped and measured. It never changes.
type Layout struct {
	per      []int
	measures []measure
	// firstSum is the first of the measures that is a sum, or nil. Windows and items have room for it.
	firstSum *measure
	// hasStates is set if some other measure is not a count.
	hasStates bool
	// kept is how many variables stay with each item: all or none.
	kept int
}

type measure struct {
	kind     language.ExprKind
	variable int
	admitted language.VariableType
}

// NewLayout returns the layout of a pattern with "having". Items keep their variables
// if the caller wants them, or a measure needs them.
func NewLayout(p *language.Pattern, wantVariables bool) *Layout {
	l := &Layout{per: p.Having.Per, measures: make([]measure, len(p.Having.Measures))}
	for i, written := range p.Having.Measures {
		m := &l.measures[i]
		if m.kind = written.Kind; m.kind == language.ExprCount {
			continue
		}
		if m.variable, m.admitted = written.Variable.Index, written.Variable.Type; m.kind == language.ExprSum && l.firstSum == nil {
			l.firstSum = m
		} else {
			l.hasStates = true
		}
	}
	if wantVariables || l.hasStates {
		l.kept = len(p.Variables)
	}
	return l
}

// KeepsVariables reports whether items keep their variables.
func (l *Layout) KeepsVariables() bool { return l.kept > 0 }

// MeasuresOfNothing returns those of an empty window.
func MeasuresOfNothing(h *language.Having) []publication.Value {
	values := make([]publication.Value, len(h.Measures))
	for i, m := range h.Measures {
		values[i] = valueOfNothing(m.Kind)
	}
	return values
}

func valueOfNothing(kind language.ExprKind) publication.Value {
	if kind == language.ExprCount || kind == language.ExprDistinct || kind == language.ExprSum {
		return publication.IntValue(0)
	}
	return publication.Value{}
}

// takes reports whether a measure other than count takes a value of its variable.
func (m *measure) takes(v *publication.Value) bool {
	return m.admitted.Admits(*v) && (v.Kind() == publication.Number || m.kind == language.ExprDistinct)
}
