package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/timing"
)

var errInDoubt = problem.New(problem.Unavailable, "%v; the request may still take effect", journal.ErrNoMajority)

// recoverMember is recover for a node whose journal moves, and may be out of reach.
func (b *Broker) recoverMember(ctx context.Context) error {
	// A purge, or a replica that has yet to get the latest snapshot, looks like
	// damage for a while.
	const purgePatience = 30 * time.Second
	for began := time.Now(); ; {
		err := b.recover(ctx)
		damage, damaged := errors.AsType[*journal.Damage](err)
		if err == nil || b.Err() != nil || damaged && (!damage.Leading || time.Since(began) > purgePatience) {
			return err
		}
		if !damaged {
			began = time.Now()
		}
		b.options.Logger.Warn("catching up with the cluster failed, and will be tried again", "error", b.cluster.leftBehind(err))
		if !timing.Pause(ctx, upkeepInterval) {
			return ctx.Err()
		}
	}
}

// replicate appends a record, which is then applied as every member's are.
func (b *Broker) replicate(header entry.Header, record []byte) bool {
	_, err := b.cluster.Append(b.cluster.appending, fmt.Sprintf("%x.%x", header.Writer, header.Counter), record)
	return err == nil
}

// follow is applyCommitted for a member.
func (b *Broker) follow() {
	if err := b.cluster.Follow(b.cluster.following, b.applied, b.applyRecord); err != nil {
		b.fail(err)
	}
}

// leave sees the queued groups through, unless the majority is lost first.
func (b *Broker) leave() {
	c := b.cluster
	lasting := c.contact.Load().lasting
	defer context.AfterFunc(lasting, c.stopAppending)()
	for range b.commits.committed { // a member sends nothing, and closes it when it has appended all
		continue
	}
	_ = b.confirm(c.following) // without it, their callers are told that they are in doubt
	c.stopFollowing()
}

// refuseQueued answers the groups that have no counter, and so never take effect.
func (c *committer) refuseQueued(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, g := range c.queue {
		g.err = err
		close(g.done)
	}
	c.queue = nil
}

// abandon answers a proposal whose node has lost the majority. Should a claim
// take effect after all, it is handed back, since nobody will send what it holds.
func (b *Broker) abandon(p *proposal) error {
	claim, isClaim := p.entry.(*entry.Claim)
	if !isClaim {
		return errInDoubt
	}
	go func() {
		select {
		case <-p.group.done:
		case <-b.lifetime.Done():
			return
		}
		if p.group.err == nil && p.result.Err == nil {
			_ = b.insist(b.lifetime, &entry.Settle{Receipt: p.result.Time, Inbox: claim.Inbox, Verdict: entry.Unsent}) // or its lease lapses
		}
	}()
	return errNoMajority
}

// insist proposes an entry that is harmless to repeat, until a majority takes it.
func (b *Broker) insist(ctx context.Context, e entry.Entry) error {
	for {
		_, err := b.propose(ctx, e)
		if !errors.Is(err, errNoMajority) && !errors.Is(err, errInDoubt) || !timing.Pause(ctx, retryPause) {
			return err
		}
	}
}
