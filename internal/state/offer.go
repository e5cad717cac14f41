package state

import (
	"slices"
	"sync"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/subscription"
)

// An Offer is notifications that this node means to claim. Their subscriptions,
// or their jobs, are reserved until Withdraw, so that its pulls do not race each other.
type Offer struct {
	// The list is in log order, but the notifications of a work queue stay together. A plain
	// match lacks its publication.
	notification.List
	Runs []entry.Run
	// AsOf goes into the entry that claims them.
	AsOf int64
	// These are set in an offer for a webhook.
	Webhook *subscription.Webhook
	Policy  subscription.Policy
	// More: something else is ready. Scanning: something may be soon.
	More, Scanning bool
	// Members counts the subscriptions of an inbox.
	Members int

	// head is the last publication when it was made.
	head uint64
	// reservations has the runs of jobs. For any other run, its whole subscription is reserved.
	reservations []reservation
	subs         []*sub
	bytes        int
}

// idleOffers recycles the memory of inboxes' offers, which is most of what a busy
// broker would otherwise allocate.
var idleOffers = sync.Pool{New: func() any { return new(Offer) }}

// Recycle gives up an offer that has been withdrawn, with all that it holds.
func (o *Offer) Recycle() {
	o.Reset()
	*o = Offer{List: o.List, Runs: o.Runs[:0], reservations: o.reservations, subs: o.subs}
	idleOffers.Put(o)
}

// Bytes is about the size of its notifications, with their publications.
func (o *Offer) Bytes() int { return o.bytes }

// beginOffer dates an empty offer.
func (s *State) beginOffer(o *Offer) *Offer {
	o.AsOf, o.head, o.Space = s.asOf(), s.head.Position, s.options.Space
	return o
}

// reserve starts a run, and returns its place.
func (o *Offer) reserve(sub *sub) int {
	sub.reserved = true
	o.subs = append(o.subs, sub)
	o.Runs = append(o.Runs, entry.Run{Number: sub.number, Epoch: sub.epoch, First: sub.acked + 1, Last: sub.acked})
	return len(o.Runs) - 1
}

// grow adds a run's next notification.
func (o *Offer) grow(place int) {
	sub, b := o.subs[place], o.next()
	o.bytes += sub.describe(b, o.Runs[place].Last)
	// A gap can be split, to keep within what is in doubt.
	b.Seq = min(b.Seq, sub.claimLimit())
	o.endRunWith(place, b)
}

// next adds a notification that has yet to be described.
func (o *Offer) next() *notification.Brief {
	o.Briefs = slices.Grow(o.Briefs, 1)[:len(o.Briefs)+1]
	return &o.Briefs[len(o.Briefs)-1]
}

func (o *Offer) endRunWith(place int, b *notification.Brief) {
	run, rest := &o.Runs[place], b.Rest
	run.Last, run.Position, run.Exact = b.Seq, max(run.Position, b.Position), b.Position >= run.Position
	if rest == nil {
		return
	}
	if run.Exact = run.Exact && rest.Kind == notification.Match; rest.Kind == notification.Gap && rest.FirstSeq < b.Seq {
		run.GapThrough = b.Seq
	}
	if rest.Resent() {
		// Its position is the original's, and a cut must restart after the redrive itself.
		run.Position, run.Exact = o.head, false
	}
}

// canGrow reports whether a run has a next notification.
func (s *State) canGrow(o *Offer, place int) bool {
	sub, last := o.subs[place], o.Runs[place].Last
	if limit := int(sub.policy.MaxAttempts); limit > 0 && sub.attempts(last+1) >= limit {
		return false
	}
	return last < sub.claimLimit() && s.deliverable(sub, last)
}

// nextReady drops stale entries until the ready queue's first can be handed out.
func (s *State) nextReady(box *inbox) bool {
	for box.ready.len() > 0 {
		sub := box.ready.top().sub
		if sub.inbox == box && sub.listed {
			if sub.usesJobs() {
				if len(s.findFreeJobs(sub, 1).picks) > 0 {
					return true
				}
			} else if !sub.reserved && sub.claimable() && s.deliverable(sub, sub.acked) {
				return true
			}
			sub.listed = false
		}
		box.ready.pop()
	}
	return false
}

