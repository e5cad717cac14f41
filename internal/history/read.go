package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/publication"
)

// From returns the publications from a position to the end of its block, or in a
// large block the first of those. They are shared, and must not be changed.
func (h *History) From(ctx context.Context, position uint64) ([]publication.Event, error) {
	events, _, err := h.PartFrom(ctx, position)
	return events, err
}

// PartFrom is From, and also returns how much memory is kept by keeping any of them.
func (h *History) PartFrom(ctx context.Context, position uint64) (events []publication.Event, keptBytes int, err error) {
	held, err := h.read(ctx, position)
	if err == nil {
		events, keptBytes = held.from(position)
	}
	return events, keptBytes, err
}

// ReadAhead brings a position's block into the cache, unless it is so large that it might
// push out the one in use. A failure is left for the next read to meet.
func (h *History) ReadAhead(ctx context.Context, position uint64) {
	if block, _, _ := h.BlockAt(position); block.bytes <= maxLoadingBytes {
		_, _ = h.read(ctx, position)
	}
}

// Between returns the publications from first to last, which must not be changed.
func (h *History) Between(ctx context.Context, first, last uint64) ([]publication.Event, error) {
	return gather(first, last, func(position uint64) (*contents, error) { return h.read(ctx, position) })
}

// InMemory is Between, but returns nil if that would need the journal.
func (h *History) InMemory(first, last uint64) []publication.Event {
	all, _ := gather(first, last, func(position uint64) (*contents, error) {
		_, held, err := h.lookup(position)
		return held, err
	})
	return all
}

func gather(first, last uint64, blockAt func(position uint64) (*contents, error)) (all []publication.Event, _ error) {
	for position := first; position <= last; position = first + uint64(len(all)) {
		held, err := blockAt(position)
		if held == nil {
			return nil, err
		}
		events, _ := held.from(position)
		all = append(all, events[:min(uint64(len(events)), last+1-position)]...)
	}
	return all, nil
}

// One history reads this much from its journal at once, or else one block, and all together twice as much.
// Otherwise every consumer of a backlog could have a block of its own in memory.
const maxLoadingBytes = 8 << 20

// read returns the contents of a position's block.
func (h *History) read(ctx context.Context, position uint64) (*contents, error) {
	block, held, err := h.lookup(position)
	if held != nil || err != nil {
		return held, err
	}
	size := int64(min(block.bytes+int(block.Last+1-block.First)*eventOverheadBytes, maxLoadingBytes))
	if err := h.loading.Acquire(ctx, size); err != nil {
		return nil, err
	}
	defer h.loading.Release(size)
	if _, held, err = h.lookup(position); held != nil || err != nil {
		return held, err // those before it in the queue often want the same block
	}
	if err := h.cache.loading.Acquire(ctx, size); err != nil {
		return nil, err
	}
	defer h.cache.loading.Release(size)
	if held, err = h.load(ctx, block); err == nil {
		h.cache.add(block.First, held)
	}
	return held, err
}

// lookup returns a position's block, and its contents if they are in memory.
func (h *History) lookup(position uint64) (Block, *contents, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := h.find(position)
	switch {
	case i == len(h.blocks) || h.blocks[i].First > position:
		return Block{}, nil, ErrTrimmed
	case h.open && i == len(h.blocks)-1:
		return h.blocks[i], new(h.recent), nil
	default:
		return h.blocks[i], h.cache.get(h.blocks[i].First), nil
	}
}

// load numbers a block's publications, and times them, as applying them did.
func (h *History) load(ctx context.Context, block Block) (*contents, error) {
	count, held := block.Last+1-block.First, new(contents)
	if count <= maxDecodedEvents && block.bytes <= maxDecodedBytes {
		held.events = make([]publication.Event, 0, count)
	}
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
			held.add(&Batch{block.First + uint64(held.count), logTime, *entry.PublicationsOf(opened)})
		}
		return nil
	})
	if err == nil && uint64(held.count) != count {
		err = fmt.Errorf("records %d to %d hold %d publications", block.firstRecord, block.lastRecord, held.count)
	}
	if err != nil {
		return nil, fmt.Errorf("read publications %d to %d: %w", block.First, block.Last, err)
	}
	return held, nil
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
	held, err := h.read(ctx, next.First)
	if err != nil {
		return last, err
	}
	return held.lastThrough(logTime), nil
}
