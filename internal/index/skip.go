package index

import "github.com/tidings/tidings/internal/publication"

// MatchOutlined is Match for a publication that has just been validated. With its
// outline, which may be nil, the members that no filter names are not read again.
func (x *Index) MatchOutlined(data []byte, outline *publication.Outline, dst []uint64) []uint64 {
	if x.core == nil {
		return dst
	}
	x.own.event.outline = outline
	dst = x.Match(data, dst)
	x.own.event.outline = nil
	return dst
}

// keyBit sorts keys into 64 kinds. The first byte of an empty key is its closing quote.
func keyBit(first byte, length int) uint64 { return 1 << ((uint(first)*11 + uint(length)) % 64) }

// skipUnnamed passes over the value at i, in an object called n, and over the
// members after it whose keys cannot be children of n.
func (e *event) skipUnnamed(n *name, i int) int {
	data, members, at := e.padded, e.outline.Members, e.member
	for int(members[at].KeyEnd)+len(`":`) < i {
		at++
	}
	for m := &members[at]; ; {
		if i, at = int(m.ValueEnd), int(m.Next); data[i] == '}' {
			break
		}
		// After a backslash, the key may not be spelt as it reads.
		if m = &members[at]; n.childBits&keyBit(data[m.KeyStart], int(m.KeyEnd-m.KeyStart)) != 0 || !e.isPlain(int(m.KeyStart), int(m.KeyEnd)) {
			break
		}
	}
	e.member = at
	return i
}
