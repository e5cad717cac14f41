package limit

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"os"
	"time"

	"github.com/tidings/tidings/internal/problem"
)

const (
	// reservePatience rides out a burst, and still refuses an overload promptly.
	reservePatience = 500 * time.Millisecond
	// The rest of a refused body is read for at most drainTime, and only while it keeps coming.
	drainTime, drainPause = 10 * time.Second, time.Second
)

// CheckRequest refuses a request that came on a connection past the limit, or for
// which or for whose body there is no room. A body longer than maxBodyBytes is left
// to its route to refuse.
func CheckRequest(r *http.Request, space string, maxBodyBytes int64) error {
	c := connOf(r.Context())
	if c == nil {
		return nil
	}
	if c.isExcess() {
		return c.server.errFull()
	}
	if err := c.admit(space, r.ContentLength); err != nil || r.ContentLength > maxBodyBytes {
		return err
	}
	return Reserve(r.Context(), r.ContentLength)
}

func (s *Server) errFull() error {
	if s.roomBytes(lastingPercent) < 0 && s.served.Load() < int64(s.options.Connections) {
		return problem.New(problem.Unavailable, "the broker has as many connections as its memory allows")
	}
	return problem.New(problem.Unavailable, "the broker has its limit of %d connections", s.options.Connections)
}

// Reserve raises to size the bytes that a request holds until it is answered.
// Its body is counted as it is read; this is for what the body expands to.
func Reserve(ctx context.Context, size int64) error {
	if size <= freeBytes {
		return nil
	}
	if c := connOf(ctx); c != nil {
		return c.reserve(ctx, size)
	}
	return nil
}

// Replying says how much memory is behind a reply that is written in pieces,
// which counts if the client is slow to read them.
func Replying(ctx context.Context, size int) {
	if c := connOf(ctx); c != nil {
		c.reply.behind = size
	}
}

// DoneWithBody gives back the room of a request that has let go of its body, and is about to wait.
func DoneWithBody(ctx context.Context) {
	if c := connOf(ctx); c != nil {
		c.release()
	}
}

// PassingOn says that a request's body is streamed to another member, and so
// takes room there and not here. It must still keep coming.
func PassingOn(ctx context.Context) {
	if c := connOf(ctx); c != nil {
		c.release()
		c.body.passedOn = true
	}
}

func (c *conn) reserve(ctx context.Context, size int64) error {
	s, from := c.server, c.pool()
	more := min(size, from.size) - c.reserved
	if size <= freeBytes || more <= 0 || c.body.passedOn {
		return nil
	}
	if !from.TryAcquire(more) && !c.awaitRoom(ctx, more) {
		s.overloads.Add(1)
		return problem.New(problem.LimitReached,
			"the broker has its limit of %d bytes of requests in flight; nothing was done, so send this one again", from.size)
	}
	if c.body.stranger && c.reserved == 0 && !c.body.ended {
		c.server.arrivals.add(c)
	}
	c.reserved += more
	s.bodyBytes.Add(more)
	return nil
}

// awaitRoom is brief for a request that holds some already: such requests may
// all be waiting for one another.
func (c *conn) awaitRoom(ctx context.Context, size int64) bool {
	patience := reservePatience
	if c.body.stranger {
		c.server.arrivals.hurry(c) // which ends the wait of those that hold some
	} else if c.reserved > 0 {
		patience /= 5
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return c.pool().Acquire(ctx, size) == nil
}

func (c *conn) release() {
	if c.body.stranger {
		c.server.arrivals.remove(c)
	}
	if c.reserved > 0 {
		c.pool().Release(c.reserved)
		c.server.bodyBytes.Add(-c.reserved)
		c.reserved = 0
	}
}

// exchange serves one request. It allocates nothing.
func (c *conn) exchange(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	if c.spent.Load() {
		panic(http.ErrAbortHandler) // this came from what was buffered of a broken body
	}
	if c.reply.conn == nil {
		c.used()
	}
	c.serving.Store(true)
	raw := r.Body
	defer func() {
		c.release()
		c.discharge()
		r.Body, c.body, c.reply = raw, body{}, reply{conn: c}
		c.forgetHeader()
		c.serving.Store(false)
	}()
	if c.isExcess() {
		w.Header().Set("Connection", "close")
	}
	c.reply = reply{ResponseWriter: w, conn: c}
	if r.ContentLength == 0 {
		handler.ServeHTTP(&c.reply, r)
		return
	}
	// Otherwise net/http holds a refusal back while it reads the body, with no deadline.
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // HTTP/1.1 always can
	c.body = body{ReadCloser: raw, conn: c, ctx: r.Context()}
	r.Body = &c.body
	handler.ServeHTTP(&c.reply, r)
	if c.release(); !c.body.ended {
		// What is left of a body must never be read as the next request.
		c.spent.Store(control.Flush() != nil || !c.drain(raw))
	}
}

// drain discards the rest of a refused body. Many clients read no reply until
// they have sent it all, and would see only a broken connection.
func (c *conn) drain(rest io.Reader) (ended bool) {
	for end := time.Now().Add(drainTime); time.Now().Before(end); {
		_ = c.SetReadDeadline(time.Now().Add(drainPause)) // a closed connection fails the read
		if _, err := io.CopyN(io.Discard, rest, pieceBytes); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return false
}

// A body is counted as it arrives, and must keep coming.
type body struct {
	io.ReadCloser
	conn *conn
	ctx  context.Context
	// When size reaches due, the client gets more time.
	size, due                 int64
	ended, stranger, passedOn bool
}

func (b *body) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	c, patience := b.conn, b.conn.server.options.Stall
	if b.size >= b.due {
		if b.due = b.size + pieceBytes; b.stranger {
			b.due, patience = math.MaxInt64, min(patience, strangerTime)
		}
		_ = c.SetReadDeadline(time.Now().Add(patience)) // net/http lifts it at the body's end
	}
	if err := c.reserve(b.ctx, b.size); err != nil {
		return 0, err
	}
	n, err := b.ReadCloser.Read(p)
	b.size += int64(n)
	switch {
	case errors.Is(err, io.EOF):
		if b.ended = true; b.stranger {
			c.server.arrivals.remove(c)
		}
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.server.cutOff.Add(1)
		c.spent.Store(true)
		err = problem.New(problem.InvalidRequest, "the body came too slowly: less than %d KiB in %s", pieceBytes>>10, patience)
		if b.stranger {
			err = problem.New(problem.InvalidRequest, "the body came too slowly: with no token, all of it must come within %s, or less if others wait", min(patience, strangerTime))
		}
	}
	return n, err
}

// Close leaves the rest of the body to the exchange.
func (*body) Close() error { return nil }

// A reply tells its connection how much memory a write keeps alive.
type reply struct {
	http.ResponseWriter
	conn   *conn
	behind int
}

func (r *reply) Write(p []byte) (int, error) {
	r.conn.replyBytes.Store(int64(max(len(p), r.behind)))
	defer r.conn.replyBytes.Store(0)
	return r.ResponseWriter.Write(p)
}

func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
