package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

// How Options.MemoryBytes is divided. The rest is for subscriptions, requests in
// flight, the store and the collector.
const (
	holdingDivisor    = 4
	queueDivisor      = 8
	deadLetterDivisor = 8
	scannerDivisor    = 64
	maxQueueBytes     = 128 << 20
)

// minAllowanceInterval keeps a shortage from having every pattern looked at again and again.
const minAllowanceInterval = 50 * time.Millisecond

func (o *Options) share(divisor int64, most int) int {
	if o.MemoryBytes == 0 {
		return most
	}
	return int(min(o.MemoryBytes/divisor, int64(most)))
}

func (o *Options) forState() state.Options {
	return state.Options{
		QueueBytes:   cmp.Or(o.QueueBytes, o.share(queueDivisor, maxQueueBytes)),
		HoldingBytes: o.MemoryBytes / holdingDivisor, ScannerBytes: int(o.MemoryBytes / scannerDivisor),
		CompileGuard: o.CompileGuard,
	}
}

func (b *Broker) stateOptions() state.Options {
	options := b.options.forState()
	if b.space != DefaultSpace {
		options.Space = b.space
	}
	return options
}

// deadLetterBudget returns 0 for an offer made at a level that stores none.
func (b *Broker) deadLetterBudget(asOf int64) int {
	if asOf == 0 {
		return 0
	}
	return int(b.shares.deadLetters.Limit())
}

// keepAllowances appends the entries that say how much each pattern may hold,
// and those that give memory up to other spaces.
func (b *Broker) keepAllowances(ctx context.Context) {
	for {
		var again <-chan time.Time
		b.locked(func(s *state.State) {
			if b.waiters.allowerAsleep = !s.AwaitsMemory(); !b.waiters.allowerAsleep {
				again = time.After(upkeepInterval)
			}
		})
		select {
		case <-again:
		case <-b.waiters.allower:
		case <-ctx.Done():
			return
		}
		b.giveWay(ctx)
		var e *entry.Allow
		b.locked(func(s *state.State) { e = s.PlanAllowances() })
		if e != nil {
			_, _ = b.propose(ctx, e) // after a failure the next plan asks again
		}
		timing.Pause(ctx, minAllowanceInterval)
	}
}
