package broker

import (
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

// complete reads the publications of plain matches, which the state holds as
// positions only. The caller has b.retained read-locked.
func (b *Broker) complete(list *notification.List) error {
	_, err := b.completeWithin(list, usualSharedBytes)
	return err
}

// completeWithin is complete, and returns how much of history the list then keeps in memory.
func (b *Broker) completeWithin(list *notification.List, maxSharedBytes int) (sharedBytes int, err error) {
	briefs := list.Briefs
	positionOf := func(i int) uint64 {
		if briefs[i].Rest != nil {
			return 0
		}
		return briefs[i].Position
	}
	return b.readEvents(len(briefs), maxSharedBytes, positionOf, func(i int, event *publication.Event) { briefs[i].Event = event })
}

// completeEvents is completeWithin for events that have only their positions, or are zero.
func (b *Broker) completeEvents(events []publication.Event, maxSharedBytes int) (sharedBytes int, err error) {
	positionOf := func(i int) uint64 { return events[i].Position }
	return b.readEvents(len(events), maxSharedBytes, positionOf, func(i int, event *publication.Event) { events[i] = *event })
}

// An event of history's keeps its neighbours in memory. So those that are less than
// this part of that are copied, or a few thousand rare matches would take gigabytes.
// So are all that would make one list keep too much.
const leastSharedPart, usualSharedBytes = 16, 2 << 20

// sharesNothing, as a bound on shared bytes, has every event copied. Any other bound lets the first be shared.
const sharesNothing = 0

// readEvents gives each of some items its publication, which must not be changed. The position 0 is for one that needs none.
func (b *Broker) readEvents(
	count, maxSharedBytes int, positionOf func(item int) uint64, set func(item int, event *publication.Event),
) (sharedBytes int, err error) {
	var (
		events []publication.Event
		shared bool
	)
	for item := range count {
		position := positionOf(item)
		if position == 0 {
			continue
		}
		if len(events) == 0 || position-events[0].Position >= uint64(len(events)) {
			var size int
			if events, size, err = b.history.PartFrom(b.healthy, position); err != nil {
				return 0, b.errUnread(err)
			}
			hasRoom := maxSharedBytes != sharesNothing && (sharedBytes == 0 || sharedBytes+size <= maxSharedBytes)
			if shared = hasRoom && fillsBytes(size/leastSharedPart, events, item, count, positionOf); shared {
				sharedBytes += size
			}
		}
		if event := &events[position-events[0].Position]; shared {
			set(item, event)
		} else {
			set(item, new(event.Clone()))
		}
	}
	return sharedBytes, nil
}

// fillsBytes reports whether the items from one on take so many bytes of some events, before any needs others.
func fillsBytes(bytes int, events []publication.Event, item, count int, positionOf func(item int) uint64) bool {
	for ; item < count && bytes > 0; item++ {
		position := positionOf(item)
		if at := position - events[0].Position; at < uint64(len(events)) {
			bytes -= len(events[at].Data) + len(events[at].Origin)
		} else if position != 0 {
			break
		}
	}
	return bytes <= 0
}

func (b *Broker) errUnread(err error) error {
	b.failIfDamaged(err)
	return problem.New(problem.Unavailable, "the journal could not be read: %w", err)
}

// Latest returns the newest retained publication that a plain filter selects and guard passes.
func (b *Broker) Latest(ctx context.Context, filter string, guard func(publication.Event) bool) (event publication.Event, found bool, err error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return event, false, err
	}
	wanted, err := access.ParseFilter(filter)
	if err != nil {
		return event, false, err
	}
	err = b.barrier(ctx)
	for position := b.Stats().Position; err == nil && position > 0; {
		var events []publication.Event
		events, position, err = b.blockBackFrom(ctx, position, wanted.Alternatives())
		for i := len(events) - 1; i >= 0; i-- {
			if data := events[i].Data; wanted.MaySee(data) && caller.Filter().MaySee(data) && guard(events[i]) {
				return events[i], true, nil
			}
		}
	}
	return event, false, err
}

// blockBackFrom returns some retained publications that end at a position, and the position
// before them. It passes over a block whose summary rules it out.
func (b *Broker) blockBackFrom(ctx context.Context, position uint64, filters []*language.Filter) ([]publication.Event, uint64, error) {
	b.retained.RLock()
	defer b.retained.RUnlock()
	first := b.Stats().FirstRetained
	block, closed, found := b.history.BlockAt(position)
	switch {
	case ctx.Err() != nil:
		return nil, 0, errGaveUp(ctx)
	case !found || position < first:
		return nil, 0, nil
	case closed && b.history.Excludes(block, filters):
		return nil, block.First - 1, nil
	}
	const most = 8192
	first = max(first, block.First, position+1-min(position, most))
	events, err := b.history.Between(ctx, first, position)
	if err != nil {
		return nil, 0, b.errUnread(err)
	}
	return events, first - 1, nil
}
