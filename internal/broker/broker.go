// Package broker runs the journal and the state machine, and is what every
// front end calls.
//
// A command becomes an entry. One goroutine commits entries in groups, another
// applies them, and the caller is answered from the result. One mutex guards
// the state; parsing, compressing, reading history, running lagging feeds and
// encoding happen outside it.
package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/commit"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/timing"
)

// Options configure a broker. Only Dir is required.
type Options struct {
	Dir string
	// Retain is how long publications are kept; 0 is for ever.
	Retain time.Duration
	// MaxBytes is the size of journal at which publishing is refused; 0 is none.
	MaxBytes int64
	// QueueBytes bounds the memory of queued notifications. The default is 128 MiB,
	// or an eighth of MemoryBytes if that is less.
	QueueBytes int
	// MemoryBytes is the limit within which the process must stay; 0 is none.
	MemoryBytes int64
	Logger      *slog.Logger
	// Site is the name by which linked sites know this one. It must pass CheckSite.
	// The default is the name in the journal, or else a random one.
	Site string
	// Cluster makes the broker one of three members. Restore reads only its Node.
	Cluster *Cluster
	// Keyring holds the tokens that no journal does. It is nil if there are none.
	Keyring *access.Keyring
	// CheckWebhook admits a webhook. Without it, none is.
	CheckWebhook func(*subscription.Webhook) error
	// PostWebhook makes one request, for a test event. Without it, none is sent.
	PostWebhook func(context.Context, *Delivery) Outcome
	// CompileGuard compiles subscription.Filter.Guard. Without it, none is admitted.
	CompileGuard subscription.GuardCompiler
}

type (
	// A Cluster says how a node finds the others.
	Cluster = store.Cluster
	// ClusterStats is how a member sees its cluster.
	ClusterStats = commit.ClusterStats
	// A SettingError says what is wrong with a Cluster.
	SettingError = store.SettingError
	// A ModeError refuses a standalone folder to a member, or the reverse.
	ModeError = store.ModeError
)

// ErrLeftBehind is in the chain of Err when the cluster has purged records that
// this node still needed. Opening the broker again loads a later snapshot.
var ErrLeftBehind = commit.ErrLeftBehind

// A Broker is safe for concurrent use.
type Broker struct {
	host     *Host
	ownsHost bool
	space    string
	options  Options
	// tag is in each cursor and receipt, so that no other space takes them.
	tag uint64
	// journal is for reading records and for snapshots. Entries go through
	// commits, and log tells of the other nodes, if there are any.
	journal *journal.Journal
	log     commit.Log
	commits *commit.Committer[*proposal]
	history *history.History
	room    room
	shares  shares
	lanes   [state.Lanes]*lane

	// Everyone but the goroutine that applies records queues here for mu, so a
	// publisher waits behind one of them at most. Watches queue once more, so that
	// thousands of them count as one.
	turn       sync.Mutex
	watchTurn  chan struct{}
	heldTurns  heldTurns
	lead       lead
	trials     trials
	tokens     Tokens
	federation Federation
	watched    watchedFilters
	// replayWanted wakes runReplays.
	replayWanted timing.Bell

	// mu guards the fields down to the blank line. Release it with unlockAndWake.
	mu    sync.Mutex
	state *state.State
	// applied is the number of the last record that the state has seen.
	applied   uint64
	snapshots snapshots
	waiters   waiters
	// ownInterest is nil unless this node runs the space's links.
	ownInterest *OwnInterest

	// retained is read-locked from when the state names publications until they
	// have been read, so that retention cannot take them in between.
	retained sync.RWMutex
	// backups is read-locked by each backup, and holds purges off.
	backups       sync.RWMutex
	backupTurns   chan struct{}
	deadLettering deadLettering
	// appliedLevel is a copy of the state's level, for those who do not hold mu.
	appliedLevel atomic.Uint32

	// lifetime ends the workers, which are all that runs besides commits.
	lifetime    context.Context
	stopWorkers context.CancelFunc
	workers     sync.WaitGroup
	// serving ends, with the reason as its cause, when waits must be given up.
	serving context.Context
	drain   context.CancelCauseFunc
	// healthy ends, with the fault as its cause, when the broker stops for one.
	healthy context.Context
	halt    context.CancelCauseFunc
	closing sync.Once
}

// Open is Host.Open for the default space, on a host of its own that Close closes too.
func Open(ctx context.Context, o Options) (*Broker, error) {
	h, err := OpenHost(o)
	if err != nil {
		return nil, err
	}
	b, err := h.Open(ctx, DefaultSpace)
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	b.ownsHost = true
	return b, nil
}

