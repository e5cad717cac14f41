package webhook

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/subscription"
)

func deliveryTo(url string) *broker.Delivery {
	return &broker.Delivery{
		Webhook:       &subscription.Webhook{URL: url},
		Notifications: []notification.Notification{{Subscription: "s", SubscriptionID: "1", Kind: notification.Match, Seq: 1, Attempt: 1}},
	}
}

func TestOnlyACertainRefusalIsNotInDoubt(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		if _, password, _ := r.BasicAuth(); password != "hunter2" {
			t.Error("the credentials were not sent")
		}
		switch r.URL.Path {
		case "/drop":
			panic(http.ErrAbortHandler)
		case "/endless":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/hang":
			<-r.Context().Done()
		default:
			status, _ := strconv.Atoi(r.URL.Path[1:])
			w.Header().Set("Location", "/200")
			w.WriteHeader(status)
		}
	}))
	defer server.Close()
	base := strings.Replace(server.URL, "//", "//ann:hunter2@", 1) + "/"
	s := New(Options{Rule: Rule{Local: true}, Timeout: time.Second})
	check := func(path string, want broker.OutcomeKind, wantRequests int64) {
		t.Helper()
		outcome, hung := s.post(t.Context(), deliveryTo(base+path))
		if got := requests.Swap(0); outcome.Kind != want || got != wantRequests || hung != (path == "hang") ||
			outcome.Pause != (path == "410") || strings.Contains(outcome.Error, "hunter2") {
			t.Errorf("%s: %d requests, hung %v, %+v", path, got, hung, outcome)
		}
	}
	// The drop follows a success, since a reused connection tempts a transport to retry.
	for _, c := range []struct {
		paths string
		kind  broker.OutcomeKind
	}{{"endless 200 204", broker.Taken}, {"drop hang 301 307 500 502 504", broker.InDoubt}, {"400 404 410 429 503", broker.Refused}} {
		for path := range strings.FieldsSeq(c.paths) {
			check(path, c.kind, 1)
		}
	}
	s.pool.CloseIdle()
	server.Close()
	check("closed", broker.Refused, 0)
}

func TestBackoffDoublesWithinItsBounds(t *testing.T) {
	for attempt, least := range map[int]time.Duration{0: firstBackoff, 1: firstBackoff, 2: time.Second, 5: 8 * time.Second, 1 << 30: 4 * time.Minute} {
		seen := map[time.Duration]bool{}
		for range 100 {
			pause := backoff(attempt)
			if seen[pause] = true; pause < least || pause > least+least/4 {
				t.Fatalf("attempt %d: %s", attempt, pause)
			}
		}
		if len(seen) == 1 {
			t.Errorf("attempt %d has no jitter", attempt)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "600": 10 * time.Minute, "99999999999999999999": longestRetryAfter,
		"Tue, 01 Jan 2030 00:02:00 GMT": 2 * time.Minute, "Mon, 01 Jan 2029 00:00:00 GMT": 0,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
}
