package httpapi_test

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access/accesstest"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/webhook"
)

// A server is a real broker behind real HTTP. It sends no webhooks.
type server struct {
	*httptest.Server
	*client.Client
	t      testing.TB
	broker *broker.Broker
}

func start(t testing.TB) *server { return startWith(t, httpapi.Options{}) }

func startWith(t testing.TB, options httpapi.Options) *server {
	t.Helper()
	b := must(broker.Open(t.Context(), broker.Options{
		Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler), CheckWebhook: webhook.New(webhook.Options{}).Check,
	}))
	s := &server{Server: httptest.NewServer(accesstest.AsOperator(httpapi.New(b, options))), t: t, broker: b}
	s.Client = must(client.New(s.URL))
	t.Cleanup(func() {
		b.Drain()
		s.Close()
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type reply struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

// open sends a request such as "GET /healthz", with headers such as "Accept: */*".
func (s *server) open(request, body string, headers ...string) *http.Response {
	method, path, _ := strings.Cut(request, " ")
	r := must(http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return must(s.Server.Client().Do(r))
}

func (s *server) do(request, body string, headers ...string) reply {
	response := s.open(request, body, headers...)
	defer response.Body.Close()
	return reply{s.t, response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
}

// want checks the status, and that the body holds each of the parts.
func (r reply) want(status int, parts ...string) reply {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("got %d, want %d: %.500s", r.status, status, r.body)
	}
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			r.t.Errorf("%.500s\nlacks %s", r.body, part)
		}
	}
	return r
}

// refused checks for a problem document whose detail holds each of the parts.
func (r reply) refused(status int, code string, parts ...string) (p client.Problem) {
	r.t.Helper()
	r.want(status)
	if err := json.Unmarshal([]byte(r.body), &p); err != nil || r.header.Get("Content-Type") != "application/problem+json" {
		r.t.Fatalf("not a problem document: %.500s", r.body)
	}
	if p.Code != code || p.Status != status || p.Title == "" {
		r.t.Errorf("got %+v, want code %s", p, code)
	}
	reply{t: r.t, body: p.Detail}.want(0, parts...)
	return p
}

func (s *server) publish(text string) {
	s.t.Helper()
	s.do("POST /v1/publications", text).want(http.StatusOK)
}

// stored returns every publication in the journal.
func (s *server) stored(filter string) (publications []string) {
	s.t.Helper()
	for n, err := range must(s.Watch(s.t.Context(), client.WatchRequest{Filter: filter, From: "earliest", Until: "now"})).All() {
		if err != nil {
			s.t.Fatal(err)
		}
		for _, p := range n.Publications {
			publications = append(publications, string(p.Data))
		}
	}
	return publications
}

func problemOf(t testing.TB, err error) *client.Problem {
	t.Helper()
	p, ok := errors.AsType[*client.Problem](err)
	if !ok {
		t.Fatalf("got %v, want a problem", err)
	}
	return p
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
