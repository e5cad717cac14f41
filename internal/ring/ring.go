// Package ring is a queue in one array, whose items are named by number and have
// a row of values each. A steady stream through it makes no garbage.
package ring

import (
	"unsafe"

	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
)

// A Number counts arrivals. It may wrap, as 2^32 items are never held.
type Number uint32

// A Ring grows and shrinks so that, unless tiny, it is at least a third full.
// A pointer into it is valid until the next Push or Pop.
type Ring[T any] struct {
	items []T // none, or a power of two
	// first is the oldest, and end the next to come.
	first, end Number
	width      int
	values     []publication.Value
}

// Of returns an empty ring with so many values for each item.
func Of[T any](width int) Ring[T] { return Ring[T]{width: width} }

// Len returns the number of items.
func (r *Ring[T]) Len() int { return int(r.end - r.first) }

// Cap returns how many it has room for, which is 0 or a power of two.
func (r *Ring[T]) Cap() int { return len(r.items) }

// First returns the number of the oldest item.
func (r *Ring[T]) First() Number { return r.first }

// End returns the number that the next item will have.
func (r *Ring[T]) End() Number { return r.end }

// Has reports whether a number is that of an item.
func (r *Ring[T]) Has(n Number) bool { return n-r.first < r.end-r.first }

func (r *Ring[T]) place(n Number) int { return int(n & Number(len(r.items)-1)) }

// At returns an item.
func (r *Ring[T]) At(n Number) *T { return &r.items[r.place(n)] }

// Row returns an item's values.
func (r *Ring[T]) Row(n Number) []publication.Value {
	at := r.place(n) * r.width
	return r.values[at : at+r.width : at+r.width]
}

// Push adds a zero item, with as many of the values as fit in its row.
func (r *Ring[T]) Push(values []publication.Value) Number {
	if r.Len() == len(r.items) {
		r.resize(max(2*len(r.items), 1))
	}
	if r.width > 0 {
		row := r.Row(r.end)
		for i := range min(len(row), len(values)) { // for so few, quicker than copy
			row[i] = values[i]
		}
	}
	r.end++
	return r.end - 1
}

// Pop drops the oldest item.
func (r *Ring[T]) Pop() {
	var zero T
	if *r.At(r.first) = zero; r.width > 0 {
		for row := r.Row(r.first); len(row) > 0; row = row[1:] { // for so few, quicker than clear
			row[0] = publication.Value{}
		}
	}
	if r.first++; 3*r.Len() < len(r.items)-1 {
		r.resize(len(r.items) / 2)
	}
}

func (r *Ring[T]) resize(size int) {
	old := *r
	r.items, r.values = make([]T, size), make([]publication.Value, size*r.width)
	for n := r.first; n != r.end; {
		from, to := old.place(n), r.place(n)
		run := min(int(r.end-n), len(old.items)-from, size-to)
		copy(r.items[to:], old.items[from:from+run])
		copy(r.values[to*r.width:], old.values[from*r.width:(from+run)*r.width])
		n += Number(run)
	}
}

// Fetch brings a place into the processor's cache. The ring must not be empty.
func (r *Ring[T]) Fetch(n Number) {
	if prefetch.Value(r.At(n)); r.width > 0 {
		prefetch.Line(&r.Row(n)[0])
	}
}

// FetchEnds does that for so many of the oldest, and the place of the next.
func (r *Ring[T]) FetchEnds(oldest int) {
	first, rowBytes := r.At(r.first), r.width*int(unsafe.Sizeof(publication.Value{}))
	prefetch.Bytes(first, oldest*int(unsafe.Sizeof(*first)))
	prefetch.Value(r.At(r.end))
	if r.width > 0 {
		const mostBytes = 128
		prefetch.Bytes(&r.Row(r.first)[0], min(oldest*rowBytes, mostBytes))
		prefetch.Bytes(&r.Row(r.end)[0], min(rowBytes, mostBytes))
	}
}
