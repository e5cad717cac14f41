package publication

import "bytes"

// The methods here take an object that has just closed, as the index of its first member.

// maxFilteredKeys bounds the comparisons for a key, should all hashes collide.
const maxFilteredKeys = 256

const fewKeys = 12

// firstBytes has masks for the first n bytes of a word.
var firstBytes = [...]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// distinct reports whether an object's keys all differ. Each sets two bits in a
// filter, and is compared with those before it only if they were set already.
func (c *compactor) distinct(first, keys int) bool {
	if keys > maxFilteredKeys || c.respelt && c.anyKeyEscaped(first) {
		return c.distinctOnceDecoded(first)
	}
	if keys <= fewKeys {
		return c.fewDistinct(first)
	}
	var filter [64]uint64
	text, members := c.Padded, c.Members
	for n := first; n < len(members); n = int(members[n].Next) {
		start, end := int(members[n].KeyStart), int(members[n].KeyEnd)
		short := min(end-start, 8)
		head, tail := wordAt(text, start)&firstBytes[short], wordAt(text, end-short)&firstBytes[short]
		hash := (head*golden ^ tail + uint64(end-start)) * golden
		word, bits := &filter[hash>>58], uint64(1)<<(hash>>52&63)|uint64(1)<<(hash>>46&63)
		if bits&^*word == 0 && c.cameBefore(first, n) {
			return false
		}
		*word |= bits
	}
	return true
}

// fewDistinct is distinct with a filter of one word, and a hash of only the ends and the length of each key.
func (c *compactor) fewDistinct(first int) bool {
	text, members, filter := c.Padded, c.Members, uint64(0)
	for n := first; n < len(members); n = int(members[n].Next) {
		m := &members[n]
		bit := uint64(1) << ((uint32(text[m.KeyStart])*13 + uint32(text[m.KeyEnd-1])*5 + m.KeyEnd - m.KeyStart) % 64)
		if filter&bit != 0 && c.cameBefore(first, n) {
			return false
		}
		filter |= bit
	}
	return true
}

// cameBefore reports whether an earlier key of the object is spelt like that of member last.
func (c *compactor) cameBefore(first, last int) bool {
	text, members := c.Padded, c.Members[:last]
	key := text[c.Members[last].KeyStart:c.Members[last].KeyEnd]
	for n := first; n < len(members); n = int(members[n].Next) {
		if m := &members[n]; int(m.KeyEnd-m.KeyStart) == len(key) && bytes.Equal(text[m.KeyStart:m.KeyEnd], key) {
			return true
		}
	}
	return false
}

func (c *compactor) anyKeyEscaped(first int) bool {
	for n := first; n < len(c.Members); n = int(c.Members[n].Next) {
		for i, end := int(c.Members[n].KeyStart), int(c.Members[n].KeyEnd); i < end; i += 8 {
			if bytesEqual(wordAt(c.Padded, i), '\\')&firstBytes[min(end-i, 8)] != 0 {
				return true
			}
		}
	}
	return false
}

func (c *compactor) distinctOnceDecoded(first int) bool {
	c.keys.reset()
	scope := c.keys.open()
	for n := first; n < len(c.Members); n = int(c.Members[n].Next) {
		start, end := int(c.Members[n].KeyStart), int(c.Members[n].KeyEnd)
		if !c.keys.add(&scope, c.src, start, end, bytes.IndexByte(c.src[start:end], '\\') >= 0) {
			return false
		}
	}
	return true
}
