package publication

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// This file is the quick way to accept a publication, on processors that have
// vector instructions. They find and check the strings, and the grammar is then
// followed from one string to the next. It never refuses: whatever it does not
// accept goes to json.go, which is the whole definition and words every error.

const (
	blockBytes = 64
	// A stretch is what one call of listQuotes reads. It bounds the room that the list needs in advance.
	stretchBlocks = 64
	listSlack     = 8
)

// carries are what one block of text passes on to the next.
type carries struct {
	escaped  uint64 // 1 if the next byte is escaped
	inString uint64 // all ones if it is in a string
}

// An outline is where the strings of a document are.
type outline struct {
	// padded is a copy of the document. At least a word of zeros follows it, and ends every token.
	padded  []byte
	quotes  []uint32 // the offsets of those that open and close strings
	unusual [stretchBlocks]uint64
	// respelt says that there is a \u or a \/. Without those, a text has only one spelling.
	respelt bool
	// openKeys are those of the objects that are open.
	openKeys []span
}

type span struct{ start, end uint32 }

func wordAt(text []byte, i int) uint64 { return binary.LittleEndian.Uint64(text[i : i+8 : len(text)]) }

// acceptQuickly reports whether it could show that the document is valid.
func (c *compactor) acceptQuickly() bool {
	i, first := c.token(0)
	if first != '{' || len(c.src) > MaxBytes || !c.findStrings() {
		return false
	}
	c.openKeys = c.openKeys[:0]
	if i, _ = c.container(i, 0, 1); i == failed {
		return false
	}
	i, _ = c.token(i)
	return i == len(c.src)
}

// findStrings fills in the outline, and reports whether every string is valid.
func (c *compactor) findStrings() bool {
	size := (len(c.src) + blockBytes - 1) &^ (blockBytes - 1)
	c.padded = slices.Grow(c.padded[:0], len(c.src)+blockBytes)[:len(c.src)+blockBytes]
	*(*[blockBytes]byte)(c.padded[copy(c.padded, c.src):]) = [blockBytes]byte{}
	c.quotes, c.respelt = c.quotes[:0], false
	var carried carries
	checked := 0
	for from := 0; from < size; from += stretchBlocks * blockBytes {
		to, before := min(from+stretchBlocks*blockBytes, size), len(c.quotes)
		c.quotes = slices.Grow(c.quotes, to-from+listSlack)
		count, anyUnusual := listQuotes(c.padded[:to], from, &carried, &c.quotes[:before+1][before], &c.unusual)
		if c.quotes = c.quotes[:before+count]; anyUnusual {
			if checked = c.checkUnusual(from, to, checked); checked == failed {
				return false
			}
		}
	}
	return carried.inString == 0
}

// checkUnusual checks what listQuotes has marked in one stretch. A character can
// run on into the next, so it takes and returns the offset up to which all is checked.
func (c *compactor) checkUnusual(from, to, checked int) int {
	for block, marks := range c.unusual[:(to-from)/blockBytes] {
		start := from + block*blockBytes
		for marks != 0 {
			if i := start + bits.TrailingZeros64(marks); i >= checked {
				if checked = c.checkCharacter(i); checked == failed {
					return failed
				}
			}
			marks &= math.MaxUint64 << (checked - start)
		}
	}
	return checked
}

func (c *compactor) checkCharacter(i int) int {
	switch b := c.padded[i]; {
	case b < ' ':
		return failed
	case b < utf8.RuneSelf:
		c.respelt = c.respelt || b == 'u' || b == '/'
		return c.escape(i - 1)
	case isEscaped(c.padded, i):
		return failed
	}
	return c.multibyte(i)
}

