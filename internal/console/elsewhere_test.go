package console_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// restartWith gives the broker flags that depend on other servers' addresses, and the token secret.
func (p *page) restartWith(flags ...string) {
	p.broker.Kill()
	p.broker.Flags = append(flags, "--token", secret)
	p.broker.Start()
	p.broker.Client = p.clientAs(secret)
}

func (p *page) clientAs(token string) *client.Client {
	c, err := client.New(p.broker.URL, client.WithToken(token))
	p.check(err)
	return c
}

// dashboard runs the manual's page, on another origin and through nginx.
func dashboard(p *page) {
	proxy, routes := process.NewNginx(p, "/tidings"), http.NewServeMux()
	site := httptest.NewServer(routes)
	defer site.Close()
	tokens := filepath.Join(p.TempDir(), "tokens")
	p.check(os.WriteFile(tokens, []byte(`{"name": "dashboard", "token": "hush", "scopes": ["watch"], "filter": "[site, eq, north]"}`), 0o600))
	p.restartWith("--token-file", tokens, "--allow-origin", site.URL, "--behind-proxy", "--public-url", proxy.URL)
	proxy.Start([]*process.Broker{p.broker})

	html, backend := testkit.ManualBlock(p, "browsers.md", "html", "https://events.example.com", proxy.URL), p.clientAs("hush")
	var lifetime, tickets, expires atomic.Int64
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, html) })
	routes.HandleFunc("/ticket", func(w http.ResponseWriter, r *http.Request) {
		ticket, err := backend.NewTicket(r.Context(), time.Duration(lifetime.Load()))
		if err != nil {
			p.Errorf("make a ticket: %v", err)
		}
		tickets.Add(1)
		expires.Store(ticket.Expires.UnixNano())
		_ = json.NewEncoder(w).Encode(ticket)
	})
	shows := func(readings string) {
		p.Helper()
		p.until(`[...document.querySelectorAll("td")].map((cell) => cell.textContent).sort().join() === %s`, readings)
	}

	p.publish("[site, north] [device, a] [c, 1]\n[site, north] [device, b] [c, 2]\n[site, north] [device, a] [c, 3]\n[site, south] [device, s] [c, 4]")
	p.navigate(site.URL)
	p.see("#status", "Live")
	shows("a: 3 °C,b: 2 °C")

	// While the broker is away, nginx answers in its place.
	p.broker.Kill()
	p.until(`performance.getEntriesByType("resource").filter((r) => r.name.includes("/v1/watch")).length > 1`)
	p.broker.Start()
	p.publish("[site, north] [device, b] [c, 5]")
	shows("a: 3 °C,b: 5 °C")
	if tickets.Load() != 1 {
		p.Errorf("the EventSource gave up: the page asked for %d tickets", tickets.Load())
	}

	// A request that needs a preflight, and a refusal that the page can read.
	p.until(`(fetch(%s, {method: "POST", body: "{}", headers: {Authorization: "Bearer hush", "Idempotency-Key": "k"}})
		.then((reply) => reply.json()).then((refusal) => document.title = refusal.code), true)`, proxy.URL+"/v1/publications")
	p.until(`document.title === "forbidden"`)

	// A watch outlasts its ticket, and the page gets another when it has to reconnect.
	lifetime.Store(int64(time.Second))
	p.reload()
	p.see("#status", "Live")
	lifetime.Store(0)
	testkit.Eventually(p, "the ticket to expire", func() bool { return time.Now().UnixNano() > expires.Load() })
	p.publish("[site, north] [device, a] [c, 6]")
	shows("a: 6 °C,b: 5 °C")
	before := tickets.Load()
	p.broker.Crash()
	p.publish("[site, north] [device, <b>] [c, 7]")
	shows("<b>: 7 °C,a: 6 °C,b: 5 °C")
	if tickets.Load() == before {
		p.Error("an expired ticket opened a watch")
	}
	if strings.Contains(proxy.Log()+p.broker.Log(), "t1.") {
		p.Error("a ticket is in a log")
	}
}

func behindNginx(prefix string) func(*page) {
	return func(p *page) {
		proxy := process.NewNginx(p, prefix)
		p.restartWith("--behind-proxy", "--public-url", proxy.URL)
		proxy.Start([]*process.Broker{p.broker})
		p.navigate(proxy.URL + "/console")
		p.until(`location.href === %s`, proxy.URL+"/")
		p.fill("#token", secret)
		p.keys(kb.Enter)
		p.see("#phase", "Live")
		p.see("#welcome", proxy.URL+"/v1/publications")
		p.publish("[n, 1]")
		p.see("#matches li:first-child", "n 1")
		p.until(`document.querySelector(".brand img").naturalWidth > 0`)

		_, err := p.broker.Create(p.Context(), client.Definition{Name: "proxied", Filter: "[n, >, 0]"})
		p.check(err)
		p.press(`nav a[href="#subscriptions"]`)
		p.see("main", "proxied")
	}
}
