package state

import (
	"github.com/tidwall/btree"

	"github.com/tidings/tidings/internal/feed"
)

// A schedule orders things by when they are due, then by an id, so that every
// node takes them in the same order.
type schedule[T any] struct{ tree *btree.BTreeG[appointment[T]] }

type appointment[T any] struct {
	due   int64
	id    uint64
	value T
}

func newSchedule[T any]() schedule[T] {
	earlier := func(a, b appointment[T]) bool { return a.due < b.due || a.due == b.due && a.id < b.id }
	return schedule[T]{btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true})}
}

func (s schedule[T]) add(due int64, id uint64, value T) { s.tree.Set(appointment[T]{due, id, value}) }

func (s schedule[T]) remove(due int64, id uint64) { s.tree.Delete(appointment[T]{due: due, id: id}) }

func (s schedule[T]) next() int64 {
	if first, ok := s.tree.Min(); ok {
		return first.due
	}
	return feed.Never
}

func (s schedule[T]) popDue(now int64) (value T, due bool) {
	if s.next() > now {
		return value, false
	}
	first, _ := s.tree.PopMin()
	return first.value, true
}

// NextDue returns the log time at which an entry, if only a tick, is needed.
func (s *State) NextDue() (int64, bool) {
	due := min(s.timers.next(), s.leases.next(), s.tokenExpiries.next())
	return due, due != feed.Never
}

func (s *State) fireTimers() {
	s.expireTokens()
	for {
		c, due := s.leases.popDue(s.now)
		if !due {
			break
		}
		s.lapse(c, "the lease ran out")
	}
	for {
		sub, due := s.timers.popDue(s.now)
		if !due {
			break
		}
		// A feed's deadline counts only where the feed is live, so a ledger waits for its own turn.
		fired, own := sub.timer, sub.due()
		if sub.timer = feed.Never; fired < own && own <= s.now {
			s.setTimer(sub, own)
		} else {
			s.handleDue(sub)
		}
	}
}

// handleDue does whatever has come due for a subscription.
func (s *State) handleDue(sub *sub) {
	s.snapshotBeforeWrite(sub)
	if expires := sub.policy.Expires; expires != 0 && expires <= s.now {
		s.remove(sub)
		return
	}
	if t := sub.delivery; t != nil {
		if t.retryAt <= s.now {
			t.retryAt = 0
		}
		t.table.endDelays(s.now)
		if t.pending != nil && t.pending.deadline <= s.now {
			s.abandonChange(sub)
		}
	}
	s.advanceLive(sub)
	s.refresh(sub)
}

// reschedule keeps one timer for the earliest of a subscription's deadlines.
func (s *State) reschedule(sub *sub) {
	due := sub.due()
	if sub.feed != nil && sub.isLive() {
		due = min(due, sub.feed.Due(s.head.Position))
	}
	s.setTimer(sub, due)
}

// rescheduleAfter is reschedule for a live feed that has got through a slice.
func (s *State) rescheduleAfter(sub *sub, sl *feed.Slice) {
	due := sub.due()
	if !sub.ended {
		due = min(due, sub.feed.DueAfter(sl))
	}
	s.setTimer(sub, due)
}

func (l *ledger) due() int64 {
	due := int64(feed.Never)
	if expires := l.policy.Expires; expires != 0 {
		due = expires
	}
	if t := l.delivery; t != nil {
		if due = min(due, t.table.due()); t.retryAt != 0 {
			due = min(due, t.retryAt)
		}
		if t.pending != nil {
			due = min(due, t.pending.deadline)
		}
	}
	return due
}

func (s *State) setTimer(sub *sub, due int64) {
	if due == sub.timer {
		return
	}
	if sub.timer != feed.Never {
		s.timers.remove(sub.timer, sub.number)
	}
	if sub.active().timer = due; due != feed.Never {
		s.timers.add(due, sub.number, sub)
		s.wakeups.Due = true
	}
}
