package broker

import (
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/share"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A Listing is a page of subscriptions, and the number on all pages together.
type Listing struct {
	*state.Listing
	loan share.Loan
}

// Close must be called when the page has been sent.
func (l *Listing) Close() { l.loan.Set(0) }

// A page is encoded whole, which takes this many times its size.
const encodedCopies = 3

// List returns up to limit of the subscriptions that a query selects, with names
// beyond after, in order. More is set as well if the next would not fit in a reply.
func (b *Broker) List(ctx context.Context, q subscription.Query, after string, limit int) (*Listing, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return nil, err
	}
	if own := caller.Owner(); own != "" {
		if q.Owner != "" && q.Owner != own {
			return &Listing{Listing: new(state.Listing)}, nil
		}
		q.Owner = own
	}
	if err := b.barrier(ctx); err != nil {
		return nil, err
	}
	listing := &Listing{loan: b.shares.replies.Loan()}
	room := listing.loan.Room(minReplyBytes, maxPullBytes)
	listing.Listing = state.NewListing(q, after, limit, room)
	listing.loan.Set(room)
	for done := false; !done; {
		if ctx.Err() != nil {
			listing.Close()
			return nil, errGaveUp(ctx)
		}
		b.locked(func(s *state.State) { done = s.ContinueListing(listing.Listing) })
	}
	listing.loan.Set(encodedCopies * listing.Bytes)
	for i := range listing.Page {
		showReasons(caller, &listing.Page[i])
	}
	return listing, nil
}
