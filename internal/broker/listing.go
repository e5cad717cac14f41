package broker

import (
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A Listing is a page of subscriptions, and the number on all pages together.
type Listing = state.Listing

// List returns up to limit of the subscriptions that a query selects, with names
// beyond after, in order.
func (b *Broker) List(ctx context.Context, q subscription.Query, after string, limit int) (*Listing, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return nil, err
	}
	if own := caller.Owner(); own != "" {
		if q.Owner != "" && q.Owner != own {
			return &Listing{}, nil
		}
		q.Owner = own
	}
	if err := b.barrier(ctx); err != nil {
		return nil, err
	}
	listing := state.NewListing(q, after, limit)
	for done := false; !done; {
		if ctx.Err() != nil {
			return nil, errGaveUp(ctx)
		}
		b.locked(func(s *state.State) { done = s.ContinueListing(listing) })
	}
	for i := range listing.Page {
		showReasons(caller, &listing.Page[i])
	}
	return listing, nil
}
