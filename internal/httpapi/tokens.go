package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
)

func (a *api) tokenRoutes() []route {
	return []route{{
		method: http.MethodPost, path: "/v1/tokens", handle: a.createToken, status: http.StatusCreated, scope: access.Admin,
		id: "createToken", summary: "Make a token for this space, whose secret only this reply shows",
		request: asJSON(client.TokenRequest{}), reply: asJSON(client.Token{}),
	}, {
		method: http.MethodGet, path: "/v1/tokens", handle: a.listTokens, status: http.StatusOK, scope: access.Admin,
		id: "listTokens", summary: "List this space's tokens by name", query: []string{"after", "limit"}, reply: asJSON(client.TokenPage{}),
	}, {
		method: http.MethodDelete, path: "/v1/tokens/{name}", handle: a.revokeToken, status: http.StatusNoContent, scope: access.Admin,
		id: "revokeToken", summary: "Revoke a token, and pause its subscriptions",
	}}
}

func wireToken(r *access.Record) client.Token {
	wire := client.Token{Name: r.Name, Scopes: r.Scopes, Limits: client.Limits(r.Limits), Created: wireTime(r.Created), Expires: wireTime(r.Expires)}
	if r.Filter != nil {
		wire.Filter = *r.Filter
	}
	return wire
}

func (a *api) createToken(w http.ResponseWriter, r *http.Request) error {
	var (
		grant   access.Grant
		expires int64
	)
	err := a.readFields(w, r, []string{"name", "scopes", "filter", "limits", "expires"}, func(f field) (err error) {
		switch {
		case f.null():
		case f.name == "name":
			grant.Name, err = f.text()
		case f.name == "scopes":
			grant.Scopes = []string{}
			err = f.elements(func(f field) error {
				scope, err := f.text()
				grant.Scopes = append(grant.Scopes, scope)
				return err
			})
		case f.name == "filter":
			grant.Filter, err = givenText(f)
		case f.name == "limits":
			err = readLimits(f, &grant.Limits)
		default:
			expires, err = readExpiry(f, time.Now())
		}
		return err
	})
	if err != nil {
		return err
	}
	secret, record, err := a.broker.Tokens().Create(r.Context(), grant, expires)
	if err != nil {
		return err
	}
	wire := wireToken(&record)
	wire.Secret = secret
	w.Header().Set("Cache-Control", "no-store")
	return a.reply(w, http.StatusCreated, wire)
}

// givenText reads a field that is present: "" for null, which alone means none.
func givenText(f field) (*string, error) {
	text, err := f.filledText()
	return &text, err
}

func readLimits(object field, limits *access.Limits) error {
	return object.members([]string{"subscriptions", "publications_per_second", "watches", "holding_bytes"}, func(f field) (err error) {
		switch {
		case f.null():
		case f.name == "subscriptions":
			limits.Subscriptions, err = f.count()
		case f.name == "watches":
			limits.Watches, err = f.count()
		case f.name == "holding_bytes":
			limits.HoldingBytes, err = f.size()
		default:
			if limits.PublicationsPerSecond, err = strconv.ParseFloat(string(f.raw), 64); err != nil || limits.PublicationsPerSecond < 0 {
				err = f.mustBe("a number, 0 or more")
			}
		}
		return err
	})
}

func (a *api) listTokens(w http.ResponseWriter, r *http.Request) error {
	query := queryOf(r)
	limit, err := pageLimit(query)
	if err != nil {
		return err
	}
	records, more, err := a.broker.Tokens().List(r.Context(), query.Get("after"), limit)
	if err != nil {
		return err
	}
	page := client.TokenPage{Tokens: make([]client.Token, len(records))}
	for i := range records {
		page.Tokens[i] = wireToken(&records[i])
	}
	if fit := fitting(page.Tokens, func(t *client.Token) int { return 256 + len(t.Filter) }); fit < len(records) {
		page.Tokens, more = page.Tokens[:fit], true
	}
	if more {
		page.Next = &page.Tokens[len(page.Tokens)-1].Name
	}
	return a.reply(w, http.StatusOK, page)
}

func (a *api) revokeToken(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, a.broker.Tokens().Revoke(r.Context(), r.PathValue("name")))
}
