package language

import (
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// Parse reads a subscription and checks it against every rule and limit that
// does not depend on a broker. The error is an *Error. The pattern shares the
// memory of text.
func Parse(text string) (*Pattern, error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	// Most patterns are one filter, so all of that is one allocation.
	block := new(struct {
		pattern Pattern
		first   leaf
		filters [1]*Filter
	})
	block.pattern = Pattern{Filters: block.filters[:0], source: text}

	p := parsers.Get().(*parser)
	p.source, p.pattern, p.spare = text, &block.pattern, &block.first
	p.steps = make([]string, 0, min(strings.Count(text, "["), MaxPredicates))
	err := p.subscription()
	clear(p.pending)
	*p = parser{pending: p.pending[:0]}
	parsers.Put(p)
	if err != nil {
		return nil, err
	}
	return &block.pattern, nil
}

func checkText(text string) error {
	if len(text) > MaxTextBytes {
		cut := MaxTextBytes
		for cut > 0 && !utf8.RuneStart(text[cut]) {
			cut--
		}
		return newError(text, cut, "the subscription is longer than the limit of 64 KiB")
	}
	if utf8.ValidString(text) {
		return nil
	}
	for i := 0; ; {
		r, size := utf8.DecodeRuneInString(text[i:])
		if r == utf8.RuneError && size == 1 {
			return newError(text, i, "the text is not valid UTF-8")
		}
		i += size
	}
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

type parser struct {
	scanner
	pattern *Pattern
	spare   *leaf       // room for the first filter
	steps   []string    // room for the paths of one step
	pending []Predicate // those of the filters still open, innermost last
	uses    []use       // of variables in predicates
	perAt   []int       // the offset of each of pattern.Per

	// What counts against the limits.
	depth, predicates, listItems, regexpSteps int
}

type leaf struct {
	node   Node
	filter Filter
}

// A part is a node, with the sizes that it would have if it were expanded.
type part struct {
	node         *Node
	alternatives int
	count        int // the greatest product of nested counts
	closingAt    int // the offset of a closing "!", which is never 0
}

func (p *parser) subscription() error {
	root, err := p.anyOf()
	if err != nil {
		return err
	}
	p.pattern.Root = root.node
	if err := p.options(); err != nil {
		return err
	}
	if root.closingAt > 0 && p.pattern.Within == 0 {
		return p.errorAt(root.closingAt, `a closing "!" needs a window that says how long to wait; add one like "within 5m"`)
	}
	return p.checkVariables()
}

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

// sequence reads all { "->" ( all | "!" term ) }.
func (p *parser) sequence() (part, error) {
	whole, err := p.allOf()
	if err != nil || p.peek() != '-' {
		return whole, err
	}
	whole.node = &Node{Kind: NodeSequence, Children: []*Node{whole.node}}
	if !p.accept("->") {
		return whole, p.expected(`"->"`)
	}
	for {
		at := p.next()
		read, closingAt := p.allOf, 0
		if p.accept("!") {
			read, closingAt = p.absence, at
		}
		next, err := read()
		if err == nil {
			err = p.join(&whole, next, at)
		}
		if err != nil || !p.accept("->") {
			whole.closingAt = closingAt
			return whole, err
		}
	}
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
	if closingAt := max(whole.closingAt, next.closingAt); closingAt > 0 {
		return p.joinedAbsence(closingAt)
	}
	whole.node.Children = append(whole.node.Children, next.node)
	whole.alternatives *= next.alternatives
	whole.count = max(whole.count, next.count)
	return p.checkAlternatives(*whole, at)
}

func (p *parser) joinedAbsence(at int) error {
	return p.errorAt(at, `only "||" may join a sequence that ends in "!" to more; write one sequence instead, like {A && C} -> !B or A -> !B -> C`)
}

func (p *parser) checkAlternatives(whole part, at int) error {
	if whole.alternatives > MaxAlternatives {
		return p.errorAt(at, `with "||" multiplied out, the pattern has more than the limit of %d alternatives; an "in" list counts as one`, MaxAlternatives)
	}
	return nil
}

// term reads ( filter | "{" pattern "}" ) [ "*" count ].
func (p *parser) term() (term part, err error) {
	switch p.peek() {
	case '[':
		term, err = p.filterTerm()
	case '{':
		term, err = p.group()
	case '!':
		err = p.errorAt(p.at, `"!" may only follow "->", as in A -> !B within 5m; to negate a predicate, write [name, not eq, value]`)
	case '(':
		err = p.errorAt(p.at, `expected "[" or "{"; patterns are grouped with braces, not parentheses`)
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

func (p *parser) group() (part, error) {
	if err := p.openBrace(); err != nil {
		return part{}, err
	}
	inner, err := p.anyOf()
	switch {
	case err != nil:
		return part{}, err
	case isOption(p.peekWord()):
		return part{}, p.errorAt(p.at, `expected "}"; options such as %s go at the very end, outside all braces`, cite(p.peekWord()))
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
	case term.closingAt > 0:
		return part{}, p.joinedAbsence(term.closingAt)
	}
	p.pattern.Once = true
	whole := part{node: &Node{Kind: NodeRepeat, Count: count, Children: []*Node{term.node}}, alternatives: 1, count: count * term.count}
	for range count {
		whole.alternatives = min(whole.alternatives*term.alternatives, MaxAlternatives+1)
	}
	return whole, p.checkAlternatives(whole, at)
}
