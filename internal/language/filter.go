package language

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/tidings/tidings/internal/publication"
)

// A name is the first part of a predicate.
type name struct {
	path publication.Path
	bare string // the whole name, if no step of it is quoted
	at   int
}

// filter reads one or more predicates at the top level of a filter.
func (p *parser) filter(f *Filter) (err error) {
	var h history
	if f.Predicates, err = p.row(&h, nil); err == nil {
		h.apply(f)
	}
	return err
}

// row reads predicates and groups, to follow those in begun. In a group or under
// "has" there is no history to fill in.
func (p *parser) row(h *history, begun []Predicate) ([]Predicate, error) {
	first := len(p.pending)
	p.pending = append(p.pending, begun...)
	for more := true; more; more = p.continuesRow() {
		var err error
		if p.startsGroup() {
			err = p.filterGroup()
		} else {
			err = p.predicate(h, first)
		}
		if err != nil {
			return nil, err
		}
	}
	list := make([]Predicate, len(p.pending)-first) // never nil, whatever the parser read before
	copy(list, p.pending[first:])
	clear(p.pending[first:])
	p.pending = p.pending[:first]
	return list, nil
}

func (p *parser) predicate(h *history, first int) error {
	if !p.accept("[") {
		return p.expected(`a predicate like [name, eq, value]`)
	}
	most, written := MaxPredicates, "2,000"
	if !p.hasRules() {
		most, written = FirstMaxPredicates, "256"
	}
	if p.predicates++; p.predicates > most {
		return p.errorAt(p.at-1, "the subscription has more than the limit of %s predicates", written)
	}
	outside := p.comments
	p.comments = false
	err := p.bracket(h, first)
	p.comments = outside
	return err
}

// bracket reads what follows a "[", in a list that starts at pending[first].
func (p *parser) bracket(h *history, first int) error {
	n, err := p.name()
	if err != nil {
		return err
	}
	op, err := p.operator(n)
	if err != nil {
		return cmp.Or(p.unknownFunction(n), err)
	}
	p.warnOfFunctionName(n.bare, n.at)
	p.warnOfModifier(n)
	if p.groups > 0 && p.hasDepth == 0 && isHistoryAttribute(n.bare) {
		return p.errorAt(n.at, "%s belongs to the whole filter, so it cannot stand in a group; for an attribute of that name, write '%[1]s'", n.bare)
	}
	if h != nil && isHistoryAttribute(n.bare) {
		if err := p.historyAttribute(h, n, op); err != nil {
			return err
		}
		return p.closeBracket()
	}
	predicate := Predicate{Path: n.path, Op: op.op, Negated: op.negated}
	if err := p.operand(&predicate, op); err != nil {
		return err
	}
	if h != nil {
		h.notice(n, &predicate, len(p.pending)-first)
	}
	p.pending = append(p.pending, predicate)
	return p.closeBracket()
}

func (p *parser) closeBracket() error {
	switch {
	case p.accept("]"):
		return nil
	case p.peek() == ',':
		return p.errorAt(p.at, `expected "]" after the value; a value with a comma needs quotes, and a choice is written [name, in, (a, b)] or [name, str-contains, (a, b)]`)
	}
	return p.expected(`"]" to close the predicate`)
}

// name reads a reading, if that is what stands here, and otherwise a key.
func (p *parser) name() (name, error) {
	at := p.next()
	if p.peekReading() == 0 {
		return p.key()
	}
	steps, warnings := p.regexpSteps, p.pattern.Warnings
	path, err := p.reading(0, func() string { return p.upTo('.') })
	if err == nil && p.peek() == ',' {
		p.pattern.NeedsRules = true
		return name{path: path, at: at}, nil
	}
	if err == nil && p.peek() == '.' {
		err = p.errorAt(p.at, `only json(…) has names inside it; put the whole name in the parentheses, as in lower(user.name)`)
	}
	// A key such as "time(s) taken" only begins like a reading.
	p.at, p.regexpSteps, p.pattern.Warnings = at, steps, warnings
	n, keyErr := p.key()
	afterKey := p.at
	if mistake, failed := errors.AsType[*Error](err); failed {
		if _, operatorErr := p.operator(n); cmp.Or(keyErr, operatorErr) != nil {
			return name{}, err
		}
		p.warn(mistake.offset, "%s is taken for a key, as it is no reading: %s", cite(n.path.String()), mistake.Message)
	}
	p.at = afterKey
	return n, keyErr
}

func (p *parser) key() (name, error) {
	at := p.next()
	bare := strings.TrimSpace(p.upTo(']'))
	switch {
	case bare == "*" && p.hasRules():
		p.pattern.NeedsRules = true
		return name{path: everything, at: at}, nil
	case bare == "":
		return name{}, p.expected("the name of an attribute")
	case isQuote(bare[0]):
	case strings.IndexByte(bare, '.') < 0:
		p.steps = append(p.steps, bare)
		return name{path: publication.Path{Steps: slices.Clip(p.steps[len(p.steps)-1:])}, bare: bare, at: at}, nil
	case !strings.Contains(bare, ".'") && !strings.Contains(bare, `."`):
		return name{path: publication.DottedPath(bare), bare: bare, at: at}, nil
	}
	p.at = at
	path, err := p.path(func() string { return p.upTo('.') })
	return name{path: path, at: at}, err
}

// path reads steps, some of which may be quoted. bareStep reads the others.
func (p *parser) path(bareStep func() string) (publication.Path, error) {
	var steps []string
	for quotes := false; ; p.at++ {
		quoted := p.at < len(p.source) && isQuote(p.source[p.at])
		if quoted {
			step, err := p.quoted()
			if err != nil {
				return publication.Path{}, err
			}
			steps, quotes = append(steps, step), true
		} else {
			steps = append(steps, bareStep())
		}
		if strings.HasPrefix(p.source[p.at:], ".") {
			continue
		}
		if last := &steps[len(steps)-1]; !quoted {
			*last = strings.TrimRightFunc(*last, unicode.IsSpace)
		}
		if !quotes {
			return publication.DottedPath(strings.Join(steps, ".")), nil
		}
		return publication.Path{Steps: steps}, nil
	}
}
