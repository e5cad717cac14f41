// Package gateway takes MQTT connections, over TCP or WebSocket, as far as their
// CONNECT. Until then a client is a stranger, so its time and memory are bounded here.
package gateway

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/mqtt"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// Only maxLargeConnects strangers at once may send more than freeBytes, as for a large will.
	freeBytes, maxLargeConnects = 16 << 10, 256
	// acceptPause follows a failure to accept, such as a lack of files.
	acceptPause = 100 * time.Millisecond
)

var errFull = problem.New(problem.Unavailable, "the broker has its limit of connections")

// A Handler serves a client that has sent its CONNECT, and returns when it has done.
// It returns an error only if it has written nothing: the client is then refused with that.
type Handler func(ctx context.Context, conn net.Conn, connect *mqtt.Connect, place limit.Place) error

// A Gateway is safe for concurrent use.
type Gateway struct {
	limits        *limit.Server
	logger        *slog.Logger
	largeConnects atomic.Int64
	// Anyone can cause a failure, so those must not be able to flood the log.
	complaints rate.Sometimes

	// running ends at Close, under mu, after which no worker is added.
	running context.Context
	stop    context.CancelFunc
	mu      sync.Mutex
	workers sync.WaitGroup
}

// New returns a gateway whose connections count towards the limit of a server.
func New(limits *limit.Server, logger *slog.Logger) *Gateway {
	g := &Gateway{limits: limits, logger: logger, complaints: rate.Sometimes{First: 10, Interval: time.Minute}}
	g.running, g.stop = context.WithCancel(context.Background())
	return g
}

// Listen serves a listener's connections in the background, and closes it at Close.
func (g *Gateway) Listen(l net.Listener, handle Handler) {
	if g.addWorker() {
		go g.accept(l, handle)
	} else {
		_ = l.Close()
	}
}

func (g *Gateway) accept(l net.Listener, handle Handler) {
	defer g.workers.Done()
	defer context.AfterFunc(g.running, func() { _ = l.Close() })()
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			g.complaints.Do(func() { g.logger.Error("cannot accept an MQTT connection", "error", err) })
			timing.Pause(g.running, acceptPause)
			continue
		}
		place, found := g.limits.PlaceStream()
		if !found {
			_ = conn.Close()
			continue
		}
		go g.serve(conn, place, handle)
	}
}

// serve closes the connection, and frees its place.
func (g *Gateway) serve(conn net.Conn, place limit.Place, handle Handler) {
	defer place.Free()
	defer conn.Close()
	if !g.addWorker() {
		return
	}
	defer g.workers.Done()
	connect, err := g.readConnect(conn, place.Patience)
	if err != nil {
		g.logRefusal(conn, err)
		if _, isBreach := errors.AsType[*packet.Error](err); isBreach { // which may have been answered
			mqtt.Linger(conn)
		}
		return
	}
	if err = errFull; !place.Excess {
		err = handle(g.running, conn, connect, place)
	}
	if err != nil {
		g.logRefusal(conn, err)
		mqtt.Refuse(conn, connect, err)
		mqtt.Linger(conn)
	}
}

func (g *Gateway) addWorker() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running.Err() != nil {
		return false
	}
	g.workers.Add(1)
	return true
}

// logRefusal is often the only place where the reason shows: MQTT 3.1.1 has no room for it.
func (g *Gateway) logRefusal(conn net.Conn, err error) {
	if errors.Is(err, io.EOF) || g.running.Err() != nil {
		return // a load balancer's probe, or the end
	}
	level := slog.LevelDebug
	g.complaints.Do(func() { level = slog.LevelInfo })
	g.logger.Log(g.running, level, "an MQTT client was refused", "from", conn.RemoteAddr().String(), "reason", err)
}

func (g *Gateway) readConnect(conn net.Conn, patience time.Duration) (*mqtt.Connect, error) {
	defer context.AfterFunc(g.running, func() { _ = conn.Close() })()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	s := &stranger{Conn: conn, largeConnects: &g.largeConnects}
	defer s.release()
	return mqtt.ReadConnect(s)
}

// Close ends the contexts of all handlers, and waits for them.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.stop()
	g.mu.Unlock()
	g.workers.Wait()
}

var errCrowded = errors.New("too many clients are sending a large CONNECT")

// A stranger is a connection whose CONNECT is being read.
type stranger struct {
	net.Conn
	largeConnects *atomic.Int64
	readBytes     int
	large         bool
}

// Read counts the room that it is given, which is held however little arrives.
func (s *stranger) Read(p []byte) (int, error) {
	if !s.large && s.readBytes+len(p) > freeBytes {
		s.large = true
		if s.largeConnects.Add(1) > maxLargeConnects {
			return 0, errCrowded
		}
	}
	n, err := s.Conn.Read(p)
	s.readBytes += n
	return n, err
}

func (s *stranger) release() {
	if s.large {
		s.largeConnects.Add(-1)
	}
}
