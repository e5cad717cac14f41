package state

import (
	"fmt"

	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/notification"
)

// enqueue gives a notification the next seq.
func (s *State) enqueue(sub *sub, it feed.Item) {
	if n := it.Notice; n != nil {
		if sub.watch != nil && sub.watch.deliveredBefore(&n.Notification) {
			return
		}
		if n.Kind == notification.Gap {
			s.stats.Gaps++
		}
	}
	sub.seq++
	s.stats.Notifications++
	if sub.seq == sub.handedOut.seq {
		s.checkReplay(sub, it)
	}
	switch {
	case sub.seq <= sub.acked: // handed out by a node that was further on
	case sub.hole != nil && sub.seq <= sub.hole.through:
		sub.hole.cover(it)
	case len(sub.items) == 0 && s.expired(it):
		s.lose(sub, sub.seq, it)
	default:
		s.push(sub, it)
		if len(sub.items) == 1 || len(s.dispatches) > 0 && sub.usesJobs() {
			s.markReady(sub)
		}
	}
}

// checkReplay stops the state machine if the notification that was last handed
// out is not the one that this node has computed under that seq.
func (s *State) checkReplay(sub *sub, it feed.Item) {
	if out := sub.handedOut; sub.exactHandOut && it.Position != out.position {
		s.fail(fmt.Errorf("the subscription %q was handed seq %d for a match at position %d, and this replay puts it at %d: "+
			"this release judges the journal differently from the one that wrote it", sub.name(), out.seq, out.position, it.Position))
	}
}

func (s *State) push(sub *sub, it feed.Item) {
	if a := s.activate(sub); a.items == nil {
		a.room[0], a.items = it, a.room[:]
	} else {
		if cap(a.items) == len(a.room) { // one that has two may well get more
			a.items = append(make([]feed.Item, 0, freeItems/2), a.items...)
			a.room[0] = feed.Item{}
		}
		a.items = append(a.items, it)
	}
	if it.Notice != nil {
		s.feeds.Pool.Queue(it.Notice.Events)
	}
	s.countItem(sub, it, len(sub.items), +1)
}

// dequeue drops the first n items.
func (s *State) dequeue(sub *sub, n int) {
	if n == 0 {
		return
	}
	for i, it := range sub.items[:n] {
		if it.Notice != nil {
			s.feeds.Pool.Dequeue(it.Notice.Events)
		}
		s.countItem(sub, it, len(sub.items)-i, -1)
	}
	clear(sub.items[:n])
	if sub.items = sub.items[n:]; len(sub.items) == 0 {
		sub.items = nil // a long queue's end would keep all of its memory
	}
}

// countItem accounts for an item that comes or goes, given the queue's length with it.
func (s *State) countItem(sub *sub, it feed.Item, length, sign int) {
	sub.queuedBytes += sign * it.Bytes()
	s.stats.Backlog += sign
	if length > freeItems {
		s.queueOverheadBytes += sign * feed.ItemBytes
	}
	if length == freeItems+1 {
		s.longQueues += sign
	}
	if n := it.Notice; n != nil {
		const eventBytes = 64
		s.queueOverheadBytes += sign * (feed.NoticeBytes + eventBytes*len(n.Events) + len(n.Variables) + len(n.Values) + len(n.Labels))
		sub.demand().notices += sign
	}
}

// queuedThrough counts the items with a seq up to the given one.
func (sub *sub) queuedThrough(seq uint64) int {
	beyond := max(sub.seq, seq) - seq
	return max(0, len(sub.items)-int(min(beyond, uint64(len(sub.items)))))
}

// has reports whether the item with a seq is queued.
func (sub *sub) has(seq uint64) bool { return seq <= sub.seq && sub.seq-seq < uint64(len(sub.items)) }

// itemAt returns the queued item with the given seq.
func (sub *sub) itemAt(seq uint64) feed.Item { return sub.items[len(sub.items)-1-int(sub.seq-seq)] }

// inHole reports whether the notification that follows a seq is lost.
func (sub *sub) inHole(after uint64) bool { return sub.hole != nil && sub.hole.through > after }

// positionAfter returns the position of the notification that follows a seq.
func (sub *sub) positionAfter(seq uint64) uint64 {
	if sub.inHole(seq) {
		return sub.hole.firstPosition
	}
	return sub.itemAt(seq + 1).Position
}

// acknowledge settles everything up to seq.
func (s *State) acknowledge(sub *sub, seq uint64) {
	if seq <= sub.acked {
		return
	}
	s.dequeue(sub, sub.queuedThrough(seq))
	if sub.acked = seq; sub.hole != nil && !sub.inHole(seq) {
		sub.hole = nil
	}
	if sub.delivery != nil {
		sub.delivery.forget(seq)
	}
}

// deliverable reports whether the feed knows what follows the given seq. A hole
// is not known until it has stopped growing.
func (s *State) deliverable(sub *sub, after uint64) bool {
	return sub.seq > after && !s.behindTrim(sub) && !sub.inHole(sub.seq) && !s.mayLoseMore(sub)
}

// describe sets b to the notification that follows the given seq, and returns its approximate size.
func (sub *sub) describe(b *notification.Brief, after uint64) (size int) {
	*b = notification.Brief{Subscription: sub.name(), ID: sub.id(), Seq: after + 1, Attempt: uint32(sub.attempts(after+1) + 1)}
	size = 256
	if sub.inHole(after) {
		setRest(b, new(sub.hole.gap(after+1)))
		b.Seq = b.Rest.Seq
	} else if it := sub.itemAt(after + 1); it.Notice == nil {
		b.Position, b.Version, size = it.Position, it.Version, size+int(it.Size)
	} else if size = int(it.Size); it.Notice.Kind == notification.Gap {
		gap := it.Notice.Notification
		gap.FirstSeq = b.Seq
		setRest(b, &gap)
	} else {
		setRest(b, &it.Notice.Notification)
	}
	return size + sub.label(b)
}

func setRest(b *notification.Brief, n *notification.Notification) {
	b.Rest, b.Position, b.Version, b.Labels = n, n.Position, n.Version, n.Labels
}

// label gives a notification the labels of its version, and returns their size.
func (sub *sub) label(b *notification.Brief) int {
	if sub.notes == nil || b.Rest != nil && b.Rest.Resent() { // which has kept its own
		return 0
	}
	b.Labels = string(sub.notes.LabelsOf(b.Version))
	return len(b.Labels)
}
