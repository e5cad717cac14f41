package index

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// findLiterals puts in a column the number of each literal of its dictionary
// that text has. Unlike other columns' values, these are in no order.
func (e *event) findLiterals(to uint32, text string) {
	d, first := e.schema.columns[to].dictionary, len(e.values)
	for _, number := range d.direct {
		if op, operand := plainTest(asText(d.bytesOf(number))); op.holdsOfText(operand, text) {
			e.addLiteral(to, number)
		}
	}
	if d.anchored > 0 {
		e.findAnchored(to, d, text)
	}
	if count := len(e.values) - first; count > 0 {
		e.fillLiteralColumn(to, first, count)
	}
}

func (e *event) findAnchored(to uint32, d *dictionary, text string) {
	e.framed = append(append(append(e.framed[:0], startMark...), text...), endMark+padding...)
	size := len(e.framed) - len(padding)
	for which := range d.sieves {
		s, width := &d.sieves[which], 2<<which
		if s.bits == nil {
			continue
		}
		mask, end := uint64(math.MaxUint64)>>(64-8*width), size-width+1
		for at := nextWindow(e.framed, 0, end, mask, s.bits); at < end; at = nextWindow(e.framed, at+1, end, mask, s.bits) {
			e.tryAnchors(to, d, d.tables.find(&s.anchors, windowKey(wordAt(e.framed, at)&mask)), at, size)
		}
	}
}

// nextWindow returns the first offset from at on whose window has its bit set, or
// end. text must be padded. As a function of its own, it keeps all in registers.
//
//go:noinline
func nextWindow(text []byte, at, end int, mask uint64, bits []uint64) int {
	start, words, last := unsafe.Pointer(unsafe.SliceData(text)), unsafe.Pointer(unsafe.SliceData(bits)), uint32(len(bits)-1)
	for ; at < end; at++ {
		key := windowKey(binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(start, at))[:]) & mask)
		if *(*uint64)(unsafe.Add(words, 8*uintptr(key>>6&last)))&(1<<(key&63)) != 0 {
			return at
		}
	}
	return end
}

// tryAnchors looks for the literals that are anchored at the window at an offset.
func (e *event) tryAnchors(to uint32, d *dictionary, first ref, at, size int) {
	for next := first; next != 0; {
		a := d.anchors.at(next)
		next = a.next
		start := at - int(a.offset)
		if start < 0 || start+int(a.length) > size {
			continue
		}
		number, text := a.members, between(e.framed, start, start+int(a.length))
		if a.count > 1 {
			number = d.lookup(text)
		} else if asText(d.bytesOf(number)) != text {
			continue
		}
		if number != 0 {
			e.addLiteral(to, number)
		}
	}
}

func (e *event) addLiteral(to uint32, number ref) {
	if !e.hasLiteral(number) {
		e.found[number/64] |= 1 << (number % 64)
		e.literals = append(e.literals, number)
		e.values = append(e.values, value{order: literalOrder(number), column: to})
	}
}

func (e *event) fillLiteralColumn(to uint32, first, count int) {
	c := &e.columns[to]
	if c.count > 0 {
		e.scattered = true
	}
	c.start, c.count = uint32(first), c.count+uint32(count)
	e.multivalued = e.multivalued || c.count > 1
	least, greatest := uint64(math.MaxUint64), uint64(0)
	for i := first; i < len(e.values); i++ {
		least, greatest = min(least, e.values[i].order), max(greatest, e.values[i].order)
	}
	e.reaches[to] = reachOf(greatest, least)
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
