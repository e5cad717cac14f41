package state

import (
	"encoding/base64"
	"iter"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
)

const (
	watchName = "watch"
	// envelopeBytes is about what a notification takes besides its publications.
	envelopeBytes = 400
)

// A WatchBatch is what a watch has taken from the state. One publication can go
// to thousands of watches, so a plain match is taken as a position alone, and
// becomes a notification outside the lock.
type WatchBatch struct {
	// Events has an element for each notification. That of a plain match has a
	// position, and its taker fills in the rest. Any other is zero.
	Events []publication.Event
	// Bytes estimates the size of the notifications.
	Bytes int
	// Drained: until the watch is woken, it has no more to take or to tell.
	Drained bool

	id string
	// cursor stands before the first notification.
	cursor Cursor
	others []notification.Notification
}

// Reset empties a batch, and keeps its memory.
func (b *WatchBatch) Reset() {
	clear(b.Events)
	clear(b.others)
	*b = WatchBatch{Events: b.Events[:0], others: b.others[:0]}
}

// TakeWatch moves a watch's next notifications into an empty batch: at most limit,
// and beyond the first no more than fit in maxBytes. Wakeups.Watches says when there are more.
func (s *State) TakeWatch(w *Watch, b *WatchBatch, limit, maxBytes int) {
	sub := w.sub
	w.woken, b.id, b.cursor = false, w.id, w.cursor
	for !b.Drained && len(b.Events) < limit && b.Bytes < maxBytes {
		switch at := w.caughtUpAt; {
		case at.Time != 0 && sub.acked >= w.caughtUpAfter:
			w.caughtUpAt = feed.Point{}
			b.addOther(w, &notification.Notification{Subscription: watchName, Kind: notification.CaughtUp, Position: at.Position, Time: at.Time})
		case !s.deliverable(sub, sub.acked):
			b.Drained = true
		case len(b.Events) > 0 && b.Bytes+s.NextWatchBytes(w) > maxBytes:
			maxBytes = 0
		case sub.hole == nil && sub.itemAt(sub.acked+1).Notice == nil:
			s.takePlain(w, b, limit, maxBytes)
		default:
			var (
				brief notification.Brief
				n     notification.Notification
			)
			b.Bytes += sub.describe(&brief, sub.acked)
			if brief.Expand(&n, nil); sub.hole != nil {
				// The gap is for all that is trimmed, so resuming must not give another.
				n.Position, n.Time = s.trimmed.Position, s.trimmed.Time
			}
			s.acknowledge(sub, n.Seq)
			b.addOther(w, &n)
		}
	}
	w.demand.waiting = b.Drained
	b.Drained = b.Drained && !w.Ended() && w.err == nil
	s.markRead(&w.demand)
	s.askForScan(sub)
}

// NextWatchBytes returns about the size of the next notification that a watch has queued, or 0 if it has none.
func (s *State) NextWatchBytes(w *Watch) int {
	switch sub := w.sub; {
	case !s.deliverable(sub, sub.acked):
		return 0
	case sub.inHole(sub.acked):
		return envelopeBytes
	default:
		return envelopeBytes + int(sub.itemAt(sub.acked+1).Size)
	}
}

// TakenThrough returns a position up to which a plain watch has nothing left to take, or 0 if a notice comes first.
func (s *State) TakenThrough(w *Watch) uint64 {
	switch sub := w.sub; {
	case sub.hole != nil || sub.ended:
		return 0
	case sub.seq > sub.acked:
		if it := sub.itemAt(sub.acked + 1); it.Notice == nil {
			return it.Position - 1
		}
		return 0
	case sub.lag != nil:
		return sub.lag.position
	}
	return s.head.Position
}

// Notices returns those of a batch's notifications that are not plain matches.
func (b *WatchBatch) Notices() []notification.Notification { return b.others }

func (b *WatchBatch) addOther(w *Watch, n *notification.Notification) {
	n.SubscriptionID = w.id
	w.cursor.pass(n)
	b.Events, b.others = append(b.Events, publication.Event{}), append(b.others, *n)
}

// takePlain takes the plain matches at the front of a watch's queue.
func (s *State) takePlain(w *Watch, b *WatchBatch, limit, maxBytes int) {
	sub, last := w.sub, w.sub.seq
	if w.caughtUpAt.Time != 0 {
		last = min(last, w.caughtUpAfter)
	}
	seq := sub.acked
	for ; seq < last && len(b.Events) < limit && b.Bytes < maxBytes; seq++ {
		it := sub.itemAt(seq + 1)
		if it.Notice != nil || len(b.Events) > 0 && b.Bytes+envelopeBytes+int(it.Size) > maxBytes {
			break
		}
		b.Events, b.Bytes = append(b.Events, publication.Event{Position: it.Position}), b.Bytes+envelopeBytes+int(it.Size)
		w.cursor.passPlain(it.Position)
	}
	s.acknowledge(sub, seq)
}

// All yields each notification and the cursor after it, which are valid until
// the next. It needs no lock on the State.
func (b *WatchBatch) All() iter.Seq2[*notification.Notification, []byte] {
	return func(yield func(*notification.Notification, []byte) bool) {
		cursor, others := b.cursor, b.others
		plain := notification.Notification{Subscription: watchName, SubscriptionID: b.id, Kind: notification.Match, Version: 1, Attempt: 1}
		// Base64 works on three bytes at a time, so most of the start is encoded once.
		stored := make(codec.Writer, 0, 128)
		cursor.writeStart(&stored)
		startBytes, encodedBytes := len(stored), len(stored)/3*3
		start := base64.RawURLEncoding.AppendEncode(make([]byte, 0, 128), stored[:encodedBytes])
		for i := range b.Events {
			n, event := &plain, &b.Events[i]
			if event.Position == 0 {
				n, others = &others[0], others[1:]
				cursor.pass(n)
			} else {
				cursor.passPlain(event.Position)
				n.Seq, n.Position, n.Time, n.Events = cursor.seq, event.Position, event.Time, b.Events[i:i+1]
			}
			stored = stored[:startBytes]
			cursor.writePlace(&stored)
			if !yield(n, base64.RawURLEncoding.AppendEncode(start, stored[encodedBytes:])) {
				return
			}
		}
	}
}
