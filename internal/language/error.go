package language

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/tidings/tidings/internal/prose"
)

// An Error is a mistake in a subscription.
type Error struct {
	// Line and Column start at 1. Column counts characters.
	Line, Column int
	// Message says what is wrong, on one line.
	Message string
	// Excerpt is the line with the mistake, and a caret on a line below it.
	Excerpt string

	offset int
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
	before := utf8.RuneCountInString(source[start:offset])
	rest, _, _ := strings.Cut(source[offset:], "\n")
	left := source[start:offset]
	if before > excerptBefore {
		near := []rune(left[max(0, len(left)-utf8.UTFMax*excerptBefore):])
		left = "..." + string(near[len(near)-excerptBefore:])
	}
	left = harmless(left)
	right := harmless(prose.Shorten(strings.TrimSuffix(rest, "\r"), excerptAfter))
	return &Error{
		offset:  offset,
		Line:    1 + strings.Count(source[:start], "\n"),
		Column:  1 + before,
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

// cite quotes a user's text for a message.
func cite(text string) string { return fmt.Sprintf("%q", prose.Shorten(text, 60)) }

// nearest returns the candidate that word most probably misspells, or "".
func nearest(word string, candidates []string) string {
	word = strings.ToLower(prose.Shorten(word, 30))
	best, least := "", len(word)/3+1
	for _, candidate := range candidates {
		if d := prose.EditDistance(word, strings.ToLower(candidate)); d < least {
			best, least = candidate, d
		}
	}
	return best
}
