package index

import (
	"slices"

	"github.com/tidings/tidings/internal/bytescan"
	"github.com/tidings/tidings/internal/prefetch"
)

// A haystack is a value in which the literals of a column are sought.
type haystack struct {
	// framed has the two marks, and is padded.
	framed     []byte
	dictionary *dictionary
	column     uint32
	// earlier is the place of the column's haystack before this one, counting from 1.
	earlier uint32
}

// A hit is a window that has passed a sieve:
//
//	the index of its haystack | its tier (2 bits) | its offset (32 bits)
//
// In the tier after the last, it is a direct literal that was found, with its number for the offset.
type hit = uint64

const (
	directTier = windowWidths
	// Hits are followed up together, so that their cache misses overlap, once there are about so many.
	hitBatch = 256
	// maxStretch bounds the hits of one call to a sieve.
	maxStretch = 2048
)

func hitTag(haystack, tier int) hit { return hit(haystack)<<34 | hit(tier)<<32 }

func (e *event) unpack(h hit) (_ *haystack, tier, offset int) {
	return &e.haystacks[h>>34], int(h >> 32 & 3), int(uint32(h))
}

// frame returns a copy of text that can be a haystack.
func (e *event) frame(text string, appendText func([]byte, string) []byte) []byte {
	start := len(e.text)
	return e.endFrame(appendText(append(e.text, startMark...), text), start)
}

func appendAsItIs(dst []byte, text string) []byte { return append(dst, text...) }

// endFrame takes e.text with a start mark and a text appended.
func (e *event) endFrame(extended []byte, start int) []byte {
	e.text = slices.Grow(append(extended, endMark...), bytescan.Padding)
	return e.text[start:]
}

func unframed(framed []byte) string { return asText(framed[1 : len(framed)-1]) }

func (e *event) addHaystack(column uint32, framed []byte) {
	last := &e.lastHaystacks[column]
	e.haystacks = append(e.haystacks, haystack{framed, e.schema.columns[column].dictionary, column, *last})
	*last = uint32(len(e.haystacks))
}

// findLiterals searches the new haystacks, and puts the number of each early literal
// that they have in their column. Unlike other columns' values, these are in no order.
func (e *event) findLiterals() {
	first := len(e.values)
	for ; e.searched < len(e.haystacks); e.searched++ {
		h := &e.haystacks[e.searched]
		d := h.dictionary
		for _, number := range d.direct {
			if h.has(d.at(number).text()) {
				e.hits = append(e.hits, hitTag(e.searched, directTier)+hit(number))
			}
		}
		for which := range d.tiers {
			if t := &d.tiers[which]; t.anchors.count > 0 {
				e.sift(&t.sieve, h.framed, len(h.framed)-widthOf(which)+1, hitTag(e.searched, which))
			}
		}
		if len(e.hits) >= hitBatch {
			e.followHits()
		}
	}
	if e.followHits(); e.scattered {
		e.group(first)
	}
}

func (e *event) sift(s *bytescan.Sieve, framed []byte, windows int, tag hit) {
	from := 0
	for ; windows-from > maxStretch; from += maxStretch {
		e.hits = s.AppendHits(e.hits, framed, from, from+maxStretch, tag)
		e.followHits()
	}
	e.hits = s.AppendHits(e.hits, framed, from, windows, tag)
}

// has searches for one literal.
func (h *haystack) has(literal string) bool {
	switch text := asText(h.framed); {
	case len(literal) > len(text):
		return false
	case literal[0] == startMark[0]:
		return text[:len(literal)] == literal
	case literal[len(literal)-1] == endMark[0]:
		return text[len(text)-len(literal):] == literal
	}
	return bytescan.Contains(h.framed, literal)
}

// followHits goes from the hits to their literals a step at a time.
func (e *event) followHits() {
	hits, store := e.hits, e.schema.literals
	e.anchors = slices.Grow(e.anchors[:0], len(hits))
	anchors := e.anchors[:len(hits)]
	for i, found := range hits {
		if h, which, at := e.unpack(found); which != directTier {
			key := windowKey(h.framed, at, widthOf(which))
			anchors[i] = ref(key)
			store.tables.fetch(&h.dictionary.tiers[which].anchors, key)
		}
	}
	for i, found := range hits {
		if h, which, _ := e.unpack(found); which != directTier {
			if anchors[i] = store.tables.find(&h.dictionary.tiers[which].anchors, uint32(anchors[i])); anchors[i] != 0 {
				prefetch.Bytes(store.at(anchors[i]), usualLiteralBytes)
			}
		}
	}
	for i, found := range hits {
		if h, which, at := e.unpack(found); which == directTier {
			e.addLiteral(h.column, ref(at))
		} else if anchors[i] != 0 {
			e.tryAnchors(h, anchors[i], at)
		}
	}
	e.hits = hits[:0]
}

// tryAnchors looks for the literals that are anchored at the window at an offset.
func (e *event) tryAnchors(h *haystack, first ref, at int) {
	for next := first; next != 0; {
		number, l := next, h.dictionary.at(next)
		next = l.sameWindow
		start := at - int(l.offset)
		if start < 0 || start+int(l.length) > len(h.framed) {
			continue
		}
		text := between(h.framed, start, start+int(l.length))
		if l.anchor == 0 {
			if number = h.dictionary.lookup(text); number != 0 {
				e.addLiteral(h.column, number)
			}
		} else if l.text() == text {
			e.addLiteral(h.column, number)
		}
	}
}

func (e *event) addLiteral(to uint32, number ref) {
	if e.hasLiteral(number) {
		return
	}
	e.found[number/64] |= 1 << (number % 64)
	e.literals = append(e.literals, number)
	c, order := &e.columns[to], literalOrder(number)
	if c.count++; c.count == 1 {
		c.start = uint32(len(e.values))
	} else {
		e.multivalued, e.scattered = true, e.scattered || e.values[len(e.values)-1].column != to
	}
	e.reaches[to] = e.reaches[to].union(reachOf(order, order))
	e.values = append(e.values, value{order: order, column: to})
}

func literalOrder(number ref) uint64 { return uint64(number) << 32 }

func literalNumber(order uint64) ref { return ref(order >> 32) }

func (e *event) hasLiteral(number ref) bool { return e.found[number/64]>>(number%64)&1 != 0 }

// hasAnyLiteral is list.intersects for the values of a column of literals.
func (e *event) hasAnyLiteral(l list, values []value) bool {
	const searchCost = 16 // in items looked at
	if l.len > searchCost*len(values) {
		return l.intersects(values)
	}
	for i := range l.len {
		if e.hasLiteral(l.literal(i)) {
			return true
		}
	}
	return false
}
