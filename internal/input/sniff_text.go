package input

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// firstLines returns the whole lines that are buffered and not blank, and
// whether no more could join them. They are valid until the source next reads.
func firstLines(s *source) (lines []string, final bool) {
	text, size := view(s.unread()), 0
	for text != "" && len(lines) < sampleRows && size < sampleBytes {
		end := lineEnd(s.unread()[len(s.unread())-len(text):])
		if end < 0 && s.err == nil {
			return lines, false
		}
		if end < 0 {
			end = len(text)
		}
		if line := text[:min(end, publication.MaxBytes)]; strings.TrimSpace(line) != "" {
			if lines = append(lines, line); len(lines) > 1 { // however long the first is, the sample goes past it
				size += end
			}
		}
		text = text[min(end+1, len(text)):]
	}
	return lines, s.err != nil || len(lines) == sampleRows || size >= sampleBytes
}

// sniffText tells a table from the kinds of log. It waits for more of a slow
// pipe only briefly, unless all that it has may be a table's header.
func sniffText(s *source, o *Options) (Format, error) {
	for {
		lines, final := firstLines(s)
		if len(lines) == 0 && s.err != nil {
			return Lines, nil // its parser reports how the source ended
		}
		if len(lines) > 0 {
			t := newTextSample(s, o, lines, final)
			format, sure := t.judge()
			mayBeHeader := format == Fields || format == CSV && len(lines) < 3 || t.endsInHeader()
			if sure || final || !mayBeHeader && !o.expectMore() {
				if format == Lines {
					return Lines, t.refuseAsLines()
				}
				return format, nil
			}
		}
		if err := s.more(); err != nil && s.err == nil {
			return 0, err
		}
	}
}

// A textSample is the beginning of input that is not JSON or bracket text.
type textSample struct {
	options *Options
	lines   []string // cleaned, as the readers of logs would see them
	text    string
	table   sample
}

func newTextSample(s *source, o *Options, lines []string, final bool) *textSample {
	t := &textSample{options: o, text: view(s.unread())}
	t.text = t.text[:min(len(t.text), max(lineEnd(s.unread()), 0)+sampleBytes)]
	t.table, _ = bestSample(t.text, 0, final && ended(s.err) && len(t.text) == len(s.unread())) // a tie is for the table's parser to report
	for _, line := range lines {
		cleaner := lineCleaner{options: new(Options)}
		t.lines = append(t.lines, cleaner.clean(line, 0))
	}
	return t
}

// endsInHeader reports whether the last line may name columns whose rows are yet to come.
func (t *textSample) endsInHeader() bool {
	last := t.lines[len(t.lines)-1]
	alone, _ := bestSample(last, 0, true) // a tie is a table too
	if !alone.isTable() || isLogLine(last) {
		return false
	}
	return len(t.lines) == 1 || !startsWithTime(t.lines[0]) && mostWords(alone.rows[0].cells) < sentenceWords
}

// judge also reports whether more lines could hardly change the answer.
func (t *textSample) judge() (format Format, sure bool) {
	if isFields, sure := t.hasFieldsHeader(); isFields {
		return Fields, sure
	}
	if sepLine.MatchString(t.lines[0]) {
		return CSV, true
	}
	log := t.commonestLog()
	switch {
	case t.isTable(log != Lines || slices.ContainsFunc(t.lines, commaMillis.MatchString)):
		return CSV, t.table.isPlain()
	case log != Lines:
		return log, logFormatOf(t.lines[0]) == log
	}
	return Lines, len(t.lines) > 1 && startsWithTime(t.lines[0]) && startsWithTime(t.lines[1])
}

var (
	sepLine    = regexp.MustCompile(`(?i)^[" ]*sep=(.|[,;|\t]+)[" ]*$`)
	fieldsLine = regexp.MustCompile(`(?i)^#fields\b`)
)

// hasFieldsHeader tells the header from a comment above a table by the row under it.
func (t *textSample) hasFieldsHeader() (found, sure bool) {
	format := newFieldsFormat()
	for i, line := range t.lines {
		if !strings.HasPrefix(line, "#") {
			format.split(line)
			if !found || len(format.cells) == len(format.columns) && (format.separator != "," || i > 1 || slices.ContainsFunc(format.cells, isInstant)) {
				return found, true
			}
			return !t.table.isTable() || t.lineOf(t.table.rows[t.table.header()]) != line, false
		}
		_ = format.readDirective(line, 0) // the parser meets it again
		found = found || fieldsLine.MatchString(line)
	}
	return found, false
}

// logFormatOf returns the format that a line is certainly in, or Lines.
func logFormatOf(line string) Format {
	line = strings.TrimSpace(line)
	syslog, logfmt := syslogFormat{options: new(Options)}, logfmtFormat{}
	if _, _, ok := syslog.scan(nil, line); ok && syslog.certain {
		return Syslog
	}
	if _, ok := new(accessFormat).scan(nil, line); ok {
		return Access
	}
	if _, _, ok := logfmt.scan(nil, line); ok && logfmt.certain {
		return Logfmt
	}
	return Lines
}

// commonestLog returns the format of most lines. The first line breaks a tie,
// and those of a stack trace have no vote.
func (t *textSample) commonestLog() Format {
	votes, voters, first := map[Format]int{}, 0, logFormatOf(t.lines[0])
	for _, line := range t.lines {
		format := logFormatOf(line)
		if format == Lines && (line == "" || isSpace(line[0]) || isJournalRemark(line) || resembles(line, first)) {
			continue
		}
		votes[format]++
		voters++
	}
	for _, format := range []Format{Syslog, Access, Logfmt} {
		if 2*votes[format] > voters || format == first && 2*votes[format] == voters {
			return format
		}
	}
	if first == Access || first == Syslog && !slices.ContainsFunc(t.lines, func(line string) bool { return hasClock(line) && logFormatOf(line) == Lines }) {
		return first // nothing else looks like these, so the rest is a program's stray output
	}
	return Lines
}

// resembles reports whether a line can be read as logfmt, though it would not prove it.
func resembles(line string, format Format) bool {
	_, _, ok := new(logfmtFormat).scan(nil, line)
	return ok && format == Logfmt
}

// refuseAsLines keeps data that has a fault, and what is not text, from passing for lines.
func (t *textSample) refuseAsLines() error {
	first, controls, records := t.lines[0], 0, 0
	start := strings.Join(t.lines, "\n")
	start = start[:min(len(start), 1024)]
	for i := range len(start) {
		if b := start[i]; b < ' ' && !isSpace(b) && b != '\x1b' && b != '\x1a' {
			controls++
		}
	}
	for _, line := range t.lines {
		if jsonStart.MatchString(line) || isPairs(line) {
			records++
		}
	}
	switch {
	case controls > 1 && 25*controls > len(start) || strings.TrimSpace(start) == "":
		return errors.New("this is not text; if it is, name its encoding with --encoding, or add --format lines")
	case t.options.Extract != nil:
		return nil
	case records > 0 && (!isLogLine(first) || 2*records >= len(t.lines)):
		return errors.New("this line is not JSON or bracket text, though what follows it is; remove it, or add --skip-bad, or to read every line as text, --format lines")
	case isLogLine(first) && !strings.HasPrefix(first, `"`):
		return nil
	case damagedStart.MatchString(first) || t.options.NoLoneLine && len(t.lines) == 1:
		return fmt.Errorf("expected a JSON object, bracket text such as [city, Toronto], CSV or a log, found %.20q; "+
			"for a line of text, add --format lines, and for CSV with one column, --format csv", strings.TrimSpace(first))
	}
	return nil
}
