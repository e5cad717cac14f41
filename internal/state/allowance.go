package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
)

// This file keeps what patterns hold within Options.HoldingBytes.
//
// Dropping a publication changes the matches, so where that starts must not
// depend on any node's memory. A pattern therefore has an allowance in the
// journal, and stops where it passes that. Since every node stops at the same
// place, an entry that comes later can still say what happens there: the
// allowance grows, or it becomes a cap. Lowering one is a mark, and takes effect
// at its entry.

const (
	// firstAllowanceBytes is part of level.Isolation.
	firstAllowanceBytes = 4 << 20
	maxGrants           = 1 << 16
)

// Shares of Options.HoldingBytes, in hundredths.
const (
	ceilingShare    = 50 // for one pattern
	ownCeilingShare = 70 // for one with a max_holding
	pressureShare   = 90 // past this in all, the largest are lowered
	reliefShare     = 70 // until this is left
	slackShare      = 50 // below this in all, caps are lifted again
)

func (s *State) holdingShare(hundredths int64) int64 {
	return shareOf(s.options.HoldingBytes, hundredths)
}

// shareOf neither overflows for a vast limit nor rounds a tiny one away.
func shareOf(bytes, hundredths int64) int64 { return bytes/100*hundredths + bytes%100*hundredths/100 }

// allowanceOf returns the allowance that follows all a subscription's marks.
func (s *State) allowanceOf(sub *sub) feed.Allowance {
	switch {
	case sub.limits != nil && sub.limits.allowance.Bytes != 0:
		return sub.limits.allowance
	case s.level < level.Isolation && sub.watch == nil:
		return feed.Allowance{}
	default:
		return feed.Allowance{Bytes: s.firstAllowance}
	}
}

// limitMemory sets a slice's bounds on its queue and on the pool.
func (s *State) limitMemory(sub *sub, sl *feed.Slice) {
	sl.MaxBytes, sl.MaxPoolBytes = s.roomFor(sub), s.options.HoldingBytes
	// The shortage is not the doing of a pattern that holds so little.
	if sub == s.reliever || sub.feed.stats.HoldingBytes*int64(s.holders) < s.options.HoldingBytes/4 {
		sl.MaxPoolBytes = 0
	}
}

// checkAllowance asks for more when half is used, so that a feed seldom has to stop.
func (s *State) checkAllowance(sub *sub) {
	a := s.allowanceOf(sub)
	if a.Bytes != 0 && !a.Capped && sub.feed.stats.HoldingBytes > a.Bytes/2 && !sub.boundWithin(a.Bytes) && sub.watch == nil {
		s.askForAllowance(sub)
	}
	if s.feeds.Pool.HeldBytes() > s.holdingShare(pressureShare) {
		s.wakeups.Allow = true
	}
}

// boundWithin reports whether its own max_holding keeps a pattern within so many bytes.
func (l *ledger) boundWithin(bytes int64) bool {
	return l.policy.MaxHolding != 0 && l.policy.MaxHolding <= bytes
}

func (s *State) askForAllowance(sub *sub) {
	if _, asked := s.wantAllowance[sub]; !asked {
		s.wantAllowance[sub], s.wakeups.Allow = struct{}{}, true
	}
}

// PlanAllowances returns the entry that this node's memory calls for, or nil.
// Wakeups.Allow says when to ask; asking now and then besides lets feeds use
// memory that has come free. Watches are not in the journal, and are dealt with at once.
func (s *State) PlanAllowances() *entry.Allow {
	held, fair := s.feeds.Pool.HeldBytes(), s.options.HoldingBytes
	next := map[*sub]feed.Allowance{}
	if held > s.holdingShare(pressureShare) {
		fair = s.lowerLargest(held, next)
	}
	for sub := range s.wantAllowance {
		if _, lowered := next[sub]; !lowered {
			next[sub] = s.grown(sub, fair)
		}
	}
	if held < s.holdingShare(slackShare) {
		for sub := range s.capped {
			if a := s.allowanceOf(sub); sub.feed != nil && sub.feed.stats.HoldingBytes > a.Bytes/2 {
				next[sub] = s.grown(sub, fair)
			}
		}
	}
	s.keepOwnersWithinLimits(next)
	e := &entry.Allow{}
	for _, sub := range oldestFirst(next) {
		switch base, a := s.allowanceOf(sub), next[sub]; {
		case sub.watch != nil:
			s.allowWatch(sub, a)
		case a == base || base.Bytes == 0:
			s.endWait(sub)
		case len(e.Grants) < maxGrants:
			e.Grants = append(e.Grants, entry.Grant{Number: sub.number, Base: base, Next: a})
		}
	}
	if s.retryWaiting(); len(e.Grants) == 0 {
		return nil
	}
	return e
}

