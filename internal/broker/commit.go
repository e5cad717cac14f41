package broker

import (
	"context"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
)

const (
	// A record closes at this size. There is no linger: it holds whatever was
	// proposed while the one before was being synced.
	groupBytes    = 512 << 10
	maxEntryBytes = journal.MaxRecordBytes - groupBytes - 1<<10
	// Syncing may run this many records ahead of applying.
	commitsAhead = 2
)

// A proposal is an entry on its way through the journal.
type proposal struct {
	entry   entry.Entry
	encoded []byte
	// resolved, if set, gets the answer to a Change that has to wait.
	resolved chan state.Resolution

	group  *group
	result state.Result
}

// A group is the proposals that share a record.
type group struct {
	proposals []*proposal
	bytes     int
	// done is closed when they have their results, or err is set.
	done chan struct{}
	err  error
}

// A committed record is durable, and is to be applied.
type committed struct {
	number uint64
	record []byte
}

type committer struct {
	writer uint64
	wake   bell
	// committed carries records to the goroutine that applies them.
	committed chan committed
	running   sync.WaitGroup

	mu      sync.Mutex
	queue   []*group
	stopped bool
	counter uint64
	// appended holds the groups that have a counter and no results yet.
	appended map[uint64]*group
}

func newCommitter(writer uint64) committer {
	return committer{writer: writer, wake: newBell(), committed: make(chan committed, commitsAhead), appended: map[uint64]*group{}}
}

func newProposal(e entry.Entry) *proposal { return &proposal{entry: e, encoded: entry.Encode(e)} }

// propose returns once e is durable and applied. The error is the state's
// refusal, or a failure after which e may yet take effect.
func (b *Broker) propose(ctx context.Context, e entry.Entry) (state.Result, error) {
	return b.await(ctx, b.submit(newProposal(e)))
}

func (b *Broker) submit(p *proposal) *proposal {
	c := &b.commits
	c.mu.Lock()
	defer c.mu.Unlock()
	switch last := len(c.queue) - 1; {
	case c.stopped:
		p.group = refusedGroup(errStopping)
		return p
	case !b.cluster.inContact():
		p.group = refusedGroup(errNoMajority)
		return p
	case len(p.encoded) > maxEntryBytes:
		p.group = refusedGroup(problem.New(problem.TooLarge, "the request is too large to store; send it in parts"))
		return p
	case last < 0 || c.queue[last].bytes >= groupBytes:
		c.queue = append(c.queue, &group{done: make(chan struct{})})
		c.wake.ring()
	}
	p.group = c.queue[len(c.queue)-1]
	p.group.proposals, p.group.bytes = append(p.group.proposals, p), p.group.bytes+len(p.encoded)
	return p
}

func refusedGroup(err error) *group {
	g := &group{done: make(chan struct{}), err: err}
	close(g.done)
	return g
}

func (b *Broker) await(ctx context.Context, p *proposal) (state.Result, error) {
	select {
	case <-p.group.done:
		if p.group.err != nil {
			return state.Result{}, p.group.err
		}
		return p.result, p.result.Err
	case <-b.healthy.Done():
		return state.Result{}, b.errFailed()
	case <-b.cluster.contactLost():
		return state.Result{}, b.abandon(p)
	case <-ctx.Done():
		return state.Result{}, errGaveUp(ctx)
	}
}

func errGaveUp(ctx context.Context) error {
	return problem.New(problem.Unavailable, "the request ended before its answer: %w", ctx.Err())
}

func (b *Broker) startCommits() {
	b.commits.running.Go(b.commitGroups)
	if b.cluster == nil {
		b.commits.running.Go(b.applyCommitted)
	} else {
		b.commits.running.Go(b.follow)
		b.commits.running.Go(b.keepContact)
	}
}

func (b *Broker) stopCommits() {
	c := &b.commits
	c.mu.Lock()
	c.stopped = true
	c.mu.Unlock()
	c.wake.ring()
	if b.cluster != nil {
		b.leave()
	}
	c.running.Wait()
}

func (b *Broker) commitGroups() {
	c := &b.commits
	defer close(c.committed)
	for {
		g, header, stopped := c.nextGroup()
		if g == nil {
			if stopped || !c.wake.wait(b.healthy) {
				return
			}
			continue
		}
		const headerAndSealBytes = 48
		record := header.Start(make([]byte, 0, g.bytes+headerAndSealBytes))
		for _, p := range g.proposals {
			record, p.encoded = append(record, p.encoded...), nil
		}
		if b.cluster != nil {
			if !b.replicate(header, record) {
				return
			}
			continue
		}
		number, err := b.journal.Append(b.healthy, record)
		if err != nil {
			// The record may be stored or not, and only recovery can tell.
			b.fail(err)
			return
		}
		select {
		case c.committed <- committed{number, record}:
		case <-b.healthy.Done():
			return
		}
	}
}

func (c *committer) nextGroup() (g *group, header entry.Header, stopped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == 0 {
		return nil, header, c.stopped
	}
	g, c.queue[0], c.queue = c.queue[0], nil, c.queue[1:]
	c.counter++
	c.appended[c.counter] = g
	return g, entry.Header{Writer: c.writer, Counter: c.counter, Time: time.Now().UnixNano()}, false
}

// takeGroup returns the group of a record, if this broker is waiting for it.
func (c *committer) takeGroup(header entry.Header) *group {
	if header.Writer != c.writer {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.appended[header.Counter]
	delete(c.appended, header.Counter)
	return g
}