func (box *inbox) popReady() *sub {
	sub := box.ready.pop().sub
	sub.listed = false
	return sub
}

// OfferInbox reserves an inbox's next notifications: at most limit, and no more once
// they pass maxBytes. The share is zero unless the pull is one of several workers.
func (s *State) OfferInbox(name string, limit, maxBytes int, share Share) *Offer {
	box := s.inboxes[inboxKey{name: name}]
	if box == nil {
		return &Offer{}
	}
	s.markRead(&box.demand)
	unkeyed := s.wantsKeys(box)
	if box.waiting = !s.nextReady(box); box.waiting {
		if unkeyed {
			s.wakeInbox(box) // to come back, and read more keys
		}
		return &Offer{Scanning: box.lagging > 0 || unkeyed, Members: box.members}
	}
	o := s.beginOffer(idleOffers.Get().(*Offer))
	o.Briefs = slices.Grow(o.Briefs, min(limit, box.ready.len()*2))
	if s.level < level.Rules {
		share.Others = 0
	}
	s.mergeReady(o, box, limit, maxBytes, share)
	o.Scanning, o.Members = box.lagging > 0 || unkeyed, box.members
	return o
}

// mergeReady fills an offer from an inbox that has something ready.
func (s *State) mergeReady(o *Offer, box *inbox, limit, maxBytes int, share Share) {
	var (
		begun  readyHeap // the runs that can go on
		unused []*sub    // the work queues that have more
		closed bool
	)
	// left is how many more subscriptions this offer may take from those who wait.
	for left := (box.ready.len() + share.Others) / (share.Others + 1); ; {
		fresh := s.nextReady(box)
		o.More = fresh || len(begun) > 0 || len(unused) > 0
		if fresh = fresh && left > 0; !fresh && len(begun) == 0 || closed || len(o.Briefs) == limit || o.bytes >= maxBytes {
			break
		}
		var place int
		switch {
		case !fresh || len(begun) > 0 && box.ready.top().position > begun[0].position:
			place = begun.pop().run
		case box.ready.top().sub.usesJobs():
			var more bool
			sub := box.popReady()
			if more, closed = s.offerJobs(o, sub, limit-len(o.Briefs), maxBytes, share); more {
				unused = append(unused, sub)
			}
			left--
			continue
		default:
			if closed = box.ready.top().sub.isSuspect(); closed && len(o.Runs) > 0 {
				continue
			}
			place, left = o.reserve(box.popReady()), left-1
		}
		if o.grow(place); s.canGrow(o, place) {
			begun.push(readyEntry{position: o.subs[place].positionAfter(o.Runs[place].Last), run: place})
		}
	}
	for _, sub := range unused {
		s.markReady(sub)
	}
}

// OfferDeadLetters reserves notifications that have run out of attempts, one for
// each run, until they pass maxBytes.
func (s *State) OfferDeadLetters(maxBytes int) *Offer {
	o := s.beginOffer(new(Offer))
	for len(s.exhausted) > 0 && o.bytes < maxBytes {
		sub := s.exhausted[0]
		s.exhausted[0], s.exhausted = nil, s.exhausted[1:]
		if !sub.deleted && sub.usesJobs() {
			s.offerDoomedJobs(o, sub, maxBytes)
		} else if !sub.deleted && !sub.reserved && sub.claim == nil && sub.outOfAttempts() && s.deliverable(sub, sub.acked) {
			o.grow(o.reserve(sub))
		}
	}
	return o
}

// Expect says that the next entry is an offer's Claim, which spares it looking its
// subscriptions up. Withdraw must follow.
func (s *State) Expect(o *Offer) { s.scratch.expected = o.subs }

// Withdraw ends an offer's reservations, whether or not it was claimed.
func (s *State) Withdraw(o *Offer) {
	s.scratch.expected = nil
	for i, sub := range o.subs {
		if i+subsAhead < len(o.subs) {
			prefetch.Value(o.subs[i+subsAhead])
		}
		if o.Runs[i].Key != 0 {
			continue
		}
		if sub.reserved = false; !sub.deleted {
			s.markReady(sub)
		}
	}
	clear(o.subs)
	o.subs = o.subs[:0]
	s.withdrawJobs(o)
}
