package input

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/publication"
)

// maxCells bounds the memory of a row, which has 16 bytes for each delimiter.
const maxCells = 100_000

var (
	errTooManyCells  = fmt.Errorf("%w, or this row has more than 100,000 cells", publication.ErrTooLarge)
	errRowIncomplete = errors.New("a quote in this row is never closed")
	errAfterQuote    = errors.New(`text follows the closing quote of a cell; inside quotes, a quote is written twice ("")`)

	quotedText = strings.NewReplacer(`""`, `"`, "\r\n", "\n", "\r", "\n")
)

// splitRow appends the trimmed cells of the first row of text, and returns its
// length with one byte of its line end. Unlike encoding/csv it takes any line
// end and padding around quotes, and allocates nothing for ordinary cells.
func splitRow(cells []string, text string, delimiter byte, atEnd bool) ([]string, int, error) {
	for i := 0; ; i++ {
		i = skipPadding(text, i, delimiter)
		var cell string
		if i < len(text) && text[i] == '"' {
			end := closingQuote(text, i+1)
			if end < 0 {
				return cells, 0, errRowIncomplete
			}
			if cell = text[i+1 : end]; strings.ContainsAny(cell, "\"\r") {
				cell = quotedText.Replace(cell)
			}
			if i = skipPadding(text, end+1, delimiter); i < len(text) && !endsCell(text[i], delimiter) {
				return cells, 0, errAfterQuote
			}
		} else {
			start := i
			for i < len(text) && !endsCell(text[i], delimiter) {
				i++
			}
			cell = text[start:i]
		}
		cells = append(cells, strings.TrimSpace(cell))
		switch {
		case i == len(text) && !atEnd:
			return cells, 0, errRowIncomplete
		case i == len(text):
			return cells, i, nil
		case text[i] != delimiter:
			return cells, i + 1, nil
		case len(cells) == maxCells:
			return cells, 0, errTooManyCells
		}
	}
}

func endsCell(b, delimiter byte) bool { return b == delimiter || b == '\n' || b == '\r' }

func skipPadding(text string, i int, delimiter byte) int {
	for i < len(text) && text[i] != delimiter && (text[i] == ' ' || text[i] == '\t') {
		i++
	}
	return i
}

func closingQuote(text string, from int) int {
	for {
		n := strings.IndexByte(text[from:], '"')
		if n < 0 {
			return -1
		}
		if from += n + 1; from == len(text) || text[from] != '"' {
			return from - 1
		}
		from++
	}
}

// filled counts the cells that are not empty.
func filled(cells []string) int {
	n := 0
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}
