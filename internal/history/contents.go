package history

import (
	"iter"
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/publication"
)

// An event takes eventOverheadBytes however short it is, and one request can have
// millions. So a block has only so many as events. The rest stay as they were
// stored, in pages, and are decoded for each read.
const (
	eventOverheadBytes = 64
	maxDecodedEvents   = 1 << 17
	// maxOpenEvents is for a block that may stay open, as that is outside the cache's bound.
	maxOpenEvents = 1 << 14
	pageEvents    = 2048
	// lengthsBytes is the least that a stored publication has beside its data and origin.
	lengthsBytes = 2
)

// A Batch is the publications that one entry has stored.
type Batch struct {
	First        uint64
	Time         int64
	Publications entry.Publish
}

func (b *Batch) last() uint64 { return b.First + uint64(b.Publications.Count) - 1 }

func (b *Batch) events() iter.Seq[publication.Event] { return b.Publications.Events(b.First, b.Time) }

// contents are a block's publications. They only grow, so a copy is safe to read.
type contents struct {
	events []publication.Event
	pages  []Batch
	// dataBytes is the size of all the publications, with their origins.
	dataBytes int
	count     int
}

func (c *contents) add(b *Batch) {
	most := maxOpenEvents
	if c.dataBytes+len(b.Publications.Body)-lengthsBytes*b.Publications.Count >= blockBytes {
		most = maxDecodedEvents
	}
	if c.count += b.Publications.Count; c.count <= most && len(c.pages) == 0 {
		c.events = slices.Grow(c.events, b.Publications.Count)
		for event := range b.events() {
			c.events, c.dataBytes = append(c.events, event), c.dataBytes+len(event.Data)+len(event.Origin)
		}
		return
	}
	for event := range b.events() {
		c.dataBytes += len(event.Data) + len(event.Origin)
	}
	first := b.First
	for part := range b.Publications.Parts(pageEvents) {
		c.pages, first = append(c.pages, Batch{first, b.Time, part}), first+uint64(part.Count)
	}
}

func (c *contents) memoryBytes() int {
	const pageBytes = 160
	return c.dataBytes + cap(c.events)*eventOverheadBytes + (c.count-len(c.events))*lengthsBytes + cap(c.pages)*pageBytes
}

// from returns at least the publication at a position, and those that are at hand after it.
func (c *contents) from(position uint64) []publication.Event {
	if len(c.pages) == 0 || position < c.pages[0].First {
		return slices.Clip(c.events[position-c.events[0].Position:])
	}
	i := sort.Search(len(c.pages), func(i int) bool { return c.pages[i].last() >= position })
	first, events := c.pages[i].First, make([]publication.Event, 0, pageEvents)
	for ; i < len(c.pages) && len(events)+c.pages[i].Publications.Count <= pageEvents; i++ {
		events = slices.AppendSeq(events, c.pages[i].events())
	}
	return events[position-first:]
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
