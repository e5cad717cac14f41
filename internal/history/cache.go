package history

import (
	"container/list"

	"github.com/tidings/tidings/internal/publication"
)

const eventOverheadBytes = 64

// A cache holds the decoded blocks that were used last, up to a size.
type cache struct {
	freeBytes int
	byFirst   map[uint64]*list.Element
	byUse     list.List
}

type cached struct {
	events []publication.Event
	bytes  int
}

func newCache(sizeBytes int) *cache {
	return &cache{freeBytes: sizeBytes, byFirst: map[uint64]*list.Element{}}
}

func (c *cache) get(first uint64) []publication.Event {
	element := c.byFirst[first]
	if element == nil {
		return nil
	}
	c.byUse.MoveToFront(element)
	return element.Value.(cached).events
}

// add keeps the newest block even if it alone is too large.
func (c *cache) add(events []publication.Event) {
	if c.byFirst[events[0].Position] != nil {
		return
	}
	block := cached{events, sizeOf(events) + cap(events)*eventOverheadBytes}
	c.byFirst[events[0].Position] = c.byUse.PushFront(block)
	for c.freeBytes -= block.bytes; c.freeBytes < 0 && c.byUse.Len() > 1; {
		oldest := c.byUse.Remove(c.byUse.Back()).(cached)
		delete(c.byFirst, oldest.events[0].Position)
		c.freeBytes += oldest.bytes
	}
}
