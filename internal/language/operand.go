package language

import (
	"errors"
	"net/netip"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/regex"
	"github.com/tidings/tidings/internal/topic"
)

// operand reads whatever follows the operator into predicate.
func (p *parser) operand(predicate *Predicate, op operator) (err error) {
	if !p.accept(",") {
		if op.op == OpPresent || op.op == OpAbsent {
			return nil
		}
		return p.missingOperand(op)
	}
	switch op.op {
	case OpAbsent:
		return p.errorAt(p.next(), "isAbsent takes no value; write [name, isAbsent]")
	case OpBefore, OpAfter:
		predicate.Instants = p.pattern.Instants()
	case OpIn:
		predicate.compiled, err = p.list(predicate.Path)
		return err
	case OpHas:
		predicate.compiled, err = p.nested()
		return err
	}
	if p.hasRules() && op.op.takesChoices() && p.peek() == '(' {
		if isList, err := p.choices(predicate, op); isList {
			return err
		}
	}
	l, err := p.literal(']')
	switch {
	case err != nil:
		return err
	case l.missing():
		return p.missingOperand(op)
	}
	if v, ok := l.variable(); ok {
		return p.variableOperand(predicate, v, l)
	}
	if taken, err := p.arithmeticOperand(predicate, l); taken || err != nil {
		return err
	}
	return p.constantOperand(predicate, op, l)
}

// choices reads a list, unless the operand has no comma and so is text, like (a).
func (p *parser) choices(predicate *Predicate, op operator) (isList bool, err error) {
	start := p.at
	p.at++
	if first, err := p.literal(')'); err != nil || p.peek() != ',' {
		if first.quoted && p.peek() == ')' && op.op != OpCIDR {
			p.warn(start, "with no comma this is text, parentheses and quotes included; for the one item, write %s", quoteBriefly(first.text))
		}
		p.at = start
		return false, nil //nolint:nilerr // as text, it may be sound
	}
	var items listOfChoices
	for p.at = start + 1; len(items) == 0 || p.accept(",") && p.peek() != ')'; {
		item := Predicate{Path: predicate.Path, Op: predicate.Op}
		l, err := p.listItem()
		if err == nil {
			err = p.constantOperand(&item, op, l)
		}
		if err != nil {
			return true, err
		}
		items = append(items, item)
	}
	if predicate.compiled = items; !p.accept(")") {
		return true, p.expected(`"," or ")" in the list`)
	}
	return true, nil
}

// operandValue types an operand as the name that it is compared with asks.
func operandValue(path publication.Path, op Op, l literal) publication.Value {
	if op.takesText() || op <= OpIn && readsOperandsAsText(path) {
		l.quoted = true // digits are taken as typed
	}
	value := l.value()
	if value.Kind() == publication.Text && op <= OpLike && lowersOperands(path) {
		return publication.TextValue(strings.ToLower(value.Text()))
	}
	return value
}

func (p *parser) missingOperand(op operator) error {
	return p.errorAt(p.next(), "%s needs a value to compare with, as in [name, %s, %s]", cite(op.text), op.op, exampleOperand(op.op))
}

func exampleOperand(op Op) string {
	switch {
	case op.comparesNumbers():
		return "5"
	case op == OpIn:
		return "(a, b)"
	case op == OpHas:
		return "{[sku, eq, A]}"
	case op == OpTopic:
		return "plant/+/temp"
	case op == OpCIDR:
		return "10.0.0.0/8"
	case op == OpBefore || op == OpAfter:
		return "2026-01-31T12:00:00Z"
	}
	return "'text'"
}

func (p *parser) constantOperand(predicate *Predicate, op operator, l literal) (err error) {
	value := operandValue(predicate.Path, op.op, l)
	predicate.Operand = value
	switch {
	case op.op == OpEq && op.negated && value.Kind() == publication.Null:
		*predicate = Predicate{Path: predicate.Path, Op: OpPresent}
	case op.op.comparesNumbers() && value.Kind() != publication.Number:
		return p.notANumber(op, l)
	case op.op == OpPresent && value.Kind() == publication.Null:
		return p.errorAt(l.at, "isPresent cannot take null; write [name, eq, null] or [name, isAbsent]")
	case op.op == OpPresent:
		predicate.Op = OpPresentAs
	case op.op == OpMatches:
		predicate.compiled, err = p.regexp(l)
	case op.op == OpLike:
		err = p.checkLike(l)
	case op.op == OpTopic:
		err = p.checkTopicFilter(l)
	case op.op == OpCIDR:
		predicate.compiled, err = p.network(l)
	case op.op == OpBefore || op.op == OpAfter:
		instant, ok := predicate.Instants.Of(value)
		if !ok {
			return p.errorAt(l.at, "%s needs an instant such as 2026-01-31, 2026-01-31T12:00:00Z or unquoted Unix seconds, not %s", cite(op.text), cite(l.text))
		}
		predicate.compiled = instant
	}
	return err
}

func (p *parser) notANumber(op operator, l literal) error {
	if publication.Unquoted(l.text).Kind() == publication.Number {
		return p.errorAt(l.at, "%s compares numbers, and quotes make %s text; remove them, or compare text with %s",
			cite(op.text), cite(l.text), op.op-OpLess+OpTextLess)
	}
	if !l.quoted && isVariableName(l.text) {
		return p.errorAt(l.at, "%s compares numbers, and %s is not one; use %s for text or %s for instants; to compare with that attribute, write [%s, eq, $X][name, %s, $X]",
			cite(op.text), cite(l.text), op.op-OpLess+OpTextLess, instantOperator(op.op), nameInHint(l.text), op.op)
	}
	return p.errorAt(l.at, "%s compares numbers, and %s is not one; use %s for text or %s for instants",
		cite(op.text), cite(l.text), op.op-OpLess+OpTextLess, instantOperator(op.op))
}

