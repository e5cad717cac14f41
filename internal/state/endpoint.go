package state

import (
	"github.com/tidwall/btree"

	"github.com/tidings/tidings/internal/entry"
)

func (box *inbox) countRate(sub *sub, change int) {
	if sub.webhook == nil || sub.webhook.Rate == 0 {
		return
	}
	if box.rates == nil {
		box.rates = new(btree.Map[float64, int])
	}
	rate := sub.webhook.Rate
	if count, _ := box.rates.Get(rate); count+change == 0 {
		box.rates.Delete(rate)
	} else {
		box.rates.Set(rate, count+change)
	}
}

// EndpointRate returns the lowest rate among an endpoint's subscriptions, or 0 if none has one.
func (s *State) EndpointRate(endpoint string) (rate float64) {
	if box := s.inboxes[inboxKey{endpoint, true}]; box != nil && box.rates != nil {
		rate, _, _ = box.rates.Min()
	}
	return rate
}

// OfferEndpoint reserves up to limit requests for a webhook, one from each ordered
// subscription, and reports whether others are ready.
func (s *State) OfferEndpoint(url string, limit, maxBytes int) (offers []*Offer, more bool) {
	box := s.inboxes[inboxKey{url, true}]
	if box == nil {
		return nil, false
	}
	s.markRead(&box.demand)
	for box.waiting = false; s.nextReady(box); {
		if len(offers) == limit {
			return offers, true
		}
		if sub := box.popReady(); sub.usesJobs() {
			offers = append(offers, s.offerJobsRequest(sub, maxBytes))
		} else {
			offers = append(offers, s.offerRequest(sub, sub.acked, maxBytes))
		}
	}
	box.waiting = len(offers) == 0
	return offers, s.wantsKeys(box)
}

// PutBack withdraws an offer for an endpoint, and keeps its subscription's turn. The caller must come back for it.
func (s *State) PutBack(o *Offer) {
	sub := o.subs[0]
	sub.listed = true
	sub.inbox.ready.push(readyEntry{sub: sub})
	s.Withdraw(o)
}

// newRequest returns an empty offer for a webhook, and the most notifications that it may get.
func (s *State) newRequest(sub *sub) (o *Offer, batch int) {
	o = s.beginOffer(&Offer{Webhook: sub.webhook, Policy: sub.policy})
	if sub.webhook.Chained() {
		return o, chainBatch
	}
	return o, max(sub.webhook.Batch, 1)
}

// offerJobsRequest reserves one request's worth of a subscription that has free jobs.
func (s *State) offerJobsRequest(sub *sub, maxBytes int) *Offer {
	o, batch := s.newRequest(sub)
	if o.More, _ = s.offerJobs(o, sub, batch, maxBytes, Share{}); o.More {
		s.markReady(sub)
	}
	return o
}

// OfferFollowing reserves the request that follows a run which a webhook has
// taken, or returns nil if none is ready. Its Claim can share a record with the
// run's Settle, and loses if that does not leave the subscription free to go on.
func (s *State) OfferFollowing(taken entry.Run, maxBytes int) *Offer {
	sub := s.byNumber.get(taken.Number)
	// After a failure or during a change, what comes next depends on the Settle.
	if sub == nil || sub.epoch != taken.Epoch || sub.acked+1 != taken.First || sub.claim == nil ||
		sub.reserved || sub.paused || sub.delivery != nil || !s.deliverable(sub, taken.Last) {
		return nil
	}
	sub.inbox.waiting = false
	return s.offerRequest(sub, taken.Last, maxBytes)
}

// offerRequest reserves one request's worth of the notifications after a seq.
func (s *State) offerRequest(sub *sub, after uint64, maxBytes int) *Offer {
	o, batch := s.newRequest(sub)
	if !sub.webhook.Chained() && sub.attempts(after+1) > 0 {
		batch = 1 // to find the one that the endpoint cannot take
	}
	o.reserve(sub)
	run := &o.Runs[0]
	run.First, run.Last = after+1, after
	for o.grow(0); len(o.Briefs) < batch && o.bytes < maxBytes && s.canGrow(o, 0); {
		o.grow(0)
	}
	o.More = s.canGrow(o, 0)
	return o
}
