package server

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

const (
	publish, list = "POST /v1/publications", "GET /v1/subscriptions"
	north         = `{"name": "north", "token": "hush-north", "scopes": ["publish", "subscribe"], "filter": "[site, eq, north]"}`
	others        = `
{"name": "writer", "token": "hush-writer", "scopes": ["publish"]}
{"name": "reader", "token": "hush-reader", "scopes": ["subscribe"]}
{"name": "boss", "token": "hush-boss", "scopes": ["admin"]}
{"name": "monitor", "token": "hush-monitor", "scopes": []}`
)

func bearer(name string) string { return "Authorization: Bearer hush-" + name }

func basic(name string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:hush-"+name))
}

func startWithTokens(t *testing.T) (f fixture, tokenFile string) {
	t.Parallel()
	tokenFile = filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(tokenFile, []byte(north+others), 0o600))
	return start(t, Options{Token: "hush-full", TokenFile: tokenFile}), tokenFile
}

func TestWithNoTokenOtherSitesPagesAreRefused(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	for _, header := range []string{
		"Origin: https://example.com", "Origin: null", "Origin: http://127.0.0.1:1", "Origin: " + f.URL() + ".example.com",
		"Host: example.com", "Host: localhost.example.com:7470", "Host: 127.0.0.1.example.com",
		"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
	} {
		for _, request := range []string{publish, list, "GET /v1/watch?filter=[a,=,1]", "POST /wsn", "GET /metrics"} {
			f.want(403, request, `{"a":1}`, header)
		}
	}
	f.want(403, list, "", "Host: example.com", "Origin: http://example.com", "Sec-Fetch-Site: same-origin")
	f.want(403, "GET /v1/backup", "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")
	f.want(200, "GET /", "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")
	for _, header := range []string{"Origin: " + f.URL(), "Host: LocalHost:80", "Host: [::1]:7470", "Host: tidings.localhost", "Sec-Fetch-Site: none"} {
		f.want(200, list, "", header)
	}
	_, first := f.want(200, publish, `{"a":1}`)
	wantIn(t, first, `"first":1`)
}

func TestEveryRouteWithDataNeedsAToken(t *testing.T) {
	f, _ := startWithTokens(t)
	for _, request := range []string{
		publish, list, "GET /v1/capabilities", "GET /v1/backup", "GET /metrics", "GET /openapi.json", "POST /wsn", "GET /wsn?wsdl",
		"GET /%761/subscriptions", "GET //v1/subscriptions", "GET /healthz/../v1/subscriptions",
	} {
		for _, header := range []string{"Accept: */*", bearer("wrong"), basic("wrong"), "Authorization: hush-full", "Authorization: Bearer"} {
			if reply, _ := f.want(401, request, "", header); reply.Get("WWW-Authenticate") == "" {
				t.Errorf("%s has no challenge", request)
			}
		}
	}
	f.want(200, "GET /", "")
	f.want(200, "GET /healthz", "")
	f.want(200, "GET /readyz", "")
	f.want(200, list, "", "Authorization: bearer  hush-full", "Host: example.com", "Origin: https://proxy.example.com")
	f.want(200, list, "", basic("full"))
	f.want(403, list, "", basic("full"), "Origin: https://example.com")
	challenge, _ := f.want(401, "POST /wsn", "")
	wantIn(t, challenge.Get("WWW-Authenticate"), "Basic")
}

func TestARouteIsPrivateUnlessItsTableSaysOtherwise(t *testing.T) {
	f, _ := startWithTokens(t)
	var description struct{ Paths map[string]map[string]any }
	_, text := f.want(200, "GET /openapi.json", "", bearer("monitor"))
	must(0, json.Unmarshal([]byte(text), &description))
	requests := []string{"GET /unknown", "GET /v2/subscriptions", "POST /healthz", "POST /console/main.js", "GET /wsn/pullpoints/x?wsdl"}
	for path, methods := range description.Paths {
		for method := range methods {
			requests = append(requests, strings.ToUpper(method)+" "+strings.ReplaceAll(path, "{name}", "x"))
		}
	}
	// Even past the authenticator, a request has no rights that it was not given.
	bare := httptest.NewServer(f.node("default").api())
	defer bare.Close()
	unguarded := fixture{Server: &Server{url: bare.URL}, t: t}
	for i, request := range requests {
		status := http.StatusUnauthorized
		if request == "GET /healthz" || request == "GET /readyz" {
			status = http.StatusOK
		}
		if f.want(status, request, ""); i >= 5 {
			unguarded.want(status, request, "")
		}
	}
	unguarded.want(401, soap, notify("north"), soapType)
	f.want(200, "GET /console/main.js", "", bearer("wrong"))
}

