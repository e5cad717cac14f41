package deliver

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/timing"
)

// Shared is what the connections of one space have in common: counters, shared groups, and upkeep.
type Shared struct {
	broker *broker.Broker
	log    *slog.Logger
	stop   context.CancelFunc
	upkeep sync.WaitGroup
	// opened tells the upkeep of a new group or persistent session.
	opened   timing.Bell
	warnings rate.Sometimes

	subscriptions                 atomic.Int64
	sent, expired, tooLarge, gaps atomic.Uint64

	mu sync.Mutex
	// groups holds the shared groups that may exist, by the names of their subscriptions.
	groups map[string]*group
}

// Stats are the figures of delivery since Start.
type Stats struct {
	// Subscriptions counts those of the clients that are connected.
	Subscriptions int64
	// Sent counts messages. Expired and TooLarge count those that were dropped for a
	// client, and Gaps the times that retention or a link may have cost one some.
	Sent, Expired, TooLarge, Gaps uint64
}

// upkeepTime is the pause between rounds of upkeep.
const upkeepTime = 2 * time.Second

// Start returns the Shared of a space that this member leads. It must be stopped.
func Start(b *broker.Broker, log *slog.Logger) *Shared {
	ctx, stop := context.WithCancel(access.AsOperator(context.Background()))
	sh := &Shared{
		broker: b, log: log, stop: stop, groups: map[string]*group{}, opened: timing.NewBell(),
		warnings: rate.Sometimes{First: 100, Interval: time.Second},
	}
	sh.upkeep.Go(func() { sh.keep(ctx) })
	return sh
}

// keep removes the groups that have no member, and moves idle cursors.
func (sh *Shared) keep(ctx context.Context) {
	for sh.findGroups(ctx) != nil {
		if !timing.Pause(ctx, retryPause) {
			return
		}
	}
	cursors := cursorKeeper{broker: sh.broker, lastAll: time.Now()}
	for ctx.Err() == nil {
		if groups, sessions := sh.sweepGroups(ctx), cursors.round(ctx); groups+sessions == 0 {
			sh.opened.Wait(ctx) // a space with neither sets no timer
		}
		timing.Pause(ctx, upkeepTime)
	}
}

// Stop ends the upkeep.
func (sh *Shared) Stop() {
	sh.stop()
	sh.upkeep.Wait()
}

// Stats returns the current figures.
func (sh *Shared) Stats() Stats {
	return Stats{sh.subscriptions.Load(), sh.sent.Load(), sh.expired.Load(), sh.tooLarge.Load(), sh.gaps.Load()}
}
