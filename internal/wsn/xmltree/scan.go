package xmltree

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A scanner reads the tokens of a document. After its first error it stands at
// the end, so that loops stop by themselves.
type scanner struct {
	source string
	at     int
	err    error
}

func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		before := s.source[:s.at]
		column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
		s.err = fmt.Errorf("line %d, column %d: %w", strings.Count(before, "\n")+1, column, fmt.Errorf(format, args...))
	}
	s.at = len(s.source)
}

func (s *scanner) rest() string { return s.source[s.at:] }

func (s *scanner) done() bool { return s.at == len(s.source) }

func (s *scanner) accept(token string) bool {
	found := strings.HasPrefix(s.rest(), token)
	if found {
		s.at += len(token)
	}
	return found
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.unexpected(strconv.Quote(token))
	}
}

func (s *scanner) unexpected(wanted string) {
	if s.done() {
		s.fail("expected %s, but the document ends", wanted)
	}
	s.fail("expected %s, not %.20q", wanted, s.rest())
}

func (s *scanner) space() bool {
	start := s.at
	for !s.done() && s.source[s.at] <= ' ' { // checkCharacters leaves no other control
		s.at++
	}
	return s.at > start
}

// until returns what comes before a closing token, and passes both.
func (s *scanner) until(token string) string {
	before, _, found := strings.Cut(s.rest(), token)
	if !found {
		s.fail("what starts here is never closed with %s", token)
		return ""
	}
	s.at += len(before) + len(token)
	return before
}

func (s *scanner) name() string {
	name := s.rest()[:NameLength(s.rest())]
	if s.at += len(name); name == "" {
		s.unexpected("a name")
	}
	return name
}

func (s *scanner) qname() (prefix, local string) {
	if local = s.name(); s.accept(":") {
		return local, s.name()
	}
	return "", local
}

func (s *scanner) checkCharacters() {
	for i, r := range s.source {
		if r == utf8.RuneError && !strings.HasPrefix(s.source[i:], "\uFFFD") {
			s.at = i
			s.fail("the byte 0x%02X is not UTF-8; send UTF-8, or name the encoding", s.source[i])
			return
		}
		if !isChar(r) {
			s.at = i
			s.fail("XML cannot hold the character %U", r)
			return
		}
	}
}

func (s *scanner) comment() string {
	text := s.until("--")
	if !s.accept(">") {
		s.fail("a comment cannot hold --")
	}
	return text
}

func (s *scanner) instruction() {
	if strings.EqualFold(s.name(), "xml") {
		s.fail("the XML declaration must come first")
	}
	if !s.accept("?>") {
		if !s.space() {
			s.expect("?>")
		}
		s.until("?>")
	}
}

func (s *scanner) text() string {
	raw, _, _ := strings.Cut(s.rest(), "<")
	if i := strings.Index(raw, "]]>"); i >= 0 {
		s.at += i
		s.fail("write ]]> as ]]&gt; in text")
		return ""
	}
	return s.expand(raw)
}

var attributeSpaces = strings.NewReplacer("\n", " ", "\t", " ")

func (s *scanner) attributeValue() string {
	quote := `"`
	if !s.accept(quote) {
		if quote = "'"; !s.accept(quote) {
			s.unexpected("a value in quotes")
		}
	}
	raw, _, _ := strings.Cut(s.rest(), quote)
	if strings.Contains(raw, "<") {
		s.fail("write < as &lt; in an attribute")
		return ""
	}
	value := s.expand(attributeSpaces.Replace(raw))
	s.expect(quote)
	return value
}

// expand passes raw, and returns it with its references replaced.
func (s *scanner) expand(raw string) string {
	end := s.at + len(raw)
	var text strings.Builder
	for {
		before, after, found := strings.Cut(raw, "&")
		if !found {
			if s.at = end; text.Len() == 0 {
				return raw
			}
			text.WriteString(raw)
			return text.String()
		}
		reference, rest, closed := strings.Cut(after, ";")
		r := referent(reference)
		if !closed || !isChar(r) {
			s.at = end - len(after) - 1
			s.fail("%.12q is not a reference to a character; write & as &amp;", "&"+after)
			return ""
		}
		text.WriteString(before)
		text.WriteRune(r)
		raw = rest
	}
}

var entities = map[string]rune{"lt": '<', "gt": '>', "amp": '&', "apos": '\'', "quot": '"'}

// referent returns 0 for a reference that means nothing.
func referent(reference string) rune {
	digits, numeric := strings.CutPrefix(reference, "#")
	if !numeric {
		return entities[reference]
	}
	base := 10
	if hex, ok := strings.CutPrefix(digits, "x"); ok {
		digits, base = hex, 16
	}
	code, _ := strconv.ParseUint(digits, base, 31)
	return rune(code)
}
