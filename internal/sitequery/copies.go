package sitequery

import (
	"encoding/binary"

	"github.com/tidings/tidings/internal/origin"
)

// maxCopiesBytes is enough for over a million copies.
const maxCopiesBytes = 8 << 20

// copies remembers the forwarded publications that a query has given from this space's
// journal, so that it can leave them out when their own site gives them too.
//
// Each site's come in that site's order, and so do its answers, so a list of differences
// is merged with the answers in one pass. A copy is known by its time as well as its
// position, since a restored site uses positions again.
type copies struct {
	bySite map[string]*copyList
	count  uint64
	bytes  int
}

type place struct {
	time     int64
	position uint64
}

func (p place) before(other place) bool {
	return p.time < other.time || p.time == other.time && p.position < other.position
}

type copyList struct {
	differences []byte
	added, read place
}

func (c *copies) full() bool { return c.bytes >= maxCopiesBytes }

func (c *copies) add(s origin.Source) {
	list := c.bySite[s.Site]
	if list == nil {
		if list = new(copyList); c.bySite == nil {
			c.bySite = map[string]*copyList{}
		}
		c.bySite[s.Site] = list
		c.bytes += 128 + len(s.Site)
	}
	size := len(list.differences)
	list.differences = binary.AppendVarint(binary.AppendVarint(list.differences, s.Time-list.added.time), int64(s.Position-list.added.position))
	list.added = place{s.Time, s.Position}
	c.count, c.bytes = c.count+1, c.bytes+len(list.differences)-size
}

// has must be asked about each site's publications in their order.
func (c *copies) has(s origin.Source) bool {
	list, wanted := c.bySite[s.Site], place{s.Time, s.Position}
	if list == nil {
		return false
	}
	for list.read.before(wanted) && len(list.differences) > 0 {
		nanos, first := binary.Varint(list.differences)
		positions, second := binary.Varint(list.differences[first:])
		list.read = place{list.read.time + nanos, list.read.position + uint64(positions)}
		list.differences = list.differences[first+second:]
	}
	return list.read == wanted
}
