package client

import (
	"context"
	"net/http"
	"net/url"
)

// The directions of a Link, as the end that shows it sees them.
const (
	LinkBoth = "both"
	LinkOut  = "out"
	LinkIn   = "in"
)

// The states of a Link.
const (
	// LinkConnected carries publications.
	LinkConnected = "connected"
	// LinkWaiting is out of reach, or not yet known to close no cycle. It catches up later.
	LinkWaiting = "waiting"
	// LinkRefused counts for nothing. LastError says why.
	LinkRefused = "refused"
)

// A Link joins a space to another, and carries the publications that either wants of the other.
// The fields from Site on are only in replies.
type Link struct {
	Name string `json:"name,omitempty"`
	// URL is the other space's base URL; several, with commas, for a cluster. The end that was dialled shows none.
	URL string `json:"url,omitempty"`
	// Token is one of the other side's, with the scope link. It is in no reply. Left out, it stays as long as URL does.
	Token string `json:"token,omitempty"`
	// Direction is LinkBoth, the default, LinkOut or LinkIn.
	Direction string `json:"direction,omitempty"`
	// Send is a filter. Nothing else ever leaves by this link.
	Send string `json:"send,omitempty"`
	// Always is a filter, for what is sent even if nobody wants it yet.
	Always string `json:"always,omitempty"`

	// Site names the other end, once it has answered.
	Site string `json:"site,omitempty"`
	// State is LinkConnected, LinkWaiting or LinkRefused.
	State string `json:"state,omitempty"`
	// Sent and Received count publications.
	Sent     uint64 `json:"sent"`
	Received uint64 `json:"received"`
	// Lag counts the publications here that the other end has neither stored nor passed over.
	Lag uint64 `json:"lag"`
	// Interest is the number of filters that this end forwards for.
	Interest int `json:"interest"`
	// LastError says why the link is not connected.
	LastError string `json:"last_error,omitempty"`
}

// A LinkList is all the links of a space, in order of name.
type LinkList struct {
	Links []Link `json:"links"`
	// Site is the space's own name among sites. It gets one with its first link.
	Site string `json:"site,omitempty"`
	// Sites are the others in the tree, however far, in order of link and then of name.
	Sites []LinkedSite `json:"sites"`
}

// A LinkedSite is a site at the other end of a link, or beyond it.
type LinkedSite struct {
	Name string `json:"name"`
	// Link names the link of this space that leads there.
	Link string `json:"link"`
	// State is SiteHeard, SiteUnheard, SiteJoining or SiteMute.
	State string `json:"state"`
}

// The states of a LinkedSite.
const (
	// SiteHeard sends what is wanted here.
	SiteHeard = "heard"
	// SiteUnheard is beyond a link that has been silent or behind for some seconds.
	SiteUnheard = "unheard"
	// SiteJoining is beyond a link that is not yet known to close no cycle.
	SiteJoining = "joining"
	// SiteMute is beyond a link that carries nothing this way.
	SiteMute = "mute"
)

const linksPath = "/v1/links"

func linkPath(name string) string { return linksPath + "/" + url.PathEscape(name) }

// PutLink creates the link that l names, or replaces its settings. It waits a moment
// for the first connection. Like all calls about links, it takes an admin.
func (c *Client) PutLink(ctx context.Context, l Link) (put Link, err error) {
	err = c.call(ctx, request{method: http.MethodPut, path: linkPath(l.Name), retry: always}, l, &put)
	return put, err
}

// CreateLink is PutLink, but refuses a name that is taken.
func (c *Client) CreateLink(ctx context.Context, l Link) (created Link, err error) {
	r := request{method: http.MethodPut, path: linkPath(l.Name), header: http.Header{"If-None-Match": {"*"}}, retry: ifUnavailable}
	err = c.call(ctx, r, l, &created)
	return created, err
}

// Link returns a link, without its token.
func (c *Client) Link(ctx context.Context, name string) (l Link, err error) {
	err = c.get(ctx, linkPath(name), &l)
	return l, err
}

// Links returns the links that this space dials, and those that dial it.
func (c *Client) Links(ctx context.Context) ([]Link, error) {
	var list LinkList
	err := c.get(ctx, linksPath, &list)
	return list.Links, err
}

// DeleteLink ends a link, from either end. The publications that it has carried stay.
func (c *Client) DeleteLink(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: linkPath(name), retry: ifUnavailable}, nil, nil)
}
