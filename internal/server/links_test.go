package server

import (
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/testkit"
)

// A site is a server, as its operator sees it.
type site struct {
	fixture
	*client.Client
}

func startSite(t *testing.T, name string, o Options) site {
	o.Broker, o.Token = broker.Options{Site: name}, "hush-full"
	f := start(t, o)
	return site{f, f.as(o.Token)}
}

func (s site) linkToken(r client.TokenRequest) string {
	r.Scopes = []string{"link"}
	return must(s.CreateToken(s.t.Context(), r)).Secret
}

func (s site) awaitLink(name string, holds func(client.Link) bool) (l client.Link) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the link is %+v", l)
		}
	}()
	testkit.Eventually(s.t, "the link "+name, func() bool {
		l, _ = s.Link(s.t.Context(), name) // the end that is dialled may not have it yet
		return holds(l)
	})
	return l
}

func isConnected(l client.Link) bool { return l.State == client.LinkConnected }
func isDrained(l client.Link) bool   { return isConnected(l) && l.Lag == 0 }

func failsWith(reason string) func(client.Link) bool {
	return func(l client.Link) bool { return !isConnected(l) && strings.Contains(l.LastError, reason) }
}

// dial makes the link "to", and waits until it carries.
func (s site) dial(other site, l client.Link) {
	s.t.Helper()
	l.Name, l.URL = "to", other.URL()
	must(s.PutLink(s.t.Context(), l))
	s.awaitLink("to", isConnected)
}

func (s site) publish(body string) { s.want(200, publish, body, bearer("full")) }

func (s site) subscribeToAll() {
	s.want(201, "POST /v1/subscriptions?propagate=1m", `{"filter": "[n, isPresent]"}`, bearer("full"))
}