func TestNoFormatGetsASecondTenantPastAFilter(t *testing.T) {
	f, _ := startWithTokens(t)
	const event = `"specversion":"1.0","id":"1","source":"s","type":"t"`
	for contentType, body := range map[string]string{
		"application/json":                   `{"site":["north","south"]}`,
		"application/x-ndjson":               `{"site":"north"}` + "\n" + `{"site":[["south"],"north"]}`,
		"application/cloudevents+json":       `{` + event + `,"site":["north","south"]}`,
		"application/cloudevents-batch+json": `[{` + event + `,"site":["north",7]}]`,
	} {
		_, refusal := f.want(403, publish, body, "Content-Type: "+contentType, bearer("north"))
		wantIn(t, refusal, "every value")
	}
	binary := []string{"Ce-Specversion: 1.0", "Ce-Id: 1", "Ce-Source: s", "Ce-Type: t", "Ce-Site: north", bearer("north")}
	f.want(400, publish, "", append(binary, "Ce-Site: south")...)
	f.want(403, soap, notify("north</site><site>south"), soapType, basic("north"))
	f.want(403, soap, strings.Replace(notify("north"), "<report>", `<report site="south">`, 1), soapType, basic("north"))
	_, first := f.want(200, publish, "", binary...)
	wantIn(t, first, `"first":1`)
}

func TestScopesOpenRoutes(t *testing.T) {
	f, _ := startWithTokens(t)
	for _, c := range []struct {
		request, body string
		status        int
		allowed       string
	}{
		{publish, `{"a":1}`, 200, "writer"},
		{"POST /v1/subscriptions", `{"filter":"[a,=,1]"}`, 201, "reader"},
		{list, "", 200, "reader"},
		{"GET /v1/subscriptions/x", "", 404, "reader"},
		{"PATCH /v1/subscriptions/x", "{}", 404, "reader"},
		{"DELETE /v1/subscriptions/x", "", 404, "reader"},
		{"POST /v1/subscriptions/x/pause", "", 404, "reader"},
		{"POST /v1/subscriptions/x/resume", "", 404, "reader"},
		{"GET /v1/subscriptions/x/held", "", 404, "reader"},
		{"GET /v1/subscriptions/x/dead-letters", "", 404, "reader"},
		{"POST /v1/subscriptions/x/redrive", "", 404, "reader"},
		{"POST /v1/inboxes/x/pull", "", 200, "reader"},
		{"POST /v1/inboxes/x/ack", "", 400, "reader"},
		{"POST /v1/inboxes/x/release", "", 400, "reader"},
		{"POST /v1/inboxes/x/extend", "", 400, "reader"},
		{"GET /v1/watch?filter=[a,=,1]&until=now", "", 200, "reader"},
		{"GET /v1/backup", "", 200, ""},
		{"GET /metrics", "", 200, "writer reader monitor"},
		{"GET /v1/capabilities", "", 200, "writer reader monitor"},
	} {
		for _, name := range []string{"full", "boss", "writer", "reader", "monitor"} {
			status := http.StatusForbidden
			if strings.Contains("full boss "+c.allowed, name) {
				status = c.status
			}
			f.want(status, c.request, c.body, bearer(name))
		}
	}
}

func TestAFilterBoundsWhatATokenPublishesAndSees(t *testing.T) {
	f, _ := startWithTokens(t)
	f.want(201, "POST /v1/subscriptions", `{"name":"mine","filter":"[n,>,0]"}`, bearer("north"))
	f.want(403, publish, `{"site":"north","n":9} {"site":"south","n":9}`, bearer("north"))
	f.want(200, publish, `{"site":"north","n":1}`, bearer("north"))
	f.want(200, publish, `{"site":"south","n":2} {"site":"north","n":3}`, bearer("full"))
	f.want(200, "PATCH /v1/subscriptions/mine", `{"filter":"{[n,>,0]} || {[site,eq,south]}"}`, bearer("north"))
	f.want(200, publish, `{"site":"south","n":4}`, bearer("full"))

	const history = "GET /v1/watch?from=earliest&until=now&filter="
	for request, matches := range map[string]int{
		"POST /v1/inboxes/mine/pull":               2,
		history + "[n,>,0]":                        2,
		history + "[site,eq,south]":                0,
		history + "{[n,=,1]}->{[n,=,2]}+within+1h": 0,
		history + "{[n,=,1]}->{[n,=,3]}+within+1h": 1,
		// An absence would tell of what the token cannot see.
		history + "{[n,=,1]}->!{[n,=,2]}->{[n,=,3]}+within+1h": 1,
	} {
		if _, seen := f.want(200, request, "", bearer("north")); strings.Count(seen, `"kind":"match"`) != matches || strings.Contains(seen, `"south"`) {
			t.Errorf("%s: want %d matches in %s", request, matches, seen)
		}
	}
}

