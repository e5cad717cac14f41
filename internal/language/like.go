package language

import "unicode/utf8"

// Like reports whether the whole of text fits a pattern, in which * is any run
// of characters and ? is any one.
func Like(pattern, text string) bool {
	// Only the latest * need ever take more: what came before it fits already.
	p, t, afterStar, starTook := 0, 0, -1, 0
	for t < len(text) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			if p++; p == len(pattern) {
				return true
			}
			afterStar, starTook = p, t
		case p < len(pattern) && pattern[p] == '?':
			p, t = p+1, t+runeBytes(text[t:])
		case p < len(pattern) && pattern[p] == text[t]:
			p, t = p+1, t+1
		case afterStar >= 0:
			starTook += runeBytes(text[starTook:])
			p, t = afterStar, starTook
		default:
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

func runeBytes(text string) int {
	_, size := utf8.DecodeRuneInString(text)
	return size
}
