package state_test

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A reader is the client of a watch.
type reader struct {
	*feed
	node   *node
	watch  *state.Watch
	cursor state.Cursor
	// trimmed is the trimmed position at its start.
	trimmed uint64
	// asleep: its last read found all that there was.
	asleep bool
	// mustCatchUp is what was owed when it last connected, until it hears so.
	mustCatchUp uint64
	caughtUp    bool
}

func (w *world) watch(n *node, filter subscription.Filter, from, until subscription.Bound) *reader {
	w.note("watch from %q until %q %v", from, until, filter)
	r := &reader{feed: w.newFeed(filter, from, until), cursor: n.NewCursor(1, from, until), trimmed: w.trimmed.Position}
	w.readers = append(w.readers, r)
	r.connect(n)
	return r
}

func (r *reader) connect(n *node) {
	watch, err := n.OpenWatch(r.filter, r.pattern, r.cursor)
	must(err)
	r.node, r.watch, r.asleep, r.caughtUp, r.mustCatchUp = n, watch, false, false, uint64(len(r.owed))
}

// reconnect resumes a watch whose node has forgotten it. After a trim the model
// cannot tell what it would get, and so drops it.
func (w *world) reconnect(r *reader, n *node) {
	if r.trimmed != w.trimmed.Position {
		w.readers = slices.DeleteFunc(w.readers, func(other *reader) bool { return other == r })
		return
	}
	w.note("resume after seq %d the watch of %v", r.acked, r.filter)
	w.seen["resumed watch"]++
	r.connect(n)
}

func (w *world) closeWatch(r *reader) {
	r.node.CloseWatch(r.watch)
	w.readers = slices.DeleteFunc(w.readers, func(other *reader) bool { return other == r })
}

func (w *world) read(r *reader, limit int) []notification.Notification {
	r.node.collect()
	batch := r.node.ReadWatch(r.watch, limit, 1<<30)
	w.note("read %d after seq %d from the watch of %v", len(batch), r.acked, r.filter)
	if len(batch) > 0 && r.asleep && !r.node.wokenWatches[r.watch] {
		failf("a watch has something, and was not woken")
	}
	r.asleep = len(batch) < limit
	delete(r.node.wokenWatches, r.watch)
	r.node.fill(batch)
	for i := range batch {
		n := &batch[i]
		if n.Kind != notification.CaughtUp {
			r.acked = r.receive(n, r.acked, math.MaxUint64)
		} else if r.caughtUp || r.acked < r.mustCatchUp {
			failf("caught up after seq %d of %d, and had before: %t", r.acked, r.mustCatchUp, r.caughtUp)
		} else {
			r.caughtUp = true
		}
		var err error
		r.cursor, err = state.ParseCursor(n.Cursor)
		must(err)
	}
	return batch
}

// readAll reads until a watch has had all that it is owed.
func (w *world) readAll(r *reader) (all []notification.Notification) {
	for {
		r.node.scanAll()
		batch := w.read(r, 1000)
		if all = append(all, batch...); len(batch) == 0 && !r.node.scan() {
			break
		}
	}
	if r.endedAt != w.now && (r.acked != uint64(len(r.owed)) || r.watch.Ended() != (r.endedAt != 0) || !r.caughtUp && r.endedAt == 0) {
		failf("a watch stops at seq %d of %d; ended: %t, caught up: %t", r.acked, len(r.owed), r.watch.Ended(), r.caughtUp)
	}
	return all
}
