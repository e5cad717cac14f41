package webhook_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access/accesstest"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/webhook"
)

const secret = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A node is a real broker with its sender.
type node struct {
	*client.Client
	broker   *broker.Broker
	t        *testing.T
	stopping context.Context
	stop     func()
}

func start(t *testing.T, dir string, options webhook.Options) *node {
	options.Rule.Local, options.Logger = true, slog.New(slog.DiscardHandler)
	sender := webhook.New(options)
	b := must(broker.Open(t.Context(), broker.Options{Dir: dir, Logger: options.Logger, CheckWebhook: sender.Check}))
	server := httptest.NewServer(accesstest.AsOperator(httpapi.New(b, httpapi.Options{})))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { sender.Run(ctx, b) })
	n := &node{must(client.New(server.URL)), b, t, ctx, sync.OnceFunc(func() {
		cancel()
		b.Drain()
		running.Wait()
		server.Close()
		must(0, b.Close())
	})}
	t.Cleanup(n.stop)
	return n
}

func (n *node) subscribe(name string, consumer client.Consumer, policy client.Policy) {
	must(n.Create(n.t.Context(), client.Definition{Name: name, Filter: "[a,isPresent]", Consumer: consumer, Policy: policy}))
}

func (n *node) subscribeMany(count int, url func(int) string) {
	definitions := make([]client.Definition, count)
	for i := range definitions {
		definitions[i] = client.Definition{Filter: "[a,isPresent]", Consumer: client.Consumer{URL: url(i)}}
	}
	must(0, n.CreateAll(n.t.Context(), definitions))
}

func (n *node) publish(count int) {
	must(n.PublishBody(n.t.Context(), client.Body{Data: bytes.Repeat([]byte(`{"a":1.0}`), count)}))
}

func (n *node) await(name, what string, holds func(client.Subscription) bool) (s client.Subscription) {
	n.t.Helper()
	testkit.Eventually(n.t, what, func() bool {
		s = must(n.Get(n.t.Context(), name))
		return holds(s)
	})
	return s
}

func (n *node) awaitAcknowledged(name string, seq uint64) client.Subscription {
	n.t.Helper()
	return n.await(name, fmt.Sprint("the acknowledgement of ", seq), func(s client.Subscription) bool { return s.Acknowledged >= seq })
}

// An endpoint records the seqs and the ids of the requests that it gets.
type endpoint struct {
	url string
	// open counts connections now, peak the most at once, and opened all of them.
	open, peak, opened, requests atomic.Int64

	mu   sync.Mutex
	seqs [][]uint64
	ids  []string
}

type answer func(w http.ResponseWriter, r *http.Request, got []client.Notification)

func listen(t *testing.T, answer answer) *endpoint {
	e := new(endpoint)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		if body[0] != '[' {
			body = fmt.Appendf(nil, "[%s]", body)
		}
		var got []client.Notification
		must(0, json.Unmarshal(body, &got))
		e.record(r, got)
		answer(w, r, got)
	}))
	server.Config.ConnState = e.count
	server.Start()
	t.Cleanup(server.Close)
	e.url = server.URL
	return e
}

func (e *endpoint) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		e.opened.Add(1)
		e.peak.Store(max(e.peak.Load(), e.open.Add(1)))
	case http.StateClosed:
		e.open.Add(-1)
	}
}

func (e *endpoint) record(r *http.Request, got []client.Notification) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var seqs []uint64
	for _, n := range got {
		seqs = append(seqs, n.Seq)
	}
	e.seqs, e.ids = append(e.seqs, seqs), append(e.ids, r.Header.Get("Webhook-Id"))
	e.requests.Add(1)
}

func (e *endpoint) want(t *testing.T, seqs string) (ids []string) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	if got := fmt.Sprint(e.seqs); got != seqs {
		t.Fatalf("the endpoint got %s, want %s", got, seqs)
	}
	return e.ids
}

func accept(http.ResponseWriter, *http.Request, []client.Notification) {}

