package history

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/publication"
)

// From returns the publications from a position to the end of its block. They
// are shared, and must not be changed.
func (h *History) From(ctx context.Context, position uint64) ([]publication.Event, error) {
	block, events, err := h.lookup(position)
	if err != nil {
		return nil, err
	}
	if events == nil {
		if events, err = h.load(ctx, block); err != nil {
			return nil, err
		}
		h.cache.add(events)
	}
	return events[position-block.First:], nil
}

// lookup returns a position's block, and its events if they are in memory.
func (h *History) lookup(position uint64) (Block, []publication.Event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := h.find(position)
	switch {
	case i == len(h.blocks) || h.blocks[i].First > position:
		return Block{}, nil, ErrTrimmed
	case h.open && i == len(h.blocks)-1:
		return h.blocks[i], slices.Clip(h.recent), nil
	default:
		return h.blocks[i], h.cache.get(h.blocks[i].First), nil
	}
}

// InMemory returns the publications from first to last, or nil if that would
// need the journal.
func (h *History) InMemory(first, last uint64) (all []publication.Event) {
	for position := first; position <= last; position = first + uint64(len(all)) {
		block, events, _ := h.lookup(position)
		if events == nil {
			return nil
		}
		all = append(all, events[position-block.First:min(last, block.Last)+1-block.First]...)
	}
	return all
}

// load numbers a block's publications, and times them, as applying them did.
func (h *History) load(ctx context.Context, block Block) ([]publication.Event, error) {
	events := make([]publication.Event, 0, block.Last+1-block.First)
	logTime := block.before
	err := h.source.Read(ctx, block.firstRecord, block.lastRecord, func(number uint64, record []byte) error {
		if slices.Contains(block.ignored, Ignored{Record: number}) {
			return nil
		}
		header, entries, err := entry.Split(record)
		if err != nil {
			return fmt.Errorf("record %d: %w", number, err)
		}
		for i, sealed := range entries {
			logTime = header.After(logTime)
			if !sealed.Publishes() || slices.Contains(block.ignored, Ignored{number, i + 1}) {
				continue
			}
			opened, err := sealed.Open()
			if err != nil {
				return fmt.Errorf("record %d: %w", number, err)
			}
			events = slices.AppendSeq(events, entry.PublicationsOf(opened).Events(block.First+uint64(len(events)), logTime))
		}
		return nil
	})
	if err == nil && uint64(len(events)) != block.Last+1-block.First {
		err = fmt.Errorf("records %d to %d hold %d publications", block.firstRecord, block.lastRecord, len(events))
	}
	if err != nil {
		return nil, fmt.Errorf("read publications %d to %d: %w", block.First, block.Last, err)
	}
	return events, nil
}

// LastThrough returns the last publication with a log time up to the given
// one, without its content. Its position is 0 if none is retained.
func (h *History) LastThrough(ctx context.Context, logTime int64) (publication.Event, error) {
	whole, _ := h.LastBefore(logTime + 1)
	last := publication.Event{Position: whole.Last, Time: whole.LastTime}
	next, _, found := h.BlockAt(whole.Last + 1)
	if !found || next.FirstTime > logTime {
		return last, nil
	}
	events, err := h.From(ctx, next.First)
	if err != nil {
		return last, err
	}
	i := sort.Search(len(events), func(i int) bool { return events[i].Time > logTime })
	return publication.Event{Position: events[i-1].Position, Time: events[i-1].Time}, nil
}
