package state

import "github.com/tidings/tidings/internal/feed"

// An activity is what a subscription needs only while something is going on. Of
// millions, most have one plain filter and nothing to deliver. They all point to
// idle, so reading needs no check, but every write must go through active.
type activity struct {
	// items and hole are the queue: what the feed has computed on this node, and the
	// consumer has yet to acknowledge. The hole comes first, if there is one.
	items []feed.Item
	// queuedBytes counts the items in full, even if other queues share their publications.
	queuedBytes int
	hole        *hole
	// room is the first array of items, as most queues never have two.
	room [1]feed.Item

	// These three belong to the ledger. delivery is nil while that goes well.
	delivery       *deliveryState
	claim          *claim
	claimedThrough uint64

	feed  *subFeed // nil for a live one that the index alone can serve
	lag   *lag     // nil on the live path
	timer int64
}

// idle never changes.
var idle = activity{timer: feed.Never}

const maxSpareActivities = 1 << 15

// active returns an activity that may be changed, until the next refresh.
func (l *ledger) active() *activity {
	if l.activity == &idle {
		l.activity = new(idle)
	}
	return l.activity
}

// activate is active for the path of every match, which it spares an allocation.
func (s *State) activate(sub *sub) *activity {
	if last := len(s.spareActivities) - 1; sub.activity == &idle && last >= 0 {
		sub.activity, s.spareActivities[last], s.spareActivities = s.spareActivities[last], nil, s.spareActivities[:last]
	}
	return sub.active()
}

// releaseIfIdle gives up an activity that has nothing in it.
func (s *State) releaseIfIdle(sub *sub) {
	a := sub.activity
	if a == &idle || len(a.items) > 0 || a.hole != nil || a.delivery != nil || a.claim != nil || a.feed != nil || a.lag != nil || a.timer != feed.Never {
		return
	}
	if sub.activity = &idle; len(s.spareActivities) < maxSpareActivities {
		*a, s.spareActivities = idle, append(s.spareActivities, a)
	}
}
