package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
)

// A SubscriptionQuery selects subscriptions. Each field that is set must hold.
type SubscriptionQuery struct {
	// Prefix begins the name. Search is anywhere in the name, the filter, the
	// description, the labels or the consumer's address, in any case.
	Prefix, Search string
	// State is active, paused or ended.
	State string
	// Failing selects those that have failed since their last success.
	Failing bool
	// Owner is the name of a token.
	Owner  string
	Labels Labels
	// Reverse lists them from the last name to the first.
	Reverse bool
}

// encode returns the query's parameters, each after an ampersand.
func (q SubscriptionQuery) encode() string {
	values := url.Values{}
	for name, value := range map[string]string{"prefix": q.Prefix, "search": q.Search, "state": q.State, "owner": q.Owner} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if q.Failing {
		values.Set("failing", "true")
	}
	if q.Reverse {
		values.Set("reverse", "true")
	}
	for name, value := range q.Labels.Map() {
		values.Add("label", name+"="+value)
	}
	if len(values) == 0 {
		return ""
	}
	return "&" + values.Encode()
}

// Find is List, among the subscriptions that a query selects.
func (c *Client) Find(ctx context.Context, q SubscriptionQuery, after string, limit int) (page SubscriptionPage, err error) {
	err = c.get(ctx, subscriptionsPath+pageQuery(after, limit)+q.encode(), &page)
	return page, err
}

// FindAll yields every subscription that a query selects, in order of name, or ends with an error.
func (c *Client) FindAll(ctx context.Context, q SubscriptionQuery) iter.Seq2[Subscription, error] {
	return everyPage(func(after string) ([]Subscription, *string, error) {
		page, err := c.Find(ctx, q, after, largePage)
		return page.Subscriptions, page.Next, err
	})
}

// CreateOnce is Create under an idempotency key. For 10 minutes, the same call
// gets the same subscription, so it is retried after any passing failure.
func (c *Client) CreateOnce(ctx context.Context, d Definition, key string) (Subscription, error) {
	r := request{method: http.MethodPost, path: subscriptionsPath}
	if key != "" {
		r.header, r.retry = http.Header{"Idempotency-Key": {key}}, always
	}
	return c.submit(ctx, r, d)
}

// DeleteIfMatch is Delete, unless the subscription has changed since it had this ETag.
func (c *Client) DeleteIfMatch(ctx context.Context, name, etag string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: subscriptionPath(name), header: http.Header{"If-Match": {etag}}}, nil, nil)
}
