package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
)

// PutOptions qualify a Put. The zero value suits most calls.
type PutOptions struct {
	// DryRun checks the definition and says what would change, but stores nothing.
	DryRun bool
	// RemoveSecret has a definition with no secret remove the webhook's. By default
	// a webhook keeps its secret while it keeps its URL, as no reply shows it.
	RemoveSecret bool
	// Continuity and Wait are as in a Change.
	Continuity Level
	Wait       string
	// IfMatch refuses the call unless the subscription exists with this ETag, and
	// OnlyCreate if it exists at all.
	IfMatch    string
	OnlyCreate bool
}

// An Outcome is what a Put did, or in a dry run would do.
type Outcome string

// The outcomes.
const (
	Created   Outcome = "created"
	Changed   Outcome = "changed"
	Unchanged Outcome = "unchanged"
)

// An Effect says how a subscription differed from the definition in a Put.
type Effect struct {
	Outcome Outcome `json:"outcome"`
	// Changes names the fields that differed, such as filter or consumer.secret.
	Changes []string `json:"changes,omitempty"`
}

// Put creates the subscription that d names, or changes it live so that it agrees
// with d. One that agrees already keeps its version. It returns the subscription
// as it stands; in a dry run, one that does not exist has no ID.
func (c *Client) Put(ctx context.Context, d Definition, o PutOptions) (Subscription, Effect, error) {
	type consumer struct {
		Consumer
		Secret any `json:"secret,omitempty"`
	}
	body := struct {
		Definition
		Consumer   consumer `json:"consumer"`
		Continuity Level    `json:"continuity,omitempty"`
		Wait       string   `json:"wait,omitempty"`
	}{d, consumer{Consumer: d.Consumer}, o.Continuity, o.Wait}
	if d.Consumer.Secret != "" {
		body.Consumer.Secret = d.Consumer.Secret
	} else if o.RemoveSecret {
		body.Consumer.Secret = (*string)(nil) // null, where a nil interface is left out
	}

	r := request{method: http.MethodPut, path: subscriptionPath(d.Name), header: http.Header{}, retry: always}
	if o.IfMatch != "" {
		r.header.Set("If-Match", o.IfMatch)
	}
	if o.OnlyCreate {
		r.header.Set("If-None-Match", "*")
	}
	if o.DryRun {
		r.path += "?dry-run=true"
	} else {
		r.path += propagateQuery(d.Propagate)
	}
	if !o.DryRun && len(r.header) > 0 {
		r.retry = ifUnavailable // after a lost reply, the condition would fail on the call's own work
	}
	var reply struct {
		warnedSubscription
		Effect
	}
	err := c.call(ctx, r, body, &reply)
	c.warn(reply.Warnings)
	return reply.Subscription, reply.Effect, err
}

// SubscriptionsInSet yields the subscriptions whose Set is the given one, in order
// of name, or ends with an error. Even an admin gets none that another token owns.
func (c *Client) SubscriptionsInSet(ctx context.Context, set string) iter.Seq2[Subscription, error] {
	return everyPage(func(after string) (inSet []Subscription, next *string, err error) {
		var page SubscriptionPage
		query := url.Values{"set": {set}, "after": {after}, "limit": {strconv.Itoa(largePage)}}
		err = c.get(ctx, subscriptionsPath+"?"+query.Encode(), &page)
		for _, s := range page.Subscriptions {
			if s.Set == set { // an earlier release ignores the parameter
				inSet = append(inSet, s)
			}
		}
		return inSet, page.Next, err
	})
}
