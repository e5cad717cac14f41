package broker

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

const burialRoundBytes = 1 << 20

// burials turns notifications that have run out of attempts into dead letters.
type burials struct {
	wanted atomic.Bool
	// mu makes a request wait for the burials under way, so that it sees them.
	mu sync.Mutex
}

// buryExhausted buries what no request does, as when a lease lapses.
func (b *Broker) buryExhausted(ctx context.Context) {
	for b.waiters.burier.wait(ctx) {
		for b.bury(ctx) != nil && timing.Pause(ctx, retryPause) {
			continue
		}
	}
}

func (b *Broker) bury(ctx context.Context) error {
	if !b.burials.wanted.Load() {
		return nil
	}
	b.burials.mu.Lock()
	defer b.burials.mu.Unlock()
	for b.burials.wanted.Load() {
		if err := b.buryRound(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) buryRound(ctx context.Context) error {
	var offer *state.Offer
	b.retained.RLock()
	b.locked(func(s *state.State) {
		offer = s.OfferBurials(burialRoundBytes)
		b.burials.wanted.Store(len(offer.Runs) > 0)
	})
	defer b.withdraw(offer)
	err := b.complete(offer.Notifications)
	b.retained.RUnlock()
	if err != nil {
		return err
	}
	proposals := make([]*proposal, len(offer.Runs))
	for i, run := range offer.Runs {
		proposals[i] = b.submit(newProposal(&entry.Bury{Run: run, Letter: letterFor(offer.Notifications[i])}))
	}
	for _, p := range proposals {
		if _, err := b.await(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// letterFor returns a notification as it is kept: with its own memory, or as a
// gap if no record could hold it.
func letterFor(n notification.Notification) *notification.Notification {
	events := n.Events
	if n.Size() > MaxRequestBytes {
		n.Kind, n.Reason, n.FirstSeq = notification.Gap, "the match is too large to keep as a dead letter", n.Seq
		n.FirstPosition, n.LastPosition, n.Events, n.Variables = n.Position, n.Position, nil, nil
		for i := range events {
			n.FirstPosition = min(n.FirstPosition, events[i].Position)
		}
		return &n
	}
	n.Events = nil
	for _, event := range events {
		n.Events = append(n.Events, event.Clone())
	}
	return &n
}
