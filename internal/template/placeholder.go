package template

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/publication"
)

// A placeholder names a value in a notification.
//
//	placeholder = "{{" step { "." step | "[" digits "]" } [ "|" "html" ] "}}"
//	step        = name | text in quotes
type placeholder struct {
	// steps are keys, or indexes where they meet an array.
	steps []string
	// quoted says that a step was in quotes or brackets, so that the dots are not part of one key.
	quoted bool
	html   bool
}

// A scanner reads the placeholders in one string of a template.
type scanner struct {
	text, place string
	at          int
}

func (s *scanner) rest() string { return s.text[s.at:] }

func (s *scanner) skip(prefix string) bool {
	found := strings.HasPrefix(s.rest(), prefix)
	if found {
		s.at += len(prefix)
	}
	return found
}

func (s *scanner) readUntil(ends func(rune) bool) string {
	read := s.rest()
	if end := strings.IndexFunc(read, ends); end >= 0 {
		read = read[:end]
	}
	s.at += len(read)
	return read
}

func (s *scanner) skipSpace() { s.readUntil(func(r rune) bool { return !unicode.IsSpace(r) }) }

func endsName(r rune) bool {
	return r == ' ' || !unicode.IsPrint(r) || strings.ContainsRune(`.|[]{}'"`, r)
}

// character turns an offset into the number of a character, from 1.
func (s *scanner) character(at int) int { return 1 + utf8.RuneCountInString(s.text[:at]) }

func (s *scanner) mistake(at int, format string, args ...any) error {
	return &Error{s.place, s.character(at), fmt.Sprintf(format, args...)}
}

func (s *scanner) placeholder() (p placeholder, err error) {
	start := s.at
	if !strings.Contains(s.rest(), "}}") {
		return p, s.mistake(start, `this "{{" has no "}}"; for the braces themselves, write {{'{{'}}`)
	}
	s.skip("{{")
	s.skipSpace()
	for more := true; more; more = s.skip(".") {
		if err := s.addStep(&p); err != nil {
			return p, err
		}
	}
	if len(p.steps) > maxSteps {
		return p, s.mistake(start, "a name may have at most %d steps", maxSteps)
	}
	s.skipSpace()
	if s.skip("|") {
		s.skipSpace()
		at := s.at
		if filter := s.readUntil(endsName); filter != "html" {
			return p, s.mistake(at, `only html can follow "|", and not %.40q`, filter)
		}
		p.html = true
		s.skipSpace()
	}
	if !s.skip("}}") {
		return p, s.mistake(s.at, `expected "}}"; a name with spaces or punctuation needs quotes, as in {{data.'first name'}}`)
	}
	return p, nil
}

// addStep reads a step, and any indexes after it.
func (s *scanner) addStep(p *placeholder) error {
	if rest := s.rest(); strings.HasPrefix(rest, "'") || strings.HasPrefix(rest, `"`) {
		step, end := publication.ReadQuoted(s.text, s.at)
		if end < 0 {
			return s.mistake(s.at, "this quote is not closed")
		}
		p.steps, p.quoted, s.at = append(p.steps, step), true, end
	} else if step := s.readUntil(endsName); step != "" {
		p.steps = append(p.steps, step)
	} else {
		return s.mistake(s.at, "expected a name, as in {{data.user}}")
	}
	for start := s.at; s.skip("["); start = s.at {
		index := s.readUntil(func(r rune) bool { return r < '0' || r > '9' })
		if index == "" || !s.skip("]") {
			return s.mistake(start, "expected an index from 0, as in {{publications[0].data}}")
		}
		p.steps, p.quoted = append(p.steps, index), true
	}
	return nil
}
