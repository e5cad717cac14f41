package xmltree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
)

var declaredEncoding = regexp.MustCompile(`^\s*<\?xml\s[^>]*encoding\s*=\s*["']([^"']+)`)

// Decode converts a document to UTF-8. Its first bytes decide the encoding, or
// else the charset that it came with, or else its declaration.
func Decode(data []byte, charset string) (string, error) {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case starts("\xEF\xBB\xBF"):
		return string(data[3:]), nil
	case starts("\xFF\xFE"), starts("<\x00"):
		return decodeUTF16(data, binary.LittleEndian)
	case starts("\xFE\xFF"), starts("\x00<"):
		return decodeUTF16(data, binary.BigEndian)
	}
	if charset == "" {
		if declared := declaredEncoding.FindSubmatch(data[:min(len(data), 256)]); declared != nil {
			charset = string(declared[1])
		}
	}
	// Writers that build a string first often call it UTF-16, and send UTF-8.
	if charset = strings.ToLower(charset); charset == "" || charset == "us-ascii" || strings.HasPrefix(charset, "utf") {
		return string(data), nil
	}
	encoding, err := htmlindex.Get(charset)
	if err != nil {
		return "", fmt.Errorf("the encoding %.40q is not known; send UTF-8 or UTF-16", charset)
	}
	text, err := encoding.NewDecoder().Bytes(data)
	if err != nil || bytes.ContainsRune(text, utf8.RuneError) {
		return "", fmt.Errorf("the document is not in the encoding %.40q", charset)
	}
	return string(text), nil
}

// decodeUTF16 refuses half a surrogate pair, which x/text would replace.
func decodeUTF16(data []byte, order binary.ByteOrder) (string, error) {
	broken := errors.New("the document starts as UTF-16 but is not valid UTF-16")
	if len(data)%2 != 0 {
		return "", broken
	}
	var text strings.Builder
	text.Grow(len(data) / 2)
	for ; len(data) > 0; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if data = data[2:]; len(data) == 0 {
				return "", broken
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return "", broken
			}
		}
		text.WriteRune(r)
	}
	return strings.TrimPrefix(text.String(), "\uFEFF"), nil
}
