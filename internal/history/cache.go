package history

import (
	"container/list"
	"sync"

	"golang.org/x/sync/semaphore"
)

// A Cache holds the decoded blocks of any number of histories, up to a size. The
// history that has the most gives up the block that it used longest ago.
type Cache struct {
	mu        sync.Mutex
	freeBytes int
	// holders has the parts that are not empty.
	holders map[*cachePart]struct{}
	// summarizers lends working memory, which an idle history then need not keep.
	summarizers sync.Pool
	// loading has room for the blocks that all histories are reading from their journals.
	loading *semaphore.Weighted
}

// NewCache returns an empty cache.
func NewCache(sizeBytes int) *Cache {
	return &Cache{
		freeBytes: sizeBytes, holders: map[*cachePart]struct{}{}, summarizers: sync.Pool{New: func() any { return new(summarizer) }},
		loading: semaphore.NewWeighted(2 * maxLoadingBytes),
	}
}

// A cachePart is one history's blocks.
type cachePart struct {
	*Cache
	bytes   int
	byFirst map[uint64]*list.Element
	byUse   list.List
}

type cached struct {
	*contents
	first uint64
}

func (c *cachePart) get(first uint64) *contents {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.byFirst[first]
	if element == nil {
		return nil
	}
	c.byUse.MoveToFront(element)
	return element.Value.(cached).contents
}

// add keeps the newest block even if it alone is too large.
func (c *cachePart) add(first uint64, block *contents) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byFirst[first] != nil {
		return
	}
	c.byFirst[first], c.holders[c] = c.byUse.PushFront(cached{block, first}), struct{}{}
	for c.bytes, c.freeBytes = c.bytes+block.memoryBytes(), c.freeBytes-block.memoryBytes(); c.freeBytes < 0; {
		var largest *cachePart
		for part := range c.holders {
			if (part != c || c.byUse.Len() > 1) && (largest == nil || part.bytes > largest.bytes) {
				largest = part
			}
		}
		if largest == nil {
			return
		}
		largest.dropOldest()
	}
}

func (c *cachePart) dropOldest() {
	oldest := c.byUse.Remove(c.byUse.Back()).(cached)
	delete(c.byFirst, oldest.first)
	if c.bytes, c.freeBytes = c.bytes-oldest.memoryBytes(), c.freeBytes+oldest.memoryBytes(); c.byUse.Len() == 0 {
		delete(c.holders, c)
	}
}

// Close gives the history's part of the cache back.
func (h *History) Close() {
	h.cache.mu.Lock()
	defer h.cache.mu.Unlock()
	for h.cache.byUse.Len() > 0 {
		h.cache.dropOldest()
	}
}
