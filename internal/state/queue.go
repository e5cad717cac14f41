package state

import (
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
)

// An item is a queued notification. A plain match is only a position: its
// publication is read back when it is handed out.
type item struct {
	position uint64
	version  uint32
	// size is that of the publications.
	size   uint32
	notice *notice // nil for a plain match
}

// A notice is a notification that cannot be rebuilt from one position.
type notice struct {
	*notification.Notification
	// queued is the log time from which retention counts. It never falls along
	// a queue, so a trim takes a first part.
	queued int64
}

const (
	itemBytes = 24
	// Every feed may queue this much, however many others are stalled.
	minAllowanceBytes = 8 * itemBytes
	// A watch is read at once or not at all, and a scan that ran far ahead of
	// its reader would push the publications out of the cache.
	maxWatchAllowanceBytes = 1 << 20
)

func (it item) bytes() int {
	if it.notice == nil {
		return itemBytes
	}
	return itemBytes + int(it.size)
}

func noticeItem(queued int64, n *notification.Notification) item {
	return item{position: n.Position, version: n.Version, size: uint32(min(n.Size(), 1<<31)), notice: &notice{n, queued}}
}

// allowance is a share of the memory still free. Stalled feeds therefore
// never take it all, and always leave a healthy one as much as they hold each.
func (s *State) allowance(sub *sub) int {
	share := max(minAllowanceBytes, (s.options.QueueBytes-s.stats.QueuedBytes)/8)
	if sub.watch != nil {
		return min(share, maxWatchAllowanceBytes)
	}
	return share
}

func (s *State) full(sub *sub) bool { return sub.queuedBytes >= s.allowance(sub) }

func (s *State) enqueueNotice(sub *sub, queued int64, n *notification.Notification) {
	if sub.watch != nil && sub.watch.deliveredBefore(n) {
		return
	}
	if sub.ended {
		queued = never // a dead letter, behind the end notice
	}
	if n.Version == 0 {
		n.Version = sub.evaluatedVersion()
	}
	if n.Kind == notification.Gap {
		s.stats.Gaps++
	}
	s.enqueue(sub, noticeItem(queued, n))
}

// enqueue gives a notification the next seq.
func (s *State) enqueue(sub *sub, it item) {
	sub.seq++
	s.stats.Notifications++
	switch {
	case sub.seq <= sub.acked: // handed out by a node that was further on
	case sub.trouble != nil && sub.seq <= sub.trouble.hole.through:
		sub.trouble.hole.cover(it)
	case len(sub.queue) == 0 && s.expired(it):
		s.lose(sub, sub.seq, it)
	default:
		s.push(sub, it)
		if len(sub.queue) == 1 {
			s.list(sub)
		}
	}
}

func (s *State) push(sub *sub, it item) {
	if sub.queue == nil {
		sub.queue = sub.firstItem[:0]
	}
	sub.queue = append(sub.queue, it)
	sub.queuedBytes += it.bytes()
	s.stats.QueuedBytes += it.bytes()
	s.stats.Backlog++
}

// dequeue drops the first n items.
func (s *State) dequeue(sub *sub, n int) {
	for _, it := range sub.queue[:n] {
		sub.queuedBytes -= it.bytes()
		s.stats.QueuedBytes -= it.bytes()
	}
	s.stats.Backlog -= n
	clear(sub.queue[:n])
	if sub.queue = sub.queue[n:]; len(sub.queue) == 0 {
		sub.queue, sub.firstItem[0] = nil, item{}
	}
}

// queuedThrough counts the items with a seq up to the given one.
func (sub *sub) queuedThrough(seq uint64) int {
	beyond := max(sub.seq, seq) - seq
	return max(0, len(sub.queue)-int(min(beyond, uint64(len(sub.queue)))))
}

// itemAt returns the queued item with the given seq.
func (sub *sub) itemAt(seq uint64) item { return sub.queue[len(sub.queue)-1-int(sub.seq-seq)] }

// acknowledge settles everything up to seq.
func (s *State) acknowledge(sub *sub, seq uint64) {
	if seq <= sub.acked {
		return
	}
	s.dequeue(sub, sub.queuedThrough(seq))
	sub.acked = seq
	if sub.trouble != nil {
		sub.trouble.forget(seq)
	}
}

// deliverable reports whether the feed knows what follows the given seq.
func (s *State) deliverable(sub *sub, after uint64) bool {
	if s.unsettled(sub) || sub.trouble != nil && sub.trouble.hole.through > sub.seq {
		return false
	}
	return sub.seq > after
}

// describe fills in the notification that follows the given seq. That of a
// plain match gets one event from spare, with only its position. It returns
// the notification's approximate size.
func (sub *sub) describe(n *notification.Notification, after uint64, spare *[]publication.Event) int {
	size := 256
	if t := sub.trouble; t != nil && t.hole.through > after {
		*n = t.hole.gap(after + 1)
	} else if it := sub.itemAt(after + 1); it.notice != nil {
		*n, size = *it.notice.Notification, int(it.size)
		if n.Seq = after + 1; n.Kind == notification.Gap {
			n.FirstSeq = n.Seq
		}
	} else {
		if len(*spare) == 0 {
			*spare = make([]publication.Event, 16)
		}
		events := (*spare)[:1:1]
		events[0].Position, *spare = it.position, (*spare)[1:]
		*n = notification.Notification{
			Kind: notification.Match, Seq: after + 1, Version: it.version, Position: it.position, Events: events,
		}
		size += int(it.size)
	}
	n.Subscription, n.Attempt = sub.name, sub.attempts(after+1)+1
	return size
}
