package deliver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// One subscription holds at most maxLeased notifications, from at most maxLeases pulls.
	maxLeased, maxLeases = 128, 32

	pullWait  = time.Minute
	leaseTime = 30 * time.Second
	// retryPause is the wait after a broker has been too busy for something.
	retryPause = time.Second
)

// A puller delivers from the inbox of one $inbox or $share.
type puller struct {
	*Outbox
	sub *sub
	// leaseCount and leasedCount are what it holds, and settled rings when that is less.
	leaseCount, leasedCount atomic.Int64
	settled                 timing.Bell
	settling                sync.WaitGroup
}

// startPull starts a puller, which leaves any group that s has joined when it ends.
func (o *Outbox) startPull(s *sub) {
	ctx, stop := context.WithCancel(o.ctx)
	s.stopPull = stop
	p := &puller{Outbox: o, sub: s, settled: timing.NewBell()}
	o.pulls.Go(func() {
		defer o.leaveGroup(s)
		defer p.settling.Wait()
		for ctx.Err() == nil {
			switch err := p.pullOnce(ctx); {
			case err == nil || ctx.Err() != nil:
			case problem.From(err).Code.Transient():
				timing.Pause(ctx, retryPause)
			default:
				o.fail(err)
				return
			}
		}
	})
}

// pullOnce asks for no more than the client has room for, so that the rest stay free for others.
func (p *puller) pullOnce(ctx context.Context) error {
	room, opened := p.flight.roomOrWait()
	if room = min(room, maxLeased-int(p.leasedCount.Load())); room == 0 || p.leaseCount.Load() == maxLeases {
		select {
		case <-opened:
		case <-p.settled:
		case <-ctx.Done():
		}
		return nil
	}
	pulled, err := p.shared.pull(ctx, p.sub, broker.PullRequest{Inbox: p.sub.inboxName(), Max: room, Wait: pullWait, Lease: leaseTime})
	if err != nil || len(pulled.Briefs) == 0 {
		return err
	}
	l, count := newLease(p.sub, pulled), int64(len(pulled.Briefs))
	p.turn.Lock()
	p.leases = append(p.leases, l)
	p.turn.Unlock()
	p.wake()
	p.leaseCount.Add(1)
	p.leasedCount.Add(count)
	p.settling.Go(func() {
		p.awaitAnswers(ctx, l)
		p.settle(l)
		p.leaseCount.Add(-1)
		p.leasedCount.Add(-count)
		p.settled.Ring()
	})
	<-l.gone
	pulled.Recycle()
	return nil
}

// awaitAnswers keeps a lease alive. After UNSUBSCRIBE, it still waits for the answers to what has been sent.
func (p *puller) awaitAnswers(subscribed context.Context, l *lease) {
	renewal := time.NewTicker(leaseTime / 3)
	defer renewal.Stop()
	for unsubscribed := subscribed.Done(); ; {
		select {
		case <-l.answered:
			return
		case <-renewal.C:
			_ = p.broker.Extend(p.ctx, p.sub.inboxName(), l.receipt, leaseTime) // if it lapses, they come again
		case <-unsubscribed:
			unsubscribed = nil
			p.withdraw(l)
		case <-p.ctx.Done():
			return
		}
	}
}

// withdraw stops the sending of a lease, and returns how much of it has been sent.
func (p *puller) withdraw(l *lease) (sent int) {
	p.turn.Lock()
	defer p.turn.Unlock()
	p.stopSending(l)
	return l.sent
}

// settle acknowledges what the client did, and has the rest come again. If it fails, all do when the lease lapses.
func (p *puller) settle(l *lease) {
	sent := p.withdraw(l)
	ctx, cancel := p.lasting()
	defer cancel()
	if sent == 0 {
		_ = p.broker.ReleaseUncharged(ctx, p.sub.inboxName(), l.receipt)
	} else {
		_ = p.broker.Ack(ctx, p.sub.inboxName(), l.receipt, l.failures())
	}
}
