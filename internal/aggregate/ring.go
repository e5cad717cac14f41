package aggregate

import (
	"unsafe"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
)

// A Number counts arrivals. It may wrap, as 2^32 are never held.
type Number uint32

// An Item is a publication in a window.
type Item struct {
	// Time is on the pattern's clock.
	Time, LogTime int64
	Position      uint64

	body           *byte
	size, dataSize uint32
	// addend is what it gave to the first sum.
	addend     uint64
	addendKind addendKind
	window     windowID // noWindow once it has left
	// older is the one before it in its window, if there is one.
	older Number
	// toTwin is how much later the next in its window came, if that has the same time, and otherwise 0.
	toTwin Number
}

// SetBody gives it bytes that never change.
func (x *Item) SetBody(b bodies.Body) {
	x.body, x.size, x.dataSize = unsafe.SliceData(b.Bytes), uint32(len(b.Bytes)), b.DataSize
}

// Body returns what SetBody was given.
func (x *Item) Body() bodies.Body {
	return bodies.Body{Bytes: unsafe.Slice(x.body, x.size), DataSize: x.dataSize}
}

// A ring is a queue of items and their variables. Unless tiny, it is at least a third full.
type ring struct {
	items  []Item              // none, or a power of two
	values []publication.Value // as many for each item
	// first is the oldest, and end the next to come.
	first, end Number
}

func (r *ring) len() int            { return int(r.end - r.first) }
func (r *ring) place(n Number) int  { return int(n & Number(len(r.items)-1)) }
func (r *ring) item(n Number) *Item { return &r.items[r.place(n)] }

func (r *ring) variables(n Number, count int) []publication.Value {
	at := r.place(n) * count
	return r.values[at : at+count : at+count]
}

func (r *ring) push(variables []publication.Value) Number {
	if r.len() == len(r.items) {
		r.resize(max(2*len(r.items), 1), len(variables))
	}
	if len(variables) > 0 {
		copy(r.variables(r.end, len(variables)), variables)
	}
	r.end++
	return r.end - 1
}

func (r *ring) pop(variables int) {
	if r.item(r.first).body = nil; variables > 0 {
		clear(r.variables(r.first, variables))
	}
	if r.first++; 3*r.len() < len(r.items)-1 {
		r.resize(len(r.items)/2, variables)
	}
}

func (r *ring) resize(size, variables int) {
	old := *r
	r.items, r.values = make([]Item, size), make([]publication.Value, size*variables)
	for n := r.first; n != r.end; {
		from, to := old.place(n), r.place(n)
		run := min(int(r.end-n), len(old.items)-from, size-to)
		copy(r.items[to:], old.items[from:from+run])
		copy(r.values[to*variables:], old.values[from*variables:(from+run)*variables])
		n += Number(run)
	}
}

// Seldom do more than fetchedItems leave between two arrivals.
const fetchedItems = 4

func (r *ring) fetchEnds(variables int) {
	const lineBytes = 64
	prefetch.Bytes(r.item(r.first), fetchedItems*lineBytes)
	prefetch.Value(r.item(r.end))
	if variables > 0 {
		prefetch.Bytes(&r.values[r.place(r.first)*variables], fetchedItems*lineBytes)
		prefetch.Bytes(&r.values[r.place(r.end)*variables], lineBytes)
	}
}
