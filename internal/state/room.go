package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/feed"
)

// This file shares Options.QueueBytes among the queues. A feed may use an eighth
// of what is free, so no few of them take it all. Those that nobody reads stop
// at half, and give back what they hold beyond that when a reader needs it.

const (
	// Every feed may queue this many plain matches, outside the budget.
	freeItems = 8
	// A watch is read at once or not at all, and a scan that ran far ahead of
	// its reader would push the publications out of the cache.
	maxWatchQueueBytes = 1 << 20

	// ReadingFor is how long a consumer counts as reading after it last showed itself.
	ReadingFor = int64(2 * time.Second)
	// reclaimInterval spaces out the searches for queues to shorten.
	reclaimInterval = int64(time.Second)
)

// A demand is what this node knows of a consumer's appetite: an inbox's, a
// webhook's or a watch's.
type demand struct {
	// readAt is the log time at which it last asked for or settled anything.
	readAt int64
	// waiting: it has had all that there was.
	waiting bool
	// notices counts its queued notifications that are more than a position.
	notices int
	// parked holds lagging feeds that have nothing to hand out, and are not being
	// scanned for want of a reader or of room.
	parked []*sub
}

func (sub *sub) demand() *demand {
	if sub.watch != nil {
		return &sub.watch.demand
	}
	return &sub.inbox.demand
}

// isRead reports whether a consumer wants a feed's notifications, here or on another node.
func (s *State) isRead(sub *sub) bool {
	d := sub.demand()
	return !sub.paused && (d.waiting || s.now-d.readAt < ReadingFor) || sub.seq < max(sub.acked, sub.handedOut.seq)
}

// markRead notes that a consumer is there, and lets its parked feeds try again.
func (s *State) markRead(d *demand) {
	d.readAt = s.now
	if len(d.parked) == 0 {
		return
	}
	parked := d.parked
	d.parked = nil
	for _, sub := range parked {
		if sub.parked = false; !sub.deleted {
			s.askForScan(sub)
		}
	}
}

// markWoken starts the time in which a consumer that was waiting must come back.
func (s *State) markWoken(d *demand) {
	if d.waiting {
		d.waiting, d.readAt = false, s.now
	}
}

// park makes sure that a feed is tried again when its consumer next asks.
func (s *State) park(sub *sub) {
	sub.feed.DropPattern()
	// What a work queue has may be stuck, while its workers want what comes next.
	if sub.parked || sub.paused || s.deliverable(sub, sub.acked) && !sub.workQueue {
		return // resuming it, or settling what it has, brings it back
	}
	d := sub.demand()
	if len(d.parked) == cap(d.parked) {
		d.parked = slices.DeleteFunc(d.parked, isDeleted)
	}
	sub.parked, d.parked = true, append(d.parked, sub)
	if sub.inbox != nil && sub.inbox.key.webhook && !s.isRead(sub) {
		s.wakeInbox(sub.inbox) // a sender asks only when it is told to
	}
}

func (s *State) queuedBytes() int { return s.queueOverheadBytes + int(s.feeds.Pool.QueuedBytes()) }

// roomFor returns how many more bytes a feed may queue.
func (s *State) roomFor(sub *sub) int {
	budget, read := s.options.QueueBytes, s.isRead(sub)
	free := budget - s.queuedBytes() - s.queuedElsewhere
	// One publication can complete thousands of a pattern's matches, so even an
	// empty queue is no excuse. Behind the trim they are counted, and not kept.
	if sub.feed != nil && sub.feed.correlates && !s.behindTrim(sub) {
		if free < budget/4 && !read || free < 0 && sub.demand().notices > 0 {
			return 0
		}
	}
	if !read {
		// Thousands of them need not spend their time filling that half.
		free = min(free-budget/2, budget/max(1, s.longQueues))
	} else if free < budget/4 && s.now-s.reclaimedAt >= reclaimInterval {
		s.wantReclaim, s.wakeups.Scan = true, true
	}
	share := max(freeItems*feed.ItemBytes, free/8)
	if sub.watch != nil {
		share = min(share, maxWatchQueueBytes)
	}
	if s.behindTrim(sub) {
		return share
	}
	return share - sub.queuedBytes
}

// reclaimQueues shortens the longest queues that nobody reads, until together
// they have a quarter of the budget. Their feeds will compute the rest again,
// and those that stopped for want of the room go on.
func (s *State) reclaimQueues() {
	s.wantReclaim, s.reclaimedAt = false, s.now
	var long, cramped []*sub
	for _, sub := range s.slots {
		switch {
		case sub == nil:
		case len(sub.items) > freeItems && !s.isRead(sub):
			long = append(long, sub)
		case sub.lag != nil && !sub.lag.scanning && s.isRead(sub):
			cramped = append(cramped, sub)
		}
	}
	lengths := make([]int64, len(long))
	for i, sub := range long {
		lengths[i] = int64(len(sub.items))
	}
	keep := int(max(freeItems, waterLevel(lengths, int64(cmp.Or(s.queueLimit, s.options.QueueBytes)/4/feed.ItemBytes))))
	for _, sub := range long {
		s.rewind(sub, keep)
	}
	for _, sub := range cramped {
		s.askForScan(sub)
	}
}

// waterLevel returns the greatest bound on each size under which they add up to
// no more than total. It sorts them.
func waterLevel(sizes []int64, total int64) int64 {
	slices.Sort(sizes)
	rest := total
	for i, size := range sizes {
		if each := rest / int64(len(sizes)-i); size > each {
			return each
		}
		rest -= size
	}
	return total
}

// rewind moves a feed back towards its keep-th queued match. Only the plain
// matches of its present version can be found again from their positions.
func (s *State) rewind(sub *sub, keep int) {
	version := sub.version
	if sub.lag != nil {
		version = sub.lag.settings.Version
	}
	if len(sub.items) <= keep || sub.ended || sub.feed != nil && sub.feed.correlates || sub.lag != nil && sub.lag.lent {
		return
	}
	first := len(sub.items)
	for first >= keep && sub.items[first-1].Notice == nil && sub.items[first-1].Version == version {
		first--
	}
	kept := first + 1 // the feed goes on after a match that stays
	if kept >= len(sub.items) {
		return
	}
	s.snapshotBeforeWrite(sub)
	for i, it := range sub.items[kept:] {
		s.countItem(sub, it, kept+i+1, -1)
	}
	sub.seq -= uint64(len(sub.items) - kept)
	sub.items = slices.Clone(sub.items[:kept])
	position := sub.items[kept-1].Position
	if sub.lag == nil {
		s.fallBehind(sub, position)
	} else {
		sub.feed.Position = position
		s.setLag(sub, &lag{position: position, settings: sub.lag.settings, marks: sub.lag.marks})
	}
	sub.lag.overflowed = true
	sub.feed.DropPattern()
}
