package client

import (
	"context"
	"net/url"
	"time"
)

// A Duration is a time.Duration that travels as text, such as "5s".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	span, err := time.ParseDuration(string(text))
	*d = Duration(span)
	return err
}

// A PullRequest asks an inbox for notifications. Every field is optional.
type PullRequest struct {
	// Max is the most to return, up to 10,000. The default is 100.
	Max int `json:"max,omitempty"`
	// Wait is how long to wait if there are none.
	Wait Duration `json:"wait,omitempty"`
	// Lease is how long they are the caller's alone. The default is 30s.
	Lease Duration `json:"lease,omitempty"`
	// Ack is a receipt to acknowledge first.
	Ack string `json:"ack,omitempty"`
}

// Pulled is what a pull got. Its notifications share one block of memory.
type Pulled struct {
	Notifications []Notification `json:"notifications"`
	// Receipt is empty if there are no notifications.
	Receipt string `json:"receipt,omitempty"`
	// CaughtUp says that the inbox has nothing more at present.
	CaughtUp bool `json:"caught_up"`
	// Subscriptions counts those that feed the inbox. It is nil from a release
	// that does not say.
	Subscriptions *int `json:"subscriptions,omitempty"`
}

// A Failure names a pulled notification that could not be processed.
type Failure struct {
	Subscription string `json:"subscription"`
	Seq          uint64 `json:"seq"`
	Error        string `json:"error,omitempty"`
	// Delay is how long to wait before it comes again. Without one it comes at
	// once the first time, and then after pauses that double.
	Delay Duration `json:"delay,omitempty"`
}

// An AckRequest is the body of an acknowledgement.
type AckRequest struct {
	Receipt string    `json:"receipt"`
	Failed  []Failure `json:"failed,omitempty"`
}

// A ReleaseRequest is the body of a release.
type ReleaseRequest struct {
	Receipt string `json:"receipt"`
	// Charge says whether it costs each notification an attempt, as by default.
	Charge *bool `json:"charge,omitempty"`
}

// An ExtendRequest is the body of a lease's extension.
type ExtendRequest struct {
	Receipt string   `json:"receipt"`
	Lease   Duration `json:"lease,omitempty"`
}

func inboxPath(inbox, action string) string {
	return "/v1/inboxes/" + url.PathEscape(inbox) + "/" + action
}

// Pull leases notifications from an inbox. Until their receipt is
// acknowledged, released or lapses, their subscriptions give nothing more.
func (c *Client) Pull(ctx context.Context, inbox string, r PullRequest) (pulled Pulled, err error) {
	err = c.post(ctx, inboxPath(inbox, "pull"), ifUnavailable, r, &pulled)
	return pulled, err
}

// Ack settles the notifications of a receipt. One that failed comes again,
// with its subscription's later ones, and only it is charged an attempt.
func (c *Client) Ack(ctx context.Context, inbox, receipt string, failed ...Failure) error {
	return c.post(ctx, inboxPath(inbox, "ack"), always, AckRequest{receipt, failed}, nil)
}

// Release hands the notifications of a receipt back, unprocessed. That costs each an attempt.
func (c *Client) Release(ctx context.Context, inbox, receipt string) error {
	return c.post(ctx, inboxPath(inbox, "release"), always, ReleaseRequest{Receipt: receipt}, nil)
}

// ReleaseUncharged is Release at no cost in attempts, for a worker that is shutting down.
func (c *Client) ReleaseUncharged(ctx context.Context, inbox, receipt string) error {
	return c.post(ctx, inboxPath(inbox, "release"), always, ReleaseRequest{Receipt: receipt, Charge: new(false)}, nil)
}

// Extend makes a receipt's lease run for this long from now; 0 is 30s.
func (c *Client) Extend(ctx context.Context, inbox, receipt string, lease time.Duration) error {
	return c.post(ctx, inboxPath(inbox, "extend"), always, ExtendRequest{receipt, Duration(lease)}, nil)
}
