package broker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// webhookLease outlasts a request, with its wait for memory and its time-out.
const webhookLease = 30 * time.Second

// A Delivery is one request's worth of a subscription's notifications. It must
// be passed to Settle or Take.
type Delivery struct {
	Webhook       *subscription.Webhook
	Policy        subscription.Policy
	Notifications []notification.Notification
	// More means that its subscription had further notifications ready.
	More bool
	// Rate is the most requests a second to its endpoint; 0 is no limit.
	Rate    float64
	url     string
	receipt int64
	run     entry.Run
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
	// HoldBack is how long the endpoint wants no request from any of its subscriptions.
	HoldBack time.Duration
	// Pause pauses the subscription, with Error as the reason.
	Pause bool
	// Bury, with any Kind but Taken or Unsent, makes dead letters of the notifications
	// now, with Error as the reason, whatever max_attempts says. It needs level.Rules.
	Bury bool
	// Attempt has the time, the duration and the answer of the request, if one was made.
	Attempt attempt.Attempt
}

// ReadyEndpoints waits until webhooks have something new to send, and returns
// their endpoints, as subscription.Webhook.Endpoint names them. One is reported again only after Take has said that it has no more.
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
		if !b.waiters.sender.Wait(ctx) {
			return nil, errGaveUp(ctx)
		}
	}
}

// Take claims up to most deliveries for an endpoint, and reports whether others
// are ready. Only a work queue has more than one at a time.
//
// Unless done is nil, Take first settles it, with the same fsync, and so may take
// what follows it in its subscription. After an error done may be unsettled.
func (b *Broker) Take(ctx context.Context, url string, most int, done *Delivery, o Outcome) (deliveries []*Delivery, more bool, err error) {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return nil, false, err
	}
	var taken *entry.Run
	var proposals []*proposal
	if done != nil {
		if proposals = b.settling(done, o); o.Kind == Taken && done.url == url {
			taken = &done.run
		}
	}
	offers, rate, more, err := b.offerEndpoint(url, most, taken)
	if err != nil {
		b.withdraw(offers...)
		return nil, more, err
	}
	for _, offer := range offers {
		p := newProposal(&entry.Claim{Sender: b.log.Node(), Lease: webhookLease, Runs: offer.Runs, AsOf: offer.AsOf})
		p.offer, proposals = offer, append(proposals, p)
	}
	if len(proposals) == 0 {
		return nil, more, nil
	}
	b.submitTogether(proposals)
	for _, p := range proposals {
		if result, failed := b.await(ctx, p); failed != nil {
			err = failed
		} else if offer := p.offer; offer != nil && len(result.Lost) == 0 {
			deliveries = append(deliveries, &Delivery{
				Webhook: offer.Webhook, Policy: offer.Policy, Notifications: offer.Notifications(),
				More: offer.More, Rate: rate, url: url, receipt: result.Time, run: offer.Runs[0],
			})
		}
	}
	if err != nil {
		b.withdraw(offers...)
	}
	return deliveries, more, err
}

// offerEndpoint lets a subscription go on from the run that was taken only if
// none of the endpoint's others has to wait for that.
func (b *Broker) offerEndpoint(url string, most int, taken *entry.Run) (offers []*state.Offer, rate float64, more bool, err error) {
	var numberings []state.Numbering
	b.retained.RLock()
	defer b.retained.RUnlock()
	err = b.lockedWithKeys(url, true, func(s *state.State) {
		if !b.isSenderOf(url) {
			return
		}
		rate = s.EndpointRate(url)
		most = claimsAtRate(most, rate)
		if offers, more = s.OfferEndpoint(url, most, maxWebhookBatchBytes); taken != nil && len(offers) < most {
			if following := s.OfferFollowing(*taken, maxWebhookBatchBytes); following != nil {
				offers = append(offers, following)
			}
		}
		for _, offer := range offers {
			numberings = append(numberings, s.NumberingOf(offer))
		}
	})
	for i := 0; err == nil && i < len(offers); i++ {
		err = b.complete(&offers[i].List)
		numberings[i].Stamp(offers[i].Notifications())
	}
	return offers, rate, more, err
}

// Settle records how a delivery went. Repeating it is harmless.
func (b *Broker) Settle(ctx context.Context, d *Delivery, o Outcome) error {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return err
	}
	proposals := b.settling(d, o)
	b.submitTogether(proposals)
	_, err := b.await(ctx, proposals[len(proposals)-1])
	return err
}

func (d *Delivery) settlement(o Outcome) *entry.Settle {
	return &entry.Settle{
		Receipt: d.receipt, Verdict: o.Kind, Error: prose.ShortenBytes(o.Error, maxErrorBytes), RetryAfter: o.RetryAfter, Pause: o.Pause,
		Bury: o.Bury,
	}
}
