package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/tidings/tidings/internal/problem"
)

// subprotocols are the standard's name, and one that older clients still send.
var subprotocols = []string{"mqtt", "mqttv3.1"}

// Upgrade serves MQTT over a request's WebSocket, and returns when that has closed.
// The caller judges the request's origin. After an error, nothing has been written.
func (g *Gateway) Upgrade(w http.ResponseWriter, r *http.Request, handle Handler) error {
	if r.Method != http.MethodGet || !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return problem.New(problem.InvalidRequest, "this address serves MQTT over WebSocket, so it needs an MQTT client and a URL that begins with ws:// or wss://")
	}
	place := g.limits.PlaceUpgraded(r)
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: subprotocols, InsecureSkipVerify: true})
	if err != nil {
		return nil // Accept has answered
	}
	conn := newSocketConn(socket)
	g.serve(conn, place, handle)
	<-conn.closed
	return nil
}

// A socketConn is a WebSocket as a stream of bytes. The library's own closes the
// socket when a read passes its deadline, after which a client could not be told
// why. So reads come through a pipe, which has deadlines of its own.
type socketConn struct {
	net.Conn
	socket   *websocket.Conn
	incoming net.Conn
	writing  atomic.Bool
	closing  sync.Once
	closed   chan struct{}
}

func newSocketConn(socket *websocket.Conn) *socketConn {
	incoming, feed := net.Pipe()
	c := &socketConn{
		Conn:   websocket.NetConn(context.Background(), socket, websocket.MessageBinary),
		socket: socket, incoming: incoming, closed: make(chan struct{}),
	}
	go func() {
		defer feed.Close()
		_ = pump(feed, c.Conn) // to the reader, any end is the client's going
	}()
	return c
}

func (c *socketConn) Read(p []byte) (int, error) { return c.incoming.Read(p) }

func (c *socketConn) Write(p []byte) (int, error) {
	c.writing.Store(true)
	defer c.writing.Store(false)
	return c.Conn.Write(p)
}

func (c *socketConn) SetReadDeadline(t time.Time) error {
	_ = c.incoming.SetReadDeadline(t) // it fails once the client has gone, which the next read reports
	return nil
}

func (c *socketConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// Close does not wait for the client's part of the closing handshake, which may take seconds.
func (c *socketConn) Close() error {
	c.closing.Do(func() {
		_ = c.incoming.Close() // it cannot fail
		go func() {
			defer close(c.closed)
			if !c.writing.Load() { // or the handshake would wait behind a write that is stuck
				_ = c.socket.Close(websocket.StatusNormalClosure, "") // the client may have gone
			}
			_ = c.socket.CloseNow()
			_ = c.Conn.Close() // it stops the timers of the deadlines
		}()
	})
	return nil
}
