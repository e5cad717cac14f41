package index

import (
	"slices"
	"unsafe"
)

// A record is a compiled filter, in one block of 16-byte cells:
//
//	header (2 cells) | test | its payload | test | its payload | ...
//
// Operands lie inline, so verifying a filter follows no pointer. So do groups:
//
//	opGroup | opRow | the row's tests | opRow | the row's tests | ...
type header struct {
	placement
	tag    uint64
	cells  uint32
	copies uint32 // the number of placements, which is 0 if it has leads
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
	opShortText // an opText that needs no payload
	opAtLeast
	opAtMost
	opLiteral     // order names a literal in the column's dictionary
	opLateLiteral // order is an item for such a literal, which the column may lack: see late.go
	opExpression  // order is a number in the operandTable
	opPredicate   // likewise; it reads the publication, and no column
	opRead        // always holds, once the reading that fills its column has been computed
	opLead        // follows a lead's tests; order is the filter's record, and then its next lead
	opRange       // an opAtLeast, with an opAtMost in the next cell
	// From here on a test has a payload, whose length is the lower half of order.
	opText
	opPrefix
	opSuffix
	opContains
	opTopic
	opList
	opLiterals
	opLateLiterals
	opGroup // the payload is opRows, of which one must hold
	opRow   // the payload is tests, which must all hold
)

// A test holds if some value in its column satisfies it or, if negated, none does.
type test struct {
	order   uint64 // the operand, as in a value
	rest    int16  // as in a value, and one more or less for a strict bound
	op      op
	negated bool
	column  uint32
}

// maxShortText is what fits in place of order and rest, before a byte for its length.
const maxShortText = 9

func (t *test) operandBytes() *[maxShortText + 1]byte {
	return (*[maxShortText + 1]byte)(unsafe.Pointer(t))
}

func shortTextTest(text string, negated bool) test {
	t := test{op: opShortText, negated: negated}
	t.operandBytes()[maxShortText] = byte(copy(t.operandBytes()[:], text))
	return t
}

func (t *test) shortText() string { return asText(t.operandBytes()[:t.operandBytes()[maxShortText]]) }

func (t *test) isEquality() bool { return t.op == opNumber || t.op == opText || t.op == opShortText }

// wanted returns the order and the rest of the value that an equality asks for.
func (t *test) wanted() (order uint64, rest int16) {
	if t.op == opShortText {
		return textOrder(t.shortText()), 0
	}
	return t.order, t.rest
}

func (t *test) isLate() bool { return t.op == opLateLiteral || t.op == opLateLiterals }

// isImplied reports whether a test holds wherever its record is reached: a literal's if every way there takes an
// edge for it, and a group's if every lead has a whole row of it. Only other such tests follow one.
func (t *test) isImplied() bool { return t.rest != 0 && impliableOps.has(t.op) }

// An opSet has a bit for each of some ops.
type opSet uint32

const impliableOps opSet = 1<<opLiteral | 1<<opLiterals | 1<<opGroup

func (s opSet) has(o op) bool { return s>>(o%32)&1 != 0 }

// isOpaque reports whether a test can hold with nothing in its column, and so is of no use to the search.
func (t *test) isOpaque() bool { return t.negated || t.column == noColumn || t.isLate() }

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

// inner returns the payload of an opGroup or an opRow.
func (ts tests) inner() tests { return ts[1:ts[0].cells()] }

// eachRow visits the rows of the first test, which is a group.
func (ts tests) eachRow(visit func(row tests)) {
	for rows := ts.inner(); len(rows) > 0; rows = rows.next() {
		visit(rows.inner())
	}
}

func (ts tests) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(ts))), uint32(len(ts))*cellBytes)
}

// setImplied marks the first test, and moves it behind the others.
func (ts tests) setImplied() {
	ts[0].rest = 1
	implied := slices.Clone(ts[:ts[0].cells()])
	copy(ts[copy(ts, ts[len(implied):]):], implied)
}

func (ts tests) count() (count int) {
	for ; len(ts) > 0; ts = ts.next() {
		count++
	}
	return count
}

// eachLiteral visits the literals of the first test, if it has any.
func (ts tests) eachLiteral(visit func(number ref)) {
	switch ts[0].op {
	case opLiteral:
		visit(literalNumber(ts[0].order))
	case opLateLiteral, opLateLiterals:
		for _, item := range ts[0].lateItems() {
			visit(ref(item.Number))
		}
	case opLiterals:
		for l, i := ts.list(), 0; i < l.len; i++ {
			visit(l.literal(i))
		}
	}
}

// newRecord returns a record with room for its tests, which is not yet in the tree.
func (x *core) newRecord(tag uint64, testCells uint32) *header {
	record := x.records.alloc(headerCells + testCells)
	h := x.header(record)
	*h = header{placement: placement{record: record}, tag: tag, cells: headerCells + testCells, copies: 1}
	return h
}

// popularityOf returns the counter of an equality test, or nil for any other.
func (x *core) popularityOf(t *test) *uint32 {
	if t.negated || !t.isEquality() {
		return nil
	}
	order, _ := t.wanted()
	return &x.popularity[hashNumber(order+uint64(t.column)*oddB)%uint32(len(x.popularity))]
}

// discard frees a record that is no longer in the tree, and all that only it used.
func (x *core) discard(record ref) {
	h := x.header(record)
	for ts := h.tests(); len(ts) > 0; ts = ts.next() {
		if count := x.popularityOf(&ts[0]); count != nil {
			*count--
		}
	}
	x.release(h.tests())
	x.records.free(record, h.cells)
	x.recordCount--
}

func (x *core) release(ts tests) {
	for ; len(ts) > 0; ts = ts.next() {
		t := &ts[0]
		switch t.op {
		case opExpression, opPredicate:
			x.operands.release(t.order)
		case opLiteral, opLiterals:
			ts.eachLiteral(x.schema.dictionaryOf(t.column).stopSeeking)
			fallthrough
		case opLateLiteral, opLateLiterals:
			ts.eachLiteral(x.schema.dictionaryOf(t.column).release)
		case opRange:
			x.schema.release(ts[1].column)
		case opGroup, opRow:
			x.release(ts.inner())
		}
		if t.column != noColumn {
			x.schema.release(t.column)
		}
	}
}
