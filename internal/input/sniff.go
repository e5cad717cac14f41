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
	format, err := chooseFormat(s, o)
	if err == nil {
		err = checkOptions(s, o, format)
	}
	if err != nil {
		return nil, err
	}
	if format.isLog() {
		return openLog(s, o, format)
	}
	// A stream's decoder could not go on past a bad line.
	if format == JSONLines && o.SkipBad && o.Records == "" {
		return &jsonLines{source: s, options: o, mayBeWestern: !declared && !o.StrictJSON}, nil
	}
	settled := declared || format.isJSON() && o.StrictJSON || s.err != nil && utf8.Valid(s.unread())
	if !settled {
		s.attach(newGuessingReader(s.detach(), o))
	}
	switch {
	// Bracket text is kept apart if JSON in it would be guessed at, or a typo in it skipped as JSON.
	case o.Format == Sniff && format != CSV && o.Records == "" && (settled || !o.StrictJSON) && (!o.SkipBad || format != Brackets):
		return newMixture(s, o), nil
	case format == JSONLines && o.Records == "":
		return &jsonLines{source: s, options: o}, nil
	case format.isJSON():
		return newJSONParser(s, o, o.Records), nil
	case format == Brackets:
		return &bracketParser{source: s, options: o}, nil
	}
	return newCSVParser(s, o)
}

func chooseFormat(s *source, o *Options) (Format, error) {
	statedTable := o.Delimiter != 0 || o.HeaderLine != 0
	mayBeLines := o.Format == JSON || o.Format == Sniff && !statedTable && o.Extract == nil
	switch {
	case o.SkipBad && mayBeLines && o.Records == "" && sniffJSONLines(s, o):
		return JSONLines, nil
	case o.Format != Sniff:
		return o.Format, nil
	case statedTable:
		return CSV, nil
	}
	return sniff(s, o)
}

// checkOptions refuses those that would change the result if they applied to
// the format, and notes the others.
func checkOptions(s *source, o *Options, format Format) error {
	if o.Records != "" && !format.isJSON() {
		return fmt.Errorf("--records names an array inside JSON, but this input begins with %.20q, not with { or [{", bytes.TrimSpace(s.unread()))
	}
	if o.Extract != nil && !format.isLog() {
		if _, at := peekMark(s, 0); at >= 0 {
			return fmt.Errorf("--extract is for logs and text, but this is read as %s; to read each line as text, add --format lines", formats[format].phrase)
		}
	}
	for _, option := range [...]struct {
		name  string
		isSet bool
	}{{"delimiter", o.Delimiter != 0}, {"decimal", o.Decimal != 0}, {"header-line", o.HeaderLine != 0}, {"short-rows", o.ShortRows}} {
		if option.isSet && format != CSV {
			o.note("--%s does nothing here: it is for CSV, and this is read as %s", option.name, formats[format].phrase)
		}
	}
	return nil
}

var logNotes = map[Format]string{
	Access: ", with remote, user, time, method, path, status, bytes, referer and agent",
	Syslog: ", with time, host, app, pid, severity and message",
	Lines:  `, each as {"line": ...}`,
}

func openLog(s *source, o *Options, format Format) (parser, error) {
	if format == Syslog && o.Now == nil {
		return nil, errNoClock
	}
	log := newLogParser(s, o, format)
	if o.Format != Sniff {
		return log, nil
	}
	advice := "--format chooses another"
	if format == Lines && o.Extract == nil {
		advice = "--extract makes attributes of their parts, and --format csv reads a table"
	}
	o.note("read as %s%s; %s", formats[format].phrase, logNotes[format], advice)
	if log.mayTurnJSON {
		return &mixture{log, &jsonLines{source: s, options: o, afterText: true}}, nil
	}
	return log, nil
}

// sniff tells the format from the first marks, and reads no further than it
// must, since the source may be a pipe that is written slowly.
func sniff(s *source, o *Options) (Format, error) {
	first, at := peekMark(s, 0)
	switch {
	case at < 0 || first == '{':
		return JSON, nil
	case first == '<' && isXML(s):
		return 0, errors.New("this is XML or HTML; publications are JSON, CSV, bracket text or logs")
	case o.NamedCSV && (first != '[' || startsWithLabel(s)):
		return CSV, nil
	case first != '[':
		return sniffText(s, o)
	}
	if brackets, err := startsBrackets(s, at); !brackets || err != nil {
		return JSON, err
	}
	line, _, err := s.peekLine()
	if err == nil && isBracketedLog(view(line)) {
		return sniffText(s, o)
	}
	return Brackets, err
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

// A mixture reads two formats by turns, as people type JSON and bracket text.
type mixture struct{ current, other parser }

func newMixture(s *source, o *Options) parser {
	objects := newJSONParser(s, o, "")
	objects.mixed = true
	return &mixture{objects, &bracketParser{source: s, options: o, mixed: true}}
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
	return err == nil && bytes.HasSuffix(bytes.TrimSpace(line), []byte(">")) && logFormatOf(view(line)) != Syslog
}
