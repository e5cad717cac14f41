package aggregate

import (
	"hash/maphash"
	"slices"

	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/ring"
)

// Most windows have few values, and a table would be most of their memory.
const mostListed = 8

// A distinct numbers its arrivals, and knows the latest of each value: the value
// leaves when that one does. It keeps that arrival's text and not a copy.
type distinct struct {
	listed []latest    // by arrival
	hashed *valueTable // replaces listed
	// The numbers may wrap, as a window never has 2^32 items.
	added, removed uint32
}

type latest struct {
	value   publication.Value
	arrival uint32
}

func (d *distinct) add(v publication.Value) {
	if d.added++; d.hashed == nil {
		d.listed = slices.DeleteFunc(d.listed, func(l latest) bool { return l.value == v })
		if len(d.listed) < mostListed {
			d.listed = append(d.listed, latest{v, d.added})
			return
		}
		d.hashed = &valueTable{arrivals: ring.Of[hashedArrival](1)}
		for _, l := range d.listed {
			d.hashed.add(l.value, l.arrival)
		}
		d.listed = nil
	}
	d.hashed.add(v, d.added)
}

func (d *distinct) remove(publication.Value) {
	if d.removed++; d.hashed != nil {
		d.hashed.remove(d.removed)
	} else if d.listed[0].arrival == d.removed {
		d.listed = slices.Delete(d.listed, 0, 1)
	}
}

func (d *distinct) value() publication.Value {
	if d.hashed != nil {
		return publication.IntValue(int64(d.hashed.count))
	}
	return publication.IntValue(int64(len(d.listed)))
}

// A valueTable finds the latest arrival of a value, by linear probing. Unlike a built-in
// map it knows what leaves next, so in a large window only an arrival waits for memory.
type valueTable struct {
	arrivals ring.Ring[hashedArrival] // each with its value
	places   []valuePlace             // two for each place in the ring
	count    int
}

type hashedArrival struct{ hash, arrival uint32 }

type valuePlace struct {
	hash   uint32 // 0 in an empty place
	latest ring.Number
}

func (t *valueTable) home(hash uint32) int { return int(hash>>1) & (len(t.places) - 1) }
func (t *valueTable) after(i int) int      { return (i + 1) & (len(t.places) - 1) }

func (t *valueTable) add(v publication.Value, arrival uint32) {
	n, hash := t.arrivals.Push([]publication.Value{v}), uint32(maphash.Comparable(keySeed, v))|1
	*t.arrivals.At(n) = hashedArrival{hash, arrival}
	t.followRing()
	i := t.home(hash)
	for t.places[i].hash != 0 && (t.places[i].hash != hash || t.arrivals.Row(t.places[i].latest)[0] != v) {
		i = t.after(i)
	}
	if t.places[i].hash == 0 {
		t.count++
	}
	t.places[i] = valuePlace{hash, n}
}

// remove is given the oldest arrival, which the table may never have had.
func (t *valueTable) remove(arrival uint32) {
	const fetchedAhead = 4
	n := t.arrivals.First()
	oldest := *t.arrivals.At(n)
	if oldest.arrival != arrival {
		return
	}
	prefetch.Line(&t.places[t.home(t.arrivals.At(n+fetchedAhead).hash)])
	for i := t.home(oldest.hash); t.places[i].hash != 0; i = t.after(i) {
		if t.places[i].latest == n {
			t.vacate(i)
			break
		}
	}
	t.arrivals.Pop()
	t.followRing()
}

// vacate empties a place, and moves back those that had probed past it.
func (t *valueTable) vacate(gap int) {
	mask := len(t.places) - 1
	for i := t.after(gap); t.places[i].hash != 0; i = t.after(i) {
		if (i-t.home(t.places[i].hash))&mask >= (i-gap)&mask {
			t.places[gap], gap = t.places[i], i
		}
	}
	t.places[gap] = valuePlace{}
	t.count--
}

// followRing resizes the table if the ring has been resized.
func (t *valueTable) followRing() {
	if len(t.places) == 2*t.arrivals.Cap() {
		return
	}
	old := t.places
	t.places = make([]valuePlace, 2*t.arrivals.Cap())
	for _, p := range old {
		if p.hash != 0 {
			i := t.home(p.hash)
			for t.places[i].hash != 0 {
				i = t.after(i)
			}
			t.places[i] = p
		}
	}
}
