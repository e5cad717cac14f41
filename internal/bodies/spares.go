package bodies

import (
	"unsafe"

	"github.com/tidings/tidings/internal/publication"
)

const (
	// Spares are sorted by size, in steps of sizeStep.
	sizeStep, maxSpareSize = 16, 2048
	// spareBytesEach bounds those of one size, and so all of them to 2 MiB.
	spareBytesEach = 16 << 10
)

// Spares keeps the memory of bodies that nothing needs any more, for later ones. A steady
// stream then makes no garbage, and stays in the processor's cache. It is not safe for
// concurrent use.
type Spares struct {
	bySteps [maxSpareSize/sizeStep + 1][]*byte
}

func stepsOf(size int) int { return (size + sizeStep - 1) / sizeStep }

// Copy is the function of that name, but may overwrite any body that Return was given.
func (s *Spares) Copy(e *publication.Event) Body {
	size := len(e.Data) + len(e.Origin)
	if size > maxSpareSize {
		return Copy(e)
	}
	var bytes []byte
	if list := &s.bySteps[stepsOf(size)]; len(*list) > 0 {
		last := len(*list) - 1
		bytes = unsafe.Slice((*list)[last], size)
		(*list)[last], *list = nil, (*list)[:last]
	} else {
		bytes = make([]byte, stepsOf(size)*sizeStep)[:size:size]
	}
	return copyInto(bytes, e)
}

// Return takes back a body that came from s.Copy. It can be read until the next of those.
func (s *Spares) Return(b Body) {
	size := len(b.Bytes)
	if size > maxSpareSize {
		return
	}
	if list := &s.bySteps[stepsOf(size)]; (len(*list)+1)*stepsOf(size)*sizeStep <= spareBytesEach {
		*list = append(*list, unsafe.SliceData(b.Bytes))
	}
}
