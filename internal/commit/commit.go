// Package commit puts entries into a log in groups that share one fsync, and
// answers their proposers once they have been applied.
//
//	Submit → queue of groups → Log.Append → Log.Follow → Options.Apply → Await
//	         └─ one goroutine appends ───┘  └─ another applies ────────┘
//
// There is no linger: a record holds whatever was proposed while the one before
// it was being synced.
package commit

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// A group takes no more proposals once it has this size.
	groupBytes    = 512 << 10
	maxEntryBytes = journal.MaxRecordBytes - groupBytes - 1<<10
)

// A Proposal is an entry on its way through the log. It comes back in
// Options.Apply, so it can also carry the result to its proposer.
type Proposal interface {
	// EncodedBytes returns the size that AppendEncoded will add.
	EncodedBytes() int
	// AppendEncoded adds the entry to a record. It is called once.
	AppendEncoded(record []byte) []byte
}

// A Record is durable, and is the next to be applied.
type Record[P Proposal] struct {
	Number uint64
	Bytes  int
	Header entry.Header
	Sealed []entry.Sealed
	// Proposals matches Sealed if this run of the broker proposed the entries,
	// which then need no decoding. It is nil for any other record, and for a repeat.
	Proposals []P
}

// Options tie a Committer to its broker.
type Options[P Proposal] struct {
	Log    Log
	Logger *slog.Logger
	// Apply gets each record in order. It must recognise a repeat by its header.
	Apply func(Record[P]) error
	// Fail is told of a fault in the log or in Apply, and must end Healthy with it.
	Fail    func(error)
	Healthy context.Context
	// Serving ends when the broker gives up its waits. See Committer.Serving.
	Serving context.Context
}

// A Group is the proposals that share a record.
type Group[P Proposal] struct {
	proposals []P
	bytes     int
	// done is closed when they have been applied, or err is set.
	done chan struct{}
	err  error
}

// Outcome waits for a group whose Await was given up, however long contact is
// lost, and returns nil if it was applied after all.
func (g *Group[P]) Outcome(ctx context.Context) error {
	select {
	case <-g.done:
		return g.err
	case <-ctx.Done():
		return GaveUp(ctx)
	}
}

func (g *Group[P]) finish(err error) *Group[P] {
	g.err = err
	close(g.done)
	return g
}

func newGroup[P Proposal]() *Group[P] { return &Group[P]{done: make(chan struct{})} }

// A Committer is safe for concurrent use.
type Committer[P Proposal] struct {
	options Options[P]
	// writer tells this run's records from all others.
	writer  uint64
	contact atomic.Pointer[contact]
	// wake tells the goroutine that appends to look at the queue.
	wake timing.Bell

	// stopAppending gives up the record under way, and stopFollowing all else.
	stopAppending, stopFollowing context.CancelFunc
	appending, following         sync.WaitGroup

	// mu is held briefly, and no other lock is taken under it.
	mu sync.Mutex
	// queue holds the groups that have no counter yet, and so no effect.
	queue   []*Group[P]
	stopped bool
	counter uint64
	// unapplied holds the groups that have a counter, by that, until they are applied.
	unapplied map[uint64]*Group[P]
}

// New returns a Committer, which commits nothing until Start.
func New[P Proposal](o Options[P]) *Committer[P] {
	c := &Committer[P]{options: o, writer: rand.Uint64(), wake: timing.NewBell(), unapplied: map[uint64]*Group[P]{}}
	c.contact.Store(newContact(o.Serving))
	return c
}

// Start commits proposals, and applies the records after a number, until Stop.
func (c *Committer[P]) Start(applied uint64) {
	following, stopFollowing := context.WithCancel(c.options.Healthy)
	appending, stopAppending := context.WithCancel(following)
	c.stopFollowing, c.stopAppending = stopFollowing, stopAppending
	c.appending.Go(func() {
		// After an error the record may be stored or not, and only recovery can tell.
		if err := c.appendGroups(appending); err != nil && appending.Err() == nil {
			c.options.Fail(err)
		}
	})
	c.following.Go(func() {
		if err := c.options.Log.Follow(following, applied, c.applyNext); err != nil {
			c.options.Fail(err)
		}
	})
	c.following.Go(func() { c.options.Log.WatchMembers(following, c.checkContact) })
}