// wantForwarded checks all that has come from other sites.
func (s site) wantForwarded(want ...string) {
	s.t.Helper()
	var got []string
	for n, err := range must(s.Watch(s.t.Context(), client.WatchRequest{Filter: "[n, isPresent]", From: "earliest", Until: "now"})).All() {
		if p := must(n, err).Publications; len(p) > 0 && p[0].Origin != nil {
			got = append(got, string(p[0].Data))
		}
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyAnAdminManagesLinksAndNothingShowsTheirToken(t *testing.T) {
	t.Parallel()
	tokens := writeTokens(t, north+others+"\n"+`{"name": "peer", "token": "hush-peer", "scopes": ["link"]}`)
	a, b := startSite(t, "a", Options{TokenFile: tokens}), startSite(t, "b", Options{})
	secret := b.linkToken(client.TokenRequest{Name: "a"})
	body := fmt.Sprintf(`{"url": %q, "token": %q}`, b.URL(), secret)
	_, shown := a.want(201, "PUT /v1/links/to", body, bearer("boss"))
	for _, request := range []string{"PUT /v1/links/to", "GET /v1/links", "GET /v1/links/to", "DELETE /v1/links/to"} {
		a.want(401, request, body)
		for _, name := range []string{"north", "monitor", "peer"} {
			a.want(403, request, body, bearer(name))
		}
	}
	for _, request := range []string{publish, list, "GET /v1/watch?filter=[a,isPresent]"} {
		a.want(403, request, `{"a": 1}`, bearer("peer"))
	}
	a.want(403, "GET /v1/link", "", bearer("north"))
	a.want(400, "GET /v1/link", "", bearer("peer"))

	// A reply can be sent back, and the token stays.
	a.want(200, "PUT /v1/links/to", shown, bearer("boss"))
	a.awaitLink("to", isConnected)
	for _, s := range []site{a, b} {
		for _, request := range []string{"GET /v1/links", "GET /metrics"} {
			_, text := s.want(200, request, "", bearer("full"))
			shown += text
		}
		shown += string(must(os.ReadFile(s.log)))
	}
	wantIn(t, shown, `tidings_link_connected{link="to"} 1`, `tidings_link_received_total{link="a"} 0`)
	wantNotIn(t, shown, secret)

	// It does not follow the link to another URL.
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wantNotIn(t, r.Header.Get("Authorization"), secret)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer elsewhere.Close()
	a.want(200, "PUT /v1/links/to", fmt.Sprintf(`{"url": "%s,%s"}`, elsewhere.URL, b.URL()), bearer("boss"))
	a.awaitLink("to", failsWith("the link has no token"))
}

func TestBadSettingsMakeNoLink(t *testing.T) {
	t.Parallel()
	s := startSite(t, "a", Options{})
	for fields, reason := range map[string]string{
		`"token": "t"`:                                  "needs a",
		`"url": "HOST"`:                                 "http or https",
		`"url": "http://HOST,"`:                         "http or https",
		`"url": "http://me:hush@HOST"`:                  "no password",
		`"url": "http://HOST?token=hush"`:               "no password",
		`"url": "http://HOST", "token": "hush\nmore"`:   "one line",
		`"url": "http://HOST", "direction": "up"`:       "both, out or in",
		`"url": "http://HOST", "send": ""`:              "send",
		`"url": "http://HOST", "send": "[a, eq"`:        "invalid_filter",
		`"url": "http://HOST", "always": "[a, eq, $X]"`: "one publication at a time",
		`"url": "http://HOST", "sned": "[a, eq, 1]"`:    "sned",
	} {
		body := "{" + strings.ReplaceAll(fields, "HOST", strings.TrimPrefix(s.URL(), "http://")) + "}"
		_, text := s.want(400, "PUT /v1/links/to", body, bearer("full"))
		wantIn(t, text, reason)
		wantNotIn(t, text, "hush")
	}
	s.want(404, "GET /v1/links/to", "", bearer("full"))
	s.want(404, "DELETE /v1/links/to", "", bearer("full"))
}

func TestALinkCarriesWhatItsSettingsSay(t *testing.T) {
	t.Parallel()
	const one, two, three = `{"n":1}`, `{"n":2}`, `{"n":3}`
	for name, c := range map[string]struct {
		link      client.Link
		bound     string
		unwanted  bool
		out, back []string
	}{
		"out":                {link: client.Link{Direction: "out"}, out: []string{one, two, three}},
		"in":                 {link: client.Link{Direction: "in", Always: "[n, >, 0]"}, back: []string{one, two, three}},
		"send":               {link: client.Link{Send: "[n, >, 2]"}, out: []string{three}, back: []string{one, two, three}},
		"always within send": {link: client.Link{Send: "[n, >, 1]", Always: "[n, <, 3]"}, unwanted: true, out: []string{two}},
		"the token's filter": {link: client.Link{Always: "[n, >, 0]"}, bound: "[n, eq, 2]", out: []string{two}, back: []string{two}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := startSite(t, "a", Options{}), startSite(t, "b", Options{})
			c.link.Token = b.linkToken(client.TokenRequest{Name: "a", Filter: c.bound})
			a.dial(b, c.link)
			for _, s := range []site{a, b} {
				if !c.unwanted {
					s.subscribeToAll()
				}
			}
			a.publish(one + two + three)
			b.publish(one + two + three)
			a.awaitLink("to", isDrained)
			b.awaitLink("a", isDrained)
			b.wantForwarded(c.out...)
			a.wantForwarded(c.back...)
		})
	}
}

func TestALinkStopsWithItsTokenAndCatchesUpWithAnother(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"stored", "in the file"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			file := writeTokens(t, `{"name": "peer", "token": "hush-peer", "scopes": ["link"]}`)
			a, b := startSite(t, "a", Options{}), startSite(t, "b", Options{TokenFile: file})
			token := map[string]string{"stored": b.linkToken(client.TokenRequest{Name: "old"}), "in the file": "hush-peer"}[kind]
			a.dial(b, client.Link{Token: token})
			a.subscribeToAll()
			b.subscribeToAll()
			must(0, b.RevokeToken(t.Context(), "old"))
			must(0, os.WriteFile(file, []byte(north), 0o600))
			must(0, b.Reload())
			a.publish(`{"n":1}`)
			b.publish(`{"n":2}`)
			a.awaitLink("to", failsWith("401"))
			b.awaitLink("a", failsWith("token"))
			a.wantForwarded()
			b.wantForwarded()

			a.dial(b, client.Link{Token: b.linkToken(client.TokenRequest{Name: "new"})})
			a.awaitLink("to", isDrained)
			b.awaitLink("a", isDrained)
			b.wantForwarded(`{"n":1}`)
			a.wantForwarded(`{"n":2}`)
		})
	}
}

