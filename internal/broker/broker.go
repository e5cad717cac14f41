// Package broker runs the journal and the state machine, and is what every
// front end calls.
//
// A command becomes an entry. One goroutine commits entries in groups, another
// applies them, and the caller is answered from the result. One mutex guards
// the state; parsing, compressing, reading history and encoding happen outside it.
package broker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// Options configure a broker. Only Dir is required.
type Options struct {
	Dir string
	// Retain is how long publications are kept; 0 is for ever.
	Retain time.Duration
	// MaxBytes is the size of journal at which publishing is refused; 0 is none.
	MaxBytes int64
	// QueueBytes bounds the memory of queued notifications. The default is 128 MiB.
	QueueBytes int
	// MemoryBytes is the limit within which the process must stay; 0 is none.
	MemoryBytes int64
	Logger      *slog.Logger
	// Cluster makes the broker one of three members. Restore reads only its Node.
	Cluster *Cluster
	// CheckWebhook admits a webhook. Without it, none is.
	CheckWebhook func(*subscription.Webhook) error
	// CompileGuard compiles subscription.Filter.Guard. Without it, none is admitted.
	CompileGuard func(guard string) (func(publication.Event) bool, error)
}

const (
	defaultQueueBytes = 128 << 20
	historyCacheBytes = 32 << 20
	summariesFolder   = "summaries"
	standaloneNode    = "standalone"
)

// A Broker is safe for concurrent use.
type Broker struct {
	options Options
	node    string
	journal *journal.Journal
	history *history.History
	commits committer
	room    room
	// cluster is nil for a broker on its own.
	cluster *cluster

	// mu guards the fields down to the blank line. Release it with unlock.
	mu    sync.Mutex
	state *state.State
	// applied is the number of the last record that the state has seen.
	applied   uint64
	snapshots snapshots
	waiters   waiters

	// retained is read-locked from when the state names publications until they
	// have been read, so that retention cannot take them in between.
	retained sync.RWMutex
	// backups is read-locked by each backup, and holds purges off.
	backups sync.RWMutex
	burials burials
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

var errStopping = problem.New(problem.Unavailable, "the broker is shutting down")

// Open recovers the broker in a folder, or starts a new one there. A member
// waits until it has caught up with a majority, or ctx ends.
func Open(ctx context.Context, o Options) (*Broker, error) {
	b, err := openJournal(ctx, o)
	if err != nil {
		return nil, err
	}
	workers := []func(context.Context){b.keepTime, b.scan, b.buryExhausted, b.keepUp, b.summarize}
	if b.cluster == nil {
		err = b.recover(ctx)
	} else {
		err, workers = b.recoverMember(ctx), append(workers, b.relieveDead)
	}
	if err != nil {
		return nil, errors.Join(err, b.journal.Close())
	}
	b.startCommits()
	if err := b.insist(ctx, &entry.Restart{Sender: b.node}); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	for _, work := range workers {
		b.workers.Go(func() { work(b.lifetime) })
	}
	return b, nil
}

// openJournal returns a broker with an empty state, and nothing running.
func openJournal(ctx context.Context, o Options) (*Broker, error) {
	o.Logger, o.QueueBytes = cmp.Or(o.Logger, slog.Default()), cmp.Or(o.QueueBytes, defaultQueueBytes)
	j, err := journal.Open(ctx, journal.Options{Dir: o.Dir, Logger: o.Logger, Cluster: o.Cluster})
	if err != nil {
		return nil, err
	}
	b := &Broker{
		options: o, node: standaloneNode, journal: j,
		history: history.New(j, filepath.Join(o.Dir, summariesFolder), historyCacheBytes),
		commits: newCommitter(rand.Uint64()), waiters: newWaiters(),
	}
	b.state = state.New(b.stateOptions())
	b.lifetime, b.stopWorkers = context.WithCancel(context.Background())
	b.serving, b.drain = context.WithCancelCause(context.Background())
	b.healthy, b.halt = context.WithCancelCause(context.Background())
	if o.Cluster != nil {
		b.node, b.cluster = o.Cluster.Node, b.newCluster(j.Member())
	}
	return b, nil
}

func (b *Broker) stateOptions() state.Options {
	return state.Options{QueueBytes: b.options.QueueBytes, CompileGuard: b.options.CompileGuard}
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
func (b *Broker) Drain() { b.drain(errStopping) }

// Close commits what has been proposed, and releases the folder.
func (b *Broker) Close() (err error) {
	b.closing.Do(func() {
		b.Drain()
		b.stopWorkers()
		b.workers.Wait()
		b.stopCommits()
		err = errors.Join(b.snapshotOnClose(), b.journal.Close())
	})
	return err
}

// Failed is closed when the broker has stopped rather than go on with damaged
// data. Err says why.
func (b *Broker) Failed() <-chan struct{} { return b.healthy.Done() }

// Err returns the fault that stopped the broker, or nil.
func (b *Broker) Err() error { return context.Cause(b.healthy) }

func (b *Broker) fail(err error) {
	err = b.cluster.leftBehind(err)
	if b.healthy.Err() == nil {
		b.options.Logger.Error("the broker has stopped", "error", err)
	}
	b.halt(err)
	b.drain(b.errFailed())
	b.stopWorkers()
}

func (b *Broker) errFailed() error {
	return problem.New(problem.Unavailable, "the broker has stopped: %v", b.Err())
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

// barrier returns once the state shows every request that was answered before
// the call. A broker on its own answers only what it has applied.
func (b *Broker) barrier(ctx context.Context) error {
	if b.healthy.Err() != nil {
		return b.errFailed()
	}
	if b.cluster != nil {
		return b.confirm(ctx)
	}
	return nil
}

// read runs look on an up-to-date state.
func (b *Broker) read(ctx context.Context, look func(*state.State) error) error {
	if err := b.barrier(ctx); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.unlock()
	return look(b.state)
}

// locked runs do with the state as it is.
func (b *Broker) locked(do func(*state.State)) {
	b.mu.Lock()
	defer b.unlock()
	do(b.state)
}

// Stats holds this node's figures.
type Stats struct {
	state.Stats
	JournalBytes int64
	// Cluster is nil for a broker on its own.
	Cluster *ClusterStats
}

// Stats returns the current figures.
func (b *Broker) Stats() Stats {
	stats := Stats{JournalBytes: b.journal.Bytes(), Cluster: b.cluster.stats()}
	b.locked(func(s *state.State) { stats.Stats = s.Stats() })
	return stats
}
