package deliver

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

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
const upkeepTime = 5 * time.Second

// Start returns the Shared of a space that this node leads. It must be stopped.
func Start(b *broker.Broker, log *slog.Logger) *Shared {
	ctx, stop := context.WithCancel(access.AsOperator(context.Background()))
	sh := &Shared{broker: b, log: log, stop: stop, groups: map[string]*group{}}
	sh.upkeep.Go(func() {
		for sh.findGroups(ctx) != nil && timing.Pause(ctx, retryPause) {
		}
		for sh.sweepGroups(ctx); timing.Pause(ctx, upkeepTime); {
			sh.sweepGroups(ctx)
		}
	})
	return sh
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
