package language

import (
	"strings"
	"unicode/utf8"
)

// Like reports whether the whole of text fits a pattern, in which * is any run
// of characters and ? is any one.
func Like(pattern, text string) bool {
	piece, pattern, starred := strings.Cut(pattern, "*")
	text, fits := cutPiece(text, piece)
	if !fits || !starred {
		return fits && text == ""
	}
	// The earliest place for a piece leaves the most for those after it, so
	// nothing is tried twice, however many stars there are.
	for fits {
		if piece, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return endsInPiece(text, piece)
		}
		text, fits = afterPiece(text, piece)
	}
	return false
}

// cutPiece removes from the start of text a piece of a pattern, which has no star.
func cutPiece(text, piece string) (rest string, fits bool) {
	for i := range len(piece) {
		switch {
		case text == "":
			return "", false
		case piece[i] == '?':
			text = text[runeBytes(text):]
		case piece[i] == text[0]:
			text = text[1:]
		default:
			return "", false
		}
	}
	return text, true
}

// afterPiece returns what follows the first place where a piece fits.
func afterPiece(text, piece string) (rest string, fits bool) {
	if !strings.Contains(piece, "?") {
		_, rest, fits = strings.Cut(text, piece)
		return rest, fits
	}
	for start := range text {
		if rest, fits = cutPiece(text[start:], piece); fits {
			break
		}
	}
	return rest, fits
}

func endsInPiece(text, piece string) bool {
	start := len(text)
	for range piece {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	rest, fits := cutPiece(text[start:], piece)
	return fits && rest == ""
}

func runeBytes(text string) int {
	_, size := utf8.DecodeRuneInString(text)
	return size
}

// likeSteps is the most that Like compares for each byte of text: the length of
// the longest piece that lies between stars and has a "?".
func likeSteps(pattern string) (steps int) {
	first, last := strings.IndexByte(pattern, '*'), strings.LastIndexByte(pattern, '*')
	if first == last {
		return 0
	}
	for piece := range strings.SplitSeq(pattern[first:last], "*") {
		if strings.Contains(piece, "?") {
			steps = max(steps, len(piece))
		}
	}
	return steps
}

func (p *parser) checkLike(l literal) error {
	if likeSteps(l.text) > maxLikePieceBytes {
		return p.errorAt(l.at, `between two stars, text with a "?" is longer than the limit of 1 KiB`)
	}
	if !strings.ContainsAny(l.text, "*?") && (strings.HasPrefix(l.text, "%") || strings.HasSuffix(l.text, "%")) {
		p.warn(l.at, `"%%" is an ordinary character; for any run of characters, write %s`, quoteBriefly(strings.ReplaceAll(l.text, "%", "*")))
	}
	return nil
}
