package journal

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/internal/membership"
	"github.com/tidings/tidings/internal/store"
)

// A Replica is one member's part in a journal that a cluster shares.
type Replica struct {
	journal *Journal
	roll    *membership.Roll
	seed    seed
	leave   func()
	// started is the origin of the monotonic times below.
	started time.Time
	// records carries what the leader has just stored, unless it overflows.
	records *nats.Subscription

	// These go into this member's answers to roll calls.
	seeded, serving atomic.Bool
	needs           atomic.Uint64
	// confirmedLast is the last record that a confirmed leader has spoken of.
	confirmedLast atomic.Uint64

	mu sync.Mutex
	// appended is the last record that this node has appended, and followed the
	// last that Follow has passed on.
	appended, followed uint64
	followEnded        bool
	// appendDue is when the append under way counts as stalled; 0 is none.
	appendDue time.Duration
	// starved is set while this node's copy lacks the record that Follow needs.
	starved bool
	// wakeFollow ends Follow's latest wait with nothing to read.
	wakeFollow context.CancelFunc
	// changed is closed, and replaced, by each update.
	changed chan struct{}
}

// Replica returns nil for a standalone journal.
func (j *Journal) Replica() *Replica { return j.replica }

func (j *Journal) startReplica() (err error) {
	r := &Replica{journal: j, seed: seedOf(j.store.Folder, j.names.space), started: time.Now(), changed: make(chan struct{})}
	r.seeded.Store(r.seed.exists())
	if err := r.subscribeToRecords(); err != nil {
		return err
	}
	r.roll, err = membership.Start(membership.Options{
		Conn: j.store.Conn(), Subject: j.names.roll, Node: j.store.Node(), Describe: r.describe,
		Confirmed: func(leader membership.Answer) {
			r.confirmedLast.Store(max(r.confirmedLast.Load(), leader.Last))
			r.mu.Lock()
			r.wakeIfBehind()
			r.mu.Unlock()
			j.bytes.Store(leader.Bytes)
		},
	})
	if err != nil {
		_ = r.records.Unsubscribe() // the first error is the one to report
		return err
	}
	j.replica, r.leave = r, j.store.Attend(j.names.stream)
	return nil
}

func (r *Replica) close() {
	r.roll.Close()
	r.leave()
	_ = r.records.Unsubscribe() // it fails only on a closed connection
}

// Err is the journal's.
func (r *Replica) Err() error { return r.journal.Err() }

// Roll tells how the other members stand.
func (r *Replica) Roll() *membership.Roll { return r.roll }

// describe gives this member's answer to a roll call.
func (r *Replica) describe() membership.Answer {
	j := r.journal
	local := j.store.Replica(j.names.stream)
	if local.Exists && local.Metadata[idKey] != j.names.id { // the space was deleted, and made again
		j.fail(ErrGone)
		local = store.Replica{}
	}
	free, total, _ := j.store.Disk() // some file systems do not say
	return membership.Answer{
		Replica: local, Seed: local.Metadata[seedKey], Seeded: r.seeded.Load(),
		Serving: r.serving.Load(), Needs: r.needs.Load(), Snapshots: j.inUse.list(), Free: free, Total: total,
	}
}

func (r *Replica) now() time.Duration { return time.Since(r.started) }

// update changes the fields that mu guards, and wakes each Barrier.
func (r *Replica) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	close(r.changed)
	r.changed = make(chan struct{})
}

// lastKnown returns the last record that is known to be committed.
func (r *Replica) lastKnown() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(r.appended, r.confirmedLast.Load())
}

// extent is Journal.Extent for a member.
func (r *Replica) extent(ctx context.Context) (first, last uint64, err error) {
	mark := r.journal.mark.get()
	leader, err := r.roll.Confirm(ctx)
	if err == nil && leader.Last < mark {
		err = &Damage{First: leader.Last + 1, Last: mark, What: "this node has applied them, and the cluster's journal ends before them"}
	}
	return max(leader.First, 1), leader.Last, err
}

// Barrier returns once Follow has passed on every record that any member had
// seen before the call.
func (r *Replica) Barrier(ctx context.Context) error {
	_, last, err := r.extent(ctx)
	for err == nil {
		r.mu.Lock()
		followed, ended, changed := r.followed, r.followEnded, r.changed
		r.mu.Unlock()
		if followed >= last {
			return nil
		} else if ended {
			return membership.ErrNoMajority
		}
		select {
		case <-changed:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

// InContact reports whether a majority has answered lately, and records flow
// both ways.
func (r *Replica) InContact() bool {
	r.mu.Lock()
	flowing := (r.appendDue == 0 || r.now() < r.appendDue) && !r.starved
	r.mu.Unlock()
	return flowing && r.roll.HasMajority()
}

// SetServing tells the others whether to leave this node a share of the work.
func (r *Replica) SetServing(serving bool) { r.serving.Store(serving) }

// Need keeps the records from a number on from being purged, while this node is live.
func (r *Replica) Need(first uint64) { r.needs.Store(first) }

// Needed returns the first record that any live member needs.
func (r *Replica) Needed() uint64 {
	first := r.needs.Load()
	for _, member := range r.roll.Heard(store.Patience) {
		first = min(first, member.Needs)
	}
	return first
}
