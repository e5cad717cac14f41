package correlate

import (
	"sync"

	"github.com/tidings/tidings/internal/aggregate"
)

// A window is one key's publications. It exists while it has any.
type window struct {
	hash    uint64
	keyRoom [23]byte // most keys need no more
	holds   bool
	key     []byte
	next    *window // another with the same hash
	aggregate.Window[*entry]
}

var spareWindows = sync.Pool{New: func() any { return new(window) }}

// free offers for reuse a window that nothing refers to.
func (w *window) free() {
	*w = window{}
	spareWindows.Put(w)
}

// windowFor returns the window of a key and its hash, and whether it had to be made.
func (s *source) windowFor(key []byte, h uint64) (_ *window, made bool) {
	first := s.windows.find(h)
	for w := first; w != nil; w = w.next {
		if string(w.key) == string(key) {
			return w, false
		}
	}
	w := spareWindows.Get().(*window)
	w.hash, w.key = h, append(w.keyRoom[:0], key...)
	if first == nil {
		s.windows.insert(h, w)
	} else {
		w.next, first.next = first.next, w
	}
	return w, true
}

func (s *source) removeWindow(w *window) {
	before := s.windows.find(w.hash)
	if before == w {
		if s.windows.remove(w.hash); w.next != nil {
			s.windows.insert(w.hash, w.next)
		}
		return
	}
	for before.next != w {
		before = before.next
	}
	before.next = w.next
}
