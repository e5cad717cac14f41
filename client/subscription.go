package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// A Level is a guarantee about notifications while a property changes.
type Level string

// The levels of continuity.
const (
	AtLeastOnce Level = "at-least-once"
	AtMostOnce  Level = "at-most-once"
	ExactlyOnce Level = "exactly-once"
)

// A Definition asks for a subscription. Only Filter is required.
type Definition struct {
	Name   string `json:"name,omitempty"`
	Filter string `json:"filter"`
	// From and Until are earliest, now, an instant, a time ago such as -15m, or
	// a position such as @41. The default is from now on, for ever.
	From     string   `json:"from,omitempty"`
	Until    string   `json:"until,omitempty"`
	Consumer Consumer `json:"consumer,omitzero"`
	Policy   Policy   `json:"policy,omitzero"`
	// Description is for people. Labels are copied into each notification.
	Description string `json:"description,omitempty"`
	Labels      Labels `json:"labels,omitzero"`
	// Set names the file of rules that the subscription belongs to, which may prune it.
	Set string `json:"set,omitempty"`
	// Owner gives the subscription to the token with this name, whose filter and limits
	// then apply. Bound is a plain filter that bounds every term, whatever Filter says.
	// Only an admin sets them, and a Put that leaves them empty keeps them.
	Owner string `json:"owner,omitempty"`
	Bound string `json:"bound,omitempty"`
	// Propagate is how long Create or Put waits for the filter to hold at every linked site.
	// To run out is no error: the reply's Propagated tells. CreateAll, which has no such
	// reply, waits for the longest and then returns ErrNotPropagated.
	Propagate time.Duration `json:"-"`
}

// A Policy says how a subscription is delivered and changed.
type Policy struct {
	Continuity Continuity `json:"continuity,omitzero"`
	// MaxAttempts is how often a notification is tried before it becomes a dead
	// letter; 0 is no limit.
	MaxAttempts int `json:"max_attempts,omitempty"`
	// Expires is when the subscription is deleted: an instant, or in a request
	// also a duration from now such as 24h.
	Expires string `json:"expires,omitempty"`
	// MaxHolding bounds, in bytes, the publications that a pattern holds while
	// they wait for partners; 0 leaves that to the broker.
	MaxHolding int64 `json:"max_holding,omitempty"`
	// OrderBy is a name or a variable, and keeps order only among the matches that
	// agree on it. With Ordered set to No, none is kept.
	OrderBy string `json:"order_by,omitempty"`
	Ordered Choice `json:"ordered,omitempty"`
	// PauseAfter pauses a subscription that has been failing for so long, such as 5d.
	PauseAfter string `json:"pause_after,omitempty"`
}

// Continuity holds the level requested for each property.
type Continuity struct {
	Filter   Level `json:"filter,omitempty"`
	Consumer Level `json:"consumer,omitempty"`
	Policy   Level `json:"policy,omitempty"`
}

// A Subscription is a subscription as it stands.
type Subscription struct {
	Name   string `json:"name"`
	ID     string `json:"id"`
	Filter string `json:"filter"`
	// Description, Labels and Set are as in a Definition.
	Description string `json:"description,omitempty"`
	Labels      Labels `json:"labels,omitzero"`
	Set         string `json:"set,omitempty"`
	// Bound is an admin's filter, outside which the subscription sees nothing.
	Bound string `json:"bound,omitempty"`
	// Guard is a further condition, which a WS-Notification subscriber set.
	Guard string `json:"guard,omitempty"`
	From  string `json:"from,omitempty"`
	// Until is nil if the range has no end.
	Until    *string   `json:"until"`
	Consumer Consumer  `json:"consumer"`
	Policy   Policy    `json:"policy"`
	Owner    string    `json:"owner,omitempty"`
	Created  time.Time `json:"created"`
	Version  uint32    `json:"version"`
	// Position is the last publication before this version.
	Position uint64 `json:"position"`
	// State is active, paused or ended.
	State string `json:"state"`
	// PauseReason is set if the broker, not a user, paused the subscription.
	PauseReason string `json:"pause_reason,omitempty"`
	// Propagated says that the filter holds at every linked site, however far. It does if there are no links.
	Propagated bool `json:"propagated"`

	// Acknowledged is the seq up to which all is settled, dead letters included.
	Acknowledged uint64 `json:"acknowledged"`
	// Delivered counts the seqs that the consumer has acknowledged, so no dead letters.
	Delivered uint64 `json:"delivered"`
	// Backlog counts what is not acknowledged. While Scanning it is a lower bound.
	Backlog  uint64 `json:"backlog"`
	Scanning bool   `json:"scanning"`
	InDoubt  uint64 `json:"in_doubt"`
	// Lag counts the publications that the subscription has yet to be matched
	// with. CPUSeconds is what its matching has used since the server started.
	// Both are those of the server that answered.
	Lag        uint64  `json:"lag"`
	CPUSeconds float64 `json:"cpu_seconds"`

	// Attempts counts the failed tries of the next notification.
	Attempts           int       `json:"attempts"`
	LastError          string    `json:"last_error,omitempty"`
	NextAttempt        time.Time `json:"next_attempt,omitzero"`
	DeadLetters        int       `json:"dead_letters"`
	DeadLettersDropped uint64    `json:"dead_letters_dropped"`
	// Replays counts the replays that have yet to queue all their matches.
	Replays int `json:"replays,omitempty"`
	// FailingSince is the first failure since the last success.
	FailingSince time.Time `json:"failing_since,omitzero"`

	// Holding counts the publications that wait for partners. Late, Unreadable
	// and Future count those left out for their event time.
	Holding    int    `json:"holding"`
	Late       uint64 `json:"late"`
	Unreadable uint64 `json:"unreadable"`
	Future     uint64 `json:"future"`
	// HoldingBytes is the size of the publications that Holding counts.
	HoldingBytes int64 `json:"holding_bytes"`

	Pending *PendingChange `json:"pending,omitempty"`
}

