package session

import (
	"slices"

	"github.com/tidings/tidings/internal/problem"
)

// An idSet has a bit for each packet id.
type idSet [1 << 16 / 64]uint64

func (s *idSet) add(ids ...uint16) {
	for _, id := range ids {
		s[id/64] |= 1 << (id % 64)
	}
}

func (s *idSet) has(id uint16) bool { return s[id/64]&(1<<(id%64)) != 0 }

func (l *Ledger) deliver(s *Session, c *Deliver, at Moment) error {
	var finished, taken, released idSet
	finished.add(c.Acknowledged...)
	count, more := len(c.HandedOut), 0
	for i := range s.InFlight {
		if d := &s.InFlight[i]; finished.has(d.ID) {
			more -= d.bytes()
		} else {
			taken.add(d.ID)
			count++
		}
	}
	for i := range c.HandedOut {
		d := &c.HandedOut[i]
		if taken.has(d.ID) {
			return problem.New(problem.InvalidRequest, "the packet id %d is in flight already", d.ID)
		}
		taken.add(d.ID)
		more += d.bytes()
	}
	if count > MaxInFlight {
		return problem.New(problem.LimitReached, "a session has at most %d messages in flight", MaxInFlight)
	}
	if err := l.checkGrowth(s, more, true); err != nil {
		return err
	}

	released.add(c.Released...)
	for i := range s.InFlight {
		d := &s.InFlight[i]
		d.Released = d.Released || released.has(d.ID)
	}
	s.InFlight = append(slices.DeleteFunc(s.InFlight, func(d Delivery) bool { return finished.has(d.ID) }), c.HandedOut...)
	s.Cursor = max(s.Cursor, min(c.Cursor, at.Position))
	s.Subscriptions = slices.DeleteFunc(s.Subscriptions, func(sub Subscription) bool { return sub.Through != 0 && sub.Through <= s.Cursor })
	s.InFlight, s.Subscriptions = shrunk(s.InFlight), shrunk(s.Subscriptions)
	return nil
}

func (l *Ledger) receive(s *Session, c *Receive) error {
	if err := l.checkGrowth(s, receivedBytes*(len(c.Received)-len(c.Released)), true); err != nil {
		return err
	}
	var released idSet
	released.add(c.Released...)
	s.Received = append(slices.DeleteFunc(s.Received, released.has), c.Received...)
	slices.Sort(s.Received)
	s.Received = shrunk(slices.Compact(s.Received))
	return nil
}

// shrunk lets go of the memory that a burst left, which the limits do not count.
func shrunk[T any](items []T) []T {
	if len(items) < cap(items)/4 {
		return append([]T(nil), items...)
	}
	return items
}
