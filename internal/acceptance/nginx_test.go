package acceptance

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit/process"
)

// askProxy follows no redirect, and returns the status, the Location and the body as one text.
func askProxy(t *testing.T, method, url, body string, headers ...string) string {
	request := must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultTransport.RoundTrip(request)
	must(0, err)
	defer reply.Body.Close()
	return fmt.Sprintf("%d <%s> %s", reply.StatusCode, reply.Header.Get("Location"), must(io.ReadAll(reply.Body)))
}

func TestBehindNginx(t *testing.T) {
	const createPullPoint = `<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:n="http://docs.oasis-open.org/wsn/b-2">` +
		`<s:Body><n:CreatePullPoint/></s:Body></s:Envelope>`
	for name, c := range map[string]struct {
		prefix string
		edits  []string
	}{
		"no prefix":        {"", nil},
		"prefix":           {"/a/tidings", nil},
		"prefix passed on": {"/tidings", []string{"http://tidings/;", "http://tidings;", "http://tidings/v1/watch;", "http://tidings;"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := process.NewNginx(t, c.prefix)
			n := serve(t, "--behind-proxy", "--insecure", "--public-url", proxy.URL)
			proxy.Start([]*process.Broker{n.Broker}, c.edits...)
			own := strings.TrimSuffix(proxy.URL, c.prefix)
			for _, step := range []struct{ method, path, body, origin, want string }{
				{"POST", "/v1/subscriptions", `{"name":"a","filter":"[n,>,0]"}`, "", "201 <" + c.prefix + "/v1/subscriptions/a>"},
				{"PUT", "/v1/subscriptions/b", `{"filter":"[n,>,0]"}`, "", "201 <" + c.prefix + "/v1/subscriptions/b>"},
				{"GET", "/v1/subscriptions", "", "https://example.com", "403"},
				{"GET", "/console", "", "", "<" + c.prefix + "/console/>"},
				{"GET", "/openapi.json", "", "", `"servers":[{"url":"` + proxy.URL + `"}]`},
				{"GET", "/wsn?wsdl", "", "", `"` + proxy.URL + "/wsn"},
				{"POST", "/wsn", createPullPoint, "", ">" + proxy.URL + "/wsn/pullpoints/"},
				{"PUT", "/v1/subscriptions/c", `{"filter":"[n,>,0]","consumer":{"url":"` + own + `"}}`, "", "webhook_refused"},
			} {
				got := askProxy(t, step.method, proxy.URL+step.path, step.body, "Origin", cmp.Or(step.origin, own), "Content-Type", "application/soap+xml")
				if !strings.Contains(got, step.want) {
					t.Errorf("%s %s: no %s in %.500s", step.method, step.path, step.want, got)
				}
			}

			// A watch that nginx buffered would give nothing, and a long filter is a long URL.
			public := must(client.New(proxy.URL))
			watch := must(public.Watch(t.Context(), client.WatchRequest{Filter: "[n,>,0]" + strings.Repeat(" ", 20_000)}))
			defer watch.Close()
			equal(t, "first notice", must(watch.Next()).Kind, client.CaughtUp)
			must(public.PublishBody(t.Context(), client.Body{Data: []byte("[n, 1]")}))
			equal(t, "position", must(watch.Next()).Position, 1)
			equal(t, "pulled", positions(must(public.Pull(t.Context(), "a", client.PullRequest{})).Notifications), []uint64{1})

			n.Kill()
			equal(t, "an EventSource's answer", askProxy(t, "GET", proxy.URL+"/v1/watch", "", "Accept", "text/event-stream"), "200 <> retry: 1000\n")
			equal(t, "another's status", askProxy(t, "GET", proxy.URL+"/v1/watch", "")[:3], "502")
		})
	}
}

func TestPubHalvesWhatNginxFindsTooLarge(t *testing.T) {
	t.Parallel()
	proxy, n := process.NewNginx(t, ""), serve(t)
	proxy.Start([]*process.Broker{n.Broker}, "16m", "100k")
	const count = 5000
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, `{"n":%d,"pad":"%s"}`+"\n", i+1, strings.Repeat("x", i%7*300))
	}
	lines.WriteString(`{"n":0,"pad":"` + strings.Repeat("x", 200<<10) + "\"}\n{\"n\":0}\n")
	pub := process.Command("pub", "--server", proxy.URL)
	pub.Stdin = strings.NewReader(lines.String())
	said, err := pub.CombinedOutput()
	if err == nil || !strings.Contains(string(said), "client_max_body_size") || !strings.Contains(string(said), fmt.Sprint("--skip ", count)) {
		t.Errorf("at the record that cannot fit, pub ended with %v: %s", err, said)
	}
	stored := n.query(client.WatchRequest{Filter: "[n,isPresent]", From: "earliest", Until: "now"})
	equal(t, "count", len(stored), count)
	for i, match := range stored {
		equal[any](t, "record", field(match.Publications[0], "n"), float64(i+1))
	}
}

func TestHalvingStoresNothingTwice(t *testing.T) {
	t.Parallel()
	n := serve(t)
	// The first request is stored and its answer lost, and then the limit falls.
	var requests atomic.Int32
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(n.URL)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost && requests.Add(1) == 1:
			forward.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		case r.ContentLength > 16:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	defer proxy.Close()
	file := filepath.Join(t.TempDir(), "four.jsonl")
	must(0, os.WriteFile(file, []byte(strings.Repeat("{\"n\":1}\n", 4)), 0o600))
	if said, err := process.Command("pub", file, "--server", proxy.URL).CombinedOutput(); err == nil || !strings.Contains(string(said), "was stored") {
		t.Errorf("pub ended with %v: %s", err, said)
	}
	equal(t, "stored", len(n.query(client.WatchRequest{Filter: "[n,=,1]", From: "earliest", Until: "now"})), 4)
}
