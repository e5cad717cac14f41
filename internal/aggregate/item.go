package aggregate

import (
	"unsafe"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/ring"
)

// A Number names an item.
type Number = ring.Number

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
	// The caller sets Lent if it will reuse the body's memory once the item has left.
	Lent   bool
	window windowID // noWindow once it has left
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
