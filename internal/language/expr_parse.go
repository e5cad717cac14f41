package language

import (
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// An exprParser reads an expression. Its variables have no Index yet.
type exprParser struct {
	*scanner
	// having allows aggregates and conditions.
	having bool
	nodes  int
	// variableAt holds the offset of each variable, from the left.
	variableAt []int
}

// binary reads the operators of one precedence, and all that bind more tightly.
func (p *exprParser) binary(precedence int) (*Expr, error) {
	if precedence == unaryPrecedence {
		return p.unary()
	}
	left, err := p.binary(precedence + 1)
	for err == nil {
		at := p.next()
		kind, found := p.operator(precedence)
		if !found {
			break
		}
		e := &Expr{Kind: kind, Left: left}
		if e.Right, err = p.binary(precedence + 1); err == nil {
			err = p.checkOperands(e, at)
		}
		left = e
	}
	return left, err
}

func (p *exprParser) operator(precedence int) (ExprKind, bool) {
	if precedence == comparePrecedence && p.accept("==") {
		return ExprEqual, true
	}
	if precedence == comparePrecedence && p.accept("<>") {
		return ExprUnequal, true
	}
	for kind := ExprMultiply; kind <= ExprOr; kind++ {
		if kind.precedence() != precedence {
			continue
		}
		if kind >= ExprAnd && p.acceptKeyword(exprNames[kind]) || kind < ExprAnd && p.accept(exprNames[kind]) {
			return kind, true
		}
	}
	return 0, false
}

func (p *exprParser) checkOperands(e *Expr, at int) error {
	for _, operand := range [...]*Expr{e.Left, e.Right} {
		switch joins := e.Kind >= ExprAnd; {
		case operand == nil || operand.Kind.isCondition() == joins:
		case joins:
			return p.errorAt(at, `%s joins comparisons, as in count() > 5 %[2]s sum($B) > 100`, cite(exprNames[e.Kind]), exprNames[e.Kind])
		default:
			return p.errorAt(at, `%s needs numbers, not a comparison; for a range, write count() > 1 and count() < 5`, cite(exprNames[e.Kind]))
		}
	}
	return nil
}

func (p *exprParser) unary() (*Expr, error) {
	at := p.next()
	if p.nodes++; p.nodes > MaxExpressionParts {
		return nil, p.errorAt(at, "the expression has more than the limit of %d parts", MaxExpressionParts)
	}
	switch c := p.peek(); {
	case p.accept("-"):
		return p.wrap(ExprNegate, at, p.unary)
	case p.accept("+"):
		return p.unary()
	case c == '(':
		return p.parenthesized()
	case c == '$':
		v, err := p.variable()
		return &Expr{Kind: ExprVariable, Variable: v}, err
	case c == '.' || c >= '0' && c <= '9':
		return p.number()
	}
	word := p.peekWord()
	kind := ExprKind(max(0, slices.Index(exprNames[:ExprNegate], strings.ToLower(word))))
	if kind == ExprNumber {
		return nil, p.notAnOperand(word)
	}
	if p.at += len(word); kind == ExprAbs {
		return p.wrap(kind, at, p.parenthesized)
	}
	if !p.having {
		return nil, p.errorAt(at, "%s is about several publications, so it belongs after the filter: %s", cite(word), havingExample(kind, "x"))
	}
	return p.aggregate(kind)
}

func (p *exprParser) wrap(kind ExprKind, at int, read func() (*Expr, error)) (*Expr, error) {
	operand, err := read()
	if err != nil {
		return nil, err
	}
	e := &Expr{Kind: kind, Left: operand}
	return e, p.checkOperands(e, at)
}

func (p *exprParser) parenthesized() (*Expr, error) {
	if !p.accept("(") {
		return nil, p.expected(`"("`)
	}
	e, err := p.whole()
	if err == nil && !p.accept(")") {
		err = p.expected(`")"`)
	}
	return e, err
}

func (p *exprParser) whole() (*Expr, error) {
	if p.having {
		return p.binary(orPrecedence)
	}
	return p.binary(addPrecedence)
}

func (p *exprParser) variable() (*Variable, error) {
	word := p.peekWord()
	v, ok := literal{text: word}.variable()
	if !ok {
		return nil, p.expected("a variable like $Price")
	}
	p.variableAt = append(p.variableAt, p.at)
	p.at += len(word)
	return &v, nil
}

func (p *exprParser) number() (*Expr, error) {
	start, word := p.at, p.peekWord()
	if p.at += len(word); word[len(word)-1]|0x20 == 'e' && p.at < len(p.source) && (p.source[p.at] == '-' || p.source[p.at] == '+') {
		for p.at++; p.at < len(p.source) && p.source[p.at] >= '0' && p.source[p.at] <= '9'; {
			p.at++
		}
	}
	value := publication.Unquoted(p.source[start:p.at])
	if value.Kind() != publication.Number {
		return nil, p.errorAt(start, "%s is not a number; write one like 1000, 0.5 or 1e9", cite(p.source[start:p.at]))
	}
	return &Expr{Number: value}, nil
}

// aggregate reads what follows an aggregate's name.
func (p *exprParser) aggregate(kind ExprKind) (e *Expr, err error) {
	if e = (&Expr{Kind: kind}); !p.accept("(") {
		return nil, p.expected(`"(", as in ` + havingExample(kind, "x"))
	}
	switch word := p.peekWord(); {
	case kind == ExprCount && p.peek() != ')':
		return nil, p.errorAt(p.at, "write count(), which counts publications and takes nothing; to count different values, write distinct($X)")
	case kind == ExprCount:
	case word != "" && word[0] != '$':
		return nil, p.errorAt(p.at, "%s takes a variable; bind one in the filter: %s", exprNames[kind], havingExample(kind, word))
	default:
		e.Variable, err = p.variable()
	}
	if err == nil && !p.accept(")") {
		err = p.expected(`")"; an aggregate takes one variable`)
	}
	return e, err
}

var foreignAggregates = map[string]string{
	"average": "avg", "mean": "avg", "total": "sum", "uniq": "distinct", "unique": "distinct", "count_distinct": "distinct",
	"dcount": "distinct", "dc": "distinct", "first": "oldest", "minimum": "min", "maximum": "max",
}

func (p *exprParser) notAnOperand(word string) error {
	if !p.having {
		if isVariableName(word) {
			return p.errorAt(p.at, "expected a number or a variable; to compute with an attribute, add [%s, eq, $X] to the filter, and write $X here", nameInHint(word))
		}
		return p.expected("a number or a variable")
	}
	near, foreign := foreignAggregates[strings.ToLower(word)]
	if !foreign {
		near = nearest(word, exprNames[ExprCount:ExprNegate])
	}
	if near != "" && strings.HasPrefix(p.source[p.at+len(word):], "(") {
		return p.errorAt(p.at, "unknown function %s; did you mean %s?", cite(word), cite(near))
	}
	if isVariableName(word) && !strings.HasPrefix(p.source[p.at+len(word):], "(") && !slices.Contains(optionWords, strings.ToLower(word)) {
		return p.errorAt(p.at, "a condition reads variables, not attributes; add [%s, eq, $X] to the filter, and write $X here", nameInHint(word))
	}
	return p.expected("a number, a variable, or one of count, distinct, sum, avg, min, max, oldest and abs")
}

// havingExample shows an aggregate of an attribute.
func havingExample(kind ExprKind, name string) string {
	if kind == ExprCount {
		return "having count() > 100 within 1h"
	}
	return "[" + nameInHint(name) + ", eq, $X] having " + exprNames[kind] + "($X) > 100 within 1h"
}
