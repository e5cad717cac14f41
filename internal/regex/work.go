package regex

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// These are for a class such as \pL, whose hundreds of ranges are copied and sorted.
	tableWork, foldedTableWork = 50_000, 125_000
	// Without case, package syntax looks up each character of a range, as far as the last that has a case.
	foldWork, lastCased = 28, 0x1e943
)

// ParseWork estimates what parsing the expressions in a text takes beyond the ordinary. It only looks for
// what is slow, wherever that stands, so the text may as well be a whole filter.
func ParseWork(text string) (work int) {
	inClass, folds := false, false
	for i := 0; i < len(text); i++ {
		switch rest := text[i+1:]; text[i] {
		case '\\':
			switch {
			case strings.HasPrefix(rest, `\`):
				i++
			case isTable(rest) && folds:
				work += foldedTableWork
			case isTable(rest):
				work += tableWork
			}
		case '(':
			folds = folds || ignoresCase(rest)
		case '[':
			inClass = true // where it ends takes a parser to tell
		case '-':
			if inClass && folds {
				work += foldWork * rangeWidth(text[:i], rest)
			}
		}
	}
	return work
}

// isTable takes the text after a backslash.
func isTable(text string) bool {
	return len(text) > 1 && (text[0] == 'p' || text[0] == 'P') && strings.IndexByte("{CLMNPSZclmnpsz", text[1]) >= 0
}

// ignoresCase takes the text after a parenthesis.
func ignoresCase(text string) bool {
	flags, ok := strings.CutPrefix(text, "?")
	return ok && strings.HasPrefix(strings.TrimLeft(flags, "msU"), "i")
}

// rangeWidth takes the text on each side of a hyphen. Ranges within ASCII count as nothing.
func rangeWidth(before, after string) int {
	high, _ := utf8.DecodeRuneInString(after)
	if digits, isHex := strings.CutPrefix(after, `\x{`); isHex {
		high = hexRune(strings.TrimLeft(digits, "0"))
	}
	if high < utf8.RuneSelf {
		return 0
	}
	// An escape ends in ASCII, and so counts from about the start.
	low, _ := utf8.DecodeLastRuneInString(before)
	return int(max(0, min(high, lastCased)-low))
}

// hexRune reads digits up to a brace, and gives 0 if they are not a character.
func hexRune(text string) rune {
	const mostDigits = 6
	digits, _, _ := strings.Cut(text[:min(len(text), mostDigits+1)], "}")
	value, err := strconv.ParseInt(digits, 16, 32)
	if err != nil {
		return 0
	}
	return rune(value)
}
