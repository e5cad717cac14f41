package server

import (
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fixture struct {
	*Server
	t   *testing.T
	log string // a path
}

func start(t *testing.T, o Options) fixture {
	t.Helper()
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	if o.Broker.Dir == "" {
		o.Broker.Dir = t.TempDir()
	}
	o.Listen, o.Logger = "127.0.0.1:0", slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	s := must(Start(t.Context(), o))
	t.Cleanup(func() { must(0, errors.Join(s.Close(), log.Close())) })
	return fixture{s, t, log.Name()}
}

// node returns that of an open space.
func (f fixture) node(space string) *node {
	service, leave := f.router.backend.Load().spaces.Enter(space)
	leave()
	return service.(*node)
}

func (f fixture) as(token string) *client.Client {
	return must(client.New(f.URL(), client.WithToken(token)))
}

// want sends a request such as "GET /healthz", with headers such as "Accept: */*", and checks its status.
func (f fixture) want(status int, request, body string, headers ...string) (http.Header, string) {
	f.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r := must(http.NewRequestWithContext(f.t.Context(), method, f.URL()+path, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Add(name, value); name == "Host" {
			r.Host = value
		}
	}
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		f.t.Fatal(err)
	}
	defer reply.Body.Close()
	text := string(must(io.ReadAll(reply.Body)))
	if reply.StatusCode != status {
		f.t.Errorf("%s %q: got %d, want %d: %.300s", request, headers, reply.StatusCode, status, text)
	}
	return reply.Header, text
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in %.1000s", part, text)
		}
	}
}

// The rule is tried as a function, so that no test listens beyond loopback.
func TestOtherAddressesNeedATokenOrInsecure(t *testing.T) {
	quiet := slog.New(slog.DiscardHandler)
	if _, err := newAuthenticator(&Options{Logger: quiet}, false); !problem.Is(err, problem.InvalidRequest) {
		t.Errorf("with neither: %v", err)
	}
	if g := must(newAuthenticator(&Options{Logger: quiet, Token: "t", Insecure: true}, false)); g.keyring == nil {
		t.Error("--insecure turned the token off")
	}
	if g := must(newAuthenticator(&Options{Logger: quiet, Insecure: true}, false)); g.localNames {
		t.Error("--insecure answers to localhost alone")
	}
}

func TestOnlyLivenessAnswersWhileTheBrokerOpens(t *testing.T) {
	s := httptest.NewServer(&router{authenticator: must(newAuthenticator(&Options{}, true))})
	defer s.Close()
	f := fixture{Server: &Server{url: s.URL}, t: t}
	f.want(200, "GET /healthz", "")
	for _, request := range []string{"GET /readyz", "POST /v1/publications", "POST /wsn", "GET /"} {
		if header, _ := f.want(503, request, ""); header.Get("Retry-After") == "" {
			t.Errorf("%s has no Retry-After", request)
		}
	}
}

func TestLimitsAreStatedAndMeasured(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Connections: 77, InFlightBytes: 1 << 20})
	_, offered := f.want(200, "GET /v1/capabilities", "")
	wantIn(t, offered, `"connections":77`, `"in_flight_bytes":1048576`, `"slow_client_seconds":30`, `"watches":`)
	f.want(200, "POST /v1/publications", strings.Repeat(`{"a":1}`, 1<<18)) // alone, it may pass the limit
	_, metrics := f.want(200, "GET /metrics", "")
	wantIn(t, metrics, "\ntidings_http_connections ", `tidings_http_limited_total{limit="in_flight_bytes"} 0`)
}

func TestAStalledWatcherIsCutOffAndLosesNothing(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Stall: 2 * time.Second})
	w := must(f.as("").Watch(t.Context(), client.WatchRequest{Filter: "[a,isPresent]", Until: "@32"}))
	must(w.Next())
	for range 32 {
		f.want(200, "POST /v1/publications", `{"a":"`+strings.Repeat("x", 900<<10)+`"}`)
	}
	testkit.Eventually(t, "the watch to be cut off", func() bool { return f.node("default").broker.Stats().Watches == 0 })
	matches := 0
	for n, err := range w.All() {
		matches += len(must(n, err).Publications)
	}
	if matches != 32 {
		t.Errorf("got %d matches", matches)
	}
}

func TestDataFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	f := start(t, Options{Broker: broker.Options{Dir: dir}})
	f.want(200, "POST /v1/publications", `{"a":1}`)
	must(0, f.Close())
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if mode := must(must(entry, err).Info()).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s is %s", path, mode)
		}
		return nil
	}))
}
