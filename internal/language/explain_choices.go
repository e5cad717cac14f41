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
	for v := range valuesAt(p.Path, data) {
		if p.Test(v) != Passed {
			continue
		}
		if _, count := firstValues(p.Path, data, 0); count > 1 {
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
