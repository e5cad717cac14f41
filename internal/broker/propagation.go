package broker

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// MaxPropagationWait bounds how long a request waits for a subscription to hold at every site.
	MaxPropagationWait = maxWait
	// Past maxPropagationWaits at once, a request is answered as if its wait had run out.
	maxPropagationWaits = 1000
)

// propagation wakes those who wait for the links to acknowledge a filter. Traffic and
// further filters do not, so during an outage they cost nothing.
type propagation struct {
	moved   timing.Signal
	waiting atomic.Int64
	// through is guarded by the broker's lock.
	through uint64
}

func (p *propagation) note(through uint64) {
	if through != p.through {
		p.through = through
		p.moved.Raise()
	}
}

// AwaitPropagation waits, for a time at most, until the version of a subscription that the caller
// was just given holds at every linked site. It sets Propagated if so.
func (f *Federation) AwaitPropagation(ctx context.Context, status *subscription.Status, wait time.Duration) {
	if !status.Propagated && wait > 0 {
		status.Propagated = f.awaitWidening(ctx, status.Widening, wait)
	}
}

// AwaitAllPropagated is AwaitPropagation for all the subscriptions so far.
func (f *Federation) AwaitAllPropagated(ctx context.Context, wait time.Duration) bool {
	var widening uint64
	f.broker.locked(func(s *state.State) { widening = s.LatestWidening() })
	return f.awaitWidening(ctx, widening, wait)
}

func (f *Federation) awaitWidening(ctx context.Context, widening uint64, wait time.Duration) (propagated bool) {
	if _, err := access.Require(ctx, access.Subscribe); err != nil {
		return false
	}
	defer f.propagation.waiting.Add(-1)
	if f.propagation.waiting.Add(1) > maxPropagationWaits {
		wait = 0
	}
	ctx, cancel := context.WithTimeout(ctx, min(wait, MaxPropagationWait))
	defer cancel()
	for serving := f.broker.servingNow(); ; {
		moved := f.propagation.moved.Next()
		if f.broker.locked(func(s *state.State) { propagated = s.Links().Propagated(widening) }); propagated {
			return true
		}
		select {
		case <-moved:
		case <-serving.Done():
			return false
		case <-ctx.Done():
			return false
		}
	}
}
