package broker

import (
	"cmp"
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/share"
	"github.com/tidings/tidings/internal/state"
)

const (
	historyCacheBytes = 32 << 20
	// maxSnapshots bounds those that are being written at once, with their buffers and their disk.
	maxSnapshots = 2
	// The disk and the heap have gauges of their own. Their accounts only say who is
	// largest, and this size only how often that is looked at.
	rankingBytes = 16 << 20
	// Fewer expired idempotency keys are not worth a write.
	minKeysToShed = 1000
)

// budgets is what the spaces of a host share. One that is alone has all of each.
type budgets struct {
	queued, held, deadLetters, attempts, deliveries, watches, latestValues *share.Budget
	// replies is the memory of pulls and lists that are being sent.
	replies        *share.Budget
	oversizedPulls *share.Places[reader]
	// streams is that of watches' and MQTT clients' batches.
	streams *share.Gate[reader]
	// general is the memory that has no budget of its own.
	general, disk *share.Budget
	// These add up the spaces' subscriptions, their lagging feeds, and state.Usage.VacatedBytes.
	subscriptions, lagging, vacated *share.Budget
	// pendingSubscriptions counts those that are being created.
	pendingSubscriptions atomic.Int64

	cache      *history.Cache
	heap       heapGauge
	publishers publishersShare
	// promisedDisk counts the bytes that have ever been admitted.
	promisedDisk atomic.Int64
	// These are semaphores, whose waiters are served in order.
	snapshots chan struct{}
	laneTurns [state.Lanes]chan struct{}
	// previews has a place for each until its entry has been applied. Nobody waits for one.
	previews chan struct{}
	alarms   alarms
}

func newBudgets(o *Options) *budgets {
	forState := o.forState()
	b := &budgets{
		queued: share.New(int64(forState.QueueBytes)), held: share.New(cmp.Or(forState.HoldingBytes, 1<<60)),
		deadLetters: share.New(int64(o.share(deadLetterDivisor, state.MaxDeadLetterBytes))),
		attempts:    share.New(int64(o.share(attemptDivisor, maxAttemptBytes))), deliveries: share.New(dedupe.MaxDeliveries),
		watches: share.New(maxWatches), latestValues: share.New(maxSharedLatestValues),
		general: share.New(rankingBytes), disk: share.New(rankingBytes),
		subscriptions: share.New(rankingBytes / subscriptionBytes), lagging: share.New(rankingBytes), vacated: share.New(rankingBytes),
		cache: history.NewCache(historyCacheBytes), snapshots: make(chan struct{}, maxSnapshots),
	}
	b.replies, b.oversizedPulls = newRepliesBudget(o), share.NewPlaces[reader](maxOversizedPulls, maxOversizedOfToken)
	b.streams = newStreamsGate(o)
	b.previews = make(chan struct{}, 2*runtime.GOMAXPROCS(0))
	// One costly step can take a minute, so there is a second place for those.
	half := runtime.GOMAXPROCS(0) / 2
	b.laneTurns[state.OrdinaryLane], b.laneTurns[state.CostlyLane] = make(chan struct{}, max(1, half)), make(chan struct{}, max(2, half))
	return b
}

// shares is one space's accounts with its host's budgets.
type shares struct {
	queued, held, deadLetters, attempts, deliveries, watches, latestValues, general, disk *share.Account
	subscriptions, lagging, vacated, replies                                              *share.Account
	// squeezed asks keepAllowances to give up what is over a limit.
	squeezed atomic.Bool
	// grantedBytes is the memory that has been reserved for texts since the start.
	grantedBytes atomic.Int64
	// closed and shedAt, the log time of the latest Shed, are guarded by the broker's mu.
	closed bool
	shedAt int64
}

