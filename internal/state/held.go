package state

import (
	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/subscription"
)

// A HeldView is a copy of part of what a subscription holds. It needs no lock on the State.
type HeldView struct {
	position, lag uint64
	view          *engine.View // nil if it has no engine
	// Lent is set, and nothing else, if a step has the feed. LentTo is the lane of that step.
	Lent   bool
	LentTo Lane
}

// Held finds a subscription as Lookup does, and copies a bounded part of what its pattern holds.
func (s *State) Held(name, owner string) (HeldView, error) {
	sub, err := s.owned(name, owner)
	if err != nil {
		return HeldView{}, err
	}
	held := HeldView{position: s.head.Position}
	if sub.lag != nil {
		if sub.lag.lent {
			return HeldView{Lent: true, LentTo: sub.feed.lane()}, nil
		}
		held.position, held.lag = sub.lag.position, s.head.Position-sub.lag.position
	}
	if sub.feed != nil {
		held.view = sub.feed.View()
	}
	return held, nil
}

// Keys describes up to limit keys. It uses the view up.
func (h HeldView) Keys(limit int) (held subscription.Held) {
	if h.view != nil {
		held = h.view.Held(limit)
	}
	held.Position, held.Lag = h.position, h.lag
	return held
}
