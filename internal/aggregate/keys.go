package aggregate

import (
	"hash/maphash"
	"math/bits"

	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
)

// A Key names a window. The zero value is ready for Layout.SetKey.
type Key struct {
	short shortKey
	long  string
	hash  uint32
}

// A shortKey holds the bytes of most keys, which include an IPv4 address, and then
// zeros. Its last byte is their number, or isLong.
type shortKey [19]byte

const (
	maxShortBytes = len(shortKey{}) - 1
	isLong        = 255
)

// keySeed is secret so that publishers cannot craft collisions. No output depends on it.
var keySeed = maphash.MakeSeed()

// SetKey works out the key of a publication with some variables.
func (l *Layout) SetKey(k *Key, variables []publication.Value) {
	bytes := k.short[:0:maxShortBytes]
	for _, v := range l.per {
		bytes = variables[v].AppendKey(bytes)
	}
	if k.short[maxShortBytes] = byte(len(bytes)); len(bytes) > maxShortBytes {
		k.short, k.long = shortKey{maxShortBytes: isLong}, string(bytes)
	}
	k.hash = uint32(maphash.Bytes(keySeed, bytes))
}

// KeyBytes returns the size of a window's key, as publication.Value.AppendKey writes it.
func (ws *Windows) KeyBytes(w *Window) int {
	if size := w.key[maxShortBytes]; size != isLong {
		return int(size)
	}
	return len(ws.keys.annex(w).longKey)
}

// A windowID is one more than a window's index.
type windowID uint32

const noWindow windowID = 0

// A keyTable finds windows by the hashes of their keys. Those in one bucket are
// chained through next, as the unused ones are.
type keyTable struct {
	windows []Window
	buckets []windowID // none, or a power of two and at least twice the windows
	// firstUnused begins a chain of so many unused windows.
	firstUnused windowID
	unused      int
	// annexes is in the order of windows, and reaches as far as the last that has needed one.
	annexes []annex
}

func (t *keyTable) window(id windowID) *Window   { return &t.windows[id-1] }
func (t *keyTable) bucket(hash uint32) *windowID { return &t.buckets[hash&uint32(len(t.buckets)-1)] }
func (t *keyTable) used() int                    { return len(t.windows) - t.unused }

func (t *keyTable) fetch(id windowID) { prefetch.Line(t.window(max(id, 1))) }

// annex returns a window's, which is valid until another's is asked for.
func (t *keyTable) annex(w *Window) *annex {
	if missing := int(w.id) - len(t.annexes); missing > 0 {
		t.annexes = append(t.annexes, make([]annex, missing)...)
	}
	return &t.annexes[w.id-1]
}

// windowFor finds or makes the window of a key.
func (t *keyTable) windowFor(k *Key) *Window {
	if len(t.buckets) > 0 {
		for id := *t.bucket(k.hash); id != noWindow; id = t.window(id).next {
			if w := t.window(id); w.hash == k.hash && w.key == k.short && (k.long == "" || t.annex(w).longKey == k.long) {
				return w
			}
		}
	}
	w := t.allocate()
	if w.key, w.hash = k.short, k.hash; k.long != "" {
		t.annex(w).longKey = k.long
	}
	t.link(w)
	return w
}

func (t *keyTable) link(w *Window) {
	first := t.bucket(w.hash)
	w.next, *first = *first, w.id
}

// allocate returns an empty window that is in no bucket.
func (t *keyTable) allocate() *Window {
	if t.unused > 0 {
		w := t.window(t.firstUnused)
		t.firstUnused, t.unused = w.next, t.unused-1
		return w
	}
	if 2*len(t.windows) >= len(t.buckets) {
		t.rehash()
	}
	t.windows = append(t.windows, Window{id: windowID(len(t.windows) + 1)})
	return &t.windows[len(t.windows)-1]
}

// rehash makes room for at least one more window. None may be unused.
func (t *keyTable) rehash() {
	t.buckets = make([]windowID, 2<<bits.Len(uint(len(t.windows))))
	for i := range t.windows {
		t.link(&t.windows[i])
	}
}

// free takes a window that has emptied, and whose sum is therefore 0.
func (t *keyTable) free(id windowID) {
	w := t.window(id)
	before := t.bucket(w.hash)
	for *before != id {
		before = &t.window(*before).next
	}
	if *before = w.next; int(id) <= len(t.annexes) {
		t.annexes[id-1] = annex{}
	}
	w.next, t.firstUnused, t.unused = t.firstUnused, id, t.unused+1
}

// compact gives back the unused windows' memory, and returns the others' new ids by their old.
func (t *keyTable) compact() (moved []windowID) {
	old := *t
	*t, moved = keyTable{windows: make([]Window, 0, t.used())}, make([]windowID, len(old.windows)+1)
	for i, w := range old.windows {
		if w.count == 0 {
			continue
		}
		w.id = windowID(len(t.windows) + 1)
		if t.windows, moved[i+1] = append(t.windows, w), w.id; i < len(old.annexes) {
			*t.annex(&w) = old.annexes[i]
		}
	}
	t.rehash()
	return moved
}
