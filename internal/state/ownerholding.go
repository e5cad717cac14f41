package state

import (
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/problem"
)

// This file keeps what one owner's patterns hold within its token's limit. As
// with a shortage of memory, a node notices, and an entry lowers the allowances.

// Shares of an owner's limit, in hundredths.
const (
	ownerReliefShare = 90 // past its limit, its largest patterns are lowered until this is left
	ownerFullShare   = 75 // from here on it may add no pattern, and no cap is lifted
)

// ownerHoldings is this node's count of what each owner's patterns hold.
type ownerHoldings struct {
	// limitOf returns 0 for no limit. It is nil until LimitHolding.
	limitOf func(owner string) int64
	byOwner map[string]*ownerHolding
}

type ownerHolding struct {
	bytes int64
	bySub map[*sub]int64
}

// LimitHolding says how many bytes each owner's patterns may hold together; 0 is no limit.
func (s *State) LimitHolding(limitOf func(owner string) int64) { s.holdings.limitOf = limitOf }

func (h *ownerHoldings) limit(owner string) int64 {
	if h.limitOf == nil || owner == "" {
		return 0
	}
	return h.limitOf(owner)
}

// OwnWatch counts what a watch holds against an owner.
func (s *State) OwnWatch(w *Watch, owner string) { s.renameOwner(w.sub, owner) }

// countHeld notes what a subscription or a watch holds now.
func (s *State) countHeld(of *sub, bytes int64) {
	if of.owner == "" {
		return
	}
	h := s.holdings.byOwner[of.owner]
	if h == nil {
		if s.holdings.byOwner == nil {
			s.holdings.byOwner = map[string]*ownerHolding{}
		}
		h = &ownerHolding{bySub: map[*sub]int64{}}
		s.holdings.byOwner[of.owner] = h
	}
	grown := bytes - h.bySub[of]
	if h.bytes, h.bySub[of] = h.bytes+grown, bytes; bytes == 0 {
		delete(h.bySub, of)
	}
	if h.bytes == 0 {
		delete(s.holdings.byOwner, of.owner)
	} else if limit := s.holdings.limit(of.owner); grown > 0 && limit > 0 && h.bytes > limit {
		s.wakeups.Allow = true
	}
}

func (h *ownerHoldings) full(owner string) bool {
	held, limit := h.byOwner[owner], h.limit(owner)
	return held != nil && limit > 0 && held.bytes >= shareOf(limit, ownerFullShare)
}

// CheckHolding refuses another pattern to an owner whose patterns hold all that they may.
func (s *State) CheckHolding(owner string) error {
	if !s.holdings.full(owner) {
		return nil
	}
	return errHolding(owner, s.holdings.limit(owner))
}

func errHolding(owner string, limit int64) error {
	return problem.New(problem.LimitReached,
		"the patterns of the token %q are at its limit of %d bytes of waiting publications; delete some, or shorten their windows", owner, limit)
}

// keepOwnersWithinLimits amends the allowances that are planned.
func (s *State) keepOwnersWithinLimits(next map[*sub]feed.Allowance) {
	for sub, planned := range next {
		if now := s.allowanceOf(sub); now.Capped && planned.Bytes > now.Bytes && s.holdings.full(sub.owner) {
			next[sub] = now
		}
	}
	for owner, h := range s.holdings.byOwner {
		limit := s.holdings.limit(owner)
		if limit == 0 || h.bytes <= limit {
			continue
		}
		sizes, total := maps.Clone(h.bySub), int64(0)
		for sub, size := range sizes {
			if a := s.allowanceOf(sub); a.Capped {
				sizes[sub] = min(size, a.Bytes) // it has yet to reach its cap
			}
			total += sizes[sub]
		}
		if total <= limit {
			continue
		}
		fair := max(1, waterLevel(slices.Collect(maps.Values(sizes)), shareOf(limit, ownerReliefShare)))
		for sub, size := range sizes {
			switch planned, isPlanned := next[sub]; {
			case size <= fair || isPlanned && planned.Bytes <= fair:
			case sub.watch != nil: // it could not be resumed once it had dropped anything
				delete(next, sub)
				s.failWatch(sub.watch, errHolding(owner, limit))
			default:
				next[sub] = feed.Allowance{Bytes: fair, Capped: true}
			}
		}
	}
}