func TestALinkKeepsToItsTokensRate(t *testing.T) {
	t.Parallel()
	a, b := startSite(t, "a", Options{}), startSite(t, "b", Options{})
	slow := b.linkToken(client.TokenRequest{Name: "slow", Limits: client.Limits{PublicationsPerSecond: 0.001}})
	a.dial(b, client.Link{Token: slow, Always: "[n, isPresent]"})
	a.publish(`{"n":1}`)
	a.awaitLink("to", isDrained)
	a.publish(`{"n":2}`)
	// While that waits, interest and publications still cross the other way.
	a.subscribeToAll()
	b.publish(`{"n":3}`)
	b.awaitLink("a", isDrained)
	a.wantForwarded(`{"n":3}`)
	b.wantForwarded(`{"n":1}`)

	a.dial(b, client.Link{Token: b.linkToken(client.TokenRequest{Name: "fast"}), Always: "[n, isPresent]"})
	a.awaitLink("to", isDrained)
	b.wantForwarded(`{"n":1}`, `{"n":2}`)
}

func TestEitherEndDeletesALink(t *testing.T) {
	t.Parallel()
	a, b := startSite(t, "a", Options{}), startSite(t, "b", Options{})
	a.dial(b, client.Link{Token: "hush-full"})
	_, text := b.want(409, "PUT /v1/links/a", fmt.Sprintf(`{"url": %q}`, a.URL()), bearer("full"), "If-None-Match: *")
	wantIn(t, text, "made by the other end")
	must(0, b.DeleteLink(t.Context(), "a"))
	a.awaitLink("to", func(l client.Link) bool { return l.State == client.LinkRefused && failsWith("deleted")(l) })
	a.dial(b, client.Link{})
	must(0, a.DeleteLink(t.Context(), "to"))
	testkit.Eventually(t, "the link to go at both ends", func() bool { return len(must(b.Links(t.Context()))) == 0 })
}

func TestALinkDialsOnlyWhereAWebhookMay(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusTeapot)
	}))
	defer other.Close()
	s := startSite(t, "a", Options{BehindProxy: true})
	_, text := s.want(400, "PUT /v1/links/to", fmt.Sprintf(`{"url": %q}`, other.URL), bearer("full"))
	wantIn(t, text, "webhook_refused", "--allow-webhook")
	must(s.PutLink(t.Context(), client.Link{Name: "to", URL: strings.Replace(other.URL, "127.0.0.1", "localhost", 1)}))
	if s.awaitLink("to", failsWith("--allow-webhook")); calls.Load() > 0 {
		t.Error("a name got past the rule")
	}

	s = startSite(t, "b", Options{BehindProxy: true, AllowWebhook: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	must(s.PutLink(t.Context(), client.Link{Name: "to", URL: other.URL}))
	s.awaitLink("to", failsWith("418"))
}

func TestALinkTrustsThePrivateAuthorityThatItIsGiven(t *testing.T) {
	t.Parallel()
	b := startSite(t, "b", Options{})
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(must(url.Parse(b.URL()))))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	t.Cleanup(front.Close)
	roots := x509.NewCertPool()
	roots.AddCert(front.Certificate())
	for name, c := range map[string]struct {
		roots *x509.CertPool
		holds func(client.Link) bool
	}{"wary": {nil, failsWith("certificate")}, "trusting": {roots, isConnected}} {
		a := startSite(t, name, Options{LinkRoots: c.roots})
		must(a.PutLink(t.Context(), client.Link{Name: "to", URL: front.URL, Token: "hush-full"}))
		a.awaitLink("to", c.holds)
	}
}

func TestASpaceHasALimitOfLinks(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	nobody := httptest.NewServer(http.NotFoundHandler())
	defer nobody.Close()
	s, body := startSite(t, "a", Options{}), fmt.Sprintf(`{"url": %q}`, nobody.URL)
	for i := range federation.MaxLinks {
		s.want(201, fmt.Sprint("PUT /v1/links/", i), body, bearer("full"))
	}
	s.want(429, "PUT /v1/links/more", body, bearer("full"))
	s.want(204, "DELETE /v1/links/0", "", bearer("full"))
	s.want(201, "PUT /v1/links/more", body, bearer("full"))
}
