package index

import (
	"math"
	"slices"
	"unsafe"
)

// A literal is text that filters look for inside a value. The value is framed
// by two bytes that UTF-8 never has, so a prefix or a suffix is a literal too:
//
//	value   \xff C:\Windows\cmd.exe \xfe
//	suffix               \cmd.exe   \xfe
//
// Each literal is anchored at one of its windows, of 8, 4 or 2 bytes. A pass
// over the value for each width finds the windows that some literal has chosen
// (find.go), whatever the number of literals. An Aho-Corasick automaton would
// take one pass, but has to be rebuilt for each change.
const (
	startMark = "\xff"
	endMark   = "\xfe"

	maxLiteralBytes = 128
	windowWidths    = 3
	firstDirect     = 2
)

// A dictionary holds the literals of one column.
type dictionary struct {
	*literalStore
	byText table
	sieves [windowWidths]sieve // for widths of 2, 4 and 8
	// direct holds those that have no anchor, and are each searched for: the first few,
	// as that is quicker than a pass, and those of one byte, of which ASCII has few.
	direct   []ref
	anchored int // counts the others
}

// A literalStore is the memory that an index's dictionaries share.
type literalStore struct {
	literals arena[literal]
	anchors  arena[anchor]
	tables   tables
	// commonness counts the windows of all literals, by hash. One that many
	// literals have, such as `\windows`, is taken to be common in publications too.
	commonness [1 << 13]uint16
}

// A literal heads a block in which its text follows. Its ref is its number.
type literal struct {
	next   ref // one whose text has the same hash
	anchor ref
	uses   uint32
	length uint32
}

// An anchor stands for the literals of one length that have one window at one offset.
type anchor struct {
	next ref // another for that window
	// members is the XOR of their refs, and so the literal itself if count is 1.
	members        ref
	count          uint32
	offset, length uint8
}

// A sieve holds the windows of one width.
type sieve struct {
	anchors table // by windowKey
	// bits has the bit of each window set. Those of stale windows, which have
	// gone, are cleared at the next rebuild.
	bits  []uint64
	stale uint32
}

const (
	minSieveBitsPerWindow = 32
	maxSieveWords         = 1 << 17
)

func literalCells(length uint32) uint32 {
	const size = uint32(unsafe.Sizeof(literal{}))
	return 1 + (length+size-1)/size
}

func (s *literalStore) bytesOf(number ref) []byte {
	block := s.literals.from(number)
	return unsafe.Slice((*byte)(unsafe.Pointer(&block[1])), block[0].length)
}

func widthOf(length int) (sieve, width int) {
	for sieve = windowWidths - 1; 2<<sieve > length; {
		sieve--
	}
	return sieve, 2 << sieve
}

func windowKey(window uint64) uint32 { return uint32(mix(window)) }

func windowKeyAt(text string, offset, width int) uint32 {
	var window uint64
	for i := range width {
		window |= uint64(text[offset+i]) << (8 * i)
	}
	return windowKey(window)
}

// lookup returns the number of a literal, or zero.
func (d *dictionary) lookup(text string) ref {
	number := d.tables.find(&d.byText, hashText(text))
	for number != 0 && asText(d.bytesOf(number)) != text {
		number = d.literals.at(number).next
	}
	return number
}

// acquire returns the number of a literal, for one more test.
func (d *dictionary) acquire(text string) ref {
	number := d.lookup(text)
	if number == 0 {
		number = d.literals.alloc(literalCells(uint32(len(text))))
		*d.literals.at(number) = literal{next: d.tables.replace(&d.byText, hashText(text), number), length: uint32(len(text))}
		copy(d.bytesOf(number), text)
		d.addAnchor(number, text)
	}
	d.literals.at(number).uses++
	return number
}

func (d *dictionary) addAnchor(number ref, text string) {
	if len(text) == 1 || len(d.direct) < firstDirect {
		d.direct = append(d.direct, number)
		return
	}
	which, width := widthOf(len(text))
	s := &d.sieves[which]
	offset, at := d.chooseWindow(s, text, width)
	if at == 0 {
		key := windowKeyAt(text, offset, width)
		at = d.anchors.alloc(1)
		*d.anchors.at(at) = anchor{next: d.tables.replace(&s.anchors, key, at), offset: uint8(offset), length: uint8(len(text))}
		if int(s.anchors.count)*minSieveBitsPerWindow > 64*len(s.bits) && len(s.bits) < maxSieveWords {
			d.rebuild(s)
		}
		s.set(key)
	}
	a := d.anchors.at(at)
	a.members, a.count = a.members^number, a.count+1
	d.literals.at(number).anchor = at
	d.anchored++
}

// chooseWindow returns the offset of the window that has the fewest other anchors,
// and then is the least common. It also returns an anchor to share, if there is one.
func (d *dictionary) chooseWindow(s *sieve, text string, width int) (chosen int, shared ref) {
	least := math.MaxInt
	for offset := range len(text) - width + 1 {
		key := windowKeyAt(text, offset, width)
		commonness := d.commonnessOf(key)
		*commonness++
		cost, same := int(*commonness), ref(0)
		for at := d.tables.find(&s.anchors, key); at != 0; at = d.anchors.at(at).next {
			if a := d.anchors.at(at); int(a.offset) == offset && int(a.length) == len(text) {
				same = at
			} else {
				cost += math.MaxUint16
			}
		}
		if cost < least {
			least, chosen, shared = cost, offset, same
		}
	}
	return chosen, shared
}

func (s *literalStore) commonnessOf(key uint32) *uint16 {
	return &s.commonness[key%uint32(len(s.commonness))]
}

func (d *dictionary) release(number ref) {
	l := d.literals.at(number)
	if l.uses--; l.uses > 0 {
		return
	}
	text := asText(d.bytesOf(number))
	d.removeAnchor(number, text)
	d.tables.unchain(&d.byText, hashText(text), number, func(r ref) *ref { return &d.literals.at(r).next })
	d.literals.free(number, literalCells(l.length))
}

func (d *dictionary) removeAnchor(number ref, text string) {
	if d.literals.at(number).anchor == 0 {
		d.direct = slices.DeleteFunc(d.direct, func(other ref) bool { return other == number })
		return
	}
	d.anchored--
	which, width := widthOf(len(text))
	for offset := range len(text) - width + 1 {
		*d.commonnessOf(windowKeyAt(text, offset, width))--
	}
	s, at := &d.sieves[which], d.literals.at(number).anchor
	a := d.anchors.at(at)
	if a.members, a.count = a.members^number, a.count-1; a.count > 0 {
		return
	}
	d.tables.unchain(&s.anchors, windowKeyAt(text, int(a.offset), width), at, func(r ref) *ref { return &d.anchors.at(r).next })
	d.anchors.free(at, 1)
	if s.stale++; s.stale > s.anchors.count/2 {
		d.rebuild(s)
	}
}

func (s *sieve) set(key uint32) { s.bits[int(key>>6)&(len(s.bits)-1)] |= 1 << (key & 63) }

func (d *dictionary) rebuild(s *sieve) {
	if s.bits, s.stale = nil, 0; s.anchors.count == 0 {
		return
	}
	words := 16
	for 64*words < int(s.anchors.count)*minSieveBitsPerWindow && words < maxSieveWords {
		words *= 2
	}
	s.bits = make([]uint64, words)
	d.tables.eachKey(&s.anchors, s.set)
}
