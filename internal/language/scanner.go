package language

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/publication"
)

// A scanner moves through a subscription. There is no separate lexer, because
// what ends a token depends on where it stands: [a, eq, x -> y] holds no arrow.
type scanner struct {
	source string
	at     int
	// comments holds where a "#" starts one.
	comments bool
}

func (s *scanner) errorAt(offset int, format string, args ...any) error {
	return newError(s.source, offset, fmt.Sprintf(format, args...))
}

// expected reports that something else should stand at the next token.
func (s *scanner) expected(what string) error {
	if s.atEnd() {
		return s.errorAt(len(strings.TrimRightFunc(s.source, unicode.IsSpace)), "expected %s, but the text ends", what)
	}
	found := s.peekWord()
	if found == "" {
		_, size := utf8.DecodeRuneInString(s.source[s.at:])
		found = s.source[s.at : s.at+size]
	}
	return s.errorAt(s.at, "expected %s, found %s", what, cite(found))
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for s.at < len(s.source) {
		c := s.source[s.at]
		if c == '#' && s.comments {
			line, _, _ := strings.Cut(s.source[s.at:], "\n")
			s.at += len(line)
			continue
		}
		if c > ' ' && c < utf8.RuneSelf {
			return c
		}
		r, size := utf8.DecodeRuneInString(s.source[s.at:])
		if !unicode.IsSpace(r) && r != '\uFEFF' {
			return c
		}
		s.at += size
	}
	return 0
}

// next returns the offset of the next token.
func (s *scanner) next() int {
	s.peek()
	return s.at
}

func (s *scanner) atEnd() bool { return s.next() == len(s.source) }

func (s *scanner) accept(token string) bool {
	if s.peek() != token[0] || !strings.HasPrefix(s.source[s.at:], token) {
		return false
	}
	s.at += len(token)
	return true
}

// peekWord returns the keyword, number, duration or variable that comes next.
func (s *scanner) peekWord() string {
	rest := s.source[s.next():]
	for i, r := range rest {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '$' && r != '.' {
			return rest[:i]
		}
	}
	return rest
}

func (s *scanner) acceptKeyword(keyword string) bool {
	word := s.peekWord()
	if !strings.EqualFold(word, keyword) {
		return false
	}
	s.at += len(word)
	return true
}

// upTo reads up to the next ",", "]" or stop, and leaves white space at the end.
func (s *scanner) upTo(stop byte) string {
	source, start := s.source, s.at
	end := start
	for end < len(source) && source[end] != ',' && source[end] != ']' && source[end] != stop {
		end++
	}
	s.at = end
	return source[start:end]
}

// A literal is an operand or a list item, not yet typed.
type literal struct {
	text   string
	quoted bool
	at     int
}

func (l literal) missing() bool { return l.text == "" && !l.quoted }

func (l literal) value() publication.Value {
	if l.quoted {
		return publication.TextValue(l.text)
	}
	return publication.Unquoted(l.text)
}

// literal reads quoted text, or anything up to the next ",", "]" or stop.
func (s *scanner) literal(stop byte) (literal, error) {
	at := s.next()
	if !isQuote(s.peek()) {
		return literal{text: strings.TrimSpace(s.upTo(stop)), at: at}, nil
	}
	text, err := s.quoted()
	return literal{text: text, quoted: true, at: at}, err
}

func (s *scanner) quoted() (string, error) {
	text, end := publication.ReadQuoted(s.source, s.at)
	if end < 0 {
		return "", s.errorAt(s.at, "the quote is never closed; inside quotes, write a quote twice: 'O''Brien'")
	}
	s.at = end
	return text, nil
}

func isQuote(c byte) bool { return c == '\'' || c == '"' }
