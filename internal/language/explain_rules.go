package language

import (
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// A reason spells out at most so many choices or items, in about so many characters.
const (
	choicesShown = 5
	reasonLength = 1000
)

// whySo says why a constant predicate holds, where its text does not make that plain.
func whySo(p *Predicate, data []byte) string {
	switch {
	case p.Op == OpGroup:
		return explainGroup(p, data)
	case p.Path.Reading != nil || p.Choices() != nil:
		return whatPasses(p, data)
	}
	return ""
}

// whatPasses describes the values on which a constant predicate holds.
func whatPasses(p *Predicate, data []byte) string {
	if p.Op == OpGroup {
		return "(" + explainGroup(p, data) + ")"
	}
	found := describe(p.Path, data)
	if p.Negated || p.Op == OpPresent || p.Op == OpAbsent {
		return found
	}
	values := valuesAt(p.Path, data)
	for _, v := range values {
		if p.Test(v) != Passed {
			continue
		}
		if len(values) > 1 {
			found += ", among them " + describeValue(v)
		}
		if p.Choices() != nil {
			found += ", which is " + demand(passedChoice(p, v))
		}
		break
	}
	return found
}

// passedChoice returns the first item of a list that a value passes.
func passedChoice(p *Predicate, v publication.Value) *Predicate {
	items := p.Choices()
	for i := range items {
		if items[i].Test(v) == Passed {
			return &items[i]
		}
	}
	return p
}

func citeChoices(items []Predicate) string {
	var cited []string
	for _, item := range items[:min(len(items), choicesShown)] {
		cited = append(cited, cite(item.Operand.Text()))
	}
	if more := len(items) - choicesShown; more > 0 {
		cited = append(cited, fmt.Sprintf("%d more", more))
	}
	return strings.Join(cited, " or ")
}

// explainGroup names the choice that holds, or says why each fails.
func explainGroup(p *Predicate, data []byte) string {
	rows := p.Branches()
	for i, row := range rows {
		if !allHold(row, data) {
			continue
		}
		var reasons []string
		for j := range row[:min(len(row), choicesShown)] {
			reasons = append(reasons, whatPasses(&row[j], data))
		}
		verdict := fmt.Sprintf("choice %d holds", i+1)
		if len(rows) == 1 {
			verdict = "what is in the braces holds"
		}
		if p.Negated {
			verdict += `, which "not" rules out`
		}
		return prose.Shorten(verdict+": "+strings.Join(reasons, ", and "), reasonLength)
	}
	if len(rows) == 1 {
		return prose.Shorten("what is in the braces does not hold: "+firstFailure(rows[0], data), reasonLength)
	}
	var reasons []string
	for i, row := range rows[:min(len(rows), choicesShown)] {
		reasons = append(reasons, fmt.Sprintf("(%d) %s", i+1, firstFailure(row, data)))
	}
	if more := len(rows) - choicesShown; more > 0 {
		reasons = append(reasons, fmt.Sprintf("and %d more", more))
	}
	return prose.Shorten("no choice holds: "+strings.Join(reasons, "; "), reasonLength)
}

var readingNeeds = [...]string{
	publication.ReadLower:   "lower reads only text",
	publication.ReadNumber:  "number reads only a number, or text that spells one",
	publication.ReadText:    "text reads only text, a boolean or a finite number",
	publication.ReadLength:  "length reads only text or an array",
	publication.ReadJSON:    "json reads only text that holds JSON",
	publication.ReadExtract: "extract reads only text in which its expression finds something",
	publication.ReadTime:    "time reads only an instant",
	publication.ReadHour:    "hour reads only an instant",
	publication.ReadWeekday: "weekday reads only an instant",
}

// whyUnread goes on from "has no value".
func whyUnread(r *publication.Reading, data []byte) string {
	if r.Kind == publication.ReadEverything {
		return ", as there is no text, number or boolean"
	}
	found := ", as " + describe(r.Of, data)
	if len(valuesAt(r.Of, data)) == 0 {
		return found
	}
	if r.Inside != nil {
		parsed := publication.Path{Reading: &publication.Reading{Kind: r.Kind, Of: r.Of}}
		if isPresent(parsed, data) {
			return found + ", and its JSON has nothing at `" + prose.Shorten(r.Inside.String(), 60) + "`"
		}
	}
	return found + ", and " + readingNeeds[r.Kind]
}

// explainArithmetic takes the values of the variables that p's own filter binds.
func explainArithmetic(p *Predicate, data []byte, values []publication.Value) (holds bool, reason string) {
	found, expression := describe(p.Path, data), prose.Shorten(p.Expression.String(), 60)
	var open, unfit *Variable
	p.EachVariable(func(v *Variable) {
		if value := values[v.Index]; value.Kind() == publication.Missing {
			open = v
		} else if value.Kind() != publication.Number || !v.Type.Admits(value) {
			unfit = v
		}
	})
	switch operand := p.OperandWith(values); {
	case unfit != nil:
		return false, fmt.Sprintf("%s is %s, so %s cannot be computed", unfit, describeValue(values[unfit.Index]), expression)
	case open == nil && operand.Kind() == publication.Missing:
		return false, expression + " has no result, as after a division by zero"
	case open == nil:
		return p.HoldsWith(data, operand), fmt.Sprintf("%s, and %s is %s", found, expression, operand)
	}
	for _, v := range valuesAt(p.Path, data) {
		if v.Kind() == publication.Number {
			return true, fmt.Sprintf("%s; the outcome depends on the value that %s gets in a match", found, open)
		}
	}
	return false, fmt.Sprintf("%s, but %s is compared only with numbers", found, expression)
}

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
