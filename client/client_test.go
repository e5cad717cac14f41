package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A script is a server that misbehaves on cue. The client's tests against the
// real broker are with the HTTP front end.
type script struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
	// capabilities is the answer to that route, which takes no step.
	capabilities string
}

// play answers each request with the next step, and repeats the last.
func play(t *testing.T, steps ...http.HandlerFunc) *script {
	s := &script{capabilities: "{}"}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		if r.URL.Path == capabilitiesPath {
			defer s.mu.Unlock()
			say(200, s.capabilities)(w, r)
			return
		}
		step := steps[min(len(s.requests), len(steps)-1)]
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		step(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *script) seen(part func(*http.Request) string) (parts []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.requests {
		parts = append(parts, part(r))
	}
	return parts
}

func key(r *http.Request) string { return r.Header.Get("Idempotency-Key") }

func say(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func connect(t *testing.T, servers string, options ...Option) *Client {
	t.Helper()
	c, err := New(servers, options...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// departed returns the address of a server that has stopped.
func departed(t *testing.T) string {
	s := play(t, drop)
	s.Close()
	return s.URL
}

var anything = json.RawMessage(`{}`)

func TestServersAreSpeltManyWays(t *testing.T) {
	got := connect(t, "host:1, https://host/tidings/,:7470,[::1]:2,").servers
	if want := []string{"http://host:1", "https://host/tidings", "http://127.0.0.1:7470", "http://[::1]:2"}; !slices.EqualFunc(got, want, func(e *endpoint, base string) bool { return e.base == base }) {
		t.Errorf("got %v", got)
	}
	for _, bad := range []string{"", ",", "nats://host", "http://", "host:port", "http://host?x=1"} {
		if _, err := New(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestPublishRetriesUnderOneKey(t *testing.T) {
	s := play(t, drop, say(503, ""), say(429, ""), say(200, `{"count":1,"first":7,"last":7}`))
	c := connect(t, s.URL+","+departed(t), WithToken("t"))
	for range 2 {
		if got, err := c.Publish(t.Context(), anything); err != nil || got.First != 7 {
			t.Fatal(got, err)
		}
	}
	if keys := s.seen(key); len(keys) != 5 || keys[0] == "" || len(slices.Compact(keys)) != 2 {
		t.Errorf("keys %v", s.seen(key))
	}
	if got := s.seen(func(r *http.Request) string { return r.Header.Get("Authorization") }); got[0] != "Bearer t" {
		t.Errorf("authorization %v", got)
	}
}

func TestRetriesAreBounded(t *testing.T) {
	s := play(t, say(503, `{"code":"unavailable","detail":"no quorum"}`))
	_, err := connect(t, s.URL, WithRetryFor(100*time.Millisecond)).Publish(t.Context(), anything)
	if p, ok := errors.AsType[*Problem](err); !ok || p.Code != "unavailable" || p.Status != 503 {
		t.Errorf("got %v", err)
	}
}

func TestAnAbsentBrokerIsNotWaitedFor(t *testing.T) {
	_, err := connect(t, departed(t), WithRetryFor(time.Hour)).Publish(t.Context(), anything)
	if !errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func TestWhatMayHaveHappenedIsNotRepeated(t *testing.T) {
	for _, failure := range []http.HandlerFunc{drop, say(503, "")} {
		s := play(t, failure, say(201, "{}"))
		_, err := connect(t, departed(t)+","+s.URL).Create(t.Context(), Definition{Filter: "[a,=,1]"})
		if requests := len(s.seen(key)); err == nil || errors.Is(err, ErrUnreachable) || requests != 1 {
			t.Errorf("%d requests: %v", requests, err)
		}
	}
}

func TestPublishKeepsPublicationsApart(t *testing.T) {
	c := connect(t, play(t, say(200, "{}")).URL)
	for _, bad := range []string{``, `{},{}`, `{"a":[`, `[{}]`, `{"a":"}`} {
		if _, err := c.Publish(t.Context(), anything, json.RawMessage(bad)); err == nil || !strings.Contains(err.Error(), "publication 2") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func line(kind Kind, cursor string) string {
	return fmt.Sprintf(`{"kind":%q,"cursor":%q}`+"\n", kind, cursor)
}

func follow(t *testing.T, c *Client) (cursors string, err error) {
	w, err := c.Watch(t.Context(), WatchRequest{Filter: "[a,=,1]"})
	if err != nil {
		t.Fatal(err)
	}
	for n, err := range w.All() {
		if err != nil {
			return cursors, err
		}
		cursors += n.Cursor
	}
	return cursors, nil
}

func TestAWatchResumesAfterItsLastWholeLine(t *testing.T) {
	s := play(t,
		say(200, line(Match, "a")+`{"kind":"match","cursor":"half"}`),
		drop,
		say(200, line(Match, "b")+`{"kind":"error","status":503,"code":"unavailable"}`+"\n"),
		say(200, line("unheard-of", "c")+line(End, "d")))
	if got, err := follow(t, connect(t, s.URL)); got != "abcd" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got := s.seen(func(r *http.Request) string { return r.URL.Query().Get("after") }); !slices.Equal(got, []string{"", "a", "a", "b"}) {
		t.Errorf("resumed after %q", got)
	}
}

func TestACutStreamIsNeverTheEnd(t *testing.T) {
	for name, then := range map[string]http.HandlerFunc{
		"empty": say(200, ""), "dropped": drop, "refused": say(400, ""), "foreign": say(200, "<html>\n"),
		"failed": say(200, `{"kind":"error","status":500,"code":"internal"}`+"\n"),
	} {
		s := play(t, say(200, line(Match, "a")), then)
		if got, err := follow(t, connect(t, s.URL, WithRetryFor(100*time.Millisecond))); got != "a" || err == nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func freeze(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestAFrozenServerIsLeft(t *testing.T) {
	frozen, live := play(t, freeze), play(t, say(200, `{"count":1,"first":7,"last":7}`))
	c := connect(t, frozen.URL+","+live.URL)
	c.patience = 200 * time.Millisecond
	if published, err := c.PublishBody(t.Context(), Body{Data: []byte("{}")}); err != nil || published.First != 7 || c.current.Load() != 1 {
		t.Errorf("got %+v, %v", published, err)
	}

	c.current.Store(0)
	if _, err := c.Create(t.Context(), Definition{}); !errors.Is(err, errFrozen) || c.current.Load() != 1 {
		t.Errorf("a creation, which must not be repeated, ended with %v", err)
	}
}

func TestAWatchLeavesAFrozenServer(t *testing.T) {
	frozen := play(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"kind":"caught-up","cursor":"c1"}`+"\n")
		_ = http.NewResponseController(w).Flush()
		freeze(w, r)
	}, freeze)
	live := play(t, say(200, `{"kind":"end"}`+"\n"))
	c := connect(t, frozen.URL+","+live.URL)
	c.patience = 500 * time.Millisecond
	w, err := c.Watch(t.Context(), WatchRequest{Filter: "[a,=,1]"})
	if err != nil {
		t.Fatal(err)
	}
	for _, err := range w.All() {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got := live.seen(func(r *http.Request) string { return r.URL.Query().Get("after") }); !slices.Contains(got, "c1") {
		t.Errorf("resumed after %q", got)
	}
}

func TestALongPollOfALiveServerIsLeftAlone(t *testing.T) {
	probedTwice := make(chan struct{})
	answer := sync.OnceFunc(func() { close(probedTwice) })
	live := play(t, func(w http.ResponseWriter, r *http.Request) {
		<-probedTwice
		say(200, `{"notifications":[],"caught_up":true}`)(w, r)
	}, say(200, ""), func(http.ResponseWriter, *http.Request) { answer() })
	c := connect(t, live.URL+","+departed(t))
	c.patience = 500 * time.Millisecond
	if pulled, err := c.Pull(t.Context(), "x", PullRequest{}); err != nil || !pulled.CaughtUp {
		t.Errorf("got %+v, %v", pulled, err)
	}
}
