package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"
)

// open unpacks and decodes the source, and returns the parser of its format.
func open(s *source, o *Options) (parser, error) {
	if err := unpack(s, o); err != nil {
		return nil, err
	}
	declared, err := decodeDeclared(s, o)
	if err != nil {
		return nil, err
	}
	for hasPrefix(s, utf8Mark) { // one program kept the mark as text, and another added its own
		s.consumeInLine(len(utf8Mark))
	}
	format := o.Format
	if format == Sniff {
		if format, err = sniff(s, o); err != nil {
			return nil, err
		}
	}
	isJSON := format == JSON || format == JSONLines
	if o.Records != "" && !isJSON {
		return nil, fmt.Errorf("--records names an array inside JSON, but this input begins with %.20q, not with { or [{", bytes.TrimSpace(s.unread()))
	}
	settled := declared || isJSON && o.StrictJSON || s.err != nil && utf8.Valid(s.unread())
	if !settled {
		s.attach(newGuessingReader(s.detach(), o))
	}
	switch {
	case o.Format == Sniff && format != CSV && o.Records == "" && (settled || !o.StrictJSON): // or JSON would be guessed at
		return newMixture(s), nil
	case format == JSONLines && o.Records == "":
		return jsonLines{s}, nil
	case isJSON:
		return newJSONParser(s, o.Records), nil
	case format == Brackets:
		return &bracketParser{source: s}, nil
	}
	return newCSVParser(s, o)
}

// sniff tells the format from the first marks, and reads no further than it
// must, since the source may be a pipe that is written slowly.
func sniff(s *source, o *Options) (Format, error) {
	first, at := peekMark(s, 0)
	switch {
	case o.Delimiter != 0 || o.HeaderLine != 0:
		return CSV, nil
	case at < 0 || first == '{':
		return JSON, nil
	case first == '<' && isXML(s):
		return 0, errors.New("this is XML or HTML; publications are JSON, CSV or bracket text")
	case first != '[' || o.NamedCSV && startsWithLabel(s):
		return CSV, nil
	}
	if brackets, err := startsBrackets(s, at); brackets || err != nil {
		return Brackets, err
	}
	return JSON, nil
}

// startsBrackets tells bracket text from a JSON array, at the offset of a "[".
func startsBrackets(s *source, at int) (bool, error) {
	second, after := peekMark(s, at+1)
	switch {
	case after < 0 && s.noWaiting && s.err == nil:
		return false, errWouldWait
	case after < 0 || second == '{' || second == '[' || second == ']':
		return false, nil
	}
	s.consume(at)
	line, _, err := s.peekLine()
	// [1, 2] could be a pair, but is far more likely an array of the wrong things.
	return err == nil && len(bytes.TrimSpace(line)) > 1 && !json.Valid(line), err
}

// label finds a title such as [Draft], which is neither a pair nor an array.
var label = regexp.MustCompile(`^\s*\[[^,{[\]]+\]`)

func startsWithLabel(s *source) bool {
	const longestLabel = 256
	return label.Match(s.peek(longestLabel))
}

// errOtherFormat is how the parsers of a mixture hand over to each other.
var errOtherFormat = errors.New("the next publication is in the other format")

// A mixture reads JSON and bracket text, which people type by turns.
type mixture struct{ current, other parser }

func newMixture(s *source) parser {
	objects := newJSONParser(s, "")
	objects.mixed = true
	return &mixture{objects, &bracketParser{source: s, mixed: true}}
}

func (m *mixture) next(dst []byte) ([]byte, int, error) {
	for {
		data, line, err := m.current.next(dst)
		if err == nil || !errors.Is(err, errOtherFormat) {
			return data, line, err
		}
		m.current, m.other = m.other, m.current
	}
}

// peekMark returns the first byte from an offset on that is not white space, and
// its offset, or -1.
func peekMark(s *source, from int) (byte, int) {
	for i := from; i < len(s.peek(i+1)); i++ {
		if b := s.unread()[i]; !isSpace(b) {
			return b, i
		}
	}
	return 0, -1
}

func isXML(s *source) bool {
	line, _, err := s.peekLine()
	return err == nil && bytes.HasSuffix(bytes.TrimSpace(line), []byte(">"))
}