func TestATokenTouchesOnlyItsOwn(t *testing.T) {
	f, _ := startWithTokens(t)
	f.want(201, "POST /v1/subscriptions", `{"name":"theirs","filter":"[n,>,0]"}`, bearer("reader"))
	f.want(200, publish, `{"site":"south","n":1}`, bearer("full"))
	stranger, ctx := f.as("hush-north"), t.Context()
	_, getErr := stranger.Get(ctx, "theirs")
	_, pauseErr := stranger.Pause(ctx, "theirs")
	_, joinErr := stranger.Create(ctx, client.Definition{Filter: "[n,>,0]", Consumer: client.Consumer{Inbox: "theirs"}})
	if deleteErr := stranger.Delete(ctx, "theirs"); getErr == nil || pauseErr == nil || joinErr == nil || deleteErr == nil {
		t.Errorf("get: %v; pause: %v; join: %v; delete: %v", getErr, pauseErr, joinErr, deleteErr)
	}
	if pulled, _ := stranger.Pull(ctx, "theirs", client.PullRequest{}); len(pulled.Notifications) > 0 {
		t.Errorf("pulled %+v", pulled)
	}
	for name, sees := range map[string]bool{"north": false, "reader": true, "boss": true} {
		if _, page := f.want(200, list, "", bearer(name)); strings.Contains(page, "theirs") != sees {
			t.Errorf("%s lists %s", name, page)
		}
	}
	_, pulled := f.want(200, "POST /v1/inboxes/theirs/pull", "", bearer("reader"))
	wantIn(t, pulled, "south")
}

func TestARevokedTokensWatchesAndPullsEnd(t *testing.T) {
	f, tokenFile := startWithTokens(t)
	request := client.WatchRequest{Filter: "[n,>,0]"}
	revoked, kept := must(f.as("hush-north").Watch(t.Context(), request)), must(f.as("hush-reader").Watch(t.Context(), request))
	defer revoked.Close()
	defer kept.Close()
	must(revoked.Next())
	must(kept.Next())
	pulled := make(chan struct{})
	go func() {
		defer close(pulled)
		f.want(401, "POST /v1/inboxes/x/pull", `{"wait":"5m"}`, bearer("north"))
	}()
	f.want(200, list, "", bearer("north"))

	must(0, os.WriteFile(tokenFile, []byte(others), 0o600))
	must(0, f.Reload())
	if _, err := revoked.Next(); err == nil || !strings.Contains(err.Error(), "token") {
		t.Errorf("the watch ended with %v", err)
	}
	<-pulled
	f.want(401, list, "", bearer("north"))
	f.want(200, publish, `{"n":1}`, bearer("writer"))
	if n := must(kept.Next()); n.Position != 1 {
		t.Errorf("the other watch got %+v", n)
	}
}

func TestSecretsStayOutOfRepliesAndLogs(t *testing.T) {
	f, _ := startWithTokens(t)
	gone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) }))
	defer gone.Close()
	url := strings.Replace(gone.URL, "//", "//hush:hush@", 1)
	_, said := f.want(201, "POST /v1/subscriptions", `{"name":"s","filter":"[a,=,1]","consumer":{"url":"`+url+`","secret":"whsec_hushhushhushhushhushhushhushhush"}}`, bearer("reader"))
	f.want(200, publish, `{"a":1}`, bearer("writer"))
	testkit.Eventually(t, "the pause", func() bool { return must(f.as("hush-reader").Get(t.Context(), "s")).PauseReason != "" })
	for _, c := range []struct {
		status        int
		request, body string
		name          string
	}{
		{200, list, "", "boss"}, {200, "GET /metrics", "", "boss"}, {401, list, "", "wrong"}, {403, list, "", "writer"},
		{400, "PATCH /v1/subscriptions/s", `{"consumer":{"secret":"hush!"}}`, "reader"},
	} {
		_, text := f.want(c.status, c.request, c.body, bearer(c.name))
		said += text
	}
	must(0, f.Close())
	if said += string(must(os.ReadFile(f.log))); strings.Contains(said, "hush") {
		t.Errorf("a secret is in %s", said)
	}
}
