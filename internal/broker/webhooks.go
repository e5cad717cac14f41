package broker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// webhookLease outlasts a request, with its wait for memory and its time-out.
const webhookLease = 30 * time.Second

// A Delivery is one request's worth of a subscription's notifications. It must
// be passed to Settle.
type Delivery struct {
	Webhook       *subscription.Webhook
	Policy        subscription.Policy
	Notifications []notification.Notification
	receipt       int64
}

// An OutcomeKind is how a request ended.
type OutcomeKind = entry.Verdict

// The kinds of outcome.
const (
	Taken   = entry.Taken
	Refused = entry.Refused
	InDoubt = entry.InDoubt
	Unsent  = entry.Unsent
)

// An Outcome is how a Delivery went.
type Outcome struct {
	Kind       OutcomeKind
	Error      string
	RetryAfter time.Duration
	// Pause pauses the subscription, with Error as the reason.
	Pause bool
}

// ReadyEndpoints waits until webhooks have something new to send, and returns
// their URLs. One is reported again only after Take has said that it has no more.
func (b *Broker) ReadyEndpoints(ctx context.Context) (urls []string, err error) {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return nil, err
	}
	for {
		b.locked(func(*state.State) {
			if len(b.waiters.endpoints) > 0 {
				urls, b.waiters.endpoints = slices.Collect(maps.Keys(b.waiters.endpoints)), map[string]struct{}{}
				urls = slices.DeleteFunc(urls, func(url string) bool { return !b.isSenderOf(url) })
			}
		})
		if len(urls) > 0 {
			return urls, nil
		}
		if !b.waiters.sender.wait(ctx) {
			return nil, errGaveUp(ctx)
		}
	}
}

// Take claims deliveries for up to most of an endpoint's subscriptions, and
// reports whether others are ready.
func (b *Broker) Take(ctx context.Context, url string, most int) (deliveries []*Delivery, more bool, err error) {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return nil, false, err
	}
	offers, more, err := b.offerEndpoint(url, most)
	defer b.withdraw(offers...)
	if err != nil {
		return nil, more, err
	}
	proposals := make([]*proposal, len(offers))
	for i, offer := range offers {
		proposals[i] = b.submit(newProposal(&entry.Claim{Sender: b.log.Node(), Lease: webhookLease, Runs: offer.Runs, AsOf: offer.AsOf}))
	}
	for i, offer := range offers {
		if result, failed := b.await(ctx, proposals[i]); failed != nil {
			err = failed
		} else if len(result.Lost) == 0 {
			deliveries = append(deliveries, &Delivery{offer.Spec.Consumer.Webhook, offer.Spec.Policy, offer.Notifications, result.Time})
		}
	}
	return deliveries, more, err
}

func (b *Broker) offerEndpoint(url string, most int) (offers []*state.Offer, more bool, err error) {
	b.retained.RLock()
	defer b.retained.RUnlock()
	b.locked(func(s *state.State) {
		if b.isSenderOf(url) {
			offers, more = s.OfferEndpoint(url, most, maxWebhookBatchBytes)
		}
	})
	for i := 0; err == nil && i < len(offers); i++ {
		err = b.complete(offers[i].Notifications)
	}
	return offers, more, err
}

// Settle records how a delivery went. Repeating it is harmless.
func (b *Broker) Settle(ctx context.Context, d *Delivery, o Outcome) error {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return err
	}
	_, err := b.propose(ctx, &entry.Settle{
		Receipt: d.receipt, Verdict: o.Kind, Error: prose.ShortenBytes(o.Error, maxErrorBytes), RetryAfter: o.RetryAfter, Pause: o.Pause,
	})
	return err
}
