package dfa

import (
	"strings"
	"sync/atomic"
	"unicode/utf8"
)

// A table has a row for each state, with a cell for each class of characters. Cells are filled
// as text needs them, while others read them. A table that is full is replaced by a larger copy.
type table []atomic.Uint32

// A cell holds the offset of the next state's row, or one of these.
const (
	unknown = iota
	matched
	failed
	// idle says that no match is under way, and that the next must begin with the prefix.
	idle
	noRoom
	// firstRow is that of the start of the text.
	firstRow
)

// run returns matched, failed or noRoom, or unknown if it would have to build more than it may.
func (a *automaton) run(text string, buildWork int) uint32 {
	cells, next := *a.table.Load(), uint32(firstRow)
	if a.prefix != "" {
		next = idle
	}
	for next >= firstRow || next == idle {
		row := next
		if next == idle {
			at := strings.Index(text, a.prefix)
			if at < 0 {
				return failed
			}
			row, text = firstRow, text[at:]
		}
		row, text = cells.follow(&a.ascii, row, text)
		class := uint8(endOfText)
		if text != "" {
			r, size := utf8.DecodeRuneInString(text)
			if class, text = a.ascii[text[0]], text[size:]; class == notASCII {
				class = a.classOf(r)
			}
		}
		if next = cells[row+uint32(class)].Load(); next == unknown && buildWork >= a.cellWork() {
			buildWork -= a.cellWork()
			next, cells = a.fillCell(row, class)
		}
	}
	return next
}

// follow goes from row to row for as long as it can, and returns the last with the rest of the text.
func (t table) follow(classes *[256]uint8, row uint32, text string) (uint32, string) {
	for i := range len(text) {
		next := t[row+uint32(classes[text[i]])].Load()
		// Most characters leave the state as it is. Branching on that lets the next lookup start before this one ends.
		if next == row {
			continue
		}
		if next < firstRow {
			return row, text[i:]
		}
		row = next
	}
	return row, ""
}
