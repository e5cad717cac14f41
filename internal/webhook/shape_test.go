package webhook_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/webhook"
)

// A receiver keeps whole requests, whatever their bodies hold.
type receiver struct {
	url      string
	mu       sync.Mutex
	requests []received
}

type received struct {
	body   string
	header http.Header
	at     time.Time
}

// receive starts a receiver. answer may be nil, and is told the request's number, from 1.
func receive(t *testing.T, answer func(w http.ResponseWriter, number int)) *receiver {
	r := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.requests = append(r.requests, received{string(body), request.Header, time.Now()}); answer != nil {
			answer(w, len(r.requests))
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// await returns all requests, once there are count.
func (r *receiver) await(t *testing.T, count int) (all []received) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(count, " requests"), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		all = slices.Clone(r.requests)
		return len(all) >= count
	})
	return all
}

func bodiesOf(requests []received) string {
	var bodies []string
	for _, r := range requests {
		bodies = append(bodies, r.body)
	}
	return strings.Join(bodies, " ")
}

func TestAShapedBodyHasOnlyMatches(t *testing.T) {
	t.Parallel()
	n := start(t, t.TempDir(), webhook.Options{})
	n.publish(2)
	for i, c := range []struct {
		consumer client.Consumer
		want     string
	}{
		{client.Consumer{Format: "data"}, `{"a":1.0} {"a":1.0}`},
		{client.Consumer{Format: "data", Batch: 5}, `[{"a":1.0},{"a":1.0}]`},
		{client.Consumer{Template: `{"z": 1.50, "n": "<{{seq}}>"}`}, `{"z":1.50,"n":"<1>"} {"z":1.50,"n":"<2>"}`},
		{client.Consumer{Template: `"{{seq}}"`, Batch: 2}, `[1,2]`},
	} {
		name, r := fmt.Sprint("s", i), receive(t, nil)
		must(n.Create(t.Context(), client.Definition{Name: name, Filter: "[a,isPresent]", From: "earliest", Until: "now"}))
		n.await(name, "the backlog", func(s client.Subscription) bool { return s.Backlog == 3 })
		c.consumer.URL = r.url
		must(n.Update(t.Context(), name, client.Change{Consumer: c.consumer}))
		n.awaitAcknowledged(name, 3) // the end
		if got := bodiesOf(r.await(t, 1)); got != c.want {
			t.Errorf("%+v gave %s, want %s", c.consumer, got, c.want)
		}
	}
}

func TestABodyThatATemplateMakesTooLargeFails(t *testing.T) {
	t.Parallel()
	n, r := start(t, t.TempDir(), webhook.Options{}), receive(t, nil)
	n.subscribe("s", client.Consumer{URL: r.url, Template: client.Template(`"` + strings.Repeat("{{data.a}}", 100) + `"`)}, client.Policy{MaxAttempts: 1})
	must(n.PublishBody(t.Context(), client.Body{Data: fmt.Appendf(nil, `{"a":"%0100000d"} {"a":""}`, 0)}))
	if s := n.awaitAcknowledged("s", 2); s.DeadLetters != 1 || bodiesOf(r.await(t, 1)) != `""` {
		t.Errorf("got %+v", s)
	}
}

func TestHeadersLastWhileTheOriginDoes(t *testing.T) {
	t.Parallel()
	n, here, elsewhere := start(t, t.TempDir(), webhook.Options{}), receive(t, nil), receive(t, nil)
	key := client.NewHeaders(map[string]string{"x-api-key": "sesame", "X-Other": "sesame too"})
	n.subscribe("s", client.Consumer{URL: here.url}, client.Policy{})
	patch := func(c client.Consumer, remove ...string) {
		must(n.Update(t.Context(), "s", client.Change{Consumer: c, Remove: remove}))
	}
	put := func(c client.Consumer) {
		_, _, err := n.Put(t.Context(), client.Definition{Name: "s", Filter: "[a,isPresent]", Consumer: c}, client.PutOptions{})
		must(0, err)
	}
	movedTo := func(c client.Consumer, url string) client.Consumer {
		c.URL = url
		return c
	}
	counts := map[*receiver]int{}
	for i, c := range []struct {
		change func(reply client.Consumer)
		to     *receiver
		want   string
	}{
		{func(reply client.Consumer) { patch(reply) }, here, "sesame"},
		{put, here, "sesame"},
		{func(client.Consumer) { patch(client.Consumer{URL: here.url + "/v2"}) }, here, "sesame"},
		{func(reply client.Consumer) { put(movedTo(reply, here.url+"/v2")) }, here, "sesame"},
		{func(client.Consumer) { patch(client.Consumer{}, "consumer.headers.x-other") }, here, "sesame"},
		{func(client.Consumer) { patch(client.Consumer{}, "consumer.headers.x-api-key") }, here, ""},
		{func(client.Consumer) { patch(client.Consumer{}, "consumer.headers") }, here, ""},
		{func(client.Consumer) { put(client.Consumer{URL: here.url}) }, here, ""},
		{func(client.Consumer) { patch(client.Consumer{URL: elsewhere.url}) }, elsewhere, ""},
		{func(reply client.Consumer) { patch(movedTo(reply, elsewhere.url)) }, elsewhere, ""},
		{func(reply client.Consumer) { put(movedTo(reply, elsewhere.url)) }, elsewhere, ""},
		{func(client.Consumer) { patch(client.Consumer{URL: elsewhere.url, Headers: key}) }, elsewhere, "sesame"},
	} {
		patch(client.Consumer{URL: here.url, Headers: key})
		reply := must(n.Get(t.Context(), "s")).Consumer
		if got := fmt.Sprint(reply.Headers.Map()); got != "map[X-Api-Key:redacted X-Other:redacted]" {
			t.Fatalf("a reply has %s", got)
		}
		c.change(reply)
		n.publish(1)
		n.awaitAcknowledged("s", uint64(i+1))
		counts[c.to]++
		if got := c.to.await(t, counts[c.to])[counts[c.to]-1].header.Get("X-Api-Key"); got != c.want {
			t.Errorf("after change %d the key is %q, want %q", i, got, c.want)
		}
	}
}

