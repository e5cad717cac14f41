package input

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/publication"
)

const maxRowBytes = 2 * publication.MaxBytes

// A csvParser makes a publication of each row under the header.
type csvParser struct {
	source    *source
	options   *Options
	delimiter byte
	cells     []string

	headerLine int
	names      []string // without the empty ones at the end
	keys       []string // each name as JSON, with its colon
	numbers    numberStyle

	// extraCell says that the first rows all have a cell that the header does not name.
	extraCell   bool
	notedTotals bool
}

func newCSVParser(s *source, o *Options) (parser, error) {
	p := &csvParser{source: s, options: o, delimiter: o.Delimiter}
	if err := p.skipPreamble(); err != nil {
		return nil, err
	}
	sample, err := readSample(s, o, p.delimiter)
	if err != nil {
		return nil, err
	}
	if s.err != nil && !ended(s.err) && len(sample.rows) < 2 {
		s.consume(len(s.unread()))
		return nil, s.err
	}
	if o.Format == Sniff && p.delimiter == 0 && o.HeaderLine == 0 {
		if err := sample.refuseOtherFormats(view(s.unread()), o.NamedCSV); err != nil {
			return nil, err
		}
	}
	p.delimiter = sample.delimiter
	header := 0
	if o.HeaderLine == 0 {
		header = sample.header()
	}
	if header > 0 {
		s.consume(sample.rows[header].offset)
		o.note("line %d is taken as the header, and what is above it is passed over; --header-line chooses another", s.line)
	}
	rows := sample.rows[min(header+1, len(sample.rows)):]
	if p.numbers = newNumberStyle(o, p.delimiter, rows); len(rows) > 0 {
		noteSuspects(o, sample.rows[header].cells, rows)
	}
	p.extraCell = len(rows) > 0 && haveExtraCell(sample.rows[header].cells, rows)
	if err := p.readHeader(); err != nil {
		return nil, err
	}
	if name := fmt.Sprintf("column %d", len(p.names)+1); o.Lenient && p.extraCell && !slices.Contains(p.names, name) {
		o.note("the rows have one more cell than the header has names, so the last column is called %q", name)
		p.keys = append(p.keys, `"`+name+`":`)
	}
	return p, nil
}

// haveExtraCell reports whether every row has one cell after the last named one, and some use it.
func haveExtraCell(names []string, rows []sampleRow) bool {
	named, used := len(names), false
	for names[named-1] == "" {
		named--
	}
	for _, row := range rows {
		if len(row.cells) <= named || filled(row.cells[named+1:]) > 0 {
			return false
		}
		used = used || row.cells[named] != ""
	}
	return used
}

// skipPreamble passes over Excel's "sep=" line, and those above a stated header.
func (p *csvParser) skipPreamble() error {
	for s := p.source; ; {
		line, length, err := s.peekLine()
		if ended(err) && p.options.HeaderLine > 1 {
			return fmt.Errorf("the input ends before line %d, which --header-line names", p.options.HeaderLine)
		}
		if err != nil {
			return err
		}
		hint := strings.Trim(view(line), `" `)
		isHint := s.line == 1 && len(hint) >= len("sep=;") && strings.EqualFold(hint[:4], "sep=") && strings.Trim(hint[4:], hint[4:5]) == ""
		if isHint && p.delimiter == 0 && hint[4] < utf8.RuneSelf && hint[4] != '"' {
			p.delimiter = hint[4]
		}
		if !isHint && s.line >= p.options.HeaderLine {
			return nil
		}
		s.consume(length)
	}
}

func (p *csvParser) readHeader() error {
	line, err := p.readRow()
	if err != nil {
		return err
	}
	names := p.cells
	for names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	if p.options.HeaderLine == 0 && !slices.ContainsFunc(names, func(name string) bool { return name != "" && !isNumeric(name) }) {
		return atLine(line, fmt.Errorf("the header should name the columns, but holds only numbers; "+
			"add a header, or confirm this one with --header-line %d", line))
	}
	p.headerLine = line
	seen := make(map[string]bool, len(names))
	for i, name := range names {
		p.names = append(p.names, strings.Clone(name))
		if name == "" {
			name = fmt.Sprintf("column %d", i+1)
			p.options.note("the header gives no name for column %d, so it is called %q", i+1, name)
		}
		if seen[name] {
			return atLine(line, fmt.Errorf("the header names the column %.80q twice", name))
		}
		seen[name] = true
		p.keys = append(p.keys, string(publication.AppendString(nil, name))+":")
	}
	return nil
}

