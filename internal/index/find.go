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

// A pass says what one of the sifter's passes is over.
type pass struct {
	anchors *table
	// from is the offset in the haystack at which it begins.
	haystack, from uint32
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
	// It is filled in place, as a copy would wait for each field to be stored.
	e.haystacks = append(e.haystacks, haystack{})
	h := &e.haystacks[len(e.haystacks)-1]
	h.framed, h.dictionary, h.column, h.earlier = framed, e.schema.columns[column].dictionary, column, *last
	*last = uint32(len(e.haystacks))
}

// findLiterals searches the new haystacks, and puts the number of each early literal
// that they have in their column. Unlike other columns' values, these are in no order.
func (e *event) findLiterals() {
	first := len(e.values)
	for i := e.searched; i < len(e.haystacks); i++ {
		h := &e.haystacks[i]
		for which := range h.dictionary.tiers {
			t := &h.dictionary.tiers[which]
			if t.anchors.count == 0 {
				continue
			}
			for from, end := 0, len(h.framed)-widthOf(which)+1; from < end; {
				windows := min(end-from, e.sifter.Room())
				e.sifter.Add(&t.sieve, h.framed[from:], windows)
				e.passes = append(e.passes, pass{&t.anchors, uint32(i), uint32(from)})
				if from += windows; e.sifter.Room() == 0 {
					e.followHits()
				}
			}
		}
	}
	e.followHits()
	if e.searchDirectly(len(e.haystacks)); e.scattered {
		e.group(first)
	}
}

// searchDirectly looks for the direct literals in the haystacks before one.
func (e *event) searchDirectly(end int) {
	for ; e.searched < end; e.searched++ {
		h := &e.haystacks[e.searched]
		for _, number := range h.dictionary.direct {
			if h.has(h.dictionary.at(number).text()) {
				e.addLiteral(h.column, number)
			}
		}
	}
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

// followHits makes the passes, and goes from their hits to the literals a step at a time,
// so that the cache misses of a step overlap.
func (e *event) followHits() {
	hits, passes, store := e.sifter.Sift(), e.passes, e.schema.literals
	e.passes = passes[:0]
	e.places, e.anchors = slices.Grow(e.places[:0], len(hits)), slices.Grow(e.anchors[:0], len(hits))
	places, anchors, kept := e.places[:len(hits)], e.anchors[:len(hits)], 0
	for i := range hits {
		places[i] = store.tables.home(passes[hits[i].Pass].anchors, twist(hits[i].Key))
	}
	prefetch.Each(places)
	for i, hit := range hits {
		found := *places[i]
		if key := twist(hit.Key); found.key != key && found.child != 0 {
			found.child = store.tables.find(passes[hit.Pass].anchors, key)
		}
		if found.child != 0 {
			hit.Key = uint32(found.child) // which is all that the key was for
			hits[kept], anchors[kept] = hit, store.at(found.child)
			kept++
		}
	}
	prefetch.Each(anchors[:kept])
	for _, hit := range hits[:kept] {
		p := &passes[hit.Pass]
		// Taking each haystack's literals together spares a sort.
		if e.searched < int(p.haystack) {
			e.searchDirectly(int(p.haystack))
		}
		e.tryAnchors(&e.haystacks[p.haystack], ref(hit.Key), int(p.from)+int(hit.Offset))
	}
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
