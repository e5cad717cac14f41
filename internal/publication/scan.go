package publication

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// Everything in this file trusts its input to be validated, compact JSON.

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

func wordAt(text []byte, i int) uint64 { return binary.LittleEndian.Uint64(text[i : i+8 : len(text)]) }

// bytesEqual sets the high bit of the first byte of word that equals c. Later
// bytes may be marked wrongly.
func bytesEqual(word uint64, c byte) uint64 {
	x := word ^ lowBits*uint64(c)
	return (x - lowBits) &^ x & highBits
}

// SkipString returns the offset after the string whose opening quote is
// data[i], and whether the string has escapes.
func SkipString(data []byte, i int) (end int, escaped bool) {
	// Most strings end within a few words, before a call could pay for itself.
	const shortBytes = 64
	i++
	for last := min(i+shortBytes, len(data)) - 8; i <= last; i += 8 {
		word := wordAt(data, i)
		if marks := bytesEqual(word, '"') | bytesEqual(word, '\\'); marks != 0 {
			if i += bits.TrailingZeros64(marks) >> 3; data[i] == '"' {
				return i + 1, false
			}
			return closingQuote(data, i+2) + 1, true
		}
	}
	if len(data)-i >= 8 {
		quote := closingQuote(data, i)
		return quote + 1, bytes.IndexByte(data[i:quote], '\\') >= 0
	}
	for ; data[i] != '"'; i++ {
		if data[i] == '\\' {
			i, escaped = i+1, true
		}
	}
	return i + 1, escaped
}

// closingQuote returns the offset of the first quote from i on that is not escaped.
func closingQuote(data []byte, i int) int {
	for ; ; i++ {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 {
			panic("publication: a string of validated JSON is never closed")
		}
		if i += n; !isEscaped(data, i) {
			return i
		}
	}
}

// isEscaped reports whether an odd number of backslashes come before data[i], which is in a string.
func isEscaped(data []byte, i int) bool {
	start := i
	for data[start-1] == '\\' {
		start--
	}
	return (i-start)%2 == 1
}

// SkipValue returns the offset after the value that starts at data[i].
func SkipValue(data []byte, i int) int {
	switch data[i] {
	case '"':
		end, _ := SkipString(data, i)
		return end
	case '{', '[':
		if hasVectors && len(data)-i >= blockBytes {
			return skipContainerInBlocks(data, i)
		}
		return skipContainer(data, i)
	}
	for i < len(data) && data[i] != ',' && data[i]|0x20 != '}' { // ']'|0x20 is '}'
		i++
	}
	return i
}

func skipContainer(data []byte, i int) int {
	for depth := 0; ; {
		switch data[i] {
		case '"':
			i, _ = SkipString(data, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		i++
	}
}

// skipContainerInBlocks needs at least one block from i on.
func skipContainerInBlocks(data []byte, i int) int {
	var carried carries
	read, depth := closeBrackets(data[i:i+(len(data)-i)&^(blockBytes-1)], 0, &carried)
	if i += read; depth > 0 {
		var last [blockBytes]byte
		copy(last[:], data[i:])
		read, _ = closeBrackets(last[:], depth, &carried)
		i += read
	}
	return i
}

// ShortNumber reads a number with no sign or exponent, whose digits fit a
// float64 exactly. For any other, end is 0. Something must follow the number.
func ShortNumber(data []byte, start int) (f float64, end int) {
	const longest = 15
	digits, scale := int64(0), int64(1)
	for end = start; data[end]-'0' <= 9; end++ {
		digits = digits*10 + int64(data[end]-'0')
	}
	if data[end] == '.' {
		for end++; data[end]-'0' <= 9; end++ {
			digits, scale = digits*10+int64(data[end]-'0'), scale*10
		}
	}
	if end == start || end-start > longest || data[end]|0x20 == 'e' {
		return 0, 0
	}
	if scale == 1 { // which spares a slow division
		return float64(digits), end
	}
	return float64(digits) / float64(scale), end
}

// A Member is one key of an object, with its value.
type Member struct {
	// Key is as spelt, without its quotes. If Escaped, AppendDecoded gives its text.
	Key     []byte
	Escaped bool
	Value   []byte
}

// Members iterates over an object: for m := range Members(object).
func Members(object []byte) func(yield func(Member) bool) {
	return func(yield func(Member) bool) {
		for i := 1; i < len(object)-1; {
			colon, escaped := SkipString(object, i)
			end := SkipValue(object, colon+1)
			if !yield(Member{Key: object[i+1 : colon-1], Escaped: escaped, Value: object[colon+1 : end]}) {
				return
			}
			i = end + 1
		}
	}
}

// Elements iterates over an array: for raw := range Elements(array).
func Elements(array []byte) func(yield func(raw []byte) bool) {
	return func(yield func([]byte) bool) {
		for i := 1; i < len(array)-1; {
			end := SkipValue(array, i)
			if !yield(array[i:end]) {
				return
			}
			i = end + 1
		}
	}
}

// Field returns the JSON of the value under one literal key, or nil.
func Field(object []byte, key string) []byte {
	for m := range Members(object) {
		if m.Escaped && SpellsText(m.Key, key) || !m.Escaped && string(m.Key) == key {
			return m.Value
		}
	}
	return nil
}
