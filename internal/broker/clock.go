package broker

import (
	"context"
	"math"
	"sync"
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
	alarms := &b.host.budgets.alarms
	defer alarms.set(b.waiters.clock, math.MaxInt64)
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
		var soon <-chan time.Time
		if wait := time.Duration(due - now.UnixNano()); wait <= 2*maxTickWait {
			soon = time.After(min(wait, maxTickWait))
		} else {
			alarms.set(b.waiters.clock, due)
		}
		select {
		case <-soon:
		case <-b.waiters.clock:
		case <-ctx.Done():
		}
	}
}

// alarms watches the distant deadlines of all spaces with one timer, which is set only while there are any.
type alarms struct {
	mu      sync.Mutex
	due     map[timing.Bell]int64
	running bool
}

// set has a bell rung once, shortly before a time on the wall clock. The greatest time is never.
func (a *alarms) set(b timing.Bell, due int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if due == math.MaxInt64 {
		delete(a.due, b)
		return
	}
	if !a.running {
		a.due, a.running = map[timing.Bell]int64{}, true
		time.AfterFunc(maxTickWait, a.check)
	}
	a.due[b] = due
}

func (a *alarms) check() {
	a.mu.Lock()
	defer a.mu.Unlock()
	horizon := time.Now().Add(2 * maxTickWait).UnixNano()
	for b, due := range a.due {
		if due <= horizon {
			b.Ring()
			delete(a.due, b)
		}
	}
	if a.running = len(a.due) > 0; a.running {
		time.AfterFunc(maxTickWait, a.check)
	}
}
