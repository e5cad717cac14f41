package state

import "github.com/tidings/tidings/internal/subscription"

// List takes all the turns of a listing of an owner's subscriptions.
func (s *State) List(after string, limit int, owner string) (page []subscription.Status, more bool) {
	l := NewListing(subscription.Query{Owner: owner}, after, limit, 1<<30)
	for !s.ContinueListing(l) {
		continue
	}
	return l.Page, l.More
}
