package language

import (
	"strconv"
	"strings"
)

// This file reads how filters are joined: by "||", "->", "&&", "!", braces and counts.

// anyOf reads sequence { "||" sequence }.
func (p *parser) anyOf() (part, error) {
	whole, err := p.sequence()
	for err == nil && p.accept("||") {
		at := p.at - len("||")
		var next part
		if next, err = p.sequence(); err != nil {
			break
		}
		whole = part{
			node:         &Node{Kind: NodeOr, Children: append(choices(whole.node), choices(next.node)...)},
			alternatives: whole.alternatives + next.alternatives,
			count:        max(whole.count, next.count),
			closingAt:    max(whole.closingAt, next.closingAt),
			openingAt:    max(whole.openingAt, next.openingAt),
		}
		// At the top, an index does best with each choice as a filter of its own.
		if p.depth > 0 || whole.alternatives > MaxAlternatives {
			whole = p.mergeChoices(whole)
		}
		err = p.checkAlternatives(whole, at)
	}
	return whole, err
}

func choices(n *Node) []*Node {
	if n.Kind == NodeOr {
		return n.Children
	}
	return []*Node{n}
}

// sequence reads { "!" term "->" } all { "->" ( all | "!" term ) }.
func (p *parser) sequence() (part, error) {
	start := p.next()
	opening, err := p.openingAbsences()
	if err != nil {
		return part{}, err
	}
	whole, err := p.allOf()
	if err != nil || p.peek() != '-' && opening == nil {
		return whole, err
	}
	if at := whole.absenceAt(); at >= 0 && opening != nil {
		return whole, p.joinedAbsence(at)
	}
	whole.node = &Node{Kind: NodeSequence, Children: append(opening, whole.node)}
	if p.peek() == '-' && !strings.HasPrefix(p.source[p.at:], "->") {
		return whole, p.expected(`"->"`)
	}
	closingAt := 0
	for err == nil && p.accept("->") {
		at := p.next()
		read := p.allOf
		if closingAt = 0; p.accept("!") {
			read, closingAt = p.absence, at
		}
		var next part
		if next, err = read(); err == nil {
			err = p.join(&whole, next, at)
		}
	}
	if whole.closingAt = closingAt; opening != nil {
		if whole.openingAt = start + 1; closingAt > 0 && err == nil {
			err = p.errorAt(closingAt, `a sequence that begins with "!" cannot also end in one, as its window ends at its last publication; write two rules`)
		}
	}
	return whole, err
}

func (p *parser) openingAbsences() (nodes []*Node, err error) {
	for p.hasRules() && p.peek() == '!' {
		at := p.at
		p.at++
		absent, err := p.absence()
		if err != nil {
			return nil, err
		}
		if !p.accept("->") {
			return nil, p.errorAt(at, `"!" stands in a sequence, as in !B -> A within 5m or A -> !B within 5m; to negate a filter, write not {[name, eq, value]}`)
		}
		nodes = append(nodes, absent.node)
	}
	return nodes, nil
}

// absenceAt returns the offset of a "!" that opens or closes the part, or -1.
func (whole part) absenceAt() int {
	if whole.closingAt > 0 {
		return whole.closingAt
	}
	return whole.openingAt - 1
}

// absence reads the term after a "!".
func (p *parser) absence() (part, error) {
	at := p.next()
	term, err := p.term()
	switch {
	case err != nil:
		return part{}, err
	case !term.node.choosesFilter():
		return part{}, p.errorAt(at, `the term after "!" must be a filter, or filters joined by "||"; to rule out several, write A -> !B -> !C`)
	case p.peek() == '&':
		return part{}, p.errorAt(p.at, `"&&" cannot join a "!" term; to rule out several, write A -> !B -> !C`)
	}
	return part{node: &Node{Kind: NodeNot, Children: []*Node{term.node}}, alternatives: 1, count: 1}, nil
}

// allOf reads term { ( "&&" | "&" ) term }.
func (p *parser) allOf() (part, error) {
	whole, err := p.term()
	if err != nil || p.peek() != '&' {
		return whole, err
	}
	whole.node = &Node{Kind: NodeAnd, Children: []*Node{whole.node}}
	p.joins = append(p.joins, andJoin{whole.node, p.at})
	for err == nil && (p.accept("&&") || p.accept("&")) {
		at := p.next()
		var next part
		if next, err = p.term(); err == nil {
			err = p.join(&whole, next, at)
		}
	}
	return whole, err
}

