package input

import (
	"slices"
	"strings"
)

// isTable tells a table, even a faulty one, from text that has commas in it.
// The sign of text is a header that reads like a sentence, or like its rows.
func (t *textSample) isTable(readsAsLog bool) bool {
	table := t.table
	if !table.isTable() {
		return false
	}
	at := table.header()
	header, rows := table.rows[at], table.rows[at+1:]
	line := t.lineOf(header)
	fitting, alike, hasNumbers, rowWords := 0, false, false, 0
	for _, row := range rows {
		if extra := len(row.cells) - len(header.cells); extra == 0 || extra > 0 && len(row.cells) == table.width {
			fitting++
		}
		alike = alike || t.areAlike(header, row)
		hasNumbers = hasNumbers || slices.ContainsFunc(row.cells, isNumeric)
		rowWords = max(rowWords, mostWords(row.cells))
	}
	even, mostFit := fitting == len(rows), 2*fitting >= len(rows)
	spaced := strings.Count(line, string(table.delimiter)+" ") >= len(header.cells)-1 && table.delimiter != '|'
	wordy := mostWords(header.cells) >= sentenceWords
	switch {
	case alike || len(rows) == 0 && isLogLine(line) || startsWithTime(line) && (!even || !hasNumbers) || damagedStart.MatchString(line):
		return false
	case t.options.ShortRows || t.options.Decimal != 0:
		return true
	case readsAsLog && (spaced || !even || logFormatOf(line) != Lines):
		return false
	case at > 0 && (!mostFit || fitting == 0):
		return false
	case at > 0 && spaced && (wordy || isSpace(line[0])) && isLogLine(t.lines[0]) && !hasNumbers:
		return false // a stack trace at the end of a log
	case !spaced:
		return mostFit || !wordy
	case hasNumbers:
		return mostFit
	case even:
		return !wordy || len(rows) > 0 && rowWords < sentenceWords-1
	}
	return 2*fitting > len(rows) && mostWords(header.cells) == 1
}

// areAlike reports whether two rows both have a log's time or level, in one place.
func (t *textSample) areAlike(header, row sampleRow) bool {
	if column := header.clockColumn(); column >= 0 && column == row.clockColumn() {
		return true
	}
	return levelStart.MatchString(head(t.lineOf(header))) && levelStart.MatchString(head(t.lineOf(row)))
}

// clockColumn returns the first of the leading cells that has a time of day, or -1.
func (r sampleRow) clockColumn() int {
	return slices.IndexFunc(r.cells[:min(len(r.cells), 8)], hasClock)
}

const sentenceWords = 4

func mostWords(cells []string) (most int) {
	for _, cell := range cells {
		most = max(most, strings.Count(cell, " ")+1)
	}
	return most
}

func (t *textSample) lineOf(row sampleRow) string {
	line := t.text[row.offset:]
	if end := strings.IndexAny(line, "\r\n"); end > 0 {
		line = line[:end]
	}
	return line
}
