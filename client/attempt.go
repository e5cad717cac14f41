package client

import (
	"context"
	"net/http"
	"time"
)

// An Attempt is one request to a webhook's endpoint, or a notice for which none was sent.
type Attempt struct {
	Time time.Time `json:"time"`
	// Seq is that of the first notification, and LastSeq that of a batch's last. A test has neither.
	Seq     uint64 `json:"seq,omitempty"`
	LastSeq uint64 `json:"last_seq,omitempty"`
	// Status is 0 if no answer came.
	Status   int      `json:"status,omitempty"`
	Duration Duration `json:"duration"`
	// Answer is the first 1 KB of what came back, with secrets masked. If the
	// address is not public, only an admin gets it, and others get AnswerWithheld.
	Answer         string `json:"answer,omitempty"`
	AnswerWithheld bool   `json:"answer_withheld,omitempty"`
	// Error is empty if the endpoint took it.
	Error string `json:"error,omitempty"`
}

// An AttemptList is a subscription's latest attempts, newest first.
type AttemptList struct {
	Attempts []Attempt `json:"attempts"`
}

// A TestRequest gives the publication of a test event.
type TestRequest struct {
	// Publication is whatever encodes as a JSON object, or a string of bracket or JSON text.
	Publication any `json:"publication"`
}

// A ReplayRequest gives a past range, edges included: earliest, an instant, a
// time ago such as -15m, or a position such as @41. Until is now by default.
type ReplayRequest struct {
	From  string `json:"from"`
	Until string `json:"until,omitempty"`
}

// Attempts returns up to 100 of a webhook's latest attempts, newest first.
func (c *Client) Attempts(ctx context.Context, name string) ([]Attempt, error) {
	var list AttemptList
	err := c.get(ctx, subscriptionPath(name)+"/attempts", &list)
	return list.Attempts, err
}

// SendTest sends a publication to a subscription's endpoint as a match, and stores
// nothing. An endpoint's failure is no error: it is in the Attempt.
func (c *Client) SendTest(ctx context.Context, name string, publication any) (a Attempt, err error) {
	err = c.post(ctx, subscriptionPath(name)+"/test", ifUnsent, TestRequest{publication}, &a)
	return a, err
}

// Replay sends a subscription the matches of a past range again, under new seqs.
// It returns once the request is stored; Subscription.Replays counts those unfinished.
func (c *Client) Replay(ctx context.Context, name string, r ReplayRequest) (s Subscription, err error) {
	err = c.post(ctx, subscriptionPath(name)+"/replay", ifUnsent, r, &s)
	return s, err
}

// StopReplays ends a subscription's unfinished replays, and returns their number.
// What they have queued is still delivered.
func (c *Client) StopReplays(ctx context.Context, name string) (int, error) {
	return c.deleteCounted(ctx, subscriptionPath(name)+"/replay")
}

// DiscardDeadLetters drops all of a subscription's dead letters, and returns their number.
func (c *Client) DiscardDeadLetters(ctx context.Context, name string) (int, error) {
	return c.deleteCounted(ctx, subscriptionPath(name)+"/dead-letters")
}

func (c *Client) deleteCounted(ctx context.Context, path string) (int, error) {
	var reply Counted
	err := c.call(ctx, request{method: http.MethodDelete, path: path}, nil, &reply)
	return reply.Count, err
}