// readRow consumes the next row that is not empty, and returns its line.
func (p *csvParser) readRow() (int, error) {
	for s := p.source; ; {
		if s.afterCR && strings.HasPrefix(view(s.unread()), "\n") {
			s.consume(1)
		}
		text, line := view(s.unread()), s.line
		if text == "" && ended(s.err) || text == "\x1a" && ended(s.err) { // DOS ends files so
			return 0, io.EOF
		}
		cells, length, err := splitRow(p.cells[:0], text, p.delimiter, ended(s.err))
		p.cells = cells
		if errors.Is(err, errRowIncomplete) && !ended(s.err) && len(text) < maxRowBytes {
			if err := s.more(); err != nil && !ended(err) {
				return 0, err
			}
			continue
		}
		if err = checkRow(text, length, err); err != nil {
			if err := p.skipRow(err); err != nil {
				return 0, err
			}
			continue
		}
		s.taken = s.unread()[:length]
		if last := text[length-1]; last == '\n' || last == '\r' {
			s.taken = s.taken[:length-1]
		}
		if s.consume(length); filled(cells) > 0 {
			return line, nil
		}
	}
}

// checkRow adds to what splitRow found of the row at the start of text.
func checkRow(text string, length int, err error) error {
	switch {
	case errors.Is(err, errRowIncomplete) && len(text) >= maxRowBytes:
		return fmt.Errorf("%w, or a quote in it is never closed", publication.ErrTooLarge)
	case err != nil:
		return err
	case length > maxRowBytes: // a body in memory is never incomplete
		return publication.ErrTooLarge
	case !utf8.ValidString(text[:length]):
		return errors.New("the text is not valid UTF-8; save it in one encoding, or name one with --encoding")
	}
	return nil
}

// skipRow passes over the first line of a row that cannot be read, if that is allowed.
func (p *csvParser) skipRow(cause error) error {
	if p.keys == nil { // there is no going on without the header
		return cause
	}
	scanned := len(p.cells)
	for _, cell := range p.cells {
		scanned += len(cell)
	}
	p.options.countWaste(scanned, lineEnd(p.source.unread()))
	return p.options.rejectLine(p.source, cause)
}

func (p *csvParser) next(dst []byte) ([]byte, int, error) {
	for {
		line, err := p.readRow()
		if err != nil {
			return nil, 0, err
		}
		if p.repeatsHeader() {
			p.options.note("line %d repeats the header, and is passed over", line)
			continue
		}
		if !p.notedTotals && isTotals(p.cells) {
			p.notedTotals = true
			p.options.note("line %d looks like a row of totals; it is read as a record like any other", line)
		}
		data, err := p.appendRow(dst, line)
		if err == nil {
			return data, line, nil
		}
		p.options.countWaste(len(data), len(p.source.taken))
		if err := p.options.reject(line, p.source.taken, err); err != nil {
			return nil, 0, err
		}
	}
}

// repeatsHeader spots the seam of joined files.
func (p *csvParser) repeatsHeader() bool {
	n := len(p.names)
	return n > 1 && len(p.cells) >= n && slices.Equal(p.cells[1:n], p.names[1:]) &&
		strings.TrimPrefix(p.cells[0], utf8Mark) == p.names[0]
}

// appendRow returns as much as it had written, with any error.
func (p *csvParser) appendRow(dst []byte, line int) ([]byte, error) {
	if err := p.checkWidth(); err != nil {
		return nil, err
	}
	separator := byte('{')
	for i, cell := range p.cells[:min(len(p.cells), len(p.keys))] {
		if cell == "" {
			continue
		}
		cell, err := p.options.respellDate(cell)
		if err == nil {
			cell, err = p.numbers.respell(cell, i, line)
		}
		if err != nil {
			return dst, err
		}
		dst = publication.AppendCell(append(append(dst, separator), p.keys[i]...), cell)
		separator = ','
	}
	if len(dst) >= publication.MaxBytes {
		return dst, publication.ErrTooLarge
	}
	return append(dst, '}'), nil
}

func (p *csvParser) checkWidth() error {
	var advice string
	switch have, want := len(p.cells), len(p.keys); {
	case have > want && filled(p.cells[want:]) > 0:
		advice = fmt.Sprintf("put a cell that holds %q in quotes, or name the right header with --header-line or the delimiter with --delimiter", p.delimiter)
		if p.extraCell && !p.options.Lenient && p.options.StrictJSON {
			advice += "; --lenient reads it as one more column"
		}
	case have == 1 && have < want && !p.options.ShortRows:
		advice = fmt.Sprintf("if %.30q is a note under the table, remove it, and if it is a row, add --short-rows", p.cells[0])
	case have < want && !p.options.ShortRows:
		advice = "if rows leave out their last cells on purpose, add --short-rows"
	default:
		return nil
	}
	return fmt.Errorf("the header on line %d has %d columns, but this row has %d; %s", p.headerLine, len(p.keys), len(p.cells), advice)
}
