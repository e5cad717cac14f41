package client

import (
	"context"
	"time"
)

// A TicketRequest is the body of a request for a Ticket.
type TicketRequest struct {
	// Lifetime is an hour by default, and at most a day.
	Lifetime Duration `json:"lifetime,omitempty"`
}

// A Ticket lets a page watch without a token, as "?ticket=" in the URL of an
// EventSource. It sees what its maker's token sees, and dies with that token.
type Ticket struct {
	Ticket string `json:"ticket"`
	// Expires is when it stops opening watches. Those that are open go on.
	Expires time.Time `json:"expires"`
}

// NewTicket makes a ticket that is good for this long; 0 is an hour.
func (c *Client) NewTicket(ctx context.Context, lifetime time.Duration) (ticket Ticket, err error) {
	err = c.post(ctx, "/v1/tickets", always, TicketRequest{Lifetime: Duration(lifetime)}, &ticket)
	return ticket, err
}
