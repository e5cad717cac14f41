package input

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// fieldsFormat reads logs whose columns a "#fields" line names: Zeek's, and
// those in the W3C's extended format, such as IIS's and CloudFront's. A later
// header replaces an earlier one.
type fieldsFormat struct {
	unescaper
	separator, setSeparator, empty, unset string

	w3c        bool
	headerLine int
	columns    []fieldColumn
	// date and clock are the columns that make a timestamp, or -1.
	date, clock int
	cells       []string
}

type fieldColumn struct {
	name, key string
	// kind is Zeek's type, of each element if isList. It is empty if not stated.
	kind   string
	isList bool
}

func newFieldsFormat() *fieldsFormat {
	return &fieldsFormat{separator: "\t", setSeparator: ",", empty: "(empty)", unset: "-"}
}

func (f *fieldsFormat) appendLine(dst []byte, line string, number int) ([]byte, error) {
	if line[0] == '#' {
		if err := f.readDirective(line, number); err != nil {
			return nil, err
		}
		return nil, errNoRecord
	}
	if f.columns == nil {
		return nil, errors.New("no #fields line has named the columns")
	}
	if f.split(line); len(f.cells) != len(f.columns) {
		return nil, fmt.Errorf("the #fields header on line %d names %d columns, but this line has %d", f.headerLine, len(f.columns), len(f.cells))
	}
	if slices.EqualFunc(f.cells, f.columns, func(cell string, c fieldColumn) bool { return cell == c.name }) {
		return nil, errNoRecord // Exchange writes the names again as a row
	}
	for i, cell := range f.cells {
		if cell != "" && cell != f.unset {
			dst = f.appendCell(append(dst, f.columns[i].key...), &f.columns[i], cell)
		}
	}
	if f.date >= 0 && f.clock >= 0 {
		date, clock := f.cells[f.date], f.cells[f.clock]
		if _, rest, ok := cutClock(clock); ok && rest == "" && len(date) == len("2026-03-02") && hasShape(date, "0000-00-00") {
			dst = append(append(append(append(append(dst, `,"timestamp":"`...), date...), 'T'), clock...), '"')
		}
	}
	return dst, nil
}

func (f *fieldsFormat) readDirective(line string, number int) error {
	end := 1
	for end < len(line) && (isLetter(line[end]) || line[end] == '_') {
		end++
	}
	name, rest := strings.ToLower(line[1:end]), strings.Clone(line[end:])
	value := strings.TrimPrefix(rest, f.separator)
	switch name {
	case "separator":
		if separator, err := strconv.Unquote(`"` + strings.TrimPrefix(rest, " ") + `"`); err == nil && len(separator) == 1 && separator[0] < 0x80 {
			f.separator = separator
		}
	case "set_separator":
		f.setSeparator = value
	case "empty_field":
		f.empty = value
	case "unset_field":
		f.unset = value
	case "fields":
		return f.readNames(rest, number)
	case "types":
		f.split(strings.TrimSpace(value))
		for i, kind := range f.cells[:min(len(f.cells), len(f.columns))] {
			_, element, isList := strings.Cut(strings.TrimSuffix(kind, "]"), "[")
			if f.columns[i].kind, f.columns[i].isList = kind, isList; isList {
				f.columns[i].kind = element
			}
		}
	}
	return nil
}

func (f *fieldsFormat) readNames(text string, number int) error {
	f.columns, f.headerLine = nil, number
	if f.w3c = strings.HasPrefix(text, ":") || !strings.HasPrefix(text, f.separator); f.w3c {
		text = strings.TrimSpace(strings.TrimPrefix(text, ":"))
		if f.separator = " "; strings.Contains(text, ",") {
			f.separator = ","
		}
	}
	names := strings.SplitN(strings.TrimPrefix(text, f.separator), f.separator, maxCells)
	if f.w3c && f.separator == " " {
		names = strings.Fields(text)
	}
	if len(names) >= maxCells {
		return errTooManyCells
	}
	columns, seen := make([]fieldColumn, 0, len(names)), make(map[string]bool, len(names))
	for _, name := range names {
		if name = strings.TrimSpace(name); seen[name] {
			return fmt.Errorf("the header names the column %.80q twice", name)
		}
		seen[name] = true
		columns = append(columns, fieldColumn{name: name, key: string(appendKey(nil, name))})
	}
	if f.columns, f.date, f.clock = columns, slices.Index(names, "date"), slices.Index(names, "time"); seen["timestamp"] {
		f.date = -1
	}
	return nil
}

func (f *fieldsFormat) split(line string) {
	f.cells = f.cells[:0]
	switch {
	case f.w3c && f.separator == ",":
		var err error
		if f.cells, _, err = splitRow(f.cells, line, ',', true); err != nil {
			f.cells = f.cells[:0]
		}
	case !f.w3c:
		f.splitAt(line, f.separator[0])
	case strings.IndexByte(line, '\t') >= 0: // CloudFront has spaces in its header, and tabs in its rows
		f.splitAt(line, '\t')
	default:
		for line = strings.TrimSpace(line); line != "" && len(f.cells) < maxCells; line = strings.TrimLeft(line, " ") {
			if line[0] == '"' {
				if end := closingQuote(line, 1); end > 0 && (end+1 == len(line) || line[end+1] == ' ') {
					f.cells, line = append(f.cells, strings.ReplaceAll(line[1:end], `""`, `"`)), line[end+1:]
					continue
				}
			}
			var cell string
			cell, line = cutWord(line)
			f.cells = append(f.cells, cell)
		}
	}
	for len(f.cells) > len(f.columns) && f.cells[len(f.cells)-1] == "" {
		f.cells = f.cells[:len(f.cells)-1]
	}
}

func (f *fieldsFormat) splitAt(line string, separator byte) {
	start := 0
	for i := 0; i < len(line) && len(f.cells) < maxCells; i++ {
		if line[i] == separator {
			f.cells, start = append(f.cells, line[start:i]), i+1
		}
	}
	f.cells = append(f.cells, line[start:])
}

func (f *fieldsFormat) appendCell(dst []byte, column *fieldColumn, cell string) []byte {
	switch {
	case f.w3c:
		return publication.AppendCell(dst, cell)
	case !column.isList:
		return f.appendZeekValue(dst, column.kind, cell)
	case cell == f.empty:
		return append(dst, "[]"...)
	}
	for mark, more := byte('['), true; more; mark = ',' {
		element := cell
		if more = f.setSeparator != ""; more {
			element, cell, more = strings.Cut(cell, f.setSeparator)
		}
		dst = f.appendZeekValue(append(dst, mark), column.kind, element)
	}
	return append(dst, ']')
}

func (f *fieldsFormat) appendZeekValue(dst []byte, kind, value string) []byte {
	switch {
	case value == f.unset:
		return append(dst, "null"...)
	case value == f.empty:
		return append(dst, `""`...)
	case kind == "bool" && (value == "T" || value == "F"):
		return strconv.AppendBool(dst, value == "T")
	case kind == "string" || kind == "enum" || kind == "addr":
		return publication.AppendString(dst, f.unescape(value))
	}
	return publication.AppendCell(dst, f.unescape(value))
}
