package index

import (
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"
	"unsafe"
)

// appendFolded appends text in a form that is the same exactly where
// strings.EqualFold holds: each character as the least of its cases.
func appendFolded(dst []byte, text string) []byte { return appendInCase(dst, text, 'a', leastCase) }

// appendLowered is strings.ToLower.
func appendLowered(dst []byte, text string) []byte {
	return appendInCase(dst, text, 'A', unicode.ToLower)
}

func leastCase(r rune) rune {
	for {
		next := unicode.SimpleFold(r)
		if next <= r { // the cases rise, and then wrap round to the least
			return next
		}
		r = next
	}
}

// appendInCase flips the case of the 26 ASCII letters from a on, eight bytes at
// a time, and converts what is not ASCII.
func appendInCase(dst []byte, text string, a byte, convert func(rune) rune) []byte {
	const letters, caseBit = 26, 0x20
	dst = slices.Grow(dst, len(text))
	for rest := unsafe.Slice(unsafe.StringData(text), len(text)); len(rest) > 0; {
		if len(rest) >= 8 {
			if word := binary.LittleEndian.Uint64(rest); word&highBits == 0 {
				// Each sum reaches the high bit of the bytes that are at least so much.
				flipped := (word + lowBits*uint64(0x80-a)) &^ (word + lowBits*uint64(0x80-a-letters)) & highBits
				dst, rest = binary.LittleEndian.AppendUint64(dst, word^flipped>>2), rest[8:]
				continue
			}
		}
		if c := rest[0]; c < utf8.RuneSelf {
			if c-a < letters {
				c ^= caseBit
			}
			dst, rest = append(dst, c), rest[1:]
			continue
		}
		r, size := utf8.DecodeRune(rest)
		dst, rest = utf8.AppendRune(dst, convert(r)), rest[size:]
	}
	return dst
}
