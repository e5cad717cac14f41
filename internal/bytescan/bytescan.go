// Package bytescan holds the inner loops of searching text. Each uses vector
// instructions where the processor has them, and has a portable path too.
//
// The loops read and write whole blocks. So a text must have Padding bytes of
// capacity beyond its length, whose contents do not matter.
package bytescan

import "strings"

// Padding is the spare capacity that a text needs.
const Padding = 40

// HasVectors reports whether the processor has the instructions that this package's assembly uses.
func HasVectors() bool { return hasVectors }

// Contains reports whether padded text has a literal.
func Contains(text []byte, literal string) bool {
	// Text that keeps coming close is left to a search that is never slow.
	const mostNearMisses = 8
	at, last := 0, len(text)-len(literal)
	if hasVectors && literal != "" {
		_ = text[:len(text)+Padding]
		for range mostNearMisses {
			if at > last {
				return false
			}
			if at = nextLikely(&text[0], at, last, literal); at > last {
				return false
			}
			if string(text[at:at+len(literal)]) == literal {
				return true
			}
			at++
		}
	}
	return strings.Contains(asText(text[at:]), literal)
}
