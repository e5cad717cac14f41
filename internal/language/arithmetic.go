package language

import (
	"slices"
	"strings"
)

// An arithmetic is an operand that reads as an expression. It is one only if
// the pattern binds its variables, which is not known until the end: $HOME/2 is text.
type arithmetic struct {
	expr *Expr
	l    literal
	// couldBeText holds after eq and neq. nested holds inside a group or a "has".
	couldBeText, nested bool
}

// arithmeticOperand reports whether it took an operand for an expression.
func (p *parser) arithmeticOperand(predicate *Predicate, l literal) (taken bool, err error) {
	couldBeText := predicate.Op == OpEq
	if !p.hasRules() || l.quoted || !couldBeText && !predicate.Op.comparesNumbers() || !strings.ContainsAny(l.text, "$(") {
		return false, nil
	}
	reader := exprParser{scanner: &scanner{source: p.source[:l.at+len(l.text)], at: l.at}}
	e, err := reader.whole()
	if err == nil && !reader.atEnd() {
		err = reader.expected(`"+", "-", "*", "/" or "]"`)
	}
	switch {
	case err != nil && !couldBeText:
		return false, newError(p.source, err.(*Error).offset, err.(*Error).Message) //nolint:errorlint // the scanner's own, and never wrapped
	case err != nil || len(reader.variableAt) == 0:
		return false, nil
	case slices.Contains(p.asText, l.at):
		p.warn(l.at, "%s is text, as the pattern does not bind its variables; quote it to say so, or bind them with [name, eq, $X]", cite(l.text))
		return false, nil
	}
	found := arithmetic{e, l, couldBeText, p.groups+p.hasDepth > 0}
	if p.arithmetic = append(p.arithmetic, found); found.nested || p.allText && couldBeText {
		if couldBeText {
			return false, nil
		}
		return false, p.nestedVariable(l)
	}
	next := 0
	e.EachVariable(func(v *Variable) {
		p.useVariable(v, reader.variableAt[next], false)
		if next++; next == 1 {
			predicate.Variable = v
		}
	})
	if len(p.pattern.Variables) > MaxVariables {
		return false, p.errorAt(l.at, "the pattern has more than the limit of %d variables", MaxVariables)
	}
	predicate.Expression, p.pattern.NeedsRules = e, true
	return true, nil
}

// settleArithmetic returns the offsets of the operands that prove to be text.
func (p *parser) settleArithmetic() (asText []int, err error) {
	if len(p.arithmetic) == 0 {
		return nil, nil
	}
	bound := map[string]bool{}
	for _, u := range p.uses {
		if u.binds {
			bound[p.pattern.Variables[u.variable]] = true
		}
	}
	for _, a := range p.arithmetic {
		allBound := true
		a.expr.EachVariable(func(v *Variable) { allBound = allBound && bound[v.Name] })
		switch {
		case allBound && a.nested:
			return nil, p.nestedVariable(a.l)
		case !allBound && !a.nested && a.couldBeText:
			asText = append(asText, a.l.at)
		}
	}
	return asText, nil
}