// join adds next, which starts at the given offset, to an && or a ->.
func (p *parser) join(whole *part, next part, at int) error {
	if absenceAt := max(whole.absenceAt(), next.absenceAt()); absenceAt >= 0 {
		return p.joinedAbsence(absenceAt)
	}
	whole.node.Children = append(whole.node.Children, next.node)
	whole.alternatives *= next.alternatives
	whole.count = max(whole.count, next.count)
	return p.checkAlternatives(*whole, at)
}

func (p *parser) joinedAbsence(at int) error {
	return p.errorAt(at, `only "||" may join a sequence that begins or ends in "!" to more; write one sequence instead, like {A && C} -> !B or A -> !B -> C`)
}

func (p *parser) checkAlternatives(whole part, at int) error {
	if whole.alternatives > MaxAlternatives {
		return p.errorAt(at, `with "||" multiplied out, the pattern has more than the limit of %d alternatives; an "in" list counts as one`, MaxAlternatives)
	}
	return nil
}

// term reads ( filter | "{" pattern "}" ) [ "*" count ].
func (p *parser) term() (term part, err error) {
	switch at, c := p.next(), p.peek(); {
	case c == '{':
		if term, err = p.braces(); err == nil && p.hasRules() && p.continuesRow() {
			term, err = p.continueRow(term, at)
		}
	case c == '[' || p.startsGroup():
		term, err = p.filterTerm()
	case c == '!':
		err = p.errorAt(at, `"!" may only begin a sequence or follow "->", as in A -> !B within 5m; to negate a predicate, write [name, not eq, value]`)
	case p.atForeignComparison():
		err = p.foreignComparison()
	case c == '(':
		err = p.errorAt(at, `expected "[" or "{"; patterns are grouped with braces, not parentheses`)
	default:
		err = p.expected(`a filter like [name, eq, value], or "{"`)
	}
	if err != nil || !p.accept("*") {
		return term, err
	}
	return p.repeat(term)
}

func (p *parser) filterTerm() (part, error) {
	l := p.spare
	if p.spare = nil; l == nil {
		l = new(leaf)
	}
	l.node.Term = len(p.pattern.Filters)
	p.pattern.Filters = append(p.pattern.Filters, &l.filter)
	return part{node: &l.node, alternatives: 1, count: 1}, p.filter(&l.filter)
}

// braces reads "{" pattern "}".
func (p *parser) braces() (part, error) {
	if err := p.openBrace(); err != nil {
		return part{}, err
	}
	inner, err := p.anyOf()
	switch {
	case err != nil:
		return part{}, err
	case p.isOption(p.peekWord()):
		return part{}, p.errorAt(p.at, `expected "}"; options such as %s go at the very end, outside all braces`, cite(p.peekWord()))
	case p.peek() != '}' && p.misplacedJoiner() != nil:
		return part{}, p.misplacedJoiner()
	case !p.accept("}"):
		return part{}, p.expected(`"}", "&&", "||" or "->"`)
	}
	p.depth--
	return inner, nil
}

func (p *parser) openBrace() error {
	if p.depth++; p.depth > MaxBraceDepth {
		return p.errorAt(p.at, "braces are nested deeper than the limit of %d levels", MaxBraceDepth)
	}
	p.at++
	return nil
}

// repeat reads the count after a "*".
func (p *parser) repeat(term part) (part, error) {
	at := p.next()
	digits := p.peekWord()
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return part{}, p.expected(`a count after "*", like A * 3`)
	}
	p.at += len(digits)
	count, err := strconv.Atoi(digits)
	switch {
	case err != nil || count > MaxCount:
		return part{}, p.errorAt(at, "the count is above the limit of 1,000")
	case count < 2:
		return part{}, p.errorAt(at, "a count is at least 2; for one publication, leave it out")
	case count*term.count > MaxCount:
		return part{}, p.errorAt(at, "nested counts multiply to %d, above the limit of 1,000", count*term.count)
	case term.absenceAt() >= 0:
		return part{}, p.joinedAbsence(term.absenceAt())
	}
	p.pattern.Once = true
	whole := part{node: &Node{Kind: NodeRepeat, Count: count, Children: []*Node{term.node}}, alternatives: 1, count: count * term.count}
	for range count {
		whole.alternatives = min(whole.alternatives*term.alternatives, MaxAlternatives+1)
	}
	return whole, p.checkAlternatives(whole, at)
}
