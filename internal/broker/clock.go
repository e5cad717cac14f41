package broker

import (
	"context"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

const (
	minTickInterval = 100 * time.Millisecond
	// Timers run on the monotonic clock and deadlines on the wall clock, which
	// can be set, so no wait is trusted for long.
	maxTickWait = time.Second
)

// keepTime appends a tick when a deadline is due, and only then.
func (b *Broker) keepTime(ctx context.Context) {
	timer := time.NewTimer(maxTickWait)
	defer timer.Stop()
	for ctx.Err() == nil {
		var due int64
		b.locked(func(s *state.State) {
			due, _ = s.NextDue()
			b.waiters.plannedTick = due
		})
		now := time.Now()
		if due <= now.UnixNano() {
			_, _ = b.propose(ctx, &entry.Tick{}) // after a failure the deadline is still due
			timing.Pause(ctx, minTickInterval-time.Since(now))
			continue
		}
		timer.Reset(min(time.Duration(due-now.UnixNano()), maxTickWait))
		select {
		case <-timer.C:
		case <-b.waiters.clock:
		case <-ctx.Done():
		}
	}
}