func instantOperator(comparison Op) Op {
	if comparison == OpLess || comparison == OpLessEq {
		return OpBefore
	}
	return OpAfter
}

func (p *parser) regexp(l literal) (*regex.Expression, error) {
	if len(l.text) > maxRegexpBytes {
		return nil, p.errorAt(l.at, "the regular expression is longer than the limit of 8 KiB")
	}
	if err := p.affordRegexp(l, regex.ParseWork(l.text)); err != nil {
		return nil, err
	}
	parsed, err := regex.Parse(l.text)
	if err != nil {
		p.pattern.RegexpCost.Work += regex.ParseWork(l.text)
		return nil, p.badRegexp(l, err)
	}
	if err := p.affordRegexp(l, parsed.Cost.Work); err != nil {
		return nil, err
	}
	// The cost stays even if the parser backs up, and takes the text for a key.
	p.pattern.RegexpCost.Work += parsed.Cost.Work
	if p.regexpSteps += regexpSteps(parsed.Size); p.regexpSteps > maxRegexpSteps {
		return nil, p.errorAt(l.at, "with repetitions written out, the regular expressions are larger than the limit of 10,000 steps")
	}
	p.pattern.RegexpCost.Bytes += parsed.Cost.Bytes
	p.pattern.Regexps++
	return parsed.Compile(), nil
}

// affordRegexp remembers its refusal, since backing up from it would give the text another meaning.
func (p *parser) affordRegexp(l literal, work int) error {
	if p.tooCostly == nil && p.pattern.RegexpCost.Work+work > p.maxRegexpWork {
		p.tooCostly = p.errorAt(l.at, "the regular expressions of this request would take too long to compile; send fewer at once, "+
			`or use fewer classes like \pL, shorter repetitions, and (?-i:…) around wide ranges`)
	}
	return p.tooCostly
}

func (p *parser) badRegexp(l literal, err error) error {
	reason := err.Error()
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		reason = bad.Code.String() + " in " + cite(bad.Expr)
	}
	if !isQuote(p.source[l.at]) {
		reason += `; an expression with "," or "]" needs quotes`
	}
	return p.errorAt(l.at, "expected a regular expression in RE2 syntax: %s", reason)
}

func (p *parser) checkTopicFilter(l literal) error {
	if err := topic.CheckFilter(l.text); err != nil {
		return p.errorAt(l.at, "topic-filter needs a filter such as plant/+/temp or plant/#, not %s: %v", cite(l.text), err)
	}
	if strings.Contains("/"+l.text+"/", "/*/") {
		p.warn(l.at, `"*" is an ordinary character in a topic; "+" is any one level, and a last "#" is any number of them`)
	}
	return nil
}

func (p *parser) network(l literal) (netip.Prefix, error) {
	network, err := netip.ParsePrefix(l.text)
	if err == nil {
		return network.Masked(), nil
	}
	if inner, err := netip.ParsePrefix(strings.Trim(l.text, `()'" `)); err == nil {
		return network, p.errorAt(l.at, "a list needs a comma; for one network, write %s", inner)
	}
	if address, err := netip.ParseAddr(l.text); err == nil {
		return network, p.errorAt(l.at, "cidr needs a length; for that one address, write %s/%d", address.WithZone(""), address.BitLen())
	}
	return network, p.errorAt(l.at, "cidr needs a network such as 10.0.0.0/8 or 2001:db8::/32, not %s", cite(l.text))
}

func (p *parser) list(path publication.Path) ([]publication.Value, error) {
	if !p.accept("(") {
		return nil, p.expected(`a list in parentheses, like (Toronto, 'New York', 3)`)
	}
	rest, _, _ := strings.Cut(p.source[p.at:], ")")
	items := make([]publication.Value, 0, min(strings.Count(rest, ",")+1, MaxListItems))
	for more := true; more; more = p.accept(",") {
		l, err := p.listItem()
		if err != nil {
			return nil, err
		}
		item := operandValue(path, OpIn, l)
		if item.Kind() == publication.Null {
			return nil, p.errorAt(l.at, "a list cannot hold null; write [name, eq, null], or 'null' for the text")
		}
		items = append(items, item)
	}
	if !p.accept(")") {
		return nil, p.expected(`"," or ")" in the list`)
	}
	slices.SortFunc(items, publication.Compare)
	return slices.Compact(items), nil
}

func (p *parser) listItem() (literal, error) {
	l, err := p.literal(')')
	_, isVariable := l.variable()
	p.listItems++
	switch {
	case err != nil:
	case l.missing():
		err = p.expected("an item of the list")
	case isVariable:
		err = p.errorAt(l.at, "a list cannot hold a variable; for the text %s, put it in quotes", cite(l.text))
	case p.listItems > MaxListItems:
		err = p.errorAt(l.at, "the subscription has more than the limit of 10,000 list items")
	}
	return l, err
}

// nested reads the operand of "has".
func (p *parser) nested() ([]Predicate, error) {
	if p.peek() != '{' {
		return nil, p.expected(`predicates in braces, like {[sku, eq, A][qty, >, 5]}`)
	}
	if err := p.openBrace(); err != nil {
		return nil, err
	}
	p.hasDepth++
	predicates, err := p.row(nil, nil)
	if branches := appendBranch(nil, predicates); err == nil && p.hasRules() && p.peek() == '|' {
		for err == nil && p.accept("||") {
			predicates, err = p.row(nil, nil)
			branches = appendBranch(branches, predicates)
		}
		predicates = appendGroup(nil, branches, false)
	}
	p.hasDepth--
	if err == nil && !p.accept("}") {
		err = p.expected(`"}" or another predicate`)
	}
	p.depth--
	return predicates, err
}
