package input

import (
	"io"
	"strings"
)

// ReadText reads all of a text file, however it was saved, as UTF-8 with lines
// that end in LF. sizeHint is the number of bytes to expect, or less.
func ReadText(r io.Reader, sizeHint int, o Options) (string, error) {
	s := &source{r: r}
	if err := unpack(s, &o); err != nil {
		return "", err
	}
	declared, err := decodeDeclared(s, &o)
	if err != nil {
		return "", err
	}
	if r = s.detach(); !declared {
		r = newGuessingReader(r, &o)
	}
	var text strings.Builder
	text.Grow(max(sizeHint, 0))
	if _, err := io.Copy(&text, r); err != nil {
		return "", err
	}
	if strings.IndexByte(text.String(), '\r') < 0 {
		return text.String(), nil
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.String()), nil
}