func (b *Broker) openShares() {
	all, own := b.host.budgets, &b.shares
	squeeze := func() {
		own.squeezed.Store(true)
		b.waiters.allower.Ring()
	}
	own.queued, own.held, own.general = all.queued.Open(squeeze), all.held.Open(b.waiters.allower.Ring), all.general.Open(squeeze)
	own.deadLetters, own.attempts, own.deliveries = all.deadLetters.Open(squeeze), all.attempts.Open(squeeze), all.deliveries.Open(squeeze)
	own.watches, own.latestValues, own.disk = all.watches.Open(nil), all.latestValues.Open(nil), all.disk.Open(nil)
	own.subscriptions, own.lagging, own.vacated = all.subscriptions.Open(nil), all.lagging.Open(nil), all.vacated.Open(nil)
	own.replies = all.replies.Open(nil)
}

func (b *Broker) closeShares() {
	own := &b.shares
	b.locked(func(*state.State) { own.closed = true })
	for _, a := range []*share.Account{
		own.queued, own.held, own.deadLetters, own.attempts, own.deliveries, own.watches, own.latestValues, own.general, own.disk,
		own.subscriptions, own.lagging, own.vacated, own.replies,
	} {
		a.Close()
	}
	b.history.Close()
}

// lockState takes b.mu, and tells the state what the other spaces leave it.
func (b *Broker) lockState() {
	b.mu.Lock()
	own := &b.shares
	b.state.Allot(state.Allotment{QueuedElsewhere: int(own.queued.Elsewhere()), QueueLimit: int(own.queued.Limit()), HoldingBytes: own.held.Limit()})
}

// reportUsage brings the accounts up to date. The caller holds b.mu.
func (b *Broker) reportUsage() {
	own := &b.shares
	if own.closed {
		return
	}
	u, watches := b.state.Usage(), len(b.waiters.watches)
	own.queued.Set(int64(u.QueuedBytes))
	own.held.Set(u.HoldingBytes)
	own.deadLetters.Set(int64(u.DeadLetterBytes))
	own.attempts.Set(int64(u.AttemptBytes))
	own.deliveries.Set(int64(u.Deliveries))
	own.watches.Set(int64(watches))
	own.subscriptions.Set(int64(u.Subscriptions))
	own.lagging.Set(int64(u.Lagging))
	own.vacated.Set(int64(u.VacatedBytes))
	watches += len(b.waiters.followers)
	own.disk.Set(b.journal.Bytes())
	// Nothing counts the texts that are still in use, so they are known only by two bounds.
	texts := min(own.grantedBytes.Load()+int64(b.snapshots.bytes), int64(u.Subscriptions+watches)*maxOpaqueBytes)
	own.general.Set(texts + int64(u.Subscriptions*subscriptionBytes+watches*watchBytes+
		(u.RequestIDs+u.Deliveries)*requestIDBytes+u.DeadLetterBytes+u.AttemptBytes))
}

// giveWay frees what other spaces need more. A space that is in use would do most
// of it by itself, but an idle one would keep it for ever.
func (b *Broker) giveWay(ctx context.Context) {
	own := &b.shares
	if !own.squeezed.Swap(false) || own.general.Alone() {
		return
	}
	e := &entry.Shed{DeadLetterBytes: int(own.deadLetters.Limit()), AttemptBytes: int(own.attempts.Limit()), Deliveries: int(own.deliveries.Limit())}
	longQueues := own.queued.Crowded() && own.queued.Used() > own.queued.Limit()/4
	var wanted bool
	b.locked(func(s *state.State) {
		u, now := s.Usage(), time.Now().UnixNano()
		wanted = u.DeadLetterBytes > e.DeadLetterBytes || u.AttemptBytes > e.AttemptBytes || u.Deliveries > e.Deliveries ||
			s.ExpiredKeys(now) >= minKeysToShed ||
			// While log time stands still, a consumer that has left counts as reading.
			longQueues && s.Now() != own.shedAt && now-s.Now() > state.ReadingFor
	})
	var shed state.Result
	if wanted && b.level() >= level.Rules {
		shed, _ = b.propose(ctx, e) // after a failure the next squeeze asks again
	}
	b.locked(func(s *state.State) {
		if own.shedAt = max(own.shedAt, shed.Time); longQueues {
			s.ShortenQueues()
		}
	})
}
