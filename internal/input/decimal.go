package input

import (
	"fmt"
	"net/netip"
	"strings"
)

// A numeral is a cell's value under each decimal mark, spelt as the language
// spells numbers. A reading is empty if the cell is no number under that mark.
type numeral struct{ point, comma string }

func readNumeral(cell string) numeral {
	cell = strings.Replace(cell, "\u2212", "-", 1)
	if !strings.ContainsAny(cell, ".,\u00a0\u202f") || strings.Trim(cell, "0123456789.,-+eE \u00a0\u202f") != "" {
		return numeral{}
	}
	if strings.Count(cell, ".") == 3 {
		if _, err := netip.ParseAddr(cell); err == nil {
			return numeral{}
		}
	}
	return numeral{point: readWith(cell, ".", ","), comma: readWith(cell, ",", ".")}
}

// readWith reads a number that has a decimal mark, and perhaps a grouping one.
func readWith(cell, decimal, grouping string) string {
	unsigned := strings.TrimPrefix(cell, "-")
	whole, fraction, hasFraction := strings.Cut(unsigned, decimal)
	for _, mark := range []string{grouping, "\u00a0", "\u202f", " "} {
		if strings.Contains(whole, mark) {
			whole = ungroup(whole, mark)
			break
		}
	}
	if !isDigits(whole) || len(whole) > 1 && whole[0] == '0' || hasFraction && !isFraction(fraction) {
		return ""
	}
	if hasFraction {
		whole += "." + fraction
	}
	return cell[:len(cell)-len(unsigned)] + whole
}

func ungroup(whole, mark string) string {
	groups := strings.Split(whole, mark)
	if n := len(groups[0]); n == 0 || n > 3 || whole[0] == '0' {
		return ""
	}
	for _, group := range groups[1:] {
		if len(group) != 3 {
			return ""
		}
	}
	return strings.Join(groups, "")
}

func isFraction(text string) bool {
	i := strings.IndexAny(text, "eE")
	if i < 0 {
		return isDigits(text)
	}
	exponent := text[i+1:]
	if exponent != "" && (exponent[0] == '+' || exponent[0] == '-') {
		exponent = exponent[1:]
	}
	return isDigits(text[:i]) && isDigits(exponent)
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// marks is a set of decimal marks.
type marks uint8

const (
	point marks = 1 << iota
	comma
)

// evidence returns the mark that alone makes sense of the numeral, if one does.
func (n numeral) evidence() marks {
	switch {
	case n.comma == "" && n.point != "":
		return point
	case n.point == "" && n.comma != "":
		return comma
	}
	return 0
}

// A numberStyle respells numbers such as 1.234,5. Where 1,234 could mean two
// things, other cells decide: those of its column first, then the whole file's.
type numberStyle struct {
	options   *Options
	delimiter byte
	file      marks
	columns   map[int]marks
	// assumedPoint is the first line on which a cell like 1.234 had to be read
	// with nothing to go by.
	assumedPoint int
	noted        bool
}

func newNumberStyle(o *Options, delimiter byte, rows []sampleRow) numberStyle {
	style := numberStyle{options: o, delimiter: delimiter, columns: map[int]marks{}}
	if delimiter == ',' {
		return style
	}
	for _, row := range rows {
		for column, cell := range row.cells {
			style.learn(column, readNumeral(cell).evidence())
		}
	}
	return style
}

func (s *numberStyle) learn(column int, mark marks) {
	if mark != 0 {
		s.file |= mark
		s.columns[column] |= mark
	}
}

// respell returns the cell, or the plain spelling of the number in it.
func (s *numberStyle) respell(cell string, column, line int) (string, error) {
	if first := cell[0]; (first < '0' || first > '9') && first != '-' && first != "\u2212"[0] {
		return cell, nil
	}
	if digits, ok := strings.CutPrefix(cell, "\u2212"); ok && isNumeric(digits) {
		cell = "-" + digits
	}
	if s.delimiter == ',' && s.options.Decimal == 0 {
		// Here a comma in a cell was quoted on purpose, and may well be text.
		if !s.noted && strings.Contains(cell, ",") && readNumeral(cell) != (numeral{}) {
			s.note("line %d: cells like %q are read as text; if they are numbers, name their decimal mark with --decimal comma or --decimal point", line, cell)
		}
		return cell, nil
	}
	n := readNumeral(cell)
	if n == (numeral{}) {
		return cell, nil
	}
	mark, err := s.markOf(n, cell, column, line)
	switch {
	case mark == point && n.point != "":
		return n.point, nil
	case mark == comma && n.comma != "":
		return n.comma, nil
	}
	return cell, err
}

func (s *numberStyle) markOf(n numeral, cell string, column, line int) (marks, error) {
	switch evidence := n.evidence(); {
	case s.options.Decimal == ',':
		return comma, nil
	case s.options.Decimal == '.' || n.point == n.comma:
		return point, nil
	case evidence == comma && s.assumedPoint > 0 && s.file&point == 0:
		return 0, fmt.Errorf("%q has a decimal comma, but a point on line %d was read as the decimal mark; "+
			"settle it with --decimal comma or --decimal point", cell, s.assumedPoint)
	case evidence != 0:
		s.learn(column, evidence)
		return evidence, nil
	case s.columns[column] == point || s.columns[column] == comma:
		return s.columns[column], nil
	case s.columns[column] == 0 && (s.file == point || s.file == comma):
		return s.file, nil
	case strings.Contains(cell, ",") || s.file != 0:
		return 0, fmt.Errorf("%q could be %s or %s; name the decimal mark with --decimal comma or --decimal point", cell, n.comma, n.point)
	}
	if s.assumedPoint == 0 {
		s.assumedPoint = line
	}
	if s.delimiter == ';' && !s.noted {
		s.note("line %d: the point in %q is read as a decimal mark; if it groups thousands, add --decimal comma", line, cell)
	}
	return point, nil
}

func (s *numberStyle) note(format string, args ...any) {
	s.noted = true
	s.options.note(format, args...)
}
