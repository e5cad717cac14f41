package language

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// An Error is a mistake in a subscription.
type Error struct {
	// Line and Column start at 1. Column counts characters.
	Line, Column int
	// Message says what is wrong, on one line.
	Message string
	// Excerpt is the line with the mistake, and a caret on a line below it.
	Excerpt string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%d:%d: %s\n%s", e.Line, e.Column, e.Message, e.Excerpt)
}

// An excerpt shows at most so many characters on each side of the mistake.
const (
	excerptBefore = 70
	excerptAfter  = 40
)

func newError(source string, offset int, message string) *Error {
	start := strings.LastIndexByte(source[:offset], '\n') + 1
	before := []rune(source[start:offset])
	rest, _, _ := strings.Cut(source[offset:], "\n")
	left := string(before)
	if len(before) > excerptBefore {
		left = "..." + string(before[len(before)-excerptBefore:])
	}
	left = harmless(left)
	right := harmless(shorten(strings.TrimSuffix(rest, "\r"), excerptAfter))
	return &Error{
		Line:    1 + strings.Count(source[:start], "\n"),
		Column:  1 + len(before),
		Message: harmless(message),
		Excerpt: left + right + "\n" + strings.Repeat(" ", uniseg.StringWidth(left)) + "^",
	}
}

// harmless replaces each character that could steer a terminal or split a line.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case !unicode.IsGraphic(r):
			return utf8.RuneError
		}
		return r
	}, text)
}

// shorten cuts text after so many characters, and marks the cut.
func shorten(text string, characters int) string {
	for i := range text {
		if characters--; characters < 0 {
			return text[:i] + "..."
		}
	}
	return text
}

// cite quotes a user's text for a message.
func cite(text string) string { return fmt.Sprintf("%q", shorten(text, 60)) }

// nearest returns the candidate that word most probably misspells, or "".
func nearest(word string, candidates []string) string {
	word = strings.ToLower(shorten(word, 30))
	best, least := "", len(word)/3+1
	for _, candidate := range candidates {
		if d := editDistance(word, strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
