package language

import (
	"cmp"
	"math"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
)

// Parse reads a subscription and checks it against every rule and limit that
// does not depend on a broker. The error is an *Error. The pattern shares the
// memory of text.
func Parse(text string) (*Pattern, error) { return ParseAt(text, level.Latest) }

// ParseAt is Parse by the rules of a level, which is how a stored filter must be read.
func ParseAt(text string, at level.Level) (*Pattern, error) {
	return ParseWithin(text, at, math.MaxInt)
}

// ParseWithin is ParseAt for text that is refused, early, if the Work of its RegexpCost would pass a limit.
func ParseWithin(text string, at level.Level, maxRegexpWork int) (*Pattern, error) {
	return parse(text, at, pass{maxRegexpWork: maxRegexpWork})
}

// ParseBound is ParseAt for a filter that confines someone. In it a key that is
// spelt like a reading does not stand in for that, since a publisher could forge one.
func ParseBound(text string, at level.Level) (*Pattern, error) {
	return parse(text, at, pass{bound: true, maxRegexpWork: math.MaxInt})
}

// ParseName reads one name as a filter writes it, such as user.id or lower(host).
func ParseName(text string) (_ publication.Path, ok bool) {
	p, err := ParseWithin("["+text+", isPresent]", level.Latest, maxNameRegexpWork)
	if err != nil || len(p.Filters) != 1 || len(p.Filters[0].Predicates) != 1 {
		return publication.Path{}, false
	}
	only := &p.Filters[0].Predicates[0]
	return only.Path, only.Op == OpPresent
}

// parse may need several passes, since an operand such as $HOME/2 is arithmetic
// only if the pattern binds its variables, perhaps further on.
func parse(text string, at level.Level, settings pass) (*Pattern, error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	pattern, asText, err := parseOnce(text, at, settings)
	if err != nil && strings.Contains(text, "$") {
		// The mistake may come from taking such an operand for arithmetic.
		allText := settings
		allText.allText = true
		_, asText, _ = parseOnce(text, at, allText)
	}
	if asText != nil {
		settings.asText = asText
		pattern, _, err = parseOnce(text, at, settings)
	}
	return pattern, err
}

// A pass holds the settings of one reading of the text.
type pass struct {
	bound         bool // see ParseBound
	maxRegexpWork int
	// asText holds the offsets of operands that are text, though they look like
	// arithmetic. allText stands for all those that could be.
	asText  []int
	allText bool
}

// parseOnce returns a pattern, or the offsets of operands that prove to be text.
func parseOnce(text string, at level.Level, settings pass) (_ *Pattern, asText []int, err error) {
	// Most patterns are one filter, so all of that is one allocation.
	block := new(struct {
		pattern Pattern
		first   leaf
		filters [1]*Filter
	})
	block.pattern = Pattern{Filters: block.filters[:0], Level: max(at, level.First), source: text}

	p := parsers.Get().(*parser)
	p.source, p.pattern, p.spare, p.pass = text, &block.pattern, &block.first, settings
	p.steps, p.comments = make([]string, 0, min(strings.Count(text, "["), MaxPredicates)), p.hasRules()
	if asText, err = p.subscription(); p.tooCostly != nil {
		asText, err = nil, p.tooCostly
	}
	clear(p.pending)
	*p = parser{pending: p.pending[:0]}
	parsers.Put(p)
	if err != nil || asText != nil {
		return nil, asText, err
	}
	return &block.pattern, nil, nil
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
	pass
	pattern *Pattern
	spare   *leaf       // room for the first filter
	steps   []string    // room for the paths of one step
	pending []Predicate // those of the filters still open, innermost last
	uses    []use       // of variables in predicates
	perAt   map[int]int // the offset of each variable after a "per"
	root    part

	arithmetic   []arithmetic
	joins        []andJoin
	havingAt     int
	termsDropped bool
	// groups and hasDepth count the groups and the operands of "has" that are open.
	groups, hasDepth int

	// What counts against the limits.
	depth, predicates, listItems, regexpSteps int
	tooCostly                                 error
}

func (p *parser) hasRules() bool { return p.pattern.Level >= level.Rules }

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
	openingAt    int // one more than the offset of an opening "!"
}

// subscription returns the offsets of any operands that must be read again as text.
func (p *parser) subscription() (asText []int, err error) {
	if p.root, err = p.anyOf(); err != nil {
		return nil, err
	}
	if err := p.options(); err != nil {
		return nil, err
	}
	if p.pattern.Root = p.root.node; p.termsDropped {
		p.renumberTerms()
	}
	switch {
	case p.root.closingAt > 0 && p.pattern.Within == 0:
		return nil, p.errorAt(p.root.closingAt, `a closing "!" needs a window that says how long to wait; add one like "within 5m"`)
	case p.root.openingAt > 0 && p.pattern.Within == 0:
		return nil, p.errorAt(p.root.openingAt-1, `an opening "!" needs a window that says how far to look back; add one like "within 5m"`)
	case len(p.pattern.Filters) > MaxTerms:
		return nil, p.errorAt(0, "the pattern has more than the limit of %d filters outside groups", MaxTerms)
	case len(p.pattern.Variables) > MaxVariables:
		return nil, p.errorAt(0, "the pattern has more than the limit of %d variables", MaxVariables)
	}
	if asText, err = p.settleArithmetic(); err != nil || asText != nil {
		return asText, err
	}
	p.warnOfLooseJoins()
	return nil, cmp.Or(p.checkVariables(), p.checkHaving(), p.checkClocks())
}