func TestBadSettingsAreRefusedByEveryRoute(t *testing.T) {
	t.Parallel()
	n, r := start(t, t.TempDir(), webhook.Options{}), receive(t, nil)
	n.subscribe("s", client.Consumer{URL: r.url}, client.Policy{})
	header := func(name, value string) client.Consumer {
		return client.Consumer{Headers: client.NewHeaders(map[string]string{name: value})}
	}
	for consumer, want := range map[client.Consumer]string{
		{Template: `{"a":["{{data"]}`}:         "consumer.template.a[0], character 1",
		{Template: `1`, Format: "cloudevents"}: "cannot go with",
		{Rate: -1}:                             "not negative",
		{Rate: 1e-9}:                           "rate is from",
		{SecretOverlap: "9999d"}:               "at most 365d",

		header("WEBHOOK-signature", "sesame"):             "belongs to the signature",
		header("webhook-id", "sesame"):                    "belongs to the signature",
		header("host", "sesame"):                          "comes from the url",
		header("Transfer-Encoding", "sesame"):             "cannot be set",
		header("Content-Length", "1"):                     "cannot be set",
		header("X", "sesame\r\nY: 1"):                     "line end",
		header("X", "sesame\x00"):                         "control character",
		header("X: sesame", ""):                           `starts "X"`,
		header("", "sesame"):                              "a header's name",
		header("X", client.Redacted):                      "write it again",
		header("X", strings.Repeat("sesame", 16<<10/6+1)): "at most 32 headers",
	} {
		consumer.URL = r.url
		d := client.Definition{Name: "new", Filter: "[a,isPresent]", Consumer: consumer}
		_, created := n.Create(t.Context(), d)
		all := n.CreateAll(t.Context(), []client.Definition{d})
		_, _, dry := n.Put(t.Context(), d, client.PutOptions{DryRun: true})
		d.Name = "s"
		_, _, put := n.Put(t.Context(), d, client.PutOptions{})
		_, patched := n.Update(t.Context(), "s", client.Change{Consumer: consumer})
		for _, err := range []error{created, all, dry, put, patched} {
			if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(strings.ToLower(text), "sesame") {
				t.Errorf("got %.200s, want %s", text, want)
			}
		}
	}
}

func (n *node) subscribeAs(owner, name, url string, rate float64) {
	ctx := access.As(n.t.Context(), access.NewPrincipal(owner, access.Subscribe, nil))
	must(n.broker.Create(ctx, subscription.Definition{Name: name, Spec: subscription.Spec{
		Filter:   subscription.Filter{Text: "[" + name + ",isPresent]"},
		Consumer: subscription.Consumer{Webhook: &subscription.Webhook{URL: url, Rate: rate, Template: `"{{subscription}}"`}},
	}}))
}

func (n *node) publishTo(names ...string) {
	for _, name := range names {
		must(n.PublishBody(n.t.Context(), client.Body{Data: fmt.Appendf(nil, `{%q:1}`, name)}))
	}
}

func TestARateIsSharedByOneOwnersSubscriptions(t *testing.T) {
	t.Parallel()
	n, r := start(t, t.TempDir(), webhook.Options{}), receive(t, nil)
	n.subscribeAs("ann", "slow", r.url, 0.001)
	n.subscribeAs("ann", "unlimited", r.url, 0)
	n.subscribeAs("bob", "other", r.url, 0)
	n.publishTo("unlimited")
	r.await(t, 1)
	n.publishTo("slow", "unlimited", "unlimited", "unlimited", "unlimited", "unlimited", "other", "other")
	n.awaitAcknowledged("other", 2)
	if got := bodiesOf(r.await(t, 3)); got != `"unlimited" "other" "other"` {
		t.Fatalf("got %s", got)
	}
	changed := time.Now()
	must(n.Update(t.Context(), "slow", client.Change{Consumer: client.Consumer{Rate: 20}}))
	for i, request := range r.await(t, 9)[3:] { // a slow machine can only make them later
		if earliest := changed.Add(time.Duration(i) * time.Second / 20); request.at.Before(earliest) {
			t.Errorf("request %d came %s early", i, earliest.Sub(request.at))
		}
	}
}

func TestRetryAfterHoldsBackOneOwner(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status int
		want   string
	}{{429, `"first" "other" "other"`}, {503, `"first" "other" "other"`}, {500, `"first" "second" "other" "other"`}} {
		n, r := start(t, t.TempDir(), webhook.Options{}), receive(t, func(w http.ResponseWriter, number int) {
			if number == 1 {
				w.Header().Set("Retry-After", "3600")
				w.WriteHeader(c.status)
			}
		})
		n.subscribeAs("ann", "first", r.url, 0)
		n.subscribeAs("ann", "second", r.url, 0)
		n.subscribeAs("bob", "other", r.url, 0)
		n.publishTo("first")
		n.await("first", "the refusal", func(s client.Subscription) bool { return s.Attempts == 1 })
		if n.publishTo("second"); c.status == 500 {
			n.awaitAcknowledged("second", 1)
		}
		n.publishTo("other", "other")
		n.awaitAcknowledged("other", 2)
		if got, second := bodiesOf(r.await(t, 3)), must(n.Get(t.Context(), "second")); got != c.want || second.Attempts != 0 {
			t.Errorf("after %d came %s, and the second has %d attempts", c.status, got, second.Attempts)
		}
	}
}
