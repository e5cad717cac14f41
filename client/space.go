package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
)

// A Space is a journal with its own positions, subscriptions, names and limits.
// Unless it is serving, it has only Name, State and Error.
type Space struct {
	Name string `json:"name"`
	// State is serving, opening, unavailable or failed. Error gives the reason for the last two.
	State string `json:"state"`
	Error string `json:"error,omitempty"`

	// These are the settings in force, be they the space's own or the broker's. 0 is no limit.
	Retain           string `json:"retain,omitempty"`
	MaxBytes         int64  `json:"max_bytes"`
	MaxSubscriptions int64  `json:"max_subscriptions"`

	// Bytes is the size of the journal, and Position that of the latest publication.
	Bytes         int64  `json:"bytes"`
	Position      uint64 `json:"position"`
	Subscriptions int    `json:"subscriptions"`
	// The rates are the means of the last 10 to 20 seconds.
	PublicationsPerSecond  float64 `json:"publications_per_second"`
	NotificationsPerSecond float64 `json:"notifications_per_second"`

	// Members hold the space in a cluster, and Leader is one of them.
	Members []string `json:"members,omitempty"`
	Leader  string   `json:"leader,omitempty"`
}

// SpaceSettings change a space. What is left out stays as it is, and 0 is no limit.
type SpaceSettings struct {
	// Retain is how long publications are kept, such as "30d".
	Retain           string `json:"retain,omitempty"`
	MaxBytes         *int64 `json:"max_bytes,omitempty"`
	MaxSubscriptions *int64 `json:"max_subscriptions,omitempty"`
	// Reset has the JSON names of the settings that go back to the broker's defaults.
	Reset []string `json:"-"`
}

// MarshalJSON writes null for each setting in Reset.
func (s SpaceSettings) MarshalJSON() ([]byte, error) {
	fields := map[string]any{}
	for _, name := range s.Reset {
		fields[name] = nil
	}
	if s.Retain != "" {
		fields["retain"] = s.Retain
	}
	if s.MaxBytes != nil {
		fields["max_bytes"] = s.MaxBytes
	}
	if s.MaxSubscriptions != nil {
		fields["max_subscriptions"] = s.MaxSubscriptions
	}
	return json.Marshal(fields)
}

// A SpaceList has every space, in order of name.
type SpaceList struct {
	Spaces []Space `json:"spaces"`
}

const spacesPath = "/v1/spaces"

func spacePath(name string) string { return spacesPath + "/" + url.PathEscape(name) }

// PutSpace creates a space, or changes its settings. Like all calls that manage
// spaces, it takes the broker's own token.
func (c *Client) PutSpace(ctx context.Context, name string, s SpaceSettings) (put Space, err error) {
	err = c.call(ctx, request{method: http.MethodPut, path: spacePath(name), retry: always}, s, &put)
	return put, err
}

// CreateSpace is PutSpace, but refuses a name that is taken.
func (c *Client) CreateSpace(ctx context.Context, name string, s SpaceSettings) (created Space, err error) {
	r := request{method: http.MethodPut, path: spacePath(name), header: http.Header{"If-None-Match": {"*"}}, retry: ifUnsent}
	err = c.call(ctx, r, s, &created)
	return created, err
}

// UpdateSpace is PutSpace, but refuses a space that does not exist.
func (c *Client) UpdateSpace(ctx context.Context, name string, s SpaceSettings) (updated Space, err error) {
	r := request{method: http.MethodPut, path: spacePath(name), header: http.Header{"If-Match": {"*"}}, retry: always}
	err = c.call(ctx, r, s, &updated)
	return updated, err
}

// Space returns a space's settings and figures.
func (c *Client) Space(ctx context.Context, name string) (s Space, err error) {
	err = c.get(ctx, spacePath(name), &s)
	return s, err
}

// Spaces returns every space, in order of name.
func (c *Client) Spaces(ctx context.Context) ([]Space, error) {
	var list SpaceList
	err := c.get(ctx, spacesPath, &list)
	return list.Spaces, err
}

// DeleteSpace removes a space and all its data.
func (c *Client) DeleteSpace(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: spacePath(name), retry: ifUnavailable}, nil, nil)
}

// WithSpace addresses a space on every server, as if /spaces/NAME followed each
// URL, in place of any space that the URL names. With "" it changes nothing.
func WithSpace(name string) Option {
	return func(c *Client) {
		if name == "" {
			return
		}
		for _, e := range c.servers {
			e.base = spaceSuffix.ReplaceAllString(e.base, "$1") + "/spaces/" + url.PathEscape(name)
		}
	}
}

var spaceSuffix = regexp.MustCompile(`([^/])/spaces/[a-z0-9-]+$`)
