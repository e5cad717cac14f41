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

// webhookLease outlasts a request, with its wait for a turn and its time-out.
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
	release func()
}

// Release gives back what the delivery has of its Room. It must be called once.
func (d *Delivery) Release() {
	if d.release != nil {
		d.release()
	}
}

// A Room says whether there is memory for a delivery, before its publications are read. It must
// not block. release, if it is not nil, is called when that memory is no longer needed.
type Room func(w *subscription.Webhook, notifications, bytes int) (release func(), ok bool)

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

// Take claims up to most deliveries for an endpoint, as far as there is room, and reports
// whether others are ready. Only a work queue has more than one at a time.
//
// Unless done is nil, Take first settles it, with the same fsync, and so may take
// what follows it in its subscription. After an error done may be unsettled.
func (b *Broker) Take(ctx context.Context, url string, most int, room Room, done *Delivery, o Outcome) (deliveries []*Delivery, more bool, err error) {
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
	offered, err := b.offerEndpoint(url, most, room, taken)
	defer offered.releaseRest()
	if err != nil {
		b.withdraw(offered.offers...)
		return nil, offered.more, err
	}
	firstClaim := len(proposals)
	for _, offer := range offered.offers {
		p := newProposal(&entry.Claim{Sender: b.log.Node(), Lease: webhookLease, Runs: offer.Runs, AsOf: offer.AsOf})
		p.offer, proposals = offer, append(proposals, p)
	}
	if len(proposals) == 0 {
		return nil, offered.more, nil
	}
	b.submitTogether(proposals)
	for i, p := range proposals {
		if result, failed := b.await(ctx, p); failed != nil {
			err = failed
		} else if offer := p.offer; offer != nil && len(result.Lost) == 0 {
			deliveries = append(deliveries, &Delivery{
				Webhook: offer.Webhook, Policy: offer.Policy, Notifications: offer.Notifications(),
				More: offer.More, Rate: offered.rate, url: url, receipt: result.Time, run: offer.Runs[0],
				release: offered.releases[i-firstClaim],
			})
			offered.releases[i-firstClaim] = nil
		}
	}
	if err != nil {
		b.withdraw(offered.offers...)
	}
	return deliveries, offered.more, err
}

// endpointOffers are the requests that an endpoint may be sent next.
type endpointOffers struct {
	offers []*state.Offer
	// releases has, for each offer, what its Room gave. One that a Delivery has taken over is nil.
	releases []func()
	rate     float64
	more     bool
}

// admit puts back the offers from the first that has no room on.
func (e *endpointOffers) admit(s *state.State, room Room) {
	for _, offer := range e.offers {
		release, ok := room(offer.Webhook, len(offer.Briefs), offer.Bytes())
		if !ok {
			break
		}
		e.releases = append(e.releases, release)
	}
	for _, offer := range e.offers[len(e.releases):] {
		s.PutBack(offer)
		e.more = true
	}
	e.offers = e.offers[:len(e.releases)]
}

func (e *endpointOffers) releaseRest() {
	for _, release := range e.releases {
		if release != nil {
			release()
		}
	}
}

// offerEndpoint lets a subscription go on from the run that was taken only if
// none of the endpoint's others has to wait for that.
func (b *Broker) offerEndpoint(url string, most int, room Room, taken *entry.Run) (e endpointOffers, err error) {
	var numberings []state.Numbering
	b.retained.RLock()
	defer b.retained.RUnlock()
	err = b.lockedWithKeys(url, true, func(s *state.State) {
		if !b.isSenderOf(url) {
			return
		}
		e.rate = s.EndpointRate(url)
		most = claimsAtRate(most, e.rate)
		if e.offers, e.more = s.OfferEndpoint(url, most, maxWebhookBatchBytes); taken != nil && len(e.offers) < most {
			if following := s.OfferFollowing(*taken, maxWebhookBatchBytes); following != nil {
				e.offers = append(e.offers, following)
			}
		}
		e.admit(s, room)
		for _, offer := range e.offers {
			numberings = append(numberings, s.NumberingOf(offer))
		}
	})
	for i := 0; err == nil && i < len(e.offers); i++ {
		// Thousands may be under way, and none has room for its publications' neighbours.
		_, err = b.completeWithin(&e.offers[i].List, sharesNothing)
		numberings[i].Stamp(e.offers[i].Notifications())
	}
	return e, err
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
