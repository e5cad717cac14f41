package broker

import (
	"context"

	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

// One step asks this many summaries at most, so that other scans get their turn.
const maxBlocksSkipped = 256

// scan brings every lagging subscription and watch forward. It is one
// goroutine, so history never takes more than one core from live delivery.
func (b *Broker) scan(ctx context.Context) {
	scanner := state.NewScanner()
	for ctx.Err() == nil {
		switch stepped, err := b.scanStep(ctx, scanner); {
		case err != nil:
			if ctx.Err() == nil && !b.failIfDamaged(err) {
				b.options.Logger.Warn("history could not be read, and will be tried again", "error", err)
				timing.Pause(ctx, upkeepInterval)
			}
		case !stepped:
			b.waiters.scanner.wait(ctx)
		}
	}
}

func (b *Broker) scanStep(ctx context.Context, scanner *state.Scanner) (stepped bool, err error) {
	b.retained.RLock()
	defer b.retained.RUnlock()
	var (
		step     state.Step
		finished bool
	)
	b.locked(func(s *state.State) {
		// The last step is taken under the lock, or a busy stream would always
		// be a little ahead.
		if step, stepped = s.PlanScan(scanner); stepped && step.Through == s.Position() {
			if events := b.history.InMemory(step.After+1, step.Through); len(events) > 0 {
				s.FinishScan(scanner, scanner.Match(events))
				finished = true
			}
		}
	})
	if !stepped || finished {
		return stepped, nil
	}

	if last := b.lastSkippable(step); last.Last > step.After {
		b.locked(func(s *state.State) { s.SkipScan(scanner, step, last.Last, last.LastTime) })
		return true, nil
	}
	events, err := b.history.From(ctx, step.After+1)
	if err != nil {
		return false, err
	}
	events = scanner.Match(events[:min(uint64(len(events)), step.Through-step.After)])
	b.locked(func(s *state.State) { s.FinishScan(scanner, events) })
	return true, nil
}

// lastSkippable returns the last block of the stretch that a step need not read.
func (b *Broker) lastSkippable(step state.Step) history.Block {
	last := history.Block{Last: step.After}
	if early, found := b.history.LastBefore(min(step.NotBefore, step.SkipBefore)); found && early.Last > last.Last && early.Last <= step.SkipThrough {
		last = early
	}
	for range maxBlocksSkipped {
		next, closed, _ := b.history.BlockAt(last.Last + 1)
		if !closed || next.Last > step.SkipThrough || next.LastTime >= step.SkipBefore {
			break
		}
		if next.LastTime >= step.NotBefore && (step.Filters == nil || !b.history.Excludes(next, step.Filters)) {
			break
		}
		last = next
	}
	return last
}
