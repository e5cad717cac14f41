package publication

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Clue is literal text that every match of a regular expression has. Most lines of a log are not
// those that a rule extracts from, and this rules them out at a small part of the cost. The zero Clue is in all text.
type Clue struct {
	text   string
	folded bool
}

// Ignoring case, each place is compared in turn, so the clue is kept short.
const maxFoldedClue = 16

// ClueOf returns the longest that it finds.
func ClueOf(re *syntax.Regexp) (longest Clue) {
	switch {
	case re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase == 0 && !slices.ContainsFunc(re.Rune, isUnspellable):
		return Clue{text: string(re.Rune)}
	case re.Op == syntax.OpLiteral && !slices.ContainsFunc(re.Rune, func(r rune) bool { return r >= utf8.RuneSelf }):
		return Clue{text: string(re.Rune[:min(len(re.Rune), maxFoldedClue)]), folded: true}
	case re.Op == syntax.OpConcat || re.Op == syntax.OpCapture || re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat && re.Min > 0:
		for _, sub := range re.Sub {
			if c := ClueOf(sub); len(c.text) > len(longest.text) {
				longest = c
			}
		}
	}
	return longest
}

func isUnspellable(r rune) bool { return !utf8.ValidRune(r) || r == unicode.ReplacementChar }

// mayBeIn is false only if the text lacks the clue.
func (c Clue) mayBeIn(text string) bool {
	if !c.folded {
		return strings.Contains(text, c.text)
	}
	const caseBit = 0x20
	for i := range len(text) {
		// Some letters have a case that is not ASCII, and such text is let through.
		if text[i] >= utf8.RuneSelf ||
			text[i]|caseBit == c.text[0]|caseBit && strings.EqualFold(text[i:min(i+len(c.text), len(text))], c.text) {
			return true
		}
	}
	return false
}
