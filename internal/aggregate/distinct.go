package aggregate

import (
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/publication"
)

// Most windows have few values, and a map would be most of their memory.
const mostListed = 8

// A distinct counts each value. It keeps copies, since the publication that
// brought a value may leave before others that have it.
type distinct struct {
	listed []counted
	mapped map[publication.Value]*counted // replaces listed
	// peak is the most values that mapped has had, and still has the memory of.
	peak int
}

type counted struct {
	value publication.Value
	count int
}

func (d *distinct) find(v publication.Value) *counted {
	for i := range d.listed {
		if d.listed[i].value == v {
			return &d.listed[i]
		}
	}
	return d.mapped[v]
}

func (d *distinct) add(v publication.Value) {
	if c := d.find(v); c != nil {
		c.count++
		return
	}
	v = v.Clone()
	if d.mapped == nil && len(d.listed) < mostListed {
		d.listed = append(d.listed, counted{v, 1})
		return
	}
	if d.mapped == nil {
		d.mapped = map[publication.Value]*counted{}
		for _, c := range d.listed {
			d.mapped[c.value] = &c
		}
		d.listed = nil
	}
	d.mapped[v] = &counted{v, 1}
	d.peak = max(d.peak, len(d.mapped))
}

func (d *distinct) remove(v publication.Value) {
	c := d.find(v)
	switch c.count--; {
	case c.count > 0:
	case d.mapped == nil:
		d.listed = slices.DeleteFunc(d.listed, func(c counted) bool { return c.count == 0 })
	default:
		if delete(d.mapped, v); 4*len(d.mapped)+64 < d.peak {
			d.mapped, d.peak = maps.Collect(maps.All(d.mapped)), len(d.mapped)
		}
	}
}

func (d *distinct) value() publication.Value {
	return publication.IntValue(int64(len(d.listed) + len(d.mapped)))
}
