package index

import (
	"unsafe"

	"github.com/tidings/tidings/internal/bytescan"
)

// A literal is text that filters look for inside a value. The value is framed
// by two bytes that UTF-8 never has, so a prefix or a suffix is a literal too:
//
//	value   \xff C:\Windows\cmd.exe \xfe
//	suffix               \cmd.exe   \xfe
//
// A literal that the search needs is early: it is sought in every publication (anchor.go,
// find.go). The others wait until a filter that is being verified asks for them (late.go).
const (
	startMark = "\xff" // as in bytescan
	endMark   = "\xfe"

	maxLiteralBytes = 128
)

// A dictionary holds the literals of one column.
type dictionary struct {
	*literalStore
	column uint32
	// sieves chains those of the tiers that have anchors.
	sieves *bytescan.Sieve
	// direct holds the early literals that have no anchor, and are each searched for: the first
	// few of a width, as that is quicker than a pass, and those of one byte, of which there are few.
	direct []ref
	tiers  [windowWidths]tier
	byText table
}

// A literalStore is the memory that an index's dictionaries share.
type literalStore struct {
	cells  arena[literalCell]
	tables tables
	// tiers has those with anchors, by the tags of their sieves.
	tiers []*tier
	// commonness counts the windows of all literals, by hash. One that many
	// literals have, such as `\windows`, is taken to be common in publications too.
	commonness [1 << 13]uint16
	// frequencies is nil until publications are sampled.
	frequencies *frequencies
}

type literalCell [4]uint32

// A literal heads a block of cells, in which its text follows. Its ref is its number.
type literal struct {
	sameHash        ref
	uses, earlyUses uint32
	sameWindow      ref
	// anchor is what stands for it at its window: itself, or its family.
	anchor ref
	// node is where the root's edge with its key leads. If that has one entry
	// and no branch, record is that entry's, so the search need not go there.
	node, record ref
	// offset is that of its window.
	length, offset uint8
	// measured is one more than its share of sampled publications, in shareUnits, or zero.
	measured uint16
}

const literalHeadBytes = unsafe.Sizeof(literal{})

func literalCells(length uint8) uint32 {
	const size = unsafe.Sizeof(literalCell{})
	return uint32((literalHeadBytes + uintptr(length) + size - 1) / size)
}

func (s *literalStore) at(number ref) *literal { return (*literal)(unsafe.Pointer(s.cells.at(number))) }

func (l *literal) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Add(unsafe.Pointer(l), literalHeadBytes)), l.length)
}

func (l *literal) text() string { return asText(l.bytes()) }

// lookup returns the number of a literal, or zero.
func (d *dictionary) lookup(text string) ref {
	number := d.tables.find(&d.byText, hashText(text))
	for number != 0 && d.at(number).text() != text {
		number = d.at(number).sameHash
	}
	return number
}

// acquire returns the number of a literal, for one more test.
func (d *dictionary) acquire(text string) ref {
	number := d.lookup(text)
	if number == 0 {
		number = d.cells.alloc(literalCells(uint8(len(text))))
		l := d.at(number)
		*l = literal{sameHash: d.tables.replace(&d.byText, hashText(text), number), length: uint8(len(text))}
		copy(l.bytes(), text)
		l.eachWindow(func(_ int, key uint32) { *d.commonnessOf(key)++ })
	}
	d.at(number).uses++
	return number
}

func (d *dictionary) release(number ref) {
	l := d.at(number)
	if l.uses--; l.uses > 0 {
		return
	}
	l.eachWindow(func(_ int, key uint32) { *d.commonnessOf(key)-- })
	d.tables.unchain(&d.byText, hashText(l.text()), number, func(r ref) *ref { return &d.at(r).sameHash })
	d.cells.free(number, literalCells(l.length))
}

func (s *literalStore) commonnessOf(key uint32) *uint16 {
	return &s.commonness[key%uint32(len(s.commonness))]
}

// eachWindow visits the windows at which a literal could be anchored.
func (l *literal) eachWindow(visit func(offset int, key uint32)) {
	if l.length == 1 {
		return
	}
	var padded [maxLiteralBytes + bytescan.Padding]byte
	text, width := padded[:copy(padded[:], l.bytes())], widthOf(tierOf(l.length))
	for offset := range len(text) - width + 1 {
		visit(offset, windowKey(text, offset, width))
	}
}
