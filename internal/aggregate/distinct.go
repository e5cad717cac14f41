package aggregate

import (
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/publication"
)

// Most windows have few values, and a map would be most of their memory.
const mostListed = 8

// A distinct numbers its arrivals, and knows the latest of each value: the value
// leaves when that one does. It keeps that arrival's text and not a copy, since
// assigning to a map replaces the key too.
type distinct struct {
	listed []latest
	mapped map[publication.Value]uint32 // replaces listed
	// The numbers may wrap, as a window never has 2^32 items.
	added, removed uint32
	// peak is the most values that mapped has had, and still has the memory of.
	peak int
}

type latest struct {
	value   publication.Value
	arrival uint32
}

func (d *distinct) add(v publication.Value) {
	if d.added++; d.mapped == nil {
		d.listed = slices.DeleteFunc(d.listed, func(l latest) bool { return l.value == v })
		if len(d.listed) < mostListed {
			d.listed = append(d.listed, latest{v, d.added})
			return
		}
		d.mapped = map[publication.Value]uint32{}
		for _, l := range d.listed {
			d.mapped[l.value] = l.arrival
		}
		d.listed = nil
	}
	d.mapped[v] = d.added
	d.peak = max(d.peak, len(d.mapped))
}

func (d *distinct) remove(v publication.Value) {
	switch d.removed++; {
	case d.mapped == nil:
		d.listed = slices.DeleteFunc(d.listed, func(l latest) bool { return l.arrival == d.removed })
	case d.mapped[v] == d.removed:
		if delete(d.mapped, v); 4*len(d.mapped)+64 < d.peak {
			d.mapped, d.peak = maps.Collect(maps.All(d.mapped)), len(d.mapped)
		}
	}
}

func (d *distinct) value() publication.Value {
	return publication.IntValue(int64(len(d.listed) + len(d.mapped)))
}
