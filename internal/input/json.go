package input

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// A jsonParser walks any number of JSON documents, and takes each object that it
// finds at the path, opening arrays on the way. Only those objects are ever in
// memory whole: the rest is walked a token at a time.
type jsonParser struct {
	source  *source
	options *Options
	path    string
	mixed   bool // bracket text may stand between documents
	open    []container
	expect  expectation
	// place is that of the value that comes next, or came last.
	place place

	// oneALine is true while objects fill their lines. The end of the line is
	// then the end of the next object, which need not be scanned for.
	oneALine bool
	// reached is whether the path has led anywhere, and arrays lists those that
	// do hold objects, to suggest if it never does.
	reached bool
	arrays  []string
}

type container struct {
	closer byte
	place  place
}

// A place is where a value stands in its document.
type place struct {
	// name is its dotted path, if that is short enough to be of use.
	name string
	// rest is the part of the wanted path that is still to follow.
	rest    string
	offPath bool
}

func (p place) wanted() bool { return !p.offPath && p.rest == "" }

func (p place) under(key string) place {
	inner := place{name: key, offPath: true}
	if p.name != "" {
		inner.name = fmt.Sprintf("%.200s.%s", p.name, key)
	}
	if rest, ok := strings.CutPrefix(p.rest, key); ok && !p.offPath && (rest == "" || rest[0] == '.') {
		inner.rest, inner.offPath = strings.TrimPrefix(rest, "."), false
	}
	return inner
}

type expectation int

const (
	aValue expectation = iota
	aValueOrClose
	aKey
	aKeyOrClose
	aColon
	aCommaOrClose
)

func newJSONParser(s *source, o *Options, path string) *jsonParser {
	// People bring the spellings of jq and JSONPath.
	path = strings.TrimPrefix(strings.TrimPrefix(path, "$."), ".")
	path = strings.TrimSuffix(strings.TrimSuffix(path, "[]"), "[*]")
	return &jsonParser{source: s, options: o, path: path, place: place{rest: path}, oneALine: path == ""}
}

func (p *jsonParser) next(dst []byte) ([]byte, int, error) {
	for {
		mark, err := p.source.token()
		if err != nil {
			return nil, 0, p.stopped(err)
		}
		if mark == '{' && p.expect <= aValueOrClose && p.place.wanted() {
			if data, line, err := p.take(dst); err == nil || !errors.Is(err, errNoRecord) {
				return data, line, err
			}
			continue
		}
		if mark == '[' && p.mixed && len(p.open) == 0 {
			if brackets, err := startsBrackets(p.source, 0); brackets || err != nil {
				return nil, 0, cmp.Or(err, errOtherFormat)
			}
		}
		if err := p.step(mark); err != nil {
			if len(p.open) > 0 || mark == '[' || errors.Is(err, errWouldWait) {
				return nil, 0, err
			}
			if !p.options.SkipBad && p.reached && mark != '{' {
				err = fmt.Errorf("%w; to go on past such lines, add --skip-bad", err)
			}
			if err := p.options.rejectLine(p.source, err); err != nil { // other text between documents
				return nil, 0, err
			}
		}
	}
}

func (p *jsonParser) stopped(err error) error {
	switch {
	case !ended(err):
		return err
	case len(p.open) > 0:
		return fmt.Errorf("the JSON is cut short: a closing %q is missing", string(p.open[len(p.open)-1].closer))
	case p.path == "" || p.reached:
		return err
	case len(p.arrays) == 0:
		return fmt.Errorf("there is no array at %q, nor any other array of objects", p.path)
	}
	return fmt.Errorf("there is no array at %q; try --records %s", p.path, strings.Join(p.arrays, ", or "))
}

// take reads the object that starts here as a publication.
func (p *jsonParser) take(dst []byte) ([]byte, int, error) {
	s := p.source
	line := s.line
	p.reached = true
	if p.oneALine {
		unread := s.unread()
		if end := bytes.IndexByte(unread, '\n'); end > 0 {
			if unread[end-1] == '\r' {
				end--
			}
			if data, err := publication.AppendJSON(dst, unread[:end]); err == nil {
				s.taken = unread[:end]
				s.consumeInLine(end)
				return data, line, nil
			}
		}
	}
	length, err := measureObject(s)
	if err != nil {
		return nil, 0, p.refuse(err)
	}
	s.taken = s.unread()[:length]
	if dst, err = p.options.appendJSON(dst, s.taken, line); err != nil {
		if !p.options.SkipBad || !isClosed(s.taken) {
			return nil, 0, p.refuse(err)
		}
		if err = p.options.reject(line, s.taken, withCause(err, s.taken)); err == nil {
			err = errNoRecord
		}
	}
	s.consume(length)
	after := bytes.TrimPrefix(s.unread(), []byte("\r"))
	p.oneALine = len(p.open) == 0 && s.line == line && bytes.HasPrefix(after, []byte("\n"))
	p.finishValue()
	return dst, line, err
}

