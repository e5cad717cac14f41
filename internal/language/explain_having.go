package language

import (
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// explainHaving judges the condition on a window that holds only this
// publication. It holds if that would be a match.
func explainHaving(p *Pattern, data []byte, passesFilter bool) Finding {
	h, w := p.Having, printer{pattern: p}
	w.write("having ", h.Condition.String())
	w.per(h.Per)
	w.write(" within ", publication.FormatDuration(p.Within))
	finding := Finding{Text: w.text.String()}
	if !passesFilter {
		finding.Reason = "the publication fails the filter, so it enters no window"
		return finding
	}
	alone := Operands{Variables: make([]publication.Value, len(p.Variables))}
	empty := Operands{Variables: make([]publication.Value, len(p.Variables))}
	p.Filters[0].bind(data, alone.Variables)
	var keys, measures []string
	for _, variable := range h.Per {
		keys = append(keys, fmt.Sprintf("$%s is %s", p.Variables[variable], describeValue(alone.Variables[variable])))
	}
	for _, m := range h.Measures {
		none, one := m.ofNoneAndOne(&alone)
		empty.Measures, alone.Measures = append(empty.Measures, none), append(alone.Measures, one)
		if one.Kind() == publication.Missing {
			measures = append(measures, m.String()+" has no number to take, ")
		} else {
			measures = append(measures, fmt.Sprintf("%s is %s, ", m, one))
		}
	}
	reason := "the publication enters the window"
	if len(keys) > 0 {
		reason += " where " + strings.Join(keys, " and ")
	}
	reason += "; alone there, " + strings.Join(measures, "")
	if len(measures) > 0 {
		reason += "and "
	}
	switch {
	case !h.Condition.Holds(&alone):
		reason += "the condition is false"
	case h.Condition.Holds(&empty):
		reason += "the condition is true, but so it is of an empty window, and a match is its turning true"
	default:
		finding.Holds, reason = true, reason+"the condition turns true"
	}
	finding.Reason = harmless(reason)
	return finding
}

// ofNoneAndOne returns an aggregate of an empty window, and of a window with one publication.
func (e *Expr) ofNoneAndOne(o *Operands) (none, one publication.Value) {
	zero := publication.IntValue(0)
	if e.Kind == ExprCount {
		return zero, publication.IntValue(1)
	}
	value := o.Variables[e.Variable.Index]
	admitted := e.Variable.Type.Admits(value)
	switch isNumber := admitted && value.Kind() == publication.Number; {
	case e.Kind == ExprDistinct && admitted:
		return zero, publication.IntValue(1)
	case e.Kind == ExprSum && isNumber:
		return zero, value
	case e.Kind == ExprDistinct || e.Kind == ExprSum:
		return zero, zero
	case isNumber:
		return none, value
	}
	return none, none
}
