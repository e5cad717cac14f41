package publication

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// DecodeString returns the text of a validated JSON string, given with its
// quotes. Without escapes that is a part of raw. With them it is built in
// *scratch, whose old contents are lost, or in new memory if scratch is nil.
func DecodeString(raw []byte, scratch *[]byte) []byte {
	body := raw[1 : len(raw)-1]
	switch {
	case bytes.IndexByte(body, '\\') < 0:
		return body
	case scratch == nil:
		return AppendDecoded(make([]byte, 0, len(body)), body)
	}
	*scratch = AppendDecoded((*scratch)[:0], body)
	return *scratch
}

// AppendDecoded appends the text of a validated JSON string, given without its
// quotes. It may write to as many bytes of dst's spare capacity as body has.
func AppendDecoded(dst, body []byte) []byte {
	// No text is longer than its spelling, so a word that can be read can be written.
	n := len(dst)
	dst = slices.Grow(dst, len(body))[:n+len(body)]
	for i := 0; i < len(body); {
		if i+8 <= len(body) {
			word := wordAt(body, i)
			binary.LittleEndian.PutUint64(dst[n:n+8], word)
			marks := bytesEqual(word, '\\')
			if marks == 0 {
				i, n = i+8, n+8
				continue
			}
			plain := bits.TrailingZeros64(marks) >> 3
			i, n = i+plain, n+plain
		} else if body[i] != '\\' {
			dst[n] = body[i]
			i, n = i+1, n+1
			continue
		}
		if short := shortEscapes[body[i+1]]; short != 0 {
			dst[n] = short
			i, n = i+2, n+1
		} else {
			r, size := DecodeEscape(body[i:])
			i, n = i+size, n+utf8.EncodeRune(dst[n:], r)
		}
	}
	return dst[:n]
}

// SpellsText reports whether a validated JSON string, given without its
// quotes, decodes to text.
func SpellsText(body []byte, text string) bool {
	for len(body) > 0 && len(text) > 0 {
		if body[0] != '\\' {
			if body[0] != text[0] {
				return false
			}
			body, text = body[1:], text[1:]
			continue
		}
		got, escapeSize := DecodeEscape(body)
		want, size := utf8.DecodeRuneInString(text)
		if got != want {
			return false
		}
		body, text = body[escapeSize:], text[size:]
	}
	return len(body) == 0 && len(text) == 0
}

// DecodeEscape reads the valid escape, or surrogate pair, that starts b.
func DecodeEscape(b []byte) (r rune, size int) {
	if b[1] != 'u' {
		return rune(shortEscapes[b[1]]), 2
	}
	if r = hex4(b[2:]); utf16.IsSurrogate(r) {
		return utf16.DecodeRune(r, hex4(b[8:])), 12
	}
	return r, 6
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hex4 reads four hexadecimal digits, or returns -1.
func hex4(b []byte) rune {
	if len(b) < 4 {
		return -1
	}
	var r rune
	for _, c := range b[:4] {
		switch lower := c | 0x20; {
		case isDigit(c):
			r = r<<4 | rune(c-'0')
		case lower >= 'a' && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// AppendString appends text as a JSON string. Bytes that are not UTF-8 are
// copied as they are, for AppendJSON to refuse.
func AppendString(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	copied := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, text[copied:i]...)
		copied = i + 1
		if short := strings.IndexByte("\"\\\n\r\t", c); short >= 0 {
			dst = append(dst, '\\', `"\nrt`[short])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[copied:]...), '"')
}

// ReadQuoted reads the text in single or double quotes that starts at
// source[start], where a doubled quote stands for itself. It returns the
// offset after the closing quote, or -1 if there is none.
func ReadQuoted(source string, start int) (text string, end int) {
	quote, doubled := source[start:start+1], false
	for end = start + 1; ; end++ {
		n := strings.IndexByte(source[end:], quote[0])
		if n < 0 {
			return "", -1
		}
		if end += n + 1; !strings.HasPrefix(source[end:], quote) {
			break
		}
		doubled = true
	}
	if text = source[start+1 : end-1]; doubled {
		text = strings.ReplaceAll(text, quote+quote, quote)
	}
	return text, end
}