// refuse adds to an error what only the raw text can tell.
func (p *jsonParser) refuse(err error) error {
	s := p.source
	if syntax, ok := errors.AsType[*publication.SyntaxError](err); ok {
		line := s.line + countLines(s.unread()[:syntax.Offset])
		if err = withCause(err, s.unread()); p.options.SkipBad {
			err = fmt.Errorf("%s; --skip-bad cannot tell where this object ends", describe(err))
		}
		return atLine(line, err)
	}
	if errors.Is(err, publication.ErrTooLarge) && p.path == "" && len(p.open) == 0 {
		survey := jsonParser{source: &source{buffer: s.unread(), err: err}, place: place{offPath: true}}
		survey.survey()
		if len(survey.arrays) > 0 {
			return fmt.Errorf("%w; to take the objects inside it one by one, add --records %s", err, survey.arrays[0])
		}
	}
	return err
}

// survey walks until it has seen an array of objects.
func (p *jsonParser) survey() {
	for len(p.arrays) == 0 {
		if mark, err := p.source.token(); err != nil || p.step(mark) != nil {
			return
		}
	}
}

// step passes over one token that is no part of a publication.
func (p *jsonParser) step(mark byte) error {
	if p.expect == aValueOrClose || p.expect == aKeyOrClose || p.expect == aCommaOrClose {
		if inner := p.open[len(p.open)-1]; mark == inner.closer {
			p.source.consumeInLine(1)
			p.open, p.place = p.open[:len(p.open)-1], inner.place
			p.finishValue()
			return nil
		}
	}
	switch p.expect {
	case aCommaOrClose:
		if p.open[len(p.open)-1].closer == ']' {
			return p.pass(mark, ',', aValue, `"," or "]"`)
		}
		return p.pass(mark, ',', aKey, `"," or "}"`)
	case aColon:
		return p.pass(mark, ':', aValue, `":" after the key`)
	case aKey, aKeyOrClose:
		return p.key(mark)
	}
	return p.value(mark)
}

func (p *jsonParser) pass(mark, want byte, then expectation, what string) error {
	if mark != want {
		return p.expected(what)
	}
	p.source.consumeInLine(1)
	p.expect = then
	return nil
}

func (p *jsonParser) key(mark byte) error {
	if mark != '"' {
		return p.expected("a key in double quotes")
	}
	raw, err := takeScalar(p.source)
	if err != nil {
		return err
	}
	p.place = p.open[len(p.open)-1].place.under(string(publication.DecodeString(raw, nil)))
	p.expect = aColon
	return nil
}

func (p *jsonParser) value(mark byte) error {
	inArray := len(p.open) > 0 && p.open[len(p.open)-1].closer == ']'
	switch {
	case len(p.open) == 0 && hasPrefix(p.source, utf8Mark): // as joining files leaves
		p.source.consumeInLine(len(utf8Mark))
		return nil
	case inArray && mark == ']':
		return errors.New(`JSON allows no comma before "]"`)
	case p.place.wanted() && mark != '[' && len(p.open) > 0 && !inArray:
		return p.expected(fmt.Sprintf("an array of objects at %q", p.path))
	case p.place.wanted() && (mark != '[' || inArray), len(p.open) == 0 && mark != '[' && mark != '{':
		return p.expected(`"{", since a publication is a JSON object`)
	case mark != '[' && mark != '{':
		_, err := takeScalar(p.source)
		if err == nil {
			p.finishValue()
		}
		return err
	case len(p.open) == publication.MaxDepth:
		return fmt.Errorf("the JSON is nested deeper than the limit of %d levels", publication.MaxDepth)
	}
	p.source.consumeInLine(1)
	if mark == '[' {
		p.open, p.expect = append(p.open, container{']', p.place}), aValueOrClose
		p.reached, p.oneALine = p.reached || p.place.wanted(), false
		return nil
	}
	if name := fmt.Sprintf("%q", p.place.name); inArray && p.place.name != "" && len(p.arrays) < 3 && !slices.Contains(p.arrays, name) {
		p.arrays = append(p.arrays, name)
	}
	p.open, p.expect = append(p.open, container{'}', p.place}), aKeyOrClose
	return nil
}

func (p *jsonParser) finishValue() {
	if p.expect = aCommaOrClose; len(p.open) == 0 {
		p.expect = aValue
	}
}

func (p *jsonParser) expected(what string) error {
	found, _, err := p.source.peekLine()
	if errors.Is(err, errWouldWait) {
		return err
	}
	if err != nil {
		found = p.source.unread()
	}
	return fmt.Errorf("expected %s, found %.20q", what, found)
}
