// Package prose helps to word messages about a user's text.
package prose

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Harmless spells out whatever could move the cursor, command the terminal or
// reorder the text around it. Valid JSON stays valid.
func Harmless(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// Counted returns "1 match" or "1,200 matches".
func Counted[N int | uint64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(n), noun, "")
}

// Shorten cuts text after so many characters, and marks the cut.
func Shorten(text string, characters int) string {
	for i := range text {
		if characters--; characters < 0 {
			return ShortenBytes(text, i)
		}
	}
	return text
}

// ShortenBytes is Shorten for text that is stored. It keeps whole characters,
// of at most so many bytes.
func ShortenBytes(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	for bytes > 0 && !utf8.RuneStart(text[bytes]) {
		bytes--
	}
	return text[:bytes] + "..."
}

// EditDistance counts the insertions, deletions, changes and swaps of
// neighbours that turn one text's characters into the other's. Its work is the
// product of their lengths, so callers bound them.
func EditDistance(from, to string) int {
	a, b := []rune(from), []rune(to)
	// row[j] is the distance from a[:i] to b[:j]; last and older are the two rows before it.
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, last, row = last, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(last[j], row[j-1], last[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = last[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
