package index

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/tidings/tidings/internal/bytescan"
	"github.com/tidings/tidings/internal/publication"
)

// The scan reads e.padded a word at a time. Its methods take the offset of a
// value's first byte, and return the offset after its last.

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080

	maxExpected = 32
)

var padding [bytescan.Padding]byte

// wordAt is binary.LittleEndian.Uint64(data[i:]) in a third of the instructions.
func wordAt(data []byte, i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(&data[i+7]), -7))[:])
}

// markFirst sets the high bit of the first byte of word that is c, and of none before it.
func markFirst(word uint64, c byte) uint64 {
	x := word ^ lowBits*uint64(c)
	return (x - lowBits) &^ x & highBits
}

// nextQuote returns the offset of the first quote from i on.
func nextQuote(data []byte, i int) int {
	for ; ; i += 8 {
		if marks := markFirst(wordAt(data, i), '"'); marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3
		}
	}
}

// digestToQuote is nextQuote, with the digest of the bytes that it passes.
func digestToQuote(data []byte, i int) (quote int, digest uint64) {
	for ; ; i += 8 {
		word := wordAt(data, i)
		if marks := markFirst(word, '"'); marks != 0 {
			return i + bits.TrailingZeros64(marks)>>3, digest ^ word&((marks^(marks-1))>>8)
		}
		digest = mix(digest ^ word)
	}
}

// between returns data[start:end], which the scan has been through, as text.
func between(data []byte, start, end int) string { return unsafe.String(&data[start], end-start) }

func (e *event) scan(root *name) {
	e.clearColumns()
	if root.childCount > 0 {
		e.member, e.backslash, e.named = 0, 0, 0
		e.object(root, 0)
	}
}

// isPlain reports whether there is no backslash from one offset up to another. from must never go back.
func (e *event) isPlain(from, to int) bool { return to <= e.backslash || to <= e.findBackslash(from) }

func (e *event) findBackslash(from int) int {
	if e.backslash < from {
		if e.backslash = len(e.data); e.outline != nil {
			from = max(from, e.outline.PlainEnd)
		}
		if i := bytes.IndexByte(e.data[from:], '\\'); i >= 0 {
			e.backslash = from + i
		}
	}
	return e.backslash
}

// object scans an object called n, which has children.
func (e *event) object(n *name, i int) int {
	data := e.padded
	if data[i+1] == '}' {
		return i + 2
	}
	for data[i] != '}' {
		child := e.expected[e.named%maxExpected]
		if child != nil && child.parent == n && child.spelling.isAt(data, i+2) {
			i, e.named = i+len(`,"":`)+len(child.key), e.named+1
		} else {
			child, i = e.key(n, i+1)
		}
		switch first := data[i]; {
		case child == nil && e.outline != nil:
			i = e.skipUnnamed(n, i)
		case child == nil:
			i = e.skip(i)
		case child.needsFullScan:
			if first == '"' && child.sought != nil && !e.lowersLater {
				if end := e.soughtString(child, i); end > 0 {
					i = end
					continue
				}
			}
			i = e.fullValue(child, i)
		case first == '"' && child.text != 0:
			if quote, digest := digestToQuote(data, i+1); e.isPlain(i+1, quote) {
				e.add(child.text, digestOrder(digest, quote-i-1), 0, between(data, i+1, quote))
				i = quote + 1
			} else {
				i = e.value(child, i)
			}
		case first-'0' <= 9 && child.number != 0:
			if f, end := publication.ShortNumber(data, i); end > 0 {
				e.add(child.number, floatOrder(f), 0, "")
				i = end
			} else {
				i = e.value(child, i)
			}
		default:
			i = e.value(child, i)
		}
	}
	return i + 1
}

// key looks up the key at an offset among the children of n, and returns the offset of its value.
func (e *event) key(n *name, i int) (child *name, value int) {
	quote, digest := digestToQuote(e.padded, i+1)
	child, value = n.child(between(e.padded, i+1, quote), digest), quote+2
	if (child == nil || child.escaped) && !e.isPlain(i+1, quote) {
		key, colon := e.escapedString(i)
		child, value = n.child(key, digestOf(key)), colon+1
	}
	if child != nil {
		e.expected[e.named%maxExpected], e.named = child, e.named+1
	}
	return child, value
}

// fullValue scans the value of a member that has no short cut.
func (e *event) fullValue(n *name, i int) (end int) {
	first := e.padded[i]
	for _, a := range n.feeds {
		e.foundKey(a, n, first != 'n')
	}
	if len(n.feeds)+n.childCount > 0 {
		end = e.value(n, i)
	}
	if n.lowered != nil && first == '"' && !e.lowersLater {
		if after := e.lowerString(n.lowered, e.unmetered(i), i); after > 0 {
			return after
		}
	}
	if end == 0 {
		end = e.skip(i)
	}
	if n.argument != nil {
		e.foundArgument(n.argument, e.padded[i:end])
	}
	return end
}

// skip passes over the value of a member.
func (e *event) skip(i int) int {
	data := e.padded
	switch first := data[i]; {
	case first == '"':
		if quote := nextQuote(data, i+1); data[quote-1] != '\\' {
			return quote + 1
		}
	case first|0x20 != '{': // nor '['
		for ; ; i += 8 {
			word := wordAt(data, i)
			if marks := markFirst(word, ',') | markFirst(word, '}'); marks != 0 {
				return i + bits.TrailingZeros64(marks)>>3
			}
		}
	}
	return publication.SkipValue(e.data, i)
}

// value scans any value called n, opening arrays.
func (e *event) value(n *name, i int) int {
	data := e.padded
	switch data[i] {
	case '"':
		return e.string(n, i)
	case '{':
		if n.childCount == 0 {
			return e.skip(i)
		}
		return e.object(n, i)
	case '[':
		if data[i+1] == ']' {
			return i + 2
		}
		for data[i] != ']' {
			i = e.value(n, i+1)
		}
		return i + 1
	case 't':
		e.feedText(n, "true")
		return i + len("true")
	case 'f':
		e.feedText(n, "false")
		return i + len("false")
	case 'n':
		e.feedNull(n)
		return i + len("null")
	}
	end := publication.SkipValue(e.data, i)
	e.feedNumber(n, publication.ParseNumber(data[i:end]))
	return end
}
