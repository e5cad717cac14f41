package limit

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Past the limit, a few more connections are kept for long enough to be
	// told why they are not served. Any beyond those are closed unanswered.
	maxExcess, excessLife = 1024, time.Second
	// A client that leaves a piece of its reply unread for this long is slow.
	slowAfter = time.Second
	// headerRead keeps the start of a body from being counted as header.
	headerRead = 4 << 10
)

type listener struct {
	net.Listener
	server *Server
}

func (l listener) Accept() (net.Conn, error) {
	s := l.server
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: raw, seat: seat{server: s}, count: &s.served}
		if s.served.Load() >= int64(s.options.Connections) || s.roomBytes(openPercent) < 0 {
			s.turnedAway.Add(1)
			if !s.hasRoomForExcess() {
				_ = raw.Close()
				continue
			}
			c.count = &s.excess
			time.AfterFunc(excessLife, func() { _ = raw.Close() })
		}
		c.count.Add(1)
		// net/http would wait seconds at shutdown for a connection that has sent nothing.
		c.used = context.AfterFunc(s.stopping, func() { _ = raw.Close() })
		return c, nil
	}
}

// A conn lies under TLS, if there is any, where a write can time out and be tried again.
type conn struct {
	net.Conn
	seat
	count  *atomic.Int64 // of the served, or of the excess
	used   func() bool
	closed sync.Once

	// net/http reads in the background while a handler runs, and closes from anywhere.
	serving, spent, largeHeader atomic.Bool
	headerBytes, replyBytes     atomic.Int64

	// These belong to the handler's goroutine.
	body     body
	reply    reply
	reserved int64
	// gathered holds writes back, during Gather.
	gathered *[]byte
}

type connKey struct{}

func connOf(ctx context.Context) *conn {
	c, _ := ctx.Value(connKey{}).(*conn)
	return c
}

func (c *conn) isExcess() bool { return c.count == &c.server.excess }

func (c *conn) Read(p []byte) (int, error) {
	if c.spent.Load() {
		return 0, io.EOF
	}
	if c.serving.Load() {
		return c.Conn.Read(p)
	}
	if !c.hasRoomForMoreHeader() {
		c.server.turnedAway.Add(1)
		_ = c.Close()
	}
	n, err := c.Conn.Read(p[:min(len(p), headerRead)])
	c.server.account.extraBytes.Add(int64(n))
	c.headerBytes.Add(int64(n))
	return n, err
}

func (c *conn) hasRoomForMoreHeader() bool {
	s, read := c.server, c.headerBytes.Load()
	if read > freeBytes+headerRead && !c.largeHeader.Swap(true) && s.largeHeaders.Add(1) > maxLargeHeaders {
		return false
	}
	return read < headerRead || s.roomBytes(requestPercent) > 0
}

func (c *conn) forgetHeader() {
	c.server.account.extraBytes.Add(-c.headerBytes.Swap(0))
	if c.largeHeader.Swap(false) {
		c.server.largeHeaders.Add(-1)
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if c.gathered != nil {
		return c.gather(p)
	}
	return c.writeNow(p)
}

func (c *conn) writeNow(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, pieceBytes) {
		n, err := c.writeWithin(piece, min(slowAfter, c.server.options.Stall))
		if errors.Is(err, os.ErrDeadlineExceeded) {
			written += n
			n, err = c.writeSlowly(piece[n:])
		}
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// writeSlowly waits for a slow client, unless too many replies wait already.
// The cost of a slow client so falls on it alone, and never on a quick one.
func (c *conn) writeSlowly(p []byte) (n int, err error) {
	s, held := c.server, max(c.replyBytes.Load(), int64(len(p)))
	defer s.waitingBytes.Add(-held)
	err = os.ErrDeadlineExceeded
	if waiting := s.waitingBytes.Add(held); waiting <= s.options.InFlightBytes || waiting == held {
		n, err = c.writeWithin(p, s.options.Stall-slowAfter)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		s.cutOff.Add(1)
		_ = c.Close()
	}
	return n, err
}

func (c *conn) writeWithin(p []byte, span time.Duration) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(span)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// CloseWrite lets net/http end a reply cleanly while the client still sends.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *conn) Close() error {
	c.closed.Do(func() {
		c.vacate()
		c.count.Add(-1)
	})
	c.used()
	c.forgetHeader()
	return c.Conn.Close()
}
