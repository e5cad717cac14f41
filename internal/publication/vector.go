package publication

import (
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/prefetch"
)

// This file is the quick way to accept a publication, on processors that have
// vector instructions. They find and check the strings, and the grammar is then
// followed from one string to the next. It never refuses: whatever it does not
// accept goes to json.go, which is the whole definition and words every error.

const (
	blockBytes = 64
	// A stretch is what one call of listQuotes reads. It bounds the room that the list needs in advance.
	stretchBlocks = 64
	listSlack     = 4
	// Text of one stretch is over before the processor has learnt to read ahead. So it is fetched first, unless it is shorter than this.
	minFetchedBytes = 512
)

// carries are what one block of text passes on to the next.
//
//nolint:unused // The assembly uses the fields.
type carries struct {
	escaped  uint64 // 1 if the next byte is escaped
	inString uint64 // all ones if it is in a string
}

// An Outline is what validation has learnt about a publication, for a reader that would skip most of it.
type Outline struct {
	// Padded is a copy of the publication. More than a word of white space or zeros follows it, and ends every token.
	Padded []byte
	// Members are those of all its objects, in the order of their keys.
	Members []MemberPlace
	// No backslash comes before PlainEnd, which is within the publication.
	PlainEnd int
}

// A MemberPlace is where a member of an object is.
type MemberPlace struct {
	// The key is without its quotes.
	KeyStart, KeyEnd, ValueEnd uint32
	// Next is the index of the first member that starts after ValueEnd.
	Next uint32
}

// quickMemory is the working memory of this file.
type quickMemory struct {
	Outline
	quotes  []uint32 // the offsets of those that close strings
	unusual [stretchBlocks]uint64
	// respelt says that there is a \u or a \/. Without those, a text has only one spelling.
	respelt bool
	// acceptedEnd is the offset after the last brace, or 0 if the document was not accepted.
	acceptedEnd int
}

// acceptQuickly reports whether it could show that the document is valid.
func (c *compactor) acceptQuickly() bool {
	c.acceptedEnd = 0
	i, first := c.token(0)
	if first != '{' || len(c.src) > MaxBytes || !c.findStrings() {
		return false
	}
	c.Members = c.Members[:0]
	end, _ := c.container(i, 0, 1)
	if end == failed {
		return false
	}
	if i, _ = c.token(end); i < len(c.src) {
		return false
	}
	c.acceptedEnd, c.PlainEnd = end, min(c.PlainEnd, end)
	return true
}

// findStrings lists the quotes, and reports whether every string is valid.
func (c *compactor) findStrings() bool {
	size := (len(c.src) + blockBytes - 1) &^ (blockBytes - 1)
	c.Padded = slices.Grow(c.Padded[:0], len(c.src)+blockBytes)[:len(c.src)+blockBytes]
	// listQuotes copies the whole blocks, so that its work overlaps the wait for them.
	whole := len(c.src) &^ (blockBytes - 1)
	c.quotes, c.respelt, c.PlainEnd = c.quotes[:0], false, 0
	if size > minFetchedBytes && size <= stretchBlocks*blockBytes {
		prefetch.Slice(c.src, size)
	}
	var carried carries
	checked := 0
	for from := 0; from < size; from += stretchBlocks * blockBytes {
		to, before := min(from+stretchBlocks*blockBytes, size), len(c.quotes)
		// The last bytes wait until their turn, so that a long text is read in order.
		if to == size {
			*(*[blockBytes]byte)(c.Padded[whole+copy(c.Padded[whole:], c.src[whole:]):]) = [blockBytes]byte{}
		} else if to+stretchBlocks*blockBytes >= size {
			prefetch.Line(&c.src[len(c.src)-1])
		}
		c.quotes = slices.Grow(c.quotes, to-from+listSlack)
		count, plainEnd, anyUnusual := listQuotes(c.Padded[:to], c.src[:whole], from, &carried, &c.quotes[:before+1][before], &c.unusual)
		if c.PlainEnd == from {
			c.PlainEnd = plainEnd
		}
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
	switch b := c.Padded[i]; {
	case b < ' ':
		return failed
	case b < utf8.RuneSelf:
		c.respelt = c.respelt || b == 'u' || b == '/'
		return c.escape(i - 1)
	case isEscaped(c.Padded, i):
		return failed
	}
	return c.multibyte(i)
}

// container follows the object or array at offset i, in which the next string is
// number q. It returns both as they are after it, or failed.
//
//nolint:gocognit // One loop, so that a usual member costs no call.
func (c *compactor) container(i, q, depth int) (end, nextString int) {
	text, quotes, firstMember, keys := c.Padded, c.quotes, len(c.Members), 0
	closer := text[i] + 2 // of either kind
	if i++; text[i] <= ' ' {
		i, _ = c.token(i)
	}
	if text[i] == closer {
		return i + 1, q
	}
	for {
		member := len(c.Members)
		if closer == '}' {
			if text[i] != '"' {
				if i, _ = c.token(i); text[i] != '"' {
					return failed, 0
				}
			}
			quote := quotes[q]
			c.Members = append(c.Members, MemberPlace{KeyStart: uint32(i + 1), KeyEnd: quote})
			keys++
			if i, q = int(quote)+1, q+1; text[i] != ':' {
				if i, _ = c.token(i); text[i] != ':' {
					return failed, 0
				}
			}
			i++
		}
		if text[i] <= ' ' {
			i, _ = c.token(i)
		}
		switch first := text[i]; {
		case first == '"':
			i, q = int(quotes[q])+1, q+1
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
		if closer == '}' {
			m := &c.Members[member]
			m.ValueEnd, m.Next = uint32(i), uint32(len(c.Members))
		}
		if text[i] != ',' {
			if i, _ = c.token(i); text[i] != ',' {
				break
			}
		}
		i++
	}
	if text[i] != closer || keys > 1 && !c.distinct(firstMember, keys) {
		return failed, 0
	}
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