// ETag names this version of this subscription, for Change.IfMatch.
func (s *Subscription) ETag() string {
	return `"` + s.ID + "." + strconv.FormatUint(uint64(s.Version), 10) + `"`
}

// A PendingChange waits, until its deadline, for notifications in doubt.
type PendingChange struct {
	Filter   string    `json:"filter"`
	Consumer Consumer  `json:"consumer"`
	Policy   Policy    `json:"policy"`
	Deadline time.Time `json:"deadline"`
}

// A Change edits a subscription. What it leaves zero stays as it is.
type Change struct {
	Filter      string   `json:"filter,omitempty"`
	Consumer    Consumer `json:"consumer,omitzero"`
	Policy      Policy   `json:"policy,omitzero"`
	Description string   `json:"description,omitempty"`
	// Labels are added to those that the subscription has, or replace their values.
	Labels Labels `json:"labels,omitzero"`
	// Owner and Bound are as in a Definition. Remove takes their names too.
	Owner string `json:"owner,omitempty"`
	Bound string `json:"bound,omitempty"`
	// Continuity overrides the policy for this one change.
	Continuity Level `json:"continuity,omitempty"`
	// Wait is how long an exactly-once change of consumer waits for
	// notifications in doubt, such as 0s or 1m. The default is 10s.
	Wait string `json:"wait,omitempty"`
	// Remove names fields to put back to their defaults, such as
	// policy.expires, consumer.secret, consumer.headers.X-Api-Key, labels or labels.team.
	Remove []string `json:"-"`
	// IfMatch refuses the change unless the subscription still has this ETag.
	IfMatch string `json:"-"`
	// Propagate is as in a Definition.
	Propagate time.Duration `json:"-"`
}

// A SubscriptionPage is part of the list of subscriptions. Next is the
// argument for the following page, or nil after the last.
type SubscriptionPage struct {
	Subscriptions []Subscription `json:"subscriptions"`
	Next          *string        `json:"next"`
	// Total counts the subscriptions on all pages together.
	Total int `json:"total"`
}

// Counted is the reply of a request that does many things.
type Counted struct {
	Count int `json:"count"`
}

const subscriptionsPath = "/v1/subscriptions"

func subscriptionPath(name string) string { return subscriptionsPath + "/" + url.PathEscape(name) }

// ErrNotPropagated says that CreateAll made its subscriptions, but Propagate ran out.
var ErrNotPropagated = errors.New("the subscriptions are stored, but do not yet hold at every linked site")

func propagateQuery(wait time.Duration) string {
	if wait <= 0 {
		return ""
	}
	return "?propagate=" + strconv.FormatInt(max(1, wait.Milliseconds()), 10) + "ms"
}

// Create makes a subscription.
func (c *Client) Create(ctx context.Context, d Definition) (s Subscription, err error) {
	return c.submit(ctx, request{method: http.MethodPost, path: subscriptionsPath + propagateQuery(d.Propagate)}, d)
}

