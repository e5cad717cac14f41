package index

import "unsafe"

// A record is a compiled filter, in one block of 16-byte cells:
//
//	header (2 cells) | test | its payload | test | its payload | ...
//
// Operands lie inline, so verifying a filter follows no pointer.
type header struct {
	placement
	tag    uint64
	cells  uint32
	copies uint32 // the number of placements
}

// A placement says where in the tree a filter is. A filter that was routed by
// an "in" list has one for each item; the further ones are blocks of one cell.
type placement struct {
	record   ref
	next     ref
	node     ref
	position uint32 // among the node's entries
}

const (
	cellBytes   = uint32(unsafe.Sizeof(test{}))
	headerCells = uint32(unsafe.Sizeof(header{})) / cellBytes
)

func (x *core) header(record ref) *header { return (*header)(unsafe.Pointer(x.records.at(record))) }

func (x *core) placement(p ref) *placement { return (*placement)(unsafe.Pointer(x.records.at(p))) }

func (h *header) tests() tests {
	return unsafe.Slice((*test)(unsafe.Pointer(h)), h.cells)[headerCells:]
}

// An op is what a test asks of the values in its column.
type op uint8

const (
	opExists op = iota
	opNumber
	opAtLeast
	opAtMost
	opRegexp    // order is a number in the operandTable
	opPredicate // likewise; it reads the publication, and no column
	opRange     // an opAtLeast, with an opAtMost in the next cell
	// From here on a test has a payload, whose length is the lower half of order.
	opText
	opPrefix
	opSuffix
	opContains
	opList
)

// A test holds if some value in its column satisfies it or, if negated, none does.
type test struct {
	order   uint64 // the operand, as in a value
	column  uint32
	rest    int16 // as in a value, and one more or less for a strict bound
	op      op
	negated bool
}

// tests is the rest of a record, from one of its tests onwards.
type tests []test

func (t *test) cells() uint32 {
	switch {
	case t.op < opRange:
		return 1
	case t.op == opRange:
		return 2
	}
	return 1 + (uint32(t.order)+cellBytes-1)/cellBytes
}

func (ts tests) next() tests { return ts[ts[0].cells():] }

func (ts tests) payload() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(ts[1:]))), uint32(ts[0].order))
}

// popularityOf returns the counter of an equality test, or nil for any other.
func (x *core) popularityOf(t *test) *uint32 {
	if t.negated || t.op != opNumber && t.op != opText {
		return nil
	}
	return &x.popularity[hashNumber(t.order+uint64(t.column)*oddB)%uint32(len(x.popularity))]
}

// discard frees a record that is no longer in the tree, and all that only it used.
func (x *core) discard(record ref) {
	h := x.header(record)
	for ts := h.tests(); len(ts) > 0; ts = ts.next() {
		t := &ts[0]
		if count := x.popularityOf(t); count != nil {
			*count--
		}
		if t.op == opRegexp || t.op == opPredicate {
			x.operands.release(t.order)
		}
		if t.op == opRange {
			x.schema.release(ts[1].column)
		}
		if t.column != noColumn {
			x.schema.release(t.column)
		}
	}
	x.records.free(record, h.cells)
}
