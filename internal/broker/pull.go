package broker

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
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
	// MayWait, if set, is asked once nothing is ready. Its error ends the pull.
	MayWait func() error
}

// Pulled is leased notifications. With none, there is no receipt.
type Pulled struct {
	*notification.List
	Receipt string
	// CaughtUp means that nothing else is ready, and no history is being read.
	CaughtUp bool
	// Subscriptions counts those that feed the inbox.
	Subscriptions int
	offer         *state.Offer
	memory        pullMemory
}

// Recycle must be called once, when the notifications have been sent. A later pull reuses their memory.
func (p Pulled) Recycle() {
	if p.memory.release(); p.offer != nil {
		p.offer.Recycle()
	}
}

// Pull leases notifications. While the receipt is out, their subscriptions
// give nothing more, or in a work queue nothing more with their keys.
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
	p := pull{PullRequest: r, owner: caller.Owner(), began: time.Now(), memory: newPullMemory(b, caller.Owner())}
	if caller.Stored() != "" {
		p.token = caller.Name()
	}
	defer b.leaveWaiters(&p)
	defer p.memory.release()
	for {
		offer, ready, err := b.offerInbox(&p)
		switch {
		case err != nil:
			return Pulled{}, err
		case p.needsPlace:
			if err := p.memory.awaitPlace(ctx); err != nil {
				return Pulled{}, err
			}
		case ready != nil:
			p.skip = 0
			p.memory.release()
			if err := r.askToWait(); err != nil {
				return Pulled{}, err
			}
			if err := b.awaitInbox(ctx, ready, r.patience(offer)-time.Since(p.began)); err != nil {
				return Pulled{}, err
			}
		case len(offer.Briefs) == 0:
			return Pulled{List: &offer.List, CaughtUp: !offer.Scanning, Subscriptions: offer.Members}, nil
		default:
			pulled, err := b.lease(ctx, r, offer)
			if err != nil {
				return Pulled{}, err
			}
			if len(pulled.Briefs) > 0 {
				pulled.memory, p.memory = p.memory, pullMemory{}
				return pulled, nil
			}
			p.memory.release()
			p.skip = rand.N(maxSkippedKeys) // another node was first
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

func (r PullRequest) askToWait() error {
	if r.Wait == 0 || r.MayWait == nil {
		return nil
	}
	return r.MayWait()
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

// A pull is a PullRequest under way.
type pull struct {
	PullRequest
	owner string
	// token is the name of the caller's, if that is a stored one.
	token string
	began time.Time
	// waiting: it counts among its inbox's waiters.
	waiting bool
	skip    int
	memory  pullMemory
	// needsPlace: its last offer was too large, and has been withdrawn.
	needsPlace bool
}

// maxSkippedKeys bounds how far from the oldest key a pull looks after a lost race.
const maxSkippedKeys = 64

// offerInbox reserves and completes what is ready. If there is nothing and the
// pull has patience left, it joins the inbox's waiters in the same step.
func (b *Broker) offerInbox(p *pull) (offer *state.Offer, ready <-chan struct{}, err error) {
	b.retained.RLock()
	defer b.retained.RUnlock()
	var room int
	unread := b.lockedWithKeys(p.Inbox, false, func(s *state.State) {
		b.waiters.leaveInbox(p)
		if err = s.CheckInbox(p.Inbox, p.owner); err != nil {
			return
		}
		part := state.Share{Skip: p.skip}
		if waiting := b.waiters.inboxes[p.Inbox]; waiting != nil {
			part.Others = waiting.count
		}
		room = p.memory.room()
		offer = s.OfferInbox(p.Inbox, p.Max, room, part)
		if p.needsPlace = !p.memory.take(offer.Bytes(), room); p.needsPlace {
			s.Withdraw(offer)
		} else if len(offer.Briefs) == 0 && time.Since(p.began) < p.patience(offer) {
			ready, err = b.waiters.joinInbox(p)
		}
	})
	if err = cmp.Or(unread, err); err == nil && !p.needsPlace {
		var keptBytes int
		if keptBytes, err = b.completeWithin(&offer.List, room); err != nil {
			b.withdraw(offer)
		}
		p.memory.Set(max(offer.Bytes(), keptBytes))
	}
	return offer, ready, err
}

// lockedWithKeys is locked for making an offer. It first reads some of the keys that the
// inbox's or endpoint's work queues lack. The caller has b.retained read-locked.
func (b *Broker) lockedWithKeys(name string, webhook bool, offer func(*state.State)) error {
	var lookup *state.KeyLookup
	b.locked(func(s *state.State) {
		if lookup = s.LookUpKeys(name, webhook); lookup == nil {
			offer(s)
		}
	})
	if lookup == nil {
		return nil
	}
	if err := b.complete(&lookup.List); err != nil {
		return err
	}
	lookup.Read()
	b.locked(func(s *state.State) {
		s.LearnKeys(lookup)
		offer(s)
	})
	return nil
}

func (b *Broker) withdraw(offers ...*state.Offer) {
	b.locked(func(s *state.State) {
		for _, offer := range offers {
			s.Withdraw(offer)
		}
	})
}

func (w *waiters) joinInbox(p *pull) (ready <-chan struct{}, err error) {
	if w.pulls >= maxWaitingPulls {
		return nil, problem.New(problem.LimitReached, "%d pulls are waiting already; let subscriptions share an inbox", maxWaitingPulls)
	}
	if p.token != "" {
		own := w.pullsByToken[p.token]
		if own >= (maxWaitingPulls-w.pulls+own)*tokenPullSixteenths/16 && own > 0 {
			return nil, problem.New(problem.LimitReached, "%d pulls of this token are waiting already, which is its share; let subscriptions share an inbox", own)
		}
		w.pullsByToken[p.token]++
	}
	waiting := w.inboxes[p.Inbox]
	if waiting == nil {
		waiting = &inboxWaiters{}
		w.inboxes[p.Inbox] = waiting
	}
	if waiting.ready == nil {
		waiting.ready = make(chan struct{})
	}
	w.pulls, waiting.count, p.waiting = w.pulls+1, waiting.count+1, true
	return waiting.ready, nil
}

func (w *waiters) leaveInbox(p *pull) {
	if !p.waiting {
		return
	}
	waiting := w.inboxes[p.Inbox]
	if w.pulls, waiting.count, p.waiting = w.pulls-1, waiting.count-1, false; waiting.count == 0 {
		delete(w.inboxes, p.Inbox)
	}
	if p.token == "" {
		return
	}
	if w.pullsByToken[p.token]--; w.pullsByToken[p.token] == 0 {
		delete(w.pullsByToken, p.token)
	}
}

func (b *Broker) leaveWaiters(p *pull) {
	if p.waiting {
		b.locked(func(*state.State) { b.waiters.leaveInbox(p) })
	}
}

func (b *Broker) awaitInbox(ctx context.Context, ready <-chan struct{}, patience time.Duration) error {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	serving := b.servingNow()
	select {
	case <-ready:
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
	claim := newProposal(&entry.Claim{Inbox: r.Inbox, Lease: r.Lease, Runs: offer.Runs, AsOf: offer.AsOf})
	claim.offer = offer
	claim.answerEarly(len(offer.Briefs))
	result, err := b.await(through, b.submit(claim))
	if err != nil {
		b.withdraw(offer)
		return Pulled{}, err
	}
	if ctx.Err() != nil {
		_, err := b.propose(through, &entry.Settle{Receipt: result.Time, Inbox: r.Inbox, Verdict: entry.Unsent})
		return Pulled{}, cmp.Or(err, errGaveUp(ctx))
	}
	if len(result.Lost) > 0 {
		offer.Briefs = slices.DeleteFunc(offer.Briefs, func(b notification.Brief) bool { return result.Lost[b.ID.Number] })
	}
	return Pulled{
		List: &offer.List, Receipt: b.formatReceipt(result.Time, r.Inbox), Subscriptions: offer.Members, offer: offer,
		CaughtUp: !offer.More && !offer.Scanning && len(result.Lost) == 0,
	}, nil
}

// CheckInbox says why the caller may not pull from an inbox, or returns nil.
func (b *Broker) CheckInbox(ctx context.Context, inbox string) error {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return err
	}
	if err := subscription.CheckName("an inbox", inbox); err != nil {
		return err
	}
	return b.read(ctx, func(s *state.State) error { return s.CheckInbox(inbox, caller.Owner()) })
}
