package journal

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// Patience is how long a member waits for the others before it refuses requests.
const Patience = 4 * time.Second

// ErrNoMajority is why a member cannot answer.
var ErrNoMajority = errors.New("this node is not in step with a majority of the cluster")

// A Member is a journal's part in a cluster.
type Member struct {
	journal *Journal
	node    string
	logger  *slog.Logger
	// started is the origin of the monotonic times below.
	started time.Time
	// records carries what the leader has just stored, unless it overflows.
	records *nats.Subscription
	stop    context.CancelFunc
	running sync.WaitGroup
	// wanted asks for a roll call ahead of the next heartbeat.
	wanted chan struct{}

	seeded, serving atomic.Bool
	needs           atomic.Uint64

	mu      sync.Mutex
	answers map[string]answer
	// confirmed is the leader's latest answer that a majority stood behind.
	confirmed answer
	// known is the last record that a leader has spoken of, and followed the
	// last that Follow has passed on.
	known, followed uint64
	// changed is closed, and replaced, when confirmed or followed changes.
	changed chan struct{}
	// appendDue is when the append under way counts as stalled; 0 is none.
	appendDue time.Duration
	// starved is set while the replica lacks the record that Follow needs.
	starved bool
}

// Member returns nil for a standalone journal.
func (j *Journal) Member() *Member { return j.member }

func (j *Journal) startMember(o Options) error {
	ctx, stop := context.WithCancel(context.Background())
	m := &Member{
		journal: j, node: o.Cluster.Node, logger: o.Logger, started: time.Now(), stop: stop,
		wanted: make(chan struct{}, 1), answers: map[string]answer{}, changed: make(chan struct{}),
	}
	j.member = m
	m.seeded.Store(j.folder.hasSeed())
	return errors.Join(m.subscribeToRecords(), m.startRollCalls(ctx))
}

func (m *Member) close() {
	m.stop()
	m.running.Wait()
}

func (m *Member) now() time.Duration { return time.Since(m.started) }

// update changes the guarded fields, and wakes those who wait for them.
func (m *Member) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
}

// await waits for a condition on the guarded fields.
func (m *Member) await(ctx context.Context, holds func() bool) error {
	for {
		m.mu.Lock()
		held, changed := holds(), m.changed
		m.mu.Unlock()
		if held {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// confirm returns the leader's view of the journal, as of after the call. It
// writes nothing.
func (m *Member) confirm(ctx context.Context) (leader answer, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, Patience, ErrNoMajority)
	defer cancel()
	asked := m.now()
	select {
	case m.wanted <- struct{}{}:
	default:
	}
	err = m.await(ctx, func() bool {
		leader = m.confirmed
		return leader.Call > asked
	})
	return leader, err
}

// extent is Journal.Extent for a member.
func (m *Member) extent(ctx context.Context) (first, last uint64, err error) {
	mark := m.journal.folder.highWater()
	leader, err := m.confirm(ctx)
	if err == nil && leader.Last < mark {
		err = &Damage{First: leader.Last + 1, Last: mark, What: "this node has applied them, and the cluster's journal ends before them"}
	}
	return max(leader.First, 1), leader.Last, err
}

// Barrier returns once Follow has passed on every record that any member had
// seen before the call.
func (m *Member) Barrier(ctx context.Context) error {
	_, last, err := m.extent(ctx)
	if err != nil {
		return err
	}
	return m.await(ctx, func() bool { return m.followed >= last })
}

// InContact reports whether a majority has answered lately, and records flow
// both ways.
func (m *Member) InContact() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	return m.confirmed.Call > 0 && now-m.confirmed.Call < Patience && (m.appendDue == 0 || now < m.appendDue) && !m.starved
}

// Leads reports whether this node leads the journal.
func (m *Member) Leads() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.confirmed.Node == m.node && m.now()-m.confirmed.Call < liveFor
}

// SetServing tells the others whether to leave this node a share of the work.
func (m *Member) SetServing(serving bool) { m.serving.Store(serving) }

// Need keeps the records from a number on from being purged, while this node is live.
func (m *Member) Need(first uint64) { m.needs.Store(first) }
