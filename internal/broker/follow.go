package broker

import (
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A Follower is a watch of a plain filter whose reader keeps its place by position,
// and needs no goroutine to wait. It counts among its token's watches but not the
// broker's, so the front end must bound how many it opens.
type Follower struct {
	watch *Watch
	wake  func()
}

// Follow starts on the publications after a position. wake is called when there is
// something to take, under the broker's lock: it must not wait or use the broker.
func (b *Broker) Follow(ctx context.Context, filter string, after uint64, wake func()) (*Follower, error) {
	w, err := b.Watch(ctx, WatchRequest{Filter: filter, From: boundAfter(after), wake: wake})
	if err != nil {
		return nil, err
	}
	return &Follower{w, wake}, nil
}

// Restart goes on with another filter, after a position. After an error, the follower is as it was.
func (f *Follower) Restart(ctx context.Context, filter string, after uint64) error {
	old := f.watch
	w, err := old.broker.Watch(ctx, WatchRequest{Filter: filter, From: boundAfter(after), wake: f.wake, counted: true})
	if err != nil {
		return err
	}
	f.watch, w.uncount, old.uncount = w, old.uncount, nil
	old.Close()
	return nil
}

func boundAfter(position uint64) subscription.Bound {
	return subscription.Bound{Kind: subscription.AtPosition, Value: int64(position + 1)}
}

func (b *Broker) openFollowed(s *state.State, filter subscription.Filter, pattern *language.Pattern, cursor state.Cursor, wake func()) (*Watch, error) {
	if !pattern.Plain() {
		return nil, invalid("only a filter on single publications can be followed")
	}
	feed, err := s.OpenWatch(filter, pattern, cursor)
	if err != nil {
		return nil, err
	}
	b.waiters.followers[feed] = wake
	return &Watch{broker: b, feed: feed}, nil
}

// Followed says where a Take left its Follower.
type Followed struct {
	// Through is a position up to which every match has been taken. It may be less than the last time.
	Through uint64
	// Drained: there is no more until wake is called. Otherwise it may not be called.
	Drained bool
	// Lacking is 0, unless nothing was taken as the next match needs so much room.
	Lacking int
}

// Take passes on up to limit of the matches that are ready, and stops after about maxBytes.
// The notice of a loss goes to gap, in its place among them. Either is valid during its call.
// With a limit of 0, it only learns Through. It takes no more than memory has room for, and adds that to it.
func (f *Follower) Take(
	ctx context.Context, limit, maxBytes int, memory *StreamMemory, each func(*publication.Event), gap func(*notification.Notification),
) (taken Followed, err error) {
	w := f.watch
	if !acquire(ctx, w.broker.watchTurn) {
		return Followed{}, errGaveUp(ctx)
	}
	defer w.recycleBatch()
	if taken.Through, err = w.readQueue(limit, maxBytes, memory); err != nil {
		return Followed{}, err
	}
	notices := w.batch.Notices()
	for i := range w.batch.Events {
		if event := &w.batch.Events[i]; event.Position != 0 {
			taken.Through = max(taken.Through, event.Position)
			each(event)
			continue
		}
		if notices[0].Kind == notification.Gap {
			gap(&notices[0])
		}
		notices = notices[1:]
	}
	taken.Drained, taken.Lacking = w.drained, w.lacking
	return taken, nil
}

// Close ends the follower, and any scan for it.
func (f *Follower) Close() { f.watch.Close() }

// PublicationAt returns the publication at a position, if it is retained and the caller may see it.
func (b *Broker) PublicationAt(ctx context.Context, position uint64) (event publication.Event, found bool, err error) {
	caller, err := access.Require(ctx, access.Watch)
	if err != nil {
		return event, false, err
	}
	b.retained.RLock()
	defer b.retained.RUnlock()
	b.locked(func(s *state.State) {
		trimmed, _ := s.Trimmed()
		found = trimmed < position && position <= s.Position()
	})
	if !found {
		return event, false, nil
	}
	events := []publication.Event{{Position: position}}
	if _, err = b.completeEvents(events, usualSharedBytes); err != nil || !caller.Filter().MaySee(events[0].Data) {
		return event, false, err
	}
	return events[0], true, nil
}
