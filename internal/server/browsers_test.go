package server

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/problem"
)

const (
	pageToken = `{"name": "page", "token": "hush-page", "scopes": ["watch"], "filter": "[site, eq, north]"}`
	pastWatch = "GET /v1/watch?filter=[n,>,0]&from=earliest&until=now"
	app       = "https://app.example.com"
)

func writeTokens(t *testing.T, lines string) string {
	path := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(path, []byte(lines), 0o600))
	return path
}

func TestATicketOnlyWatchesWhatItsMakerSees(t *testing.T) {
	t.Parallel()
	o := Options{Token: "hush-full", TokenFile: writeTokens(t, pageToken+others)}
	f := start(t, o)
	f.want(200, publish, `{"site":"north","n":1} {"site":"south","n":2}`, bearer("full"))
	// The first requests race to make the key.
	tickets := map[string]*string{"page": new(""), "full": new(""), "reader": new("")}
	var makers sync.WaitGroup
	for name, ticket := range tickets {
		makers.Go(func() { *ticket = "ticket=" + must(f.as("hush-"+name).NewTicket(t.Context(), 0)).Ticket })
	}
	makers.Wait()
	for name, matches := range map[string]int{"page": 1, "full": 2, "reader": 2} {
		if _, seen := f.want(200, pastWatch+"&"+*tickets[name], ""); strings.Count(seen, `"match"`) != matches {
			t.Errorf("%s saw %s", name, seen)
		}
	}
	for _, request := range []string{publish, list, "POST /v1/tickets", "GET /v1/backup", "GET /metrics", "POST /v1/watch"} {
		f.want(401, request+"?"+*tickets["full"], "")
	}
	f.want(401, pastWatch, "", "Authorization: Bearer "+strings.TrimPrefix(*tickets["full"], "ticket="))
	f.want(401, pastWatch+"&ticket=hush-full", "")
	f.want(200, pastWatch, "", bearer("page"))
	for _, request := range []string{publish, list, "POST /v1/subscriptions", "POST /v1/inboxes/x/pull"} {
		f.want(403, request, "", bearer("page"))
	}
	f.want(403, "POST /v1/tickets", "", bearer("writer"))
	for _, lifetime := range []string{`"25h"`, `"0s"`, `"-1s"`, `"soon"`} {
		f.want(400, "POST /v1/tickets", `{"lifetime":`+lifetime+`}`, bearer("page"))
	}

	records := f.node("default").broker.Stats().Records
	for range 20 {
		f.want(200, "POST /v1/tickets", "", bearer("page"))
	}
	if more := f.node("default").broker.Stats().Records - records; more > 0 {
		t.Errorf("tickets added %d records", more)
	}
	other := start(t, o)
	other.want(200, "POST /v1/tickets", "", bearer("page"))
	other.want(401, pastWatch+"&"+*tickets["page"], "")
}

func TestATicketDiesWithItsToken(t *testing.T) {
	t.Parallel()
	for _, after := range []string{others, strings.Replace(pageToken, "north", "south", 1)} {
		file := writeTokens(t, pageToken)
		f := start(t, Options{TokenFile: file})
		watch := "/v1/watch?filter=[n,>,0]&ticket=" + must(f.as("hush-page").NewTicket(t.Context(), 0)).Ticket
		open, err := http.Get(f.URL() + watch)
		must(0, err)
		must(0, os.WriteFile(file, []byte(after), 0o600))
		must(0, f.Reload())
		wantIn(t, string(must(io.ReadAll(open.Body))), `"code":"unauthorized"`)
		must(0, open.Body.Close())
		f.want(401, "GET "+watch, "", "Accept: text/event-stream")
	}
}

