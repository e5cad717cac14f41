package publication

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// The limits on one publication. Its size is that of its compact JSON.
const (
	MaxBytes = 1 << 20
	MaxDepth = 64
)

// ErrTooLarge refuses a publication of more than MaxBytes.
var ErrTooLarge = errors.New("the publication is larger than the limit of 1 MiB")

// A SyntaxError says where and why text is not a publication.
type SyntaxError struct {
	// Offset counts bytes from the start of the text, from 0.
	Offset  int
	Message string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("%s (at byte %d)", e.Message, e.Offset) }

func syntaxError(offset int, format string, args ...any) error {
	return &SyntaxError{Offset: offset, Message: fmt.Sprintf(format, args...)}
}

// expected reports that something else should stand at source[offset].
func expected(source string, offset int, what string) error {
	if offset >= len(source) {
		return syntaxError(len(source), "expected %s, but the text ends", what)
	}
	_, size := utf8.DecodeRuneInString(source[offset:])
	return syntaxError(offset, "expected %s, found %q", what, source[offset:offset+size])
}

func repeated(offset int, name string) error {
	return syntaxError(offset, "the attribute %.80q appears twice", name)
}
