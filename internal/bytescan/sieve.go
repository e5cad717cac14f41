package bytescan

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"
)

// A Sieve is a Bloom filter of windows, which are runs of 2, 4 or 8 bytes. The zero Sieve has no room for any.
type Sieve struct {
	// Next is another, of a different width, through which a pass goes too.
	Next *Sieve
	// Tag is the owner's, and tells its hits from those of other sieves.
	Tag uint32

	// shift leaves of a key the number of its word.
	shift uint32
	words []uint32
	width int
}

const (
	// A sieve has a word for each window, within these bounds.
	minWords = 16
	maxWords = 1 << 18

	// The assembly has these too.
	oddA = 0x9e3779b1
	oddB = 0x85ebca6b
)

// NewSieve returns an empty sieve for so many windows of one width.
func NewSieve(width, windows int) Sieve {
	words := min(max(windows, minWords), maxWords)
	size := bits.Len(uint(words - 1))
	return Sieve{words: make([]uint32, 1<<size), shift: uint32(32 - size), width: width}
}

// Suits reports whether a new sieve for so many windows would be no larger.
func (s *Sieve) Suits(windows int) bool {
	return min(windows, maxWords) <= len(s.words)
}

// Key returns the hash of the window at an offset in padded text.
func Key(text []byte, at, width int) uint32 {
	window := binary.LittleEndian.Uint64(text[at:at+8]) & (math.MaxUint64 >> ((64 - 8*width) & 63))
	return uint32(window)*oddA + uint32(window>>32)*oddB
}

// bitsOf picks a bit in each byte of a word, which one shuffle does for eight keys.
func bitsOf(key uint32) uint32 {
	key *= oddB
	return 1<<(key&7) | 1<<8<<(key>>8&7) | 1<<16<<(key>>16&7) | 1<<24<<(key>>24&7)
}

// Add adds the window with a key.
func (s *Sieve) Add(key uint32) { s.words[key>>s.shift] |= bitsOf(key) }

func asText(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