func TestAnAllowedOriginReadsRepliesAndRefusals(t *testing.T) {
	t.Parallel()
	allow := []string{"HTTPS://App.Example.com:443/"}
	open, guarded := start(t, Options{AllowOrigin: allow}), start(t, Options{AllowOrigin: allow, Token: "hush-full"})
	starting := httptest.NewServer(&router{authenticator: must(newAuthenticator(&Options{AllowOrigin: allow}, true))})
	defer starting.Close()
	opening := fixture{Server: &Server{url: starting.URL}, t: t}
	for _, c := range []struct {
		f               fixture
		status          int
		request, header string
	}{
		{open, 200, list, "Sec-Fetch-Site: cross-site"}, {open, 200, pastWatch, "Accept: text/event-stream"}, {open, 404, "GET /v1/none", "A: b"},
		{guarded, 200, list, bearer("full")}, {guarded, 200, list, basic("full")}, {guarded, 401, list, bearer("wrong")},
		{guarded, 204, "OPTIONS /v1/subscriptions/x", "Access-Control-Request-Method: PATCH"},
		{opening, 204, "OPTIONS /v1/publications", "Access-Control-Request-Method: POST"},
		{opening, 503, list, "A: b"}, {opening, 200, pastWatch + "&ticket=t", "Accept: text/event-stream"},
	} {
		header, _ := c.f.want(c.status, c.request, "", "Origin: "+app, c.header, "Access-Control-Request-Headers: authorization, ce-id")
		if header.Get("Access-Control-Allow-Origin") != app || header.Get("Vary") != "Origin" ||
			c.status == http.StatusNoContent && header.Get("Access-Control-Allow-Headers") != "authorization, ce-id" {
			t.Errorf("%s: %v", c.request, header)
		}
	}
	for _, origin := range []string{"http://app.example.com", app + ":8443", app + ".example.org", "null"} {
		open.want(403, list, "", "Origin: "+origin)
		guarded.want(403, "OPTIONS /v1/subscriptions", "", "Origin: "+origin, "Access-Control-Request-Method: GET")
		if header, _ := guarded.want(200, list, "", "Origin: "+origin, bearer("full")); header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s may read replies", origin)
		}
	}

	everyone := start(t, Options{AllowOrigin: []string{"*"}, Token: "hush-full"})
	everyone.want(204, "OPTIONS /v1/subscriptions", "", "Origin: "+app, "Access-Control-Request-Method: GET")
	everyone.want(403, publish, `{"a":1}`, "Origin: "+app, basic("full"))
}

func TestSettingsThatWouldMisleadAreRefused(t *testing.T) {
	settings := []Options{{BehindProxy: true}}
	for _, origin := range []string{"*", "app.example.com", "localhost:3000", app + "/page", "https://*.example.com", "https://bücher.example", "null", ""} {
		settings = append(settings, Options{AllowOrigin: []string{origin}})
	}
	for _, o := range settings {
		o.Listen, o.Broker.Dir, o.Logger = "127.0.0.1:0", t.TempDir(), slog.New(slog.DiscardHandler)
		if _, err := Start(t.Context(), o); !problem.Is(err, problem.InvalidRequest) {
			t.Errorf("%q, behind a proxy %t: %v", o.AllowOrigin, o.BehindProxy, err)
		}
	}
}

func TestThePublicURLIsTheBrokersOwn(t *testing.T) {
	t.Parallel()
	f := start(t, Options{PublicURL: "https://events.example.com:8443/tidings"})
	wantIn(t, string(must(os.ReadFile(f.log))), "without --behind-proxy")
	f.want(200, list, "", "Host: events.example.com", "Origin: https://events.example.com:8443", "Sec-Fetch-Site: same-origin")
	f.want(403, list, "", "Host: example.com")
	f.want(403, list, "", "Origin: https://events.example.com")
	for _, path := range []string{"/tidings", "/tidings/console", "/tidings//healthz", "/tidings/v1/subscriptions"} {
		f.want(200, "GET "+path, "")
	}
	f.want(404, "GET /tidingsv1/subscriptions", "")

	clashing := start(t, Options{PublicURL: "https://example.com/v1", BehindProxy: true, Token: "hush-full"})
	clashing.want(200, list, "", bearer("full"))
	if log := string(must(os.ReadFile(clashing.log))); strings.Contains(log, "WARN") {
		t.Errorf("it warned: %s", log)
	}
}
