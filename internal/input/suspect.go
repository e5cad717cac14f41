package input

import (
	"regexp"
	"slices"
	"strings"
)

// dressedNumber finds what a person reads as a number and the language as text:
// $5, 5 km, 5%, (5), 5- and digits of other scripts.
var dressedNumber = regexp.MustCompile(`^(-?\p{Sc} ?-?\d[\d.,]*|-?\d[\d.,]*( ?[\p{Sc}%]| [a-z°][a-zA-Z/]{0,3})|\(\d[\d.,]*\)|\d[\d.,]*-|-?[０-９][０-９.,]*)$`)

// noteSuspects points out cells, among the first rows, that probably do not mean
// to a filter what they mean to their author. They are left as they are.
func noteSuspects(o *Options, names []string, rows []sampleRow) {
	if o.Note == nil {
		return
	}
	for _, suspect := range []struct {
		is   func(cell string) bool
		note string
	}{
		{dressedNumber.MatchString, "%q, in the column %q, is text and not a number, so a filter cannot compare it with one"},
		{isShoutedBoolean, "%q, in the column %q, is text, so a filter must spell it so, or use eq-ignore-case"},
	} {
		for _, row := range rows {
			if i := slices.IndexFunc(row.cells, suspect.is); i >= 0 && i < len(names) {
				o.note(suspect.note, row.cells[i], names[i])
				break
			}
		}
	}
	if len(rows) > 2 && !slices.ContainsFunc(rows[0].cells, isNumeric) && isUnitsRow(rows[0].cells, rows[1:]) {
		o.note("the first row has text where the others have numbers, as a row of units would; it is read as a record like any other")
	}
}

func isShoutedBoolean(cell string) bool { return cell == "TRUE" || cell == "FALSE" }

func isUnitsRow(cells []string, rest []sampleRow) bool {
	for i, cell := range cells {
		if cell != "" && slices.ContainsFunc(rest, func(row sampleRow) bool {
			return i < len(row.cells) && row.cells[i] != "" && !isNumeric(row.cells[i])
		}) {
			return false
		}
	}
	return true
}

// isTotals reports whether a row's first cell labels it as a sum of the others.
func isTotals(cells []string) bool {
	return strings.EqualFold(cells[0], "total") || strings.EqualFold(cells[0], "grand total")
}
