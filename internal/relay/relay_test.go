package relay

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/tunnel"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A rig is a member that passes everything on, and one that holds the space eu.
// The first step of a path names the space, and only "typo" does not exist.
type rig struct {
	t       *testing.T
	address string
	relay   *Relay
	holder  *tunnel.Network
	dials   atomic.Int64
}

func newRig(t *testing.T, hold func(*rig, http.ResponseWriter, *http.Request)) *rig {
	t.Parallel()
	quiet := slog.New(slog.DiscardHandler)
	s := must(store.Open(store.Options{Dir: t.TempDir(), Logger: quiet}))
	near, g := must(tunnel.New(s.Conn(), 0)), &rig{t: t, holder: must(tunnel.New(s.Conn(), 0))}
	g.relay = New(Options{
		StreamBytes: tunnel.WindowBytes, Entrance: Entrance{Guarded: true},
		Dial: func(ctx context.Context, space string) (Stream, error) {
			g.dials.Add(1)
			return near.DialNarrow(ctx, space, "http")
		},
		WorthWaiting: func(_ context.Context, space string) bool { return space != "typo" },
	})
	first := limit.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := g.relay.Pass(w, r, strings.Split(r.URL.Path, "/")[1]); err != nil {
			http.Error(w, err.Error(), problem.From(err).Code.Status())
		}
	}), limit.Options{Logger: quiet})
	second := limit.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { hold(g, w, r) }), limit.Options{Logger: quiet})
	outer, inner := must(net.Listen("tcp", "127.0.0.1:0")), must(g.holder.Listen("eu", "http"))
	g.address = outer.Addr().String()
	go func() { _ = first.Serve(outer) }()
	go func() { _ = second.ServePlain(inner) }()
	t.Cleanup(func() {
		g.relay.Drain()
		first.Shutdown(0)
		second.Shutdown(0)
		near.Close()
		g.holder.Close()
		_ = s.Close()
	})
	return g
}

func (g *rig) call(method, path string, body io.Reader) (status int, text string) {
	request := must(http.NewRequest(method, "http://"+g.address+path, body))
	request.Header.Set("Idempotency-Key", "k")
	request.Header.Set(entranceHeader, "member tls remote")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		g.t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode, string(must(io.ReadAll(reply.Body)))
}

// raw sends the start of a request, and reads the head of its reply.
func (g *rig) raw(request string) (c net.Conn, status int, rest io.Reader) {
	c = must(net.Dial("tcp", g.address))
	g.t.Cleanup(func() { _ = c.Close() })
	must(io.WriteString(c, request))
	reader := bufio.NewReader(c)
	reply := must(http.ReadResponse(reader, nil)) //nolint:bodyclose // the connection is closed
	if reply.StatusCode == http.StatusSwitchingProtocols {
		return c, reply.StatusCode, reader
	}
	return c, reply.StatusCode, reply.Body
}

func wantNext(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("read %q and %v, want %q", got, err, want)
	}
}

func TestRequestsArriveUnchangedOnOneConnection(t *testing.T) {
	g := newRig(t, func(_ *rig, w http.ResponseWriter, r *http.Request) {
		entrance, body := Receive(r), must(io.ReadAll(r.Body))
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, "%v %v %v %s %s %s %s", Passed(r), entrance, r.TLS != nil, r.Host, r.RequestURI, r.Header.Get("Idempotency-Key"), body)
	})
	const path = "/eu/a%2Fb?filter=%5Bx%5D;y"
	for _, size := range []int{0, 1, smallBodyBytes, smallBodyBytes + 1, 5 * tunnel.WindowBytes} {
		text := strings.Repeat("x", size)
		for _, body := range []io.Reader{strings.NewReader(text), io.MultiReader(strings.NewReader(text))} { // the second is sent in chunks
			want := fmt.Sprintf("true {false true} false %s %s k %s", g.address, path, text)
			if status, got := g.call(http.MethodPost, path, body); status != http.StatusCreated || got != want {
				t.Fatalf("with %d bytes: %d %.200q", size, status, got)
			}
			testkit.Eventually(t, "the connection to be free", func() bool {
				g.relay.idle.mu.Lock()
				defer g.relay.idle.mu.Unlock()
				return g.relay.idle.count == 1
			})
		}
	}
	if status, _ := g.call(http.MethodHead, path, nil); status != http.StatusCreated || g.dials.Load() != 1 {
		t.Errorf("HEAD got %d, after %d dials", status, g.dials.Load())
	}
}

