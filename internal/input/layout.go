package input

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// The layout of CSV is judged from its beginning.
const (
	sampleBytes = 64 << 10
	sampleRows  = 200
)

var delimiters = []struct {
	mark byte
	name string
}{{',', "comma"}, {';', "semicolon"}, {'\t', "tab"}, {'|', "pipe"}}

// A sample is the beginning of CSV as one delimiter splits it. Its text is
// valid until the source next reads.
type sample struct {
	delimiter byte
	rows      []sampleRow // without the empty ones
	// width is that of the longest run of rows with equally many cells, if
	// they have more than one.
	width, run int
}

type sampleRow struct {
	cells      []string
	offset     int
	afterEmpty bool
}

func takeSample(text string, delimiter byte, atEnd bool) sample {
	s := sample{delimiter: delimiter}
	run, afterEmpty := 0, false
	for offset := 0; offset < len(text) && len(s.rows) < sampleRows; {
		cells, length, err := splitRow(nil, text[offset:], delimiter, atEnd)
		if errors.Is(err, errAfterQuote) && len(s.rows) == 0 {
			// A title may begin with a quotation.
			if n := strings.IndexAny(text[offset:], "\r\n"); n > 0 && strings.IndexByte(text[offset:offset+n], delimiter) < 0 {
				cells, length, err = []string{text[offset : offset+n]}, n+1, nil
			}
		}
		if err != nil {
			break
		}
		row := sampleRow{cells, offset, afterEmpty}
		if offset += length; strings.HasPrefix(text[offset-1:], "\r\n") {
			offset++
		}
		if afterEmpty = filled(cells) == 0; afterEmpty {
			continue
		}
		if run++; len(s.rows) > 0 && len(cells) != len(s.rows[len(s.rows)-1].cells) {
			run = 1
		}
		if len(cells) > 1 && (run > s.run || run == s.run && len(cells) > s.width) {
			s.run, s.width = run, len(cells)
		}
		s.rows = append(s.rows, row)
	}
	return s
}

// isTable reports whether the delimiter does more than occur in a stray cell.
func (s sample) isTable() bool { return s.run > 1 || s.run == 1 && len(s.rows[0].cells) > 1 }

// isPlain reports whether the sample begins with what can only be a header and
// its first row, so that a slow pipe need not be waited for.
func (s sample) isPlain() bool {
	return len(s.rows) > 1 && s.run == len(s.rows) && filled(s.rows[0].cells) == s.width
}

// readSample buffers enough to judge by, and splits it the way that fits best.
func readSample(s *source, o *Options, delimiter byte) (sample, error) {
	for {
		// However long the first line is, the sample goes past it.
		text, firstLine := view(s.unread()), lineEnd(s.unread())
		full := firstLine >= 0 && len(text) > firstLine+sampleBytes
		if full {
			text = text[:firstLine+sampleBytes]
		}
		best, err := bestSample(text, delimiter, ended(s.err) && !full)
		if full || s.err != nil || len(best.rows) == sampleRows || err == nil && best.isPlain() {
			return best, err
		}
		if err == nil && best.run > 1 && !o.expectMore() {
			return best, nil
		}
		if err := s.more(); err != nil && s.err == nil { // the source's own errors come round again
			return best, err
		}
	}
}

func bestSample(text string, delimiter byte, atEnd bool) (sample, error) {
	if delimiter != 0 {
		return takeSample(text, delimiter, atEnd), nil
	}
	best := takeSample(text, ',', atEnd)
	var tie error
	for _, d := range delimiters[1:] {
		if strings.IndexByte(text, d.mark) < 0 {
			continue
		}
		switch s := takeSample(text, d.mark, atEnd); {
		case !s.isTable():
		case !best.isTable() || s.run > best.run || s.run == best.run && s.width > best.width:
			best, tie = s, nil
		case s.run == best.run && s.width == best.width:
			tie = fmt.Errorf("both %q and %q split every row evenly; choose with --delimiter, as in --delimiter %s",
				best.delimiter, d.mark, d.name)
		}
	}
	return best, tie
}

// header returns the index of the row that names the columns. What stands above
// it must be plainly not data: lone cells, comments, or narrower rows that an
// empty row or a change from names to numbers sets apart.
func (s sample) header() int {
	if !s.isTable() {
		return 0
	}
	fullest := 0
	for _, row := range s.rows {
		if len(row.cells) == s.width {
			fullest = max(fullest, filled(row.cells))
		}
	}
	// One name may be missing: the column of row numbers often has none.
	full := slices.IndexFunc(s.rows, func(row sampleRow) bool {
		n := filled(row.cells)
		return n >= fullest || len(row.cells) == s.width && n == fullest-1 && (n > 1 || row.cells[0] == "")
	})
	first := slices.IndexFunc(s.rows[:full], func(row sampleRow) bool {
		return filled(row.cells) > 1 && !strings.HasPrefix(row.cells[0], "#")
	})
	if first < 0 {
		return full
	}
	numbersFollow := full+1 < len(s.rows) && slices.ContainsFunc(s.rows[full+1].cells, isNumeric)
	if !slices.ContainsFunc(s.rows[full].cells, isNumeric) && (s.rows[full].afterEmpty || numbersFollow) {
		return full
	}
	return first
}

func isNumeric(cell string) bool {
	return publication.Unquoted(cell).Kind() == publication.Number || readNumeral(cell) != numeral{}
}

// otherFormat finds a line that begins JSON or is bracket text.
var otherFormat = regexp.MustCompile(`(?m)^\s*(\[?\{\s*"|\[\s*\{|\[.*,.*\];?\s*$)`)

// refuseOtherFormats keeps text that is not CSV from passing for it.
func (s sample) refuseOtherFormats(text string, oneColumn bool) error {
	if s.isTable() && s.header() == 0 {
		return nil
	}
	if otherFormat.MatchString(text[:min(len(text), 1024)]) {
		return errors.New("this line is not JSON or bracket text, though what follows it is; remove it, or add --skip-bad or --format csv")
	}
	if !s.isTable() && !oneColumn {
		return fmt.Errorf("expected a JSON object, bracket text such as [city, Toronto], or CSV, found %.20q; "+
			"for CSV with one column, add --format csv", strings.TrimSpace(text))
	}
	return nil
}
