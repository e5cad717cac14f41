package broker

import (
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// heldTurns lets one call of Held go on at a time, so that many cost the others no
// more than one. Those that wait for a lane queue apart, since its step may be long.
type heldTurns struct {
	free chan struct{}
	lent [state.Lanes]chan struct{}
}

func newHeldTurns() heldTurns {
	turns := heldTurns{free: make(chan struct{}, 1)}
	for which := range turns.lent {
		turns.lent[which] = make(chan struct{}, 1)
	}
	return turns
}

// Held lists up to limit of the keys for which a subscription's pattern holds publications.
func (b *Broker) Held(ctx context.Context, name string, limit int) (held subscription.Held, err error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return held, err
	}
	if err := b.barrier(ctx); err != nil {
		return held, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.serving, cancel)()
	var view state.HeldView
	for {
		turn, stepping := b.heldTurns.free, make(chan struct{}, 1)
		if view.Lent { // it is back between two steps of its lane
			turn, stepping = b.heldTurns.lent[view.LentTo], b.lanes[view.LentTo].stepping
		}
		if !acquire(ctx, turn) {
			return held, errGaveUp(ctx)
		}
		if !acquire(ctx, stepping) {
			<-turn
			return held, errGaveUp(ctx)
		}
		b.locked(func(s *state.State) { view, err = s.Held(name, caller.Owner()) })
		<-stepping
		held = view.Keys(limit)
		if <-turn; err != nil || !view.Lent {
			return held, err
		}
	}
}
