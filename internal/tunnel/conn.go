package tunnel

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/timing"
)

const (
	maxPayloadBytes = 32 << 10
	// Payloads that are smaller than this are joined while they wait to be read, as each has its overhead.
	smallPayloadBytes = 1 << 10
)

// A Conn is one end of a stream, and a net.Conn. What was written before Close
// can still be read at the other end, and then comes io.EOF.
type Conn struct {
	session *session
	id      uint64
	address Addr

	// Each bell has one waiter at most, who holds the lock beside it.
	reading, writing   sync.Mutex
	readable, writable timing.Bell

	// The session's lock guards the rest.
	accepted bool
	// err is why the stream has stopped.
	err      error
	payloads [][]byte
	// credit is what may still be written. Of what came, unread is in payloads, and the writer has yet to hear of consumed.
	credit, unread, consumed int
	// window bounds unread and consumed together. A stream is busy if half of it was unread since the last grant.
	window        int
	busy, widened bool

	readDeadline, writeDeadline time.Time
}

// await gives up the session's lock meanwhile.
func (c *Conn) await(changed timing.Bell, deadline time.Time) {
	c.session.mu.Unlock()
	defer c.session.mu.Lock()
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), changed.Ring).Stop()
	}
	<-changed
}

func hasPassed(deadline time.Time) bool { return !deadline.IsZero() && time.Until(deadline) <= 0 }

func (c *Conn) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: c.address.Network(), Addr: c.address, Err: err}
}

func (c *Conn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	for {
		switch {
		case hasPassed(c.readDeadline):
			return 0, c.failure("read", os.ErrDeadlineExceeded)
		case c.unread > 0 || len(p) == 0:
			return c.consume(p), nil
		case errors.Is(c.err, io.EOF):
			return 0, io.EOF
		case c.err != nil:
			return 0, c.failure("read", c.err)
		}
		c.await(c.readable, c.readDeadline)
	}
}

func (c *Conn) store(payload []byte) {
	if last := len(c.payloads) - 1; last >= 0 && len(c.payloads[last]) < smallPayloadBytes {
		c.payloads[last] = append(c.payloads[last], payload...)
	} else {
		c.payloads = append(c.payloads, payload)
	}
	c.unread += len(payload)
	c.busy = c.busy || c.unread >= c.window/2
	c.readable.Ring()
}

func (c *Conn) consume(p []byte) (n int) {
	for n < len(p) && len(c.payloads) > 0 {
		copied := copy(p[n:], c.payloads[0])
		n += copied
		if c.payloads[0] = c.payloads[0][copied:]; len(c.payloads[0]) == 0 {
			c.payloads[0], c.payloads = nil, c.payloads[1:]
		}
	}
	c.unread, c.consumed = c.unread-n, c.consumed+n
	if c.consumed >= c.window/2 && c.err == nil {
		c.session.send(frame{kind: creditFrame, stream: c.id, payload: binary.BigEndian.AppendUint32(nil, uint32(c.grant()))})
	}
	return n
}

func (c *Conn) Write(p []byte) (written int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	for {
		switch size := min(len(p)-written, c.credit, maxPayloadBytes); {
		case errors.Is(c.err, io.EOF):
			return written, c.failure("write", io.ErrClosedPipe)
		case c.err != nil:
			return written, c.failure("write", c.err)
		case hasPassed(c.writeDeadline):
			return written, c.failure("write", os.ErrDeadlineExceeded)
		case size == 0 && len(p) > 0:
			c.await(c.writable, c.writeDeadline)
		default:
			c.session.send(frame{kind: dataFrame, stream: c.id, payload: p[written : written+size]})
			c.credit -= size
			if written += size; written == len(p) {
				return written, nil
			}
		}
	}
}

// Ready reports whether the stream is open, has nothing to read, and leads to a
// member that was heard from just now. Ask before reusing one that was idle.
func (c *Conn) Ready() bool {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	return c.err == nil && c.unread == 0 && c.session.silentBeats < lateBeats
}

// Close never fails, and may be called again.
func (c *Conn) Close() error {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	c.close()
	return nil
}

func (c *Conn) close() {
	if c.err == nil {
		c.session.send(frame{kind: closeFrame, stream: c.id})
	}
	if c.widened {
		c.session.network.spare.giveBack()
	}
	c.payloads, c.unread, c.widened = nil, 0, false
	c.stop(net.ErrClosed)
}

func (c *Conn) stop(reason error) {
	c.err = reason
	delete(c.session.streams, c.id)
	c.readable.Ring()
	c.writable.Ring()
}

// LocalAddr returns an Addr.
func (c *Conn) LocalAddr() net.Addr { return c.address }

// RemoteAddr returns the same Addr.
func (c *Conn) RemoteAddr() net.Addr { return c.address }

// SetDeadline is as in net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline is as in net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error {
	return c.setDeadline(&c.readDeadline, t, c.readable)
}

// SetWriteDeadline is as in net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.setDeadline(&c.writeDeadline, t, c.writable)
}

func (c *Conn) setDeadline(deadline *time.Time, t time.Time, changed timing.Bell) error {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	*deadline = t
	changed.Ring()
	return nil
}