func TestARequestThatReachedAHolderIsNotSentAgain(t *testing.T) {
	var arrivals atomic.Int64
	g := newRig(t, func(_ *rig, _ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/eu/die" {
			arrivals.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	for i, method := range []string{http.MethodGet, http.MethodPost} {
		g.call(method, "/eu/warm", nil)
		status, text := g.call(method, "/eu/die", nil)
		if status != http.StatusServiceUnavailable || !strings.Contains(text, "may have taken effect") || arrivals.Load() != int64(i+1) {
			t.Errorf("%s got %d %s, after %d arrivals", method, status, text, arrivals.Load())
		}
	}
}

func TestAMemberThatLostTheSpaceMakesNoSecondHop(t *testing.T) {
	var arrivals atomic.Int64
	g := newRig(t, func(g *rig, w http.ResponseWriter, r *http.Request) {
		if arrivals.Add(1) == 1 {
			_ = g.relay.Pass(w, r, "eu")
			return
		}
		_, _ = w.Write(must(io.ReadAll(r.Body)))
	})
	if status, text := g.call(http.MethodPost, "/eu", strings.NewReader("once")); status != http.StatusOK || text != "once" || g.dials.Load() != 2 {
		t.Errorf("got %d %s, after %d dials", status, text, g.dials.Load())
	}
}

func TestAHolderIsWaitedForOnlyIfTheSpaceExists(t *testing.T) {
	g := newRig(t, nil)
	for _, path := range []string{"/typo", "/us"} {
		_, text := g.call(http.MethodGet, path, nil)
		if dials := g.dials.Swap(0); !strings.Contains(text, ErrNoHolder.Detail) || (dials == 1) != (path == "/typo") {
			t.Errorf("%s got %s, after %d dials", path, text, dials)
		}
	}
}

func TestAWatchFlowsUntilEitherEndGoes(t *testing.T) {
	lines, left := make(chan string), make(chan struct{}, 3)
	g := newRig(t, func(_ *rig, w http.ResponseWriter, r *http.Request) {
		for {
			_ = http.NewResponseController(w).Flush()
			select {
			case line := <-lines:
				_, _ = io.WriteString(w, line)
			case <-r.Context().Done():
				left <- struct{}{}
				panic(http.ErrAbortHandler)
			}
		}
	})
	for _, end := range []func(net.Conn){
		func(c net.Conn) { _ = c.Close() }, func(net.Conn) { g.holder.Close() },
	} {
		c, _, body := g.raw("GET /eu HTTP/1.1\r\nHost: h\r\n\r\n")
		for _, line := range []string{"one\n", "two\n"} {
			lines <- line
			wantNext(t, body, line)
		}
		end(c)
		<-left
		if _, err := io.ReadAll(body); err == nil {
			t.Error("a reply that broke off looks whole")
		}
	}
}

func TestDrainingEndsAWaitingPull(t *testing.T) {
	g := newRig(t, func(g *rig, _ http.ResponseWriter, r *http.Request) {
		g.relay.Drain()
		<-r.Context().Done()
	})
	if status, text := g.call(http.MethodPost, "/eu", nil); status != http.StatusServiceUnavailable {
		t.Errorf("got %d %s", status, text)
	}
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	g := newRig(t, func(_ *rig, w http.ResponseWriter, _ *http.Request) { http.Error(w, "who", http.StatusUnauthorized) })
	_, status, body := g.raw("POST /eu HTTP/1.1\r\nHost: h\r\nContent-Length: 1000000\r\n\r\nonly this")
	if wantNext(t, body, "who"); status != http.StatusUnauthorized {
		t.Errorf("got %d", status)
	}
	if status, _ := g.call(http.MethodPost, "/eu", bytes.NewReader(make([]byte, 4<<20))); status != http.StatusUnauthorized {
		t.Errorf("got %d", status)
	}
}

func TestALargeReplyDoesNotWaitForASmallBodyToBeRead(t *testing.T) {
	reply := strings.Repeat("y", tunnel.WindowBytes)
	g := newRig(t, func(_ *rig, w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, reply) })
	for _, size := range []int{unreadBodyBytes, unreadBodyBytes + 1, smallBodyBytes} {
		if status, text := g.call(http.MethodPost, "/eu/", bytes.NewReader(make([]byte, size))); status != http.StatusOK || text != reply {
			t.Errorf("a body of %d bytes gets %d, and %d bytes", size, status, len(text))
		}
	}
}

func TestABodyThatIsCutShortDoesNotLookWhole(t *testing.T) {
	outcome := make(chan error, 1)
	g := newRig(t, func(_ *rig, _ http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		outcome <- err
	})
	_, status, _ := g.raw("POST /eu HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\nnonsense\r\n")
	if err := <-outcome; err == nil || status != http.StatusBadRequest {
		t.Errorf("the client got %d, and the holder %v", status, err)
	}
}

func TestUpgrade(t *testing.T) {
	g := newRig(t, func(_ *rig, w http.ResponseWriter, r *http.Request) {
		c, buffered, _ := http.NewResponseController(w).Hijack()
		defer c.Close()
		fmt.Fprintf(c, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n%s ", r.Header.Get("Upgrade"))
		_, _ = io.CopyN(c, buffered, int64(len("early late")))
	})
	c, status, rest := g.raw("GET /eu HTTP/1.1\r\nHost: h\r\nConnection: keep-alive, Upgrade\r\nUpgrade: echo\r\n\r\nearly")
	wantNext(t, rest, "echo early")
	must(io.WriteString(c, " late"))
	if got := must(io.ReadAll(rest)); status != http.StatusSwitchingProtocols || string(got) != " late" {
		t.Errorf("got %d and %q", status, got)
	}
}