// Stop refuses further proposals, and sees the others through unless the
// majority is lost first.
func (c *Committer[P]) Stop() {
	c.mu.Lock()
	c.stopped = true
	c.mu.Unlock()
	c.wake.Ring()
	defer context.AfterFunc(c.contact.Load().lasting, c.stopAppending)()
	c.appending.Wait()

	c.mu.Lock()
	last := c.unapplied[c.counter]
	c.mu.Unlock()
	if last != nil && c.options.Log.InContact() {
		_ = c.Await(context.Background(), last, nil) // its proposers get the same answer
	}
	c.stopFollowing()
	c.following.Wait()
	c.options.Log.Leave()

	if c.options.Healthy.Err() == nil { // otherwise Await gives the fault
		c.refuseQueued(ErrStopping)
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, g := range c.unapplied {
			g.finish(ErrInDoubt)
		}
		clear(c.unapplied)
	}
}

// Submit queues proposals for one record, behind all earlier ones, and does not wait.
func (c *Committer[P]) Submit(proposals ...P) *Group[P] {
	sizeBytes := 0
	for _, p := range proposals {
		sizeBytes += p.EncodedBytes()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch last := len(c.queue) - 1; {
	case c.stopped:
		return newGroup[P]().finish(ErrStopping)
	case !c.inContact():
		return newGroup[P]().finish(ErrNoMajority)
	case sizeBytes > maxEntryBytes:
		return newGroup[P]().finish(errTooLarge)
	case last < 0 || c.queue[last].bytes >= groupBytes:
		c.queue = append(c.queue, newGroup[P]())
		c.wake.Ring()
	}
	g := c.queue[len(c.queue)-1]
	g.proposals, g.bytes = append(g.proposals, proposals...), g.bytes+sizeBytes
	return g
}

// Await returns nil once a group is durable and applied. After ErrInDoubt, a
// fault or the end of ctx, it may yet take effect. It also returns nil once applied,
// which may be nil, is closed: Options.Apply can so answer for a part of its record.
func (c *Committer[P]) Await(ctx context.Context, g *Group[P], applied <-chan struct{}) error {
	select {
	case <-g.done: // which spares locking the channels that all proposers share
		return g.err
	default:
	}
	select {
	case <-applied:
		return nil
	case <-g.done:
		return g.err
	case <-c.options.Healthy.Done():
		return c.errHalted()
	case <-c.contact.Load().lasting.Done():
	case <-ctx.Done():
		return GaveUp(ctx)
	}
	select {
	case <-g.done: // an answer is better than a doubt
		return g.err
	default:
		return ErrInDoubt
	}
}

func (c *Committer[P]) errHalted() error { return Halted(context.Cause(c.options.Healthy)) }

// appendGroups returns nil once the committer is stopped and the queue is empty.
func (c *Committer[P]) appendGroups(ctx context.Context) error {
	for ctx.Err() == nil {
		g, header, stopped := c.nextGroup()
		if g == nil && stopped {
			return nil
		} else if g == nil {
			c.wake.Wait(ctx)
			continue
		}
		const headerAndSealBytes = 48
		record := header.Start(make([]byte, 0, g.bytes+headerAndSealBytes))
		for _, p := range g.proposals {
			record = p.AppendEncoded(record)
		}
		if err := c.options.Log.Append(ctx, header, record); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *Committer[P]) nextGroup() (g *Group[P], header entry.Header, stopped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == 0 {
		return nil, header, c.stopped
	}
	g, c.queue[0], c.queue = c.queue[0], nil, c.queue[1:]
	c.counter++
	c.unapplied[c.counter] = g
	return g, entry.Header{Writer: c.writer, Counter: c.counter, Time: time.Now().UnixNano()}, false
}

// applyNext applies the next record, and answers those who wait for it.
func (c *Committer[P]) applyNext(number uint64, record []byte) error {
	header, sealed, err := entry.Split(record)
	if err != nil {
		return &journal.Damage{First: number, Last: number, What: err.Error()}
	}
	r := Record[P]{Number: number, Bytes: len(record), Header: header, Sealed: sealed}
	g := c.removeUnapplied(header)
	if g == nil {
		return c.options.Apply(r)
	}
	r.Proposals = g.proposals
	if err := c.options.Apply(r); err != nil {
		return err
	}
	g.finish(nil)
	return nil
}

// removeUnapplied returns the group of a record, if this committer is waiting for it.
func (c *Committer[P]) removeUnapplied(header entry.Header) *Group[P] {
	if header.Writer != c.writer {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.unapplied[header.Counter]
	delete(c.unapplied, header.Counter)
	return g
}
