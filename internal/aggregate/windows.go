// Package aggregate computes count, distinct, sum, avg, min, max and oldest
// over windows in which the first to arrive is the first to leave.
//
// Each value depends only on what is in the window, not on what has passed
// through it, and an arrival or a departure costs the same whatever its size.
package aggregate

import (
	"iter"

	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/ring"
)

// Windows holds publications in the order of their times, and a Window for each
// key that has any. Len and All may be called on a nil one.
//
// Both are in arrays, take a cache line each, and refer to each other by number.
// So a steady stream makes no garbage, and the collector has little to follow:
//
//	ring      oldest  a1  b1  a2  a3  c1  b2  newest
//	                   ◀───────┘◀──┘                   each to the older of its key
//	windows   [a: count 3, newest a3] [b: …] [c: …]
//
// A pointer to an Item or a Window is valid until the next Add or Tidy.
type Windows struct {
	layout *Layout
	ring   ring.Ring[Item]
	// count leaves out the items in the ring that have left their windows.
	count int
	// The last atNewestTime items to come had the time newestTime.
	newestTime   int64
	atNewestTime Number
	// emptied is a window that Tidy is yet to free.
	emptied windowID
	keys    keyTable
}

// New returns windows that hold nothing.
func New(l *Layout) *Windows { return &Windows{layout: l, ring: ring.Of[Item](l.kept)} }

// Len returns the number of items.
func (ws *Windows) Len() int {
	if ws == nil {
		return 0
	}
	return ws.count
}

// Oldest returns the number of the first item. There must be one.
func (ws *Windows) Oldest() Number { return ws.ring.First() }

// Item returns the item with a number.
func (ws *Windows) Item(n Number) *Item { return ws.ring.At(n) }

// Variables returns as many of an item's variables as its layout keeps.
func (ws *Windows) Variables(n Number) []publication.Value { return ws.ring.Row(n) }

// WindowOf returns the window of an item that has not left.
func (ws *Windows) WindowOf(n Number) *Window { return ws.keys.window(ws.Item(n).window) }

// All yields the items' numbers, oldest first.
func (ws *Windows) All() iter.Seq[Number] {
	return func(yield func(Number) bool) {
		if ws == nil {
			return
		}
		for n := ws.ring.First(); n != ws.ring.End(); n++ {
			if ws.Item(n).window != noWindow && !yield(n) {
				return
			}
		}
	}
}

// Add appends an item with a time that is no earlier than any other's. The caller
// fills in the rest of it. A window whose Count is then 1 is new.
func (ws *Windows) Add(key *Key, time int64, variables []publication.Value) (*Item, *Window) {
	n := ws.ring.Push(variables)
	if time != ws.newestTime {
		ws.newestTime, ws.atNewestTime = time, 0
	}
	item, w := ws.Item(n), ws.keys.windowFor(key)
	if distance := n - w.newest; distance <= ws.atNewestTime && w.count > 0 {
		ws.Item(w.newest).toTwin = distance
	}
	item.Time, item.window, item.older = time, w.id, w.newest
	w.newest = n
	ws.atNewestTime++
	ws.count++
	ws.addTo(w, item, variables)
	return item, w
}

// Twin returns the next item in n's window, if that has the same time.
func (ws *Windows) Twin(n Number) (_ Number, found bool) {
	distance := ws.Item(n).toTwin
	return n + distance, distance != 0
}

// Leave takes an item out of its window, of which it is the oldest. Both can still
// be read until Tidy, which must come before anything leaves another window.
func (ws *Windows) Leave(n Number, w *Window) {
	if ws.removeFrom(w, n); w.count == 0 {
		ws.emptied = w.id
	}
	ws.Item(n).window = noWindow
	ws.count--
}

// Tidy frees what has left. The oldest item must have.
func (ws *Windows) Tidy() {
	for more := true; more; more = ws.ring.Len() > ws.count && ws.Item(ws.ring.First()).window == noWindow {
		ws.ring.Pop()
	}
	if ws.emptied != noWindow {
		ws.keys.free(ws.emptied)
		ws.emptied = noWindow
	}
	// Compacting visits every item, so it waits until the unused windows are many beside them.
	const spareWindows = 2
	if ws.keys.unused > ws.keys.used()+ws.count/2+spareWindows {
		ws.compactWindows()
	}
}

func (ws *Windows) compactWindows() {
	moved := ws.keys.compact()
	for n := range ws.All() {
		ws.Item(n).window = moved[ws.Item(n).window]
	}
}

// Newest fills dst with the numbers of a window's last items, oldest first. It may
// be as long as the window, or 1 for one that has just emptied.
func (ws *Windows) Newest(w *Window, dst []Number) {
	for i, n := len(dst)-1, w.newest; i >= 0; i, n = i-1, ws.Item(n).older {
		dst[i] = n
	}
}

// Seldom do more than fetchedItems leave between two arrivals.
const fetchedItems = 4

// FetchEnds brings into the processor's cache the places where items come and go, and the next new window.
func (ws *Windows) FetchEnds() {
	const bucketBytes = 128
	if ws.count > 0 {
		ws.ring.FetchEnds(fetchedItems)
		prefetch.Slice(ws.keys.buckets, bucketBytes)
		ws.keys.fetch(ws.keys.firstUnused)
	}
}

// FetchLeaving does so for the windows of the first few items before a time, some while after
// FetchEnds, and for the start of each lent body, which is about to be overwritten.
func (ws *Windows) FetchLeaving(before int64) {
	const lentBytes = 256
	for i := range Number(min(ws.ring.Len(), fetchedItems)) {
		item := ws.Item(ws.ring.First() + i)
		if item.Time >= before {
			return
		}
		if ws.keys.fetch(item.window); item.Lent {
			prefetch.Slice(item.Body().Bytes, lentBytes)
		}
	}
}

// FetchWindow does so for the window that a key is likeliest to have.
func (ws *Windows) FetchWindow(key *Key) {
	if ws.count > 0 {
		ws.keys.fetch(*ws.keys.bucket(key.hash))
	}
}