// Open recovers a space's broker, or starts a new one. A member waits until it
// has caught up with a majority, or ctx ends. A space can be open once.
func (h *Host) Open(ctx context.Context, space string) (*Broker, error) {
	b, err := h.openJournal(ctx, space)
	if err != nil {
		return nil, err
	}
	if err := b.recover(ctx); err != nil {
		return nil, errors.Join(err, b.closeJournal())
	}
	b.tokens.follow(b)
	b.commits.Start(b.applied)
	if err = b.announceRestart(ctx); err == nil && b.level() < level.Latest {
		err = b.raiseLevel(ctx, b.log.AwaitAgreedLevel(ctx))
	}
	if err == nil {
		b.tag, err = b.findTag(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.federation.adoptSite(ctx)
	b.startWatchedFilters()
	for _, work := range []func(context.Context){
		b.lanes[state.OrdinaryLane].run, b.lanes[state.CostlyLane].run, b.keepAllowances,
		b.keepTime, b.deadLetterInBackground, b.keepUp, b.summarize, b.followMembers, b.releaseSilentSenders, b.publishChained, b.runReplays,
	} {
		b.workers.Go(func() { work(b.lifetime) })
	}
	return b, nil
}

// announceRestart ends the claims of this node's last run. A member cannot know
// that it has none, and the default space also proves that the folder can be written.
// A space with links must note that it has not heard them meanwhile.
func (b *Broker) announceRestart(ctx context.Context) error {
	needed := b.space == DefaultSpace || b.options.Cluster != nil
	if b.locked(func(s *state.State) { needed = needed || s.HasClaims() || s.Linked() }); !needed {
		return nil
	}
	return b.proposeUntilApplied(ctx, &entry.Restart{Sender: b.log.Node()})
}

// openJournal returns a broker with an empty state, and nothing running.
func (h *Host) openJournal(ctx context.Context, space string) (*Broker, error) {
	o := h.options
	if space != DefaultSpace {
		o.Logger = o.Logger.With("space", space)
	}
	j, err := journal.Open(ctx, h.store, space)
	if err != nil {
		return nil, err
	}
	b := &Broker{
		host: h, space: space, options: o, journal: j, log: commit.NewLog(j), waiters: newWaiters(), watchTurn: make(chan struct{}, 1), heldTurns: newHeldTurns(),
		backupTurns:  make(chan struct{}, maxBackups),
		replayWanted: timing.NewBell(),
		history:      history.New(j, h.store.SpaceFile(space, store.SummariesFolder), h.budgets.cache),
	}
	b.federation.broker = b
	b.room.retain.Store(int64(o.Retain))
	b.room.maxBytes.Store(o.MaxBytes)
	b.openShares()
	for which := range state.Lanes {
		b.lanes[which] = newLane(b, which)
	}
	b.state, b.waiters.senders = state.New(b.stateOptions()), b.log.Serving()
	b.lifetime, b.stopWorkers = context.WithCancel(context.Background())
	b.serving, b.drain = context.WithCancelCause(context.Background())
	b.healthy, b.halt = context.WithCancelCause(context.Background())
	b.commits = commit.New(commit.Options[*proposal]{
		Log: b.log, Logger: o.Logger, Apply: b.applyRecord, Fail: b.fail, Healthy: b.healthy, Serving: b.serving,
	})
	return b, nil
}

func (b *Broker) closeJournal() error {
	b.closeShares()
	if !b.ownsHost {
		return b.journal.Close()
	}
	return errors.Join(b.journal.Close(), b.host.Close())
}

func (b *Broker) summarize(ctx context.Context) {
	b.history.Summarize(ctx, func(err error) {
		if !b.failIfDamaged(err) {
			b.options.Logger.Warn("a stretch of history has no summary, so queries will read it", "error", err)
		}
	})
}

// Drain ends the pulls, watches and changes that are waiting, now and from now
// on. Everything else goes on until Close.
func (b *Broker) Drain() { b.drain(commit.ErrStopping) }

// Close commits what has been proposed, and releases the folder.
func (b *Broker) Close() (err error) {
	b.closing.Do(func() {
		b.Drain()
		b.stopWorkers()
		b.workers.Wait()
		b.commits.Stop()
		err = errors.Join(b.snapshotOnClose(), b.closeJournal())
	})
	return err
}

// Failed is closed when the broker has stopped rather than go on with damaged
// data or a store that cannot write. Err says why.
func (b *Broker) Failed() <-chan struct{} { return b.healthy.Done() }

// Err returns the fault that stopped the broker, or nil.
func (b *Broker) Err() error { return context.Cause(b.healthy) }

func (b *Broker) fail(err error) {
	err = b.log.AsLeftBehind(err)
	if b.healthy.Err() == nil && !errors.Is(err, journal.ErrGone) { // moving away is no fault
		b.options.Logger.Error("the broker has stopped", "error", err)
	}
	b.halt(err)
	b.drain(commit.Halted(b.Err()))
	b.stopWorkers()
}

func (b *Broker) failIfDamaged(err error) bool {
	_, damaged := errors.AsType[*journal.Damage](err)
	if damaged {
		b.fail(err)
	}
	return damaged
}

// Ready returns nil if the broker can serve.
func (b *Broker) Ready(ctx context.Context) error {
	return cmp.Or(context.Cause(b.serving), b.barrier(ctx))
}

// read runs look on an up-to-date state.
func (b *Broker) read(ctx context.Context, look func(*state.State) error) (err error) {
	if err = b.barrier(ctx); err == nil {
		b.locked(func(s *state.State) { err = look(s) })
	}
	return err
}

// locked runs do with the state as it is.
func (b *Broker) locked(do func(*state.State)) {
	b.turn.Lock()
	defer b.turn.Unlock()
	b.lockState()
	defer b.unlockAndWake()
	do(b.state)
}

// Stats holds this node's figures.
type Stats struct {
	state.Stats
	JournalBytes int64
	// Records is the number of the latest record. Each costs one fsync.
	Records uint64
	// Cluster is nil for a broker on its own.
	Cluster *ClusterStats
}

// Stats returns the current figures.
func (b *Broker) Stats() Stats {
	stats := Stats{JournalBytes: b.journal.Bytes(), Cluster: b.log.ClusterStats()}
	b.locked(func(s *state.State) { stats.Stats, stats.Records = s.Stats(), b.applied })
	return stats
}