// submit makes a call that may carry a filter, and is answered with the subscription.
func (c *Client) submit(ctx context.Context, r request, in any) (Subscription, error) {
	var reply warnedSubscription
	err := c.call(ctx, r, in, &reply)
	c.warn(reply.Warnings)
	return reply.Subscription, err
}

// CreateAll makes all the subscriptions, up to 16 MiB of them, or none.
func (c *Client) CreateAll(ctx context.Context, definitions []Definition) error {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	var wait time.Duration
	for i := range definitions {
		wait = max(wait, definitions[i].Propagate)
		if err := encoder.Encode(&definitions[i]); err != nil {
			return err
		}
	}
	header := http.Header{"Content-Type": {"application/x-ndjson"}}
	var reply struct {
		Propagated bool      `json:"propagated"`
		Warnings   []Warning `json:"warnings"`
	}
	err := c.call(ctx, request{method: http.MethodPost, path: subscriptionsPath + propagateQuery(wait), header: header, body: body.Bytes()}, nil, &reply)
	if c.warn(reply.Warnings); err == nil && wait > 0 && !reply.Propagated {
		return ErrNotPropagated
	}
	return err
}

// Get returns a subscription.
func (c *Client) Get(ctx context.Context, name string) (s Subscription, err error) {
	return c.AwaitPropagation(ctx, name, 0)
}

// AwaitPropagation is Get, once the subscription is Propagated or the wait has run out.
func (c *Client) AwaitPropagation(ctx context.Context, name string, wait time.Duration) (s Subscription, err error) {
	s.Propagated = true // a broker that does not say has no links
	if err = c.get(ctx, subscriptionPath(name)+propagateQuery(wait), &s); err != nil {
		return Subscription{}, err
	}
	return s, nil
}

// List returns up to limit subscriptions whose names follow after. A limit of
// 0 leaves the number to the broker.
func (c *Client) List(ctx context.Context, after string, limit int) (page SubscriptionPage, err error) {
	err = c.get(ctx, subscriptionsPath+pageQuery(after, limit), &page)
	return page, err
}

// Subscriptions yields every subscription in order of name, or ends with an error.
func (c *Client) Subscriptions(ctx context.Context) iter.Seq2[Subscription, error] {
	return everyPage(func(after string) ([]Subscription, *string, error) {
		page, err := c.List(ctx, after, largePage)
		return page.Subscriptions, page.Next, err
	})
}

// Update changes a subscription, whole or not at all, and returns the new version.
func (c *Client) Update(ctx context.Context, name string, change Change) (s Subscription, err error) {
	patch, err := change.mergePatch()
	if err != nil {
		return s, err
	}
	header := http.Header{"Content-Type": {"application/merge-patch+json"}}
	if change.IfMatch != "" {
		header.Set("If-Match", change.IfMatch)
	}
	return c.submit(ctx, request{method: http.MethodPatch, path: subscriptionPath(name) + propagateQuery(change.Propagate), header: header}, patch)
}

func (c *Change) mergePatch() (patch map[string]any, err error) {
	text, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &patch); err != nil {
		return nil, err
	}
	if consumer, ok := patch["consumer"].(map[string]any); ok && c.Consumer.Template != "" {
		consumer["template"] = c.Consumer.Template // as a map, it has lost its order and its numbers' digits
	}
	for _, field := range c.Remove {
		object, steps := patch, strings.Split(field, ".")
		if label, ok := strings.CutPrefix(field, "labels."); ok {
			steps = []string{"labels", label} // its name may hold dots
		} else if header, ok := strings.CutPrefix(field, "consumer.headers."); ok {
			steps = []string{"consumer", "headers", header}
		}
		for _, step := range steps[:len(steps)-1] {
			inner, ok := object[step].(map[string]any)
			if !ok {
				inner = map[string]any{}
				object[step] = inner
			}
			object = inner
		}
		object[steps[len(steps)-1]] = nil
	}
	return patch, nil
}

// Pause stops a subscription's deliveries. Nothing is lost until Resume.
func (c *Client) Pause(ctx context.Context, name string) (s Subscription, err error) {
	err = c.post(ctx, subscriptionPath(name)+"/pause", always, nil, &s)
	return s, err
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, name string) (s Subscription, err error) {
	err = c.post(ctx, subscriptionPath(name)+"/resume", always, nil, &s)
	return s, err
}

// Delete ends a subscription and drops its backlog.
func (c *Client) Delete(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: subscriptionPath(name)}, nil, nil)
}
