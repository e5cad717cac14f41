package client

import (
	"context"
	"iter"
)

// A DeadLetterPage is part of a subscription's dead letters. Next is the
// `after` of the following page, or nil after the last.
type DeadLetterPage struct {
	Notifications []Notification `json:"notifications"`
	Next          *string        `json:"next"`
}

// A RedriveRequest names dead letters by seq; none means all.
type RedriveRequest struct {
	Seqs []uint64 `json:"seqs,omitempty"`
}

// DeadLetters yields the notifications of a subscription that ran out of
// attempts, oldest first, or ends with an error.
func (c *Client) DeadLetters(ctx context.Context, name string) iter.Seq2[Notification, error] {
	return everyPage(func(after string) ([]Notification, *string, error) {
		var page DeadLetterPage
		err := c.get(ctx, subscriptionPath(name)+"/dead-letters"+pageQuery(after, largePage), &page)
		return page.Notifications, page.Next, err
	})
}

// Redrive sends the dead letters with these seqs again, or all if none is
// named, and returns their number.
func (c *Client) Redrive(ctx context.Context, name string, seqs ...uint64) (int, error) {
	var reply Counted
	err := c.post(ctx, subscriptionPath(name)+"/redrive", ifUnsent, RedriveRequest{seqs}, &reply)
	return reply.Count, err
}
