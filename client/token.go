package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// A TokenRequest asks for a token. Name and Scopes are required.
type TokenRequest struct {
	// Name is what owns the token's subscriptions.
	Name string `json:"name"`
	// Scopes lists any of publish, subscribe, watch, link and admin.
	Scopes []string `json:"scopes"`
	// Filter bounds what the token may publish and see. Left empty, nothing does.
	Filter string `json:"filter,omitempty"`
	Limits Limits `json:"limits,omitzero"`
	// Expires is an instant, or a duration from now such as 30d. The default is never.
	Expires string `json:"expires,omitempty"`
}

// Limits bound what one token may use; 0 is no limit. Past one, that token gets 429.
type Limits struct {
	Subscriptions int `json:"subscriptions,omitempty"`
	// PublicationsPerSecond and Watches are counted by each member of a cluster.
	PublicationsPerSecond float64 `json:"publications_per_second,omitempty"`
	Watches               int     `json:"watches,omitempty"`
	// HoldingBytes bounds what all its patterns hold together.
	HoldingBytes int64 `json:"holding_bytes,omitempty"`
}

// A Token is one that a space keeps.
type Token struct {
	Name string `json:"name"`
	// Secret is what a client sends. Only the reply to CreateToken has it.
	Secret  string    `json:"token,omitempty"`
	Scopes  []string  `json:"scopes"`
	Filter  string    `json:"filter,omitempty"`
	Limits  Limits    `json:"limits,omitzero"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
}

// A TokenPage is part of the list of tokens. Next is the `after` of the
// following page, or nil after the last.
type TokenPage struct {
	Tokens []Token `json:"tokens"`
	Next   *string `json:"next"`
}

const tokensPath = "/v1/tokens"

// CreateToken makes a token that works in this space. Like all calls about tokens,
// it takes an admin. If the reply is lost, revoke the name and create it again.
func (c *Client) CreateToken(ctx context.Context, r TokenRequest) (created Token, err error) {
	if r.Scopes == nil {
		r.Scopes = []string{}
	}
	err = c.post(ctx, tokensPath, ifUnavailable, r, &created)
	return created, err
}

// Tokens yields the tokens in order of name, without their secrets, or ends with an error.
func (c *Client) Tokens(ctx context.Context) iter.Seq2[Token, error] {
	return everyPage(func(after string) ([]Token, *string, error) {
		var page TokenPage
		err := c.get(ctx, tokensPath+pageQuery(after, largePage), &page)
		return page.Tokens, page.Next, err
	})
}

// RevokeToken ends a token, with its watches, pulls and tickets, and pauses its subscriptions.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.call(ctx, request{method: http.MethodDelete, path: tokensPath + "/" + url.PathEscape(name), retry: ifUnavailable}, nil, nil)
}
