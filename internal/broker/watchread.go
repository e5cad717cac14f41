package broker

import (
	"context"
	"io"
	"sync"

	"github.com/tidings/tidings/internal/state"
)

const (
	watchBatch      = 2048
	watchBatchBytes = 1 << 20
)

// A WatchBatch is some of a watch's notifications.
type WatchBatch = state.WatchBatch

// idleBatches lets a watch that waits hold no memory.
var idleBatches = sync.Pool{New: func() any { return new(WatchBatch) }}

// Next waits for notifications, which are valid until it is called again, and
// returns io.EOF after the end notice. If ctx ends, nothing is lost, and it may be
// called again. Read a batch through Notifications.
func (w *Watch) Next(ctx context.Context) (*WatchBatch, error) {
	if w.latest != nil {
		if err := w.finishSurvey(ctx); err != nil {
			return nil, err
		}
	}
	serving := w.broker.servingNow()
	if w.batch != nil {
		w.memory.Set(0)
	}
	for w.recycleBatch(); serving.Err() == nil; w.recycleBatch() {
		if w.drained || w.lacking > 0 {
			var ready <-chan struct{} = w.ready
			if w.lacking > 0 {
				ready = w.memory.Ask(w.lacking)
			}
			select {
			case <-ready:
			case <-serving.Done():
				return nil, context.Cause(serving)
			case <-ctx.Done():
				return nil, errGaveUp(ctx)
			}
		}
		if w.drained = false; !acquire(ctx, w.broker.watchTurn) {
			return nil, errGaveUp(ctx)
		}
		if _, err := w.readQueue(watchBatch, watchBatchBytes, &w.memory); err != nil {
			return nil, err
		}
		if len(w.batch.Events) > 0 {
			return w.batch, nil
		}
	}
	return nil, context.Cause(serving)
}

func (w *Watch) recycleBatch() {
	if w.batch != nil {
		w.batch.Reset()
		idleBatches.Put(w.batch)
		w.batch = nil
	}
}

// readQueue takes what memory has room for, and adds that to it. It gives up the watches' turn
// as soon as it has been in the state, and returns state.TakenThrough.
func (w *Watch) readQueue(limit, maxBytes int, memory *StreamMemory) (through uint64, err error) {
	b, before, maxSharedBytes := w.broker, memory.Used(), usualSharedBytes
	w.batch = idleBatches.Get().(*WatchBatch)
	b.retained.RLock()
	defer b.retained.RUnlock()
	b.locked(func(s *state.State) {
		select {
		case <-w.ready: // it rang for what is taken now
		default:
		}
		next := s.NextWatchBytes(w.feed)
		room := memory.Room(max(maxBytes, next))
		if room < maxBytes {
			maxSharedBytes = sharesNothing
		}
		if w.lacking = 0; next > room && limit > 0 {
			w.lacking, limit = next, 0
		}
		if s.TakeWatch(w.feed, w.batch, limit, min(room, maxBytes)); len(w.batch.Events) > 0 || w.lacking > 0 {
			memory.Set(before + w.batch.Bytes)
		} else if memory.Set(before); w.feed.Ended() {
			err = io.EOF
		} else {
			err = w.feed.Err()
		}
		through = s.TakenThrough(w.feed)
	})
	<-b.watchTurn
	if w.drained = w.batch.Drained; err != nil {
		return through, err
	}
	sharedBytes, err := b.completeEvents(w.batch.Events, maxSharedBytes)
	memory.Set(before + max(w.batch.Bytes, sharedBytes))
	return through, err
}
