package gateway

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/mqtt"
	"github.com/tidings/tidings/internal/testkit"
)

// hello is a CONNECT of MQTT 3.1.1, with a clean session and no client id.
const hello = "\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newGateway(t *testing.T, connections int) *Gateway {
	g := New(limit.NewServer(nil, limit.Options{Connections: connections}), slog.New(slog.DiscardHandler))
	t.Cleanup(g.Close)
	return g
}

// listen returns a function that opens a connection and sends some text on it.
func listen(t *testing.T, g *Gateway, handle Handler) (dial func(text string) net.Conn) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	g.Listen(l, handle)
	return func(text string) net.Conn {
		conn := must(net.Dial("tcp", l.Addr().String()))
		t.Cleanup(func() { _ = conn.Close() })
		must(0, conn.SetDeadline(time.Now().Add(testkit.Patience)))
		_, _ = io.WriteString(conn, text) // it may have been closed already, which the test then sees
		return conn
	}
}

func dialWebSocket(t *testing.T, g *Gateway, handle Handler) *websocket.Conn {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { must(0, g.Upgrade(w, r, handle)) }))
	t.Cleanup(server.Close)
	socket, _, err := websocket.Dial(t.Context(), server.URL, &websocket.DialOptions{Subprotocols: []string{"mqtt"}}) //nolint:bodyclose // the library closes it
	must(0, err)
	t.Cleanup(func() { _ = socket.CloseNow() })
	return socket
}

func greet(_ context.Context, conn net.Conn, _ *mqtt.Connect, _ limit.Place) error {
	_, _ = io.WriteString(conn, "served") // the test sees if it is missing
	return nil
}

// wantRest reads until the connection is closed or reset.
func wantRest(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	if got, err := io.ReadAll(conn); string(got) != want || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %.100q and %v, want %.100q", got, err, want)
	}
}

func TestLargeConnectsCannotCrowdOutSmallOnes(t *testing.T) {
	t.Parallel()
	g := newGateway(t, 1000)
	dial := listen(t, g, greet)
	unfinished := "\x10\x80\x80\x08" + strings.Repeat("x", freeBytes) // of 128 KiB
	var strangers []net.Conn
	for range maxLargeConnects {
		strangers = append(strangers, dial(unfinished))
	}
	testkit.Eventually(t, "all to be counted", func() bool { return g.largeConnects.Load() == maxLargeConnects })
	wantRest(t, dial(unfinished), "")
	if count := g.largeConnects.Load(); count != maxLargeConnects {
		t.Errorf("%d are counted after one more was turned away", count)
	}
	wantRest(t, dial(hello), "served")
	for _, conn := range strangers {
		must(0, conn.Close())
	}
	testkit.Eventually(t, "none to be counted", func() bool { return g.largeConnects.Load() == 0 })
}

func TestPastTheLimitAClientIsToldOrClosed(t *testing.T) {
	t.Parallel()
	dial := listen(t, newGateway(t, 1), greet)
	first := dial("")
	wantRest(t, dial(hello), "\x20\x02\x00\x03") // server unavailable
	wantRest(t, dial(""), "")
	must(io.WriteString(first, hello))
	wantRest(t, first, "served")
}

func TestAWebSocketIsAStreamThatOutlivesAReadsDeadline(t *testing.T) {
	t.Parallel()
	socket := dialWebSocket(t, newGateway(t, 10), func(_ context.Context, conn net.Conn, _ *mqtt.Connect, _ limit.Place) error {
		rest := make([]byte, len("rest"))
		must(io.ReadFull(conn, rest))
		must(0, conn.SetReadDeadline(time.Now().Add(time.Millisecond)))
		if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			must(conn.Write(rest))
		}
		return nil
	})
	for _, part := range []string{hello[:1], "", hello[1:5], hello[5:] + "re", "st"} {
		must(0, socket.Write(t.Context(), websocket.MessageBinary, []byte(part)))
	}
	wantRest(t, websocket.NetConn(t.Context(), socket, websocket.MessageBinary), "rest")
}

func TestAWebSocketMayNotCarryText(t *testing.T) {
	t.Parallel()
	socket := dialWebSocket(t, newGateway(t, 10), greet)
	must(0, socket.Write(t.Context(), websocket.MessageText, []byte(hello)))
	if _, got, err := socket.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusUnsupportedData {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestAWriteToAWebSocketThatIsNotReadCanBeEnded(t *testing.T) {
	for name, end := range map[string]func(net.Conn) error{
		"by closing":    net.Conn.Close,
		"by a deadline": func(conn net.Conn) error { return conn.SetWriteDeadline(time.Now()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conns, failures := make(chan net.Conn, 1), make(chan error, 1)
			socket := dialWebSocket(t, newGateway(t, 10), func(_ context.Context, conn net.Conn, _ *mqtt.Connect, _ limit.Place) error {
				conns <- conn
				_, err := conn.Write(make([]byte, 64<<20))
				failures <- err
				return nil
			})
			must(0, socket.Write(t.Context(), websocket.MessageBinary, []byte(hello)))
			_, _, err := socket.Reader(t.Context()) // so the write has begun
			must(0, errors.Join(err, end(<-conns)))
			testkit.Eventually(t, "the write to end", func() bool { return len(failures) == 1 })
			if <-failures == nil {
				t.Error("the write succeeded")
			}
		})
	}
}

func TestASpliceCarriesTheLastBytesEachWay(t *testing.T) {
	t.Parallel()
	members := make(chan net.Conn, 1)
	dial := listen(t, newGateway(t, 10), func(ctx context.Context, conn net.Conn, _ *mqtt.Connect, _ limit.Place) error {
		near, far := net.Pipe()
		members <- far
		Splice(ctx, conn, near)
		return nil
	})
	text := strings.Repeat("0123456789", 100_000)
	sendAndClose := func(conn net.Conn) {
		_, _ = io.WriteString(conn, text) // the test sees what is missing
		_ = conn.Close()
	}
	go sendAndClose(dial(hello))
	wantRest(t, <-members, text)

	// This client goes on sending, which must not cost it what it has yet to read.
	client := dial(hello + text[:20_000])
	go sendAndClose(<-members)
	wantRest(t, client, text)
}
