package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
)

// A Source lets another service's webhooks in. Each becomes the publication
// {"source": NAME, "headers": {…}, "body": …}, with what Set adds.
type Source struct {
	Name string `json:"name,omitempty"`
	// Verify says how deliveries are signed. Without it, they need a token that may publish.
	Verify *Verify `json:"verify,omitempty"`
	// Headers names the request headers to copy into each publication.
	Headers []string `json:"headers,omitempty"`
	// Set is a JSON object whose members are added to each publication.
	Set json.RawMessage `json:"set,omitempty"`
	// Bound is the filter of the admin who made the source. Only the broker sets it.
	Bound string `json:"bound,omitempty"`
}

// Verify is how a source checks a signature.
type Verify struct {
	// Scheme is github, stripe or standard-webhooks.
	Scheme string `json:"scheme"`
	// Secret is in no reply. Left out, it stays as long as the scheme does.
	Secret string `json:"secret,omitempty"`
}

// A SourcePage is part of the list of sources. Next is the `after` of the
// following page, or nil after the last.
type SourcePage struct {
	Sources []Source `json:"sources"`
	Next    *string  `json:"next"`
}

const sourcesPath = "/v1/sources"

func sourcePath(name string) string { return sourcesPath + "/" + url.PathEscape(name) }

// PutSource creates the source that s names, or replaces its settings. Like all
// calls about sources, it takes an admin.
func (c *Client) PutSource(ctx context.Context, s Source) (put Source, err error) {
	err = c.call(ctx, request{method: http.MethodPut, path: sourcePath(s.Name), retry: always}, s, &put)
	return put, err
}

// CreateSource is PutSource, but refuses a name that is taken.
func (c *Client) CreateSource(ctx context.Context, s Source) (created Source, err error) {
	r := request{method: http.MethodPut, path: sourcePath(s.Name), header: http.Header{"If-None-Match": {"*"}}, retry: ifUnavailable}
	err = c.call(ctx, r, s, &created)
	return created, err
}

// Source returns a source, without its secret.
func (c *Client) Source(ctx context.Context, name string) (s Source, err error) {
	err = c.get(ctx, sourcePath(name), &s)
	return s, err
}

// Sources yields the sources in order of name, or ends with an error.
func (c *Client) Sources(ctx context.Context) iter.Seq2[Source, error] {
	return everyPage(func(after string) ([]Source, *string, error) {
		var page SourcePage
		err := c.get(ctx, sourcesPath+pageQuery(after, largePage), &page)
		return page.Sources, page.Next, err
	})
}

// DeleteSource removes a source. Its publications stay.
func (c *Client) DeleteSource(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: sourcePath(name), retry: ifUnavailable}, nil, nil)
}

// SourceURL returns where a source's deliveries go, on the server in use.
func (c *Client) SourceURL(name string) string {
	return c.servers[c.current.Load()].base + sourcePath(name) + "/events"
}
