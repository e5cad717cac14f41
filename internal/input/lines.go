package input

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/tidings/tidings/internal/publication"
)

// A lineFormat reads one line of a log, which is valid UTF-8 and not blank. It
// appends the line's attributes, each with a comma before it.
type lineFormat interface {
	appendLine(dst []byte, line string, number int) ([]byte, error)
}

// errNoRecord is a lineFormat's answer to a line that is only about the log.
var errNoRecord = errors.New("the line holds no record")

// A logParser reads the formats that have a publication a line.
type logParser struct {
	source  *source
	options *Options
	format  lineFormat
	cleaner lineCleaner
	// mayTurnJSON is set for text from a pipe that was too slow to show its first lines at once.
	mayTurnJSON bool
}

func newLogParser(s *source, o *Options, format Format) *logParser {
	p := &logParser{source: s, options: o, cleaner: lineCleaner{options: o}}
	switch format {
	case Access:
		p.format = new(accessFormat)
	case Syslog:
		p.format = &syslogFormat{options: o}
	case Logfmt:
		p.format = &logfmtFormat{options: o}
	case Fields:
		p.format = newFieldsFormat()
	default:
		p.format = plainFormat{}
	}
	p.mayTurnJSON = format == Lines && o.Format == Sniff && o.SkipBad && o.Extract == nil
	return p
}

func (p *logParser) next(dst []byte) ([]byte, int, error) {
	for s := p.source; ; {
		raw, length, err := p.options.peekLine(s)
		if err != nil {
			return nil, 0, err
		}
		number := s.line
		if p.mayTurnJSON && number <= sampleRows && isWholeObject(view(raw)) {
			return nil, 0, errOtherFormat
		}
		s.consumeLine(raw, length)
		data, err := p.appendObject(dst, raw, number)
		if err == nil {
			s.taken = raw
			return data, number, nil
		}
		if errors.Is(err, errNoRecord) {
			continue
		}
		if !p.options.SkipBad {
			return nil, 0, atLine(number, p.withAdvice(err))
		}
		if err := p.options.reject(number, raw, err); err != nil {
			return nil, 0, err
		}
	}
}

func (p *logParser) withAdvice(err error) error {
	if errors.Is(err, publication.ErrTooLarge) {
		return fmt.Errorf("%w; to go on past such lines, add --skip-bad", err)
	}
	return fmt.Errorf("%w; to go on past such lines, add --skip-bad, and to read every line as text, --format lines", err)
}

func (p *logParser) appendObject(dst, raw []byte, number int) ([]byte, error) {
	if len(raw) > publication.MaxBytes {
		return nil, publication.ErrTooLarge
	}
	line := p.cleaner.clean(view(raw), number)
	if strings.TrimSpace(line) == "" {
		return nil, errNoRecord
	}
	data, err := p.format.appendLine(dst, line, number)
	if err != nil {
		return nil, err
	}
	if data = closeObject(data); p.options.Extract != nil {
		from := 0
		if syslog, ok := p.format.(*syslogFormat); ok {
			from = len(line) - syslog.messageBytes
		}
		data = p.options.extract(data, line, from, number)
	}
	if len(data) > publication.MaxBytes {
		p.options.countWaste(len(data), len(raw))
		return nil, publication.ErrTooLarge
	}
	return data, nil
}

// closeObject makes an object of attributes that each begin with a comma.
func closeObject(attributes []byte) []byte {
	if len(attributes) == 0 {
		return append(attributes, "{}"...)
	}
	attributes[0] = '{'
	return append(attributes, '}')
}

func appendKey(dst []byte, name string) []byte {
	return append(publication.AppendString(append(dst, ','), name), ':')
}

// isAbsent reports whether a field is empty, or has the mark that logs use for none.
func isAbsent(field string) bool { return field == "" || field == "-" }

// appendText appends an attribute, whose key is given as JSON, if it has a value.
func appendText(dst []byte, key, field string) []byte {
	if isAbsent(field) {
		return dst
	}
	return publication.AppendString(append(dst, key...), field)
}

// appendTyped is appendText for a field that may be a number.
func appendTyped(dst []byte, key, field string) []byte {
	if isAbsent(field) {
		return dst
	}
	return publication.AppendCell(append(dst, key...), field)
}

type plainFormat struct{}

func (plainFormat) appendLine(dst []byte, line string, _ int) ([]byte, error) {
	return publication.AppendString(append(dst, `,"line":`...), line), nil
}

// A lineCleaner removes what terminals, crashes and clients leave in logs. Many
// programs write to one log, so the encoding is judged anew in each line.
type lineCleaner struct {
	options        *Options
	plain, decoded []byte
}

// clean returns text that is valid until the next call.
func (c *lineCleaner) clean(line string, number int) string {
	if line == "" {
		return line
	}
	if line[0] == 0 || line[0] == utf8Mark[0] || line[0] == '\x1a' { // left by truncation, joined files and DOS
		line = strings.TrimLeft(line, "\x00\x1a"+utf8Mark)
	}
	if strings.IndexByte(line, '\x1b') >= 0 {
		c.plain = appendWithoutColours(c.plain[:0], line)
		if len(c.plain) < len(line) && c.options.first(notedColours) {
			c.options.note("line %d: a terminal's colour codes are dropped, here and from here on", number)
		}
		line = view(c.plain)
	}
	if !utf8.ValidString(line) {
		c.decoded = c.appendDecoded(c.decoded[:0], line, number)
		line = view(c.decoded)
	}
	for line != "" && (line[len(line)-1] == ' ' || line[len(line)-1] == 0) { // a tab may stand before an empty cell
		line = line[:len(line)-1]
	}
	return line
}

// appendWithoutColours drops control sequences: ESC [, parameters and a final letter.
func appendWithoutColours(dst []byte, line string) []byte {
	for {
		before, after, found := strings.Cut(line, "\x1b[")
		if dst = append(dst, before...); !found {
			return dst
		}
		if line = strings.TrimLeft(after, "0123456789;:?"); line != "" && isLetter(line[0]) {
			line = line[1:]
		} else {
			dst, line = append(dst, "\x1b["...), after
		}
	}
}

func (c *lineCleaner) appendDecoded(dst []byte, line string, number int) []byte {
	for line != "" {
		n := 0
		for n < len(line) && line[n] < utf8.RuneSelf == (line[0] < utf8.RuneSelf) {
			n++
		}
		run := []byte(line[:n])
		switch line = line[n:]; {
		case utf8.Valid(run):
			dst = append(dst, run...)
		case c.options.Encoding == "" && checkWestern(run) == nil:
			for _, b := range run {
				dst = utf8.AppendRune(dst, charmap.Windows1252.DecodeByte(b))
			}
			if c.options.first(notedWestern) {
				c.options.note("line %d: bytes that are not UTF-8 are read as Windows-1252; --encoding names another", number)
			}
		default:
			dst = append(dst, bytes.ToValidUTF8(run, []byte("\ufffd"))...)
			if c.options.first(notedDamage) {
				c.options.note("line %d: bytes that are not UTF-8 are replaced by \ufffd; if they are text, name its encoding with --encoding", number)
			}
		}
	}
	return dst
}
