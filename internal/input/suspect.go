package input

import (
	"regexp"
	"slices"
	"strings"
)

// dressedNumber finds what a person reads as a number and the language as text:
// $5, 5 km, 5%, (5), 5- and digits of other scripts.
var dressedNumber = regexp.MustCompile(`^(-?\p{Sc} ?-?\d[\d.,]*|-?\d[\d.,]*( ?[\p{Sc}%]| [a-z°][a-zA-Z/]{0,3})|\(\d[\d.,]*\)|\d[\d.,]*-|-?[０-９][０-９.,]*)$`)

// placeholder finds what programs write where they have no number.
var placeholder = regexp.MustCompile(`^(?i:nan|-?inf(inity)?|n/?a|#[a-z/0]+[!?]|#n/a)$`)

// A spreadsheet counts days from 1900, so a date that lost its format is a
// number like 46053, which as an instant is in the first day of 1970.
var (
	dayNumber  = regexp.MustCompile(`^[2-5]\d{4}(\.\d+)?$`)
	dateColumn = regexp.MustCompile(`(?i)(^|[^a-z])(date|datetime|timestamp|when)($|[^a-z])`)
)

// noteSuspects points out cells, among the first rows, that probably do not mean
// to a filter what they mean to their author. They are left as they are.
func noteSuspects(o *Options, names []string, rows []sampleRow) {
	if o.Note == nil {
		return
	}
	hasNumbers := func(column int) bool {
		return slices.ContainsFunc(rows, func(row sampleRow) bool { return column < len(row.cells) && isNumeric(row.cells[column]) })
	}
	for _, suspect := range []struct {
		is func(cell string) bool
		// in, if set, narrows the columns in which such a cell is suspect.
		in   func(column int) bool
		note string
	}{
		{dressedNumber.MatchString, nil, "is text and not a number, so a filter cannot compare it with one"},
		{isShoutedBoolean, nil, "is text, so a filter must spell it so, or use eq-ignore-case"},
		{placeholder.MatchString, hasNumbers, "is text among numbers, so it counts as present and no comparison holds for it"},
		{localDate.MatchString, func(int) bool { return o.Dates == "" }, "is text and not an instant; to read it as one, add --dates day-first or --dates month-first"},
		{dayNumber.MatchString, func(column int) bool { return dateColumn.MatchString(names[column]) },
			"looks like a spreadsheet's count of days, but as an instant it is Unix seconds; save dates as 2026-01-31"},
	} {
		for column, name := range names {
			row := slices.IndexFunc(rows, func(row sampleRow) bool { return column < len(row.cells) && suspect.is(row.cells[column]) })
			if row >= 0 && (suspect.in == nil || suspect.in(column)) {
				o.note("%q, in the column %q, %s", rows[row].cells[column], name, suspect.note)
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
