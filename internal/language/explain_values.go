package language

import (
	"fmt"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/publication"
)

// This file explains the values that a predicate computes: readings and arithmetic.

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
	if _, count := firstValues(r.Of, data, 0); count == 0 {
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
	for v := range valuesAt(p.Path, data) {
		if v.Kind() == publication.Number {
			return true, fmt.Sprintf("%s; the outcome depends on the value that %s gets in a match", found, open)
		}
	}
	return false, fmt.Sprintf("%s, but %s is compared only with numbers", found, expression)
}
