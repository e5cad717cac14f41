package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// Even a pull with no wait gives a scan this long to find something, so that a
// subscription from the past does not look empty just after its creation.
const scanPatience = 500 * time.Millisecond

// A PullRequest asks for an inbox's next notifications.
type PullRequest struct {
	Inbox string
	// Max is 100 and Lease 30 seconds, if they are 0.
	Max         int
	Wait, Lease time.Duration
	// Ack is a receipt to acknowledge first.
	Ack string
}

// Pulled is leased notifications. With none, there is no receipt.
type Pulled struct {
	Notifications []notification.Notification
	Receipt       string
	// CaughtUp means that nothing else is ready, and no history is being read.
	CaughtUp bool
	// Subscriptions counts those that feed the inbox.
	Subscriptions int
	offer         *state.Offer
}

// Recycle lets a later pull reuse the memory of the notifications. It is optional.
func (p Pulled) Recycle() {
	if p.offer != nil {
		p.offer.Recycle()
	}
}

// Pull leases notifications. While the receipt is out, their subscriptions
// give nothing more.
func (b *Broker) Pull(ctx context.Context, r PullRequest) (Pulled, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return Pulled{}, err
	}
	r.Max, r.Lease = cmp.Or(r.Max, defaultPull), cmp.Or(r.Lease, defaultLease)
	if err := r.check(); err != nil {
		return Pulled{}, err
	}
	if err := b.beginPull(ctx, r); err != nil {
		return Pulled{}, err
	}
	began := time.Now()
	for {
		offer, waiting, err := b.offerInbox(r, caller.Owner(), time.Since(began))
		switch {
		case err != nil:
			return Pulled{}, err
		case waiting != nil:
			if err := b.awaitInbox(ctx, r.Inbox, waiting, r.patience(offer)-time.Since(began)); err != nil {
				return Pulled{}, err
			}
		case len(offer.Notifications) == 0:
			return Pulled{CaughtUp: !offer.Scanning, Subscriptions: offer.Members}, nil
		default:
			if pulled, err := b.lease(ctx, r, offer); err != nil || len(pulled.Notifications) > 0 {
				return pulled, err
			}
		}
	}
}

func (r PullRequest) check() error {
	switch {
	case r.Max < 1 || r.Max > maxPull:
		return invalid("max is from 1 to %d", maxPull)
	case r.Wait < 0 || r.Wait > maxWait:
		return errWait()
	}
	return cmp.Or(subscription.CheckName("an inbox", r.Inbox), checkLease(r.Lease))
}

func (r PullRequest) patience(empty *state.Offer) time.Duration {
	if empty.Scanning {
		return max(r.Wait, scanPatience)
	}
	return r.Wait
}

func (b *Broker) beginPull(ctx context.Context, r PullRequest) error {
	if r.Ack != "" {
		return b.Ack(ctx, r.Inbox, r.Ack, nil)
	}
	if err := b.barrier(ctx); err != nil {
		return err
	}
	return b.deadLetter(ctx)
}

// offerInbox reserves and completes what is ready. If there is nothing and the
// pull has patience left, it joins the inbox's waiters in the same step.
func (b *Broker) offerInbox(r PullRequest, owner string, waited time.Duration) (offer *state.Offer, waiting *inboxWaiters, err error) {
	b.retained.RLock()
	defer b.retained.RUnlock()
	b.locked(func(s *state.State) {
		if err = s.CheckInbox(r.Inbox, owner); err != nil {
			return
		}
		if offer = s.OfferInbox(r.Inbox, r.Max, maxPullBytes); len(offer.Notifications) == 0 && waited < r.patience(offer) {
			waiting, err = b.waiters.joinInbox(r.Inbox)
		}
	})
	if err == nil {
		if err = b.complete(offer.Notifications); err != nil {
			b.withdraw(offer)
		}
	}
	return offer, waiting, err
}

func (b *Broker) withdraw(offers ...*state.Offer) {
	b.locked(func(s *state.State) {
		for _, offer := range offers {
			s.Withdraw(offer)
		}
	})
}

func (w *waiters) joinInbox(name string) (*inboxWaiters, error) {
	if w.pulls >= maxWaitingPulls {
		return nil, problem.New(problem.LimitReached, "%d pulls are waiting already; let subscriptions share an inbox", maxWaitingPulls)
	}
	if w.inboxes[name] == nil {
		w.inboxes[name] = &inboxWaiters{ready: make(chan struct{})}
	}
	w.pulls++
	w.inboxes[name].count++
	return w.inboxes[name], nil
}

func (b *Broker) awaitInbox(ctx context.Context, name string, waiting *inboxWaiters, patience time.Duration) error {
	defer b.locked(func(*state.State) {
		b.waiters.pulls--
		if waiting.count--; waiting.count == 0 && b.waiters.inboxes[name] == waiting {
			delete(b.waiters.inboxes, name)
		}
	})
	timer := time.NewTimer(patience)
	defer timer.Stop()
	serving := b.servingNow()
	select {
	case <-waiting.ready:
		return nil
	case <-timer.C:
		return b.barrier(ctx)
	case <-serving.Done():
		return context.Cause(serving)
	case <-ctx.Done():
		return errGaveUp(ctx)
	}
}

// lease claims an offer, and returns the part of it that the claim won.
func (b *Broker) lease(ctx context.Context, r PullRequest, offer *state.Offer) (Pulled, error) {
	// The claim is seen through, so that it can be handed back if the client has gone.
	through := context.WithoutCancel(ctx)
	result, err := b.propose(through, &entry.Claim{Inbox: r.Inbox, Lease: r.Lease, Runs: offer.Runs, AsOf: offer.AsOf})
	b.withdraw(offer)
	if err != nil {
		return Pulled{}, err
	}
	if ctx.Err() != nil {
		_, err := b.propose(through, &entry.Settle{Receipt: result.Time, Inbox: r.Inbox, Verdict: entry.Unsent})
		return Pulled{}, cmp.Or(err, errGaveUp(ctx))
	}
	won := offer.Notifications
	if len(result.Lost) > 0 {
		won = won[:0]
		for i, number := range offer.Numbers {
			if !result.Lost[number] {
				won = append(won, offer.Notifications[i])
			}
		}
	}
	return Pulled{won, formatReceipt(result.Time, r.Inbox), !offer.More && !offer.Scanning && len(result.Lost) == 0, offer.Members, offer}, nil
}
