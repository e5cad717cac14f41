package history

import (
	"iter"
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/publication"
)

// One request can have 16 MiB, or millions of publications. But an event takes eventOverheadBytes
// however short it is, and whoever has one keeps all that it points into. So a block has only its
// first publications as events. The rest are in pages, each with its own memory, and are decoded for each read.
const (
	eventOverheadBytes                = 64
	maxDecodedEvents, maxDecodedBytes = 1 << 14, 1 << 20
	pageEvents, pageBytes             = 2048, 256 << 10
)

// A Batch is the publications that one entry has stored.
type Batch struct {
	First        uint64
	Time         int64
	Publications entry.Publish
}

func (b *Batch) last() uint64 { return b.First + uint64(b.Publications.Count) - 1 }

func (b *Batch) events() iter.Seq[publication.Event] { return b.Publications.Events(b.First, b.Time) }

// dataBytes returns the size of the publications, with their origins.
func (b *Batch) dataBytes() (size int) {
	for event := range b.events() {
		size += len(event.Data) + len(event.Origin)
	}
	return size
}

// contents are a block's publications. They only grow, so a copy is safe to read.
type contents struct {
	events []publication.Event
	pages  []Batch
	count  int
	// These are the memory that the events point into, and that of the pages.
	decodedBytes, pagedBytes int
}

func (c *contents) add(b *Batch) {
	all := &b.Publications
	c.count += all.Count
	if len(c.pages) == 0 && c.count <= maxDecodedEvents && c.decodedBytes+len(all.Body) <= maxDecodedBytes {
		c.events, c.decodedBytes = slices.AppendSeq(slices.Grow(c.events, all.Count), b.events()), c.decodedBytes+len(all.Body)
		return
	}
	first := b.First
	for part := range all.Parts(pageEvents, pageBytes) {
		if part.Count < all.Count {
			part.Body = slices.Clone(part.Body)
		}
		c.pages, first = append(c.pages, Batch{first, b.Time, part}), first+uint64(part.Count)
		c.pagedBytes += len(part.Body)
	}
}

func (c *contents) memoryBytes() int {
	const batchBytes = 160
	return c.decodedBytes + cap(c.events)*eventOverheadBytes + c.pagedBytes + cap(c.pages)*batchBytes
}

// from returns at least the publication at a position, and those that are at hand
// after it. It also returns how much memory any of them keeps.
func (c *contents) from(position uint64) (events []publication.Event, keptBytes int) {
	if len(c.pages) == 0 || position < c.pages[0].First {
		return slices.Clip(c.events[position-c.events[0].Position:]), c.decodedBytes + len(c.events)*eventOverheadBytes
	}
	rest := c.pages[sort.Search(len(c.pages), func(i int) bool { return c.pages[i].last() >= position }):]
	for _, page := range rest {
		if len(events)+page.Publications.Count > pageEvents || keptBytes >= pageBytes {
			break
		}
		events, keptBytes = slices.AppendSeq(slices.Grow(events, page.Publications.Count), page.events()), keptBytes+len(page.Publications.Body)
	}
	return events[position-rest[0].First:], keptBytes + len(events)*eventOverheadBytes
}

// data yields every publication.
func (c *contents) data(yield func([]byte) bool) {
	for i := range c.events {
		if !yield(c.events[i].Data) {
			return
		}
	}
	for i := range c.pages {
		for event := range c.pages[i].events() {
			if !yield(event.Data) {
				return
			}
		}
	}
}

// lastThrough returns the position and log time of the last publication by a log time. There must be one.
func (c *contents) lastThrough(logTime int64) publication.Event {
	if i := sort.Search(len(c.pages), func(i int) bool { return c.pages[i].Time > logTime }); i > 0 {
		return publication.Event{Position: c.pages[i-1].last(), Time: c.pages[i-1].Time}
	}
	i := sort.Search(len(c.events), func(i int) bool { return c.events[i].Time > logTime })
	return publication.Event{Position: c.events[i-1].Position, Time: c.events[i-1].Time}
}