func TestAttemptsRunOutAcrossARestart(t *testing.T) {
	t.Parallel()
	e := listen(t, func(w http.ResponseWriter, _ *http.Request, got []client.Notification) {
		if got[0].Seq == 2 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	dir := t.TempDir()
	n := start(t, dir, webhook.Options{})
	n.subscribe("s", client.Consumer{URL: e.url}, client.Policy{MaxAttempts: 3})
	n.publish(3)
	failing := n.await("s", "a failure", func(s client.Subscription) bool { return s.LastError != "" && !s.NextAttempt.IsZero() })
	if !strings.Contains(failing.LastError, "500") {
		t.Errorf("the last error is %q", failing.LastError)
	}
	n.stop()

	n = start(t, dir, webhook.Options{})
	if s := n.awaitAcknowledged("s", 3); s.DeadLetters != 1 {
		t.Errorf("%d dead letters", s.DeadLetters)
	}
	if ids := e.want(t, "[[1] [2] [2] [2] [3]]"); ids[1] != ids[2] || ids[1] != ids[3] || ids[0] == ids[1] {
		t.Errorf("ids %v", ids)
	}
	must(n.Redrive(t.Context(), "s"))
	n.awaitAcknowledged("s", 4)
}

func TestTheStandardLibrariesReadDeliveries(t *testing.T) {
	t.Parallel()
	var read atomic.Int64
	e := listen(t, func(_ http.ResponseWriter, r *http.Request, _ []client.Notification) {
		body := must(io.ReadAll(r.Body))
		if err := must(standardwebhooks.NewWebhook(secret)).Verify(body, r.Header); err != nil {
			t.Error(err)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		var events []cloudevents.Event
		switch r.URL.Path {
		case "/one":
			events = append(events, *must(cloudevents.NewEventFromHTTPRequest(r)))
		case "/many":
			events = must(cloudevents.NewEventsFromHTTPRequest(r))
		}
		for _, event := range events {
			var n client.Notification
			must(0, event.Validate())
			must(0, event.DataAs(&n))
			if event.Type() == "tidings.match" && string(n.Publications[0].Data) == `{"a":1.0}` {
				read.Add(1)
			}
		}
	})
	n := start(t, t.TempDir(), webhook.Options{})
	n.subscribe("json", client.Consumer{URL: e.url, Secret: secret}, client.Policy{})
	n.subscribe("one", client.Consumer{URL: e.url + "/one", Secret: secret, Format: "cloudevents"}, client.Policy{})
	n.subscribe("many", client.Consumer{URL: e.url + "/many", Secret: secret, Format: "cloudevents", Batch: 10}, client.Policy{})
	n.publish(3)
	for _, name := range []string{"json", "one", "many"} {
		n.awaitAcknowledged(name, 3)
	}
	if read.Load() != 6 {
		t.Errorf("the SDK read %d events, want 6", read.Load())
	}
}

func TestAFailedBatchIsRetriedSingly(t *testing.T) {
	t.Parallel()
	var failed atomic.Bool
	e := listen(t, func(w http.ResponseWriter, r *http.Request, _ []client.Notification) {
		if must(io.ReadAll(r.Body))[0] != '[' {
			t.Error("a batch is not an array")
		}
		if !failed.Swap(true) {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	n := start(t, t.TempDir(), webhook.Options{})
	n.subscribe("s", client.Consumer{URL: e.url, Batch: 2}, client.Policy{})
	n.publish(2)
	n.awaitAcknowledged("s", 2)
	if ids := e.want(t, "[[1 2] [1] [2]]"); ids[0] == ids[1] || ids[0] == ids[2] {
		t.Errorf("an endpoint that drops repeated ids would lose one of %v", ids)
	}
}

func TestEndpointsCanAskForPeace(t *testing.T) {
	t.Parallel()
	var back atomic.Bool
	e := listen(t, func(w http.ResponseWriter, r *http.Request, _ []client.Notification) {
		if r.URL.Path == "/busy" {
			w.Header().Set("Retry-After", "3600")
			w.WriteHeader(http.StatusTooManyRequests)
		} else if !back.Load() {
			w.WriteHeader(http.StatusGone)
		}
	})
	n := start(t, t.TempDir(), webhook.Options{})
	n.subscribe("busy", client.Consumer{URL: e.url + "/busy"}, client.Policy{})
	n.subscribe("gone", client.Consumer{URL: e.url + "/gone"}, client.Policy{})
	n.publish(1)
	n.await("busy", "an hour's wait", func(s client.Subscription) bool { return time.Until(s.NextAttempt) > 50*time.Minute })
	n.await("gone", "a pause", func(s client.Subscription) bool { return s.State == "paused" && strings.Contains(s.PauseReason, "410") })
	back.Store(true)
	must(n.Resume(t.Context(), "gone"))
	n.awaitAcknowledged("gone", 1)
	e.want(t, "[[1] [1] [1]]")
}

func TestExactlyOnceMovesDeliverEachOnce(t *testing.T) {
	t.Parallel()
	e := listen(t, accept)
	n := start(t, t.TempDir(), webhook.Options{})
	n.subscribe("s", client.Consumer{URL: e.url + "/1"}, client.Policy{Continuity: client.Continuity{Consumer: client.ExactlyOnce}})
	var want [][]int
	for move := range 40 {
		n.publish(3)
		want = append(want, []int{3*move + 1}, []int{3*move + 2}, []int{3*move + 3})
		must(n.Update(t.Context(), "s", client.Change{Consumer: client.Consumer{URL: fmt.Sprint(e.url, "/", move%2)}}))
	}
	n.awaitAcknowledged("s", 120)
	e.want(t, fmt.Sprint(want))
}

func TestStoppingSettlesRequestsUnderWay(t *testing.T) {
	t.Parallel()
	var restarted atomic.Bool
	answerNow := make(chan struct{})
	e := listen(t, func(_ http.ResponseWriter, r *http.Request, _ []client.Notification) {
		if r.URL.Path == "/slow" {
			<-answerNow
		} else if !restarted.Load() {
			<-r.Context().Done()
		}
	})
	dir := t.TempDir()
	n := start(t, dir, webhook.Options{Grace: 2 * time.Second})
	n.subscribe("slow", client.Consumer{URL: e.url + "/slow"}, client.Policy{})
	n.subscribe("hung", client.Consumer{URL: e.url + "/hung"}, client.Policy{})
	n.publish(1)
	testkit.Eventually(t, "both requests", func() bool { return e.requests.Load() == 2 })
	context.AfterFunc(n.stopping, func() { close(answerNow) })
	n.stop()

	restarted.Store(true)
	n = start(t, dir, webhook.Options{})
	n.awaitAcknowledged("slow", 1)
	n.awaitAcknowledged("hung", 1)
	e.want(t, "[[1] [1] [1]]")
}

func TestHangingEndpointsHoldUpNoOther(t *testing.T) {
	var hanging atomic.Int64
	e := listen(t, func(_ http.ResponseWriter, r *http.Request, _ []client.Notification) {
		if r.URL.Path != "/well" {
			hanging.Add(1)
			<-r.Context().Done()
		}
	})
	// Nothing times out here, so a delivery that waited for a slot would never come.
	n := start(t, t.TempDir(), webhook.Options{Timeout: time.Hour, Grace: time.Millisecond})
	n.subscribeMany(2000, func(i int) string { return fmt.Sprint(e.url, "/", i%200) })
	n.publish(1)
	testkit.Eventually(t, "the endpoints to hang", func() bool { return hanging.Load() >= 200 })
	n.subscribe("well", client.Consumer{URL: e.url + "/well"}, client.Policy{})
	n.publish(20)
	n.awaitAcknowledged("well", 20)
}

func TestResourcesStayBounded(t *testing.T) {
	for _, c := range []struct{ subscriptions, endpoints, connections int }{{10_000, 10_000, 3600}, {100_000, 1, 256}} {
		t.Run(fmt.Sprintf("%d subscriptions on %d endpoints", c.subscriptions, c.endpoints), func(t *testing.T) {
			e := listen(t, accept)
			n := start(t, t.TempDir(), webhook.Options{})
			n.subscribeMany(c.subscriptions, func(i int) string { return fmt.Sprint(e.url, "/", i%c.endpoints) })
			n.publish(1)
			goroutines := 0
			testkit.Eventually(t, "10,000 deliveries", func() bool {
				goroutines = max(goroutines, runtime.NumGoroutine())
				return e.requests.Load() >= 10_000
			})
			// A request takes one goroutine here and two in the endpoint, and the broker has its own.
			if peak := int(e.peak.Load()); peak > c.connections || goroutines > 4*c.connections {
				t.Errorf("%d connections and %d goroutines", peak, goroutines)
			}
		})
	}
}
