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
func (b *Broker) complete(list *notification.List) (err error) {
	reader := eventReader{broker: b}
	for i := range list.Briefs {
		if brief := &list.Briefs[i]; brief.Rest == nil {
			if brief.Event, err = reader.at(brief.Position); err != nil {
				return err
			}
		}
	}
	return nil
}

// An eventReader keeps the block of history that it read last.
type eventReader struct {
	broker *Broker
	block  []publication.Event
	first  uint64
	// readBytes counts the blocks that it has read.
	readBytes int
}

// An event of history's keeps its whole block in memory. So those of further blocks are
// copied, or a few thousand rare matches would take gigabytes.
const maxSharedBytes = 8 << 20

// at returns a publication, which must not be changed.
func (r *eventReader) at(position uint64) (*publication.Event, error) {
	if position-r.first >= uint64(len(r.block)) {
		events, err := r.broker.history.From(r.broker.healthy, position)
		if err != nil {
			return nil, r.broker.errUnread(err)
		}
		block, _, _ := r.broker.history.BlockAt(position)
		r.block, r.first, r.readBytes = events, position, r.readBytes+block.MemoryBytes()
	}
	event := &r.block[position-r.first]
	if r.readBytes > maxSharedBytes {
		event = new(event.Clone())
	}
	return event, nil
}

// fill completes an event that has only its position.
func (r *eventReader) fill(event *publication.Event) error {
	read, err := r.at(event.Position)
	if err == nil {
		*event = *read
	}
	return err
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

// blockBackFrom returns the retained publications of the block that holds a
// position, unless its summary rules them out, and the position before it.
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
	events, err := b.history.From(ctx, max(block.First, first))
	if err != nil {
		return nil, 0, b.errUnread(err)
	}
	return events, block.First - 1, nil
}