// container follows the object or array at offset i, in which the next quote is
// number q. It returns both as they are after it, or failed.
func (c *compactor) container(i, q, depth int) (end, nextQuote int) {
	text, quotes, firstKey := c.padded, c.quotes, len(c.openKeys)
	closer := text[i] + 2 // of either kind
	if i++; text[i] <= ' ' {
		i, _ = c.dropSpace(i)
	}
	if text[i] == closer {
		return i + 1, q
	}
	for {
		if closer == '}' {
			if text[i] != '"' {
				if i, _ = c.token(i); text[i] != '"' {
					return failed, 0
				}
			}
			quote := quotes[q+1]
			c.openKeys = append(c.openKeys, span{uint32(i + 1), quote})
			if i, q = int(quote)+1, q+2; text[i] != ':' {
				if i, _ = c.token(i); text[i] != ':' {
					return failed, 0
				}
			}
			i++
		}
		if text[i] <= ' ' {
			i, _ = c.dropSpace(i)
		}
		switch first := text[i]; {
		case first == '"':
			i, q = int(quotes[q+1])+1, q+2
		case first-'1' < 9:
			start := i
			if i = afterDigits(text, i); text[i] == '.' && text[i+1]-'0' <= 9 {
				i = afterDigits(text, i+1)
			}
			if text[i]|0x20 == 'e' {
				i = c.number(start)
			}
		case first|0x20 == '{' && depth < MaxDepth: // or '['
			i, q = c.container(i, q, depth+1)
		case first == '0' || first == '-':
			i = c.number(i)
		default:
			i = afterLiteral(text, i)
		}
		if uint(i) >= uint(len(text)) { // failed
			return failed, 0
		}
		if text[i] != ',' {
			if i, _ = c.token(i); text[i] != ',' {
				break
			}
		}
		i++
	}
	if keys := c.openKeys[firstKey:]; text[i] != closer || len(keys) > 1 && !c.distinct(keys) {
		return failed, 0
	}
	c.openKeys = c.openKeys[:firstKey]
	return i + 1, q
}

func afterDigits(text []byte, i int) int {
	for ; ; i += 8 {
		// Digits become 0 to 9, and adding 0x76 takes anything greater past 0x7f.
		word := wordAt(text, i) ^ lowBits*'0'
		if marks := (word | (word + lowBits*0x76)) & highBits; marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3
		}
	}
}

func afterLiteral(text []byte, i int) int {
	switch word := text[i : i+5]; {
	case string(word[:4]) == "true" || string(word[:4]) == "null":
		return i + 4
	case string(word) == "false":
		return i + 5
	}
	return failed
}

// distinct reports whether the keys of one object all differ. Each sets a bit in
// a filter, and is compared with those before it only if that bit was set already.
func (c *compactor) distinct(keys []span) bool {
	if len(keys) > maxFilteredKeys || c.respelt && c.anyEscaped(keys) {
		return c.distinctOnceDecoded(keys)
	}
	var filter [64]uint64
	text := c.padded
	for n, k := range keys {
		const golden = 0x9e3779b97f4a7c15
		length := int(k.end - k.start)
		short := min(length, 8)
		first, last := wordAt(text, int(k.start)), wordAt(text, int(k.end)-short)
		mask := firstBytes[short&15]
		hash := (first&mask*golden ^ last&mask + uint64(length)) * golden
		word, bit := &filter[hash>>58], uint64(1)<<(hash>>52&63)
		if *word&bit != 0 && isAmong(text, k, keys[:n]) {
			return false
		}
		*word |= bit
	}
	return true
}

// maxFilteredKeys bounds the comparisons for a key, should all hashes collide.
const maxFilteredKeys = 256

// firstBytes has masks for the first n bytes of a word.
var firstBytes = [16]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

func isAmong(text []byte, key span, others []span) bool {
	for _, k := range others {
		if k.end-k.start == key.end-key.start && string(text[k.start:k.end]) == string(text[key.start:key.end]) {
			return true
		}
	}
	return false
}

func (c *compactor) anyEscaped(keys []span) bool {
	for _, k := range keys {
		for i := int(k.start); i < int(k.end); i += 8 {
			if bytesEqual(wordAt(c.padded, i), '\\')&firstBytes[min(int(k.end)-i, 8)] != 0 {
				return true
			}
		}
	}
	return false
}

func (c *compactor) distinctOnceDecoded(keys []span) bool {
	c.keys.reset()
	scope := c.keys.open()
	for _, k := range keys {
		escaped := bytes.IndexByte(c.src[k.start:k.end], '\\') >= 0
		if !c.keys.add(&scope, c.src, int(k.start), int(k.end), escaped) {
			return false
		}
	}
	return true
}
