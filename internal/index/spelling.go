package index

import (
	"encoding/binary"
	"strings"
)

// maxSpeltBytes is the longest key that three words hold, with its closing quote.
const maxSpeltBytes = 23

// A spelling is a key and its closing quote, as three words, with masks of the bytes that count.
type spelling struct{ words, masks [3]uint64 }

// spellingOf returns one that nothing has, for a key that is long or needs escapes.
func spellingOf(key string) (s spelling) {
	if len(key) > maxSpeltBytes || strings.ContainsAny(key, `"\`) {
		return spelling{words: [3]uint64{1}}
	}
	for i, b := range []byte(key + `"`) {
		s.words[i/8] |= uint64(b) << (i % 8 * 8)
		s.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return s
}

// isAt takes an offset in padded text.
func (s *spelling) isAt(data []byte, i int) bool {
	text := data[i : i+24 : i+24]
	return (binary.LittleEndian.Uint64(text)&s.masks[0]^s.words[0])|
		(binary.LittleEndian.Uint64(text[8:])&s.masks[1]^s.words[1])|
		(binary.LittleEndian.Uint64(text[16:])&s.masks[2]^s.words[2]) == 0
}