// oldestFirst keeps a map's order out of what a node does, so that a run can be repeated.
func oldestFirst[V any](subs map[*sub]V) []*sub {
	return slices.SortedFunc(maps.Keys(subs), func(a, b *sub) int { return cmp.Compare(a.number, b.number) })
}

// grown returns a pattern's next allowance, when none should hold more than fair.
func (s *State) grown(sub *sub, fair int64) feed.Allowance {
	ceiling := s.holdingShare(ceilingShare)
	if sub.policy.MaxHolding > ceiling {
		ceiling = s.holdingShare(ownCeilingShare)
	}
	now := s.allowanceOf(sub).Bytes
	wanted := 2 * now
	if sub.feed != nil {
		wanted = max(wanted, 2*sub.feed.stats.HoldingBytes)
	}
	bytes := max(now, min(wanted, ceiling, fair))
	return feed.Allowance{Bytes: bytes, Capped: bytes < wanted}
}

// lowerLargest caps the patterns that hold most at one level, and returns it.
// They count what they share in full, so sizes are scaled by how much that is.
func (s *State) lowerLargest(held int64, next map[*sub]feed.Allowance) int64 {
	var (
		holders []*sub
		sizes   []int64
		counted int64
	)
	for _, sub := range s.slots {
		if sub == nil || sub.feed == nil || sub.feed.stats.HoldingBytes == 0 {
			continue
		}
		size := sub.feed.stats.HoldingBytes
		if counted += size; s.allowanceOf(sub).Capped {
			size = min(size, s.allowanceOf(sub).Bytes) // it has yet to reach its cap
		}
		holders, sizes = append(holders, sub), append(sizes, size)
	}
	total := float64(s.holdingShare(reliefShare)) * max(1, float64(counted)/float64(held))
	fair := max(1, waterLevel(slices.Clone(sizes), int64(total)))
	for i, sub := range holders {
		if sizes[i] > fair {
			next[sub] = feed.Allowance{Bytes: fair, Capped: true}
		}
	}
	return fair
}

func (s *State) allow(e *entry.Allow) {
	for _, g := range e.Grants {
		sub := s.byNumber.get(g.Number)
		if sub == nil || s.allowanceOf(sub) != g.Base || g.Next.Bytes <= 0 {
			continue
		}
		s.snapshotBeforeWrite(sub)
		if s.setAllowance(sub, g.Next); g.Base.Capped || g.Next.Bytes < g.Base.Bytes {
			s.addLedgerMark(sub, feed.Mark{Kind: feed.MarkAllowance, CapBefore: g.Base.Bytes}, sub.settings())
		}
		s.endWait(sub)
	}
}

func (s *State) setAllowance(sub *sub, a feed.Allowance) {
	if sub.ensureLimits().allowance = a; a.Capped {
		s.capped[sub] = struct{}{}
	} else {
		delete(s.capped, sub)
	}
}

func (s *State) endWait(sub *sub) {
	delete(s.wantAllowance, sub)
	s.askForScan(sub)
}

// allowWatch ends a watch that would have to drop anything. It could not be
// resumed otherwise, as no entry says where it did.
func (s *State) allowWatch(sub *sub, a feed.Allowance) {
	if sub.feed != nil && sub.feed.stats.HoldingBytes > a.Bytes {
		s.failWatch(sub.watch, problem.New(problem.TooLarge,
			"the pattern holds more than the %d bytes of waiting publications that the broker can spare it; "+
				"shorten its window with within, or narrow its range", a.Bytes))
		return
	}
	s.setAllowance(sub, feed.Allowance{Bytes: a.Bytes})
	s.endWait(sub)
}

// retryWaiting lets the feeds that found no memory try again.
func (s *State) retryWaiting() {
	if s.feeds.Pool.HeldBytes() > s.options.HoldingBytes {
		s.relieve()
		return
	}
	waiting := oldestFirst(s.wantMemory)
	clear(s.wantMemory)
	for _, sub := range waiting {
		s.askForScan(sub)
	}
}

// relieve lets one feed at a time go on without memory, to the mark that lowers
// its allowance. Otherwise all might wait for the memory that only they can free.
func (s *State) relieve() {
	lowered := func(sub *sub) bool {
		return sub.lag != nil && slices.ContainsFunc(sub.lag.marks, func(m feed.Mark) bool { return m.Kind == feed.MarkAllowance })
	}
	if r := s.reliever; r != nil {
		if lowered(r) && r.lag.scanning {
			return
		}
		s.reliever, s.wakeups.Allow = nil, true
	}
	if s.feeds.Pool.HeldBytes() <= s.options.HoldingBytes {
		return
	}
	for _, sub := range oldestFirst(s.wantMemory) {
		if lowered(sub) {
			delete(s.wantMemory, sub)
			if s.askForScan(sub); sub.lag.scanning {
				s.reliever = sub
				return
			}
		}
	}
}
