package rig

import (
	"bytes"
	"fmt"
	"strings"
)

// A numbered publication has a mark, which is a # and its number. Nothing else
// that a broker sends has a #, so a reader can check the order without parsing.
const markBytes = 9

var padding = strings.Repeat("lorem ipsum ", 13)

// appendNumbered appends a publication of about 200 bytes.
func appendNumbered(text []byte, number int) []byte {
	return fmt.Appendf(text, `{"class":"tick","id":"#%0*d","text":%q}`, markBytes-1, number, padding)
}

// numberedLines returns count publications as JSON Lines.
func numberedLines(first, count int) (lines []byte) {
	for number := range count {
		lines = append(appendNumbered(lines, first+number), '\n')
	}
	return lines
}

// A sequence is the number that must come next.
type sequence int

// check follows the marks in text, and returns the start of any that is cut short.
func (s *sequence) check(text []byte) (rest []byte, err error) {
	for {
		i := bytes.IndexByte(text, '#')
		if i < 0 {
			return nil, nil
		}
		if text = text[i:]; len(text) < markBytes {
			return text, nil
		}
		var number sequence
		for _, digit := range text[1:markBytes] {
			number = 10*number + sequence(digit-'0')
		}
		if number != *s {
			return nil, fmt.Errorf("%q came in place of number %d", text[:markBytes], *s)
		}
		*s, text = *s+1, text[markBytes:]
	}
}
