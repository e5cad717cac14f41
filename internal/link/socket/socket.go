// Package socket is the connection of a link: a WebSocket that carries whole
// messages in order, and beside them byte streams that either end may open.
// It knows nothing of what is said.
package socket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/timing"
)

// A frame is one binary message of the WebSocket:
//
//	message   kind | bytes
//	alive     kind
//	end       kind | reason
//	open      kind | stream
//	data      kind | stream | bytes
//	credit    kind | stream | count of bytes that have been read
//	close     kind | stream
//
// Numbers are varints. The dialler's streams are odd, and the other end's even.
const (
	messageFrame byte = iota + 1
	aliveFrame
	endFrame
	openFrame
	dataFrame
	creditFrame
	closeFrame
)

const (
	// Each end sends something every aliveInterval, and gives up on the other after silenceLimit.
	aliveInterval, silenceLimit = 2 * time.Second, 10 * time.Second
	// farewellTime is how long the last messages and the reason may take to leave.
	farewellTime = time.Second
	// pieceBytes is how much is read at a time, so that a long message on a slow line is no silence.
	pieceBytes = 32 << 10
	// largeBytes is how much of a message is read without a turn. It is more than an ordinary batch.
	largeBytes = 512 << 10
	// maxQueuedBytes is far more than the windows allow. Only an end that asks for answers and reads none reaches it.
	maxQueuedBytes = 32 << 20
	// frameBytes is about what a queued frame takes besides its payload.
	frameBytes     = 64
	maxReasonBytes = 1 << 10
)

// An EndedError is the reason that the other end gave for ending the connection.
type EndedError struct{ Reason string }

func (e *EndedError) Error() string { return "the other end says: " + e.Reason }

var (
	errSilent    = fmt.Errorf("the other end has been silent for %s", silenceLimit)
	errUnread    = errors.New("the other end does not read what it asks for")
	errMalformed = errors.New("a malformed frame arrived")
)

type frame struct{ head, payload []byte }

// A Conn is safe for concurrent use. It does nothing until Serve.
type Conn struct {
	ws *websocket.Conn
	// ended has the reason as its cause.
	ended context.Context
	end   context.CancelCauseFunc
	// queued rings when there is something to write.
	queued     timing.Bell
	limitBytes atomic.Int64
	// turns may be nil. hasTurn belongs to the goroutine that reads.
	turns   Turns
	hasTurn bool

	mu          sync.Mutex
	queue       []frame
	queuedBytes int
	streams     map[uint64]*Stream
	// nextStream is the number of this end's next stream.
	nextStream uint64
	// asking counts this end's open streams, and answering the other's that are being answered.
	asking, answering int
}

func newConn(ws *websocket.Conn, firstStream uint64) *Conn {
	ws.SetReadLimit(-1) // readFrame has a limit that can change
	c := &Conn{ws: ws, queued: timing.NewBell(), streams: map[uint64]*Stream{}, nextStream: firstStream}
	c.ended, c.end = context.WithCancelCause(context.Background())
	return c
}

// Limit sets the size of the largest message that may arrive. Streams work whatever it is.
func (c *Conn) Limit(bytes int) { c.limitBytes.Store(int64(bytes)) }

// Send queues a message, which it keeps, and never waits.
func (c *Conn) Send(message []byte) { c.enqueue(frame{[]byte{messageFrame}, message}) }

// QueuedBytes returns the size of what waits to be written.
func (c *Conn) QueuedBytes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.queuedBytes
}

// End makes Serve return why. The other end gets what is queued, if it is quick, and then the reason.
func (c *Conn) End(why error) { c.end(why) }

func (c *Conn) enqueue(f frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.enqueueLocked(f)
}

func (c *Conn) enqueueLocked(f frame) {
	if c.queuedBytes += frameBytes + len(f.payload); c.queuedBytes > maxQueuedBytes {
		c.end(errUnread)
	}
	if c.ended.Err() == nil {
		c.queue = append(c.queue, f)
		c.queued.Ring()
	}
}

// A Handler is given what arrives.
type Handler struct {
	// Message may keep its argument. Nothing more is read until it returns, and an error ends the connection.
	Message func(ctx context.Context, message []byte) error
	// Stream runs on a goroutine of its own, until the stream or the connection ends. The stream is then closed.
	Stream func(ctx context.Context, s *Stream)
}

// Serve runs the connection until ctx or either end ends it, and returns why.
func (c *Conn) Serve(ctx context.Context, h Handler) error {
	defer context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var halves, answers sync.WaitGroup
	halves.Go(c.write)
	halves.Go(func() { c.end(c.read(ctx, h, &answers)) })
	<-c.ended.Done()
	cancel()
	hangUp := func() { _ = c.ws.CloseNow() } // it may have closed itself
	impatience := time.AfterFunc(farewellTime, hangUp)
	halves.Wait()
	impatience.Stop()
	hangUp()
	answers.Wait()
	return context.Cause(c.ended)
}

func (c *Conn) write() {
	alive := time.NewTicker(aliveInterval)
	defer alive.Stop()
	for last := false; !last; {
		select {
		case <-c.queued:
		case <-alive.C:
			c.enqueue(frame{head: []byte{aliveFrame}})
		case <-c.ended.Done():
			last = true
		}
		c.mu.Lock()
		frames := c.queue
		c.queue = nil
		c.mu.Unlock()
		if last {
			frames = append(frames, frame{[]byte{endFrame}, []byte(cut(context.Cause(c.ended).Error()))})
		}
		for i, f := range frames {
			if err := c.writeFrame(f); err != nil {
				// The reader may yet find the other end's reason, which is the better one.
				select {
				case <-c.ended.Done():
				case <-time.After(farewellTime):
					c.end(broken(err))
				}
				return
			}
			frames[i] = frame{}
			c.mu.Lock()
			c.queuedBytes -= frameBytes + len(f.payload)
			c.mu.Unlock()
		}
	}
}

func cut(reason string) string { return prose.ShortenBytes(prose.Harmless(reason), maxReasonBytes) }

func (c *Conn) writeFrame(f frame) error {
	ctx := context.Background() // closing the WebSocket ends a write
	if len(f.payload) <= pieceBytes {
		return c.ws.Write(ctx, websocket.MessageBinary, slices.Concat(f.head, f.payload))
	}
	w, err := c.ws.Writer(ctx, websocket.MessageBinary)
	if err != nil {
		return err
	}
	for _, part := range [][]byte{f.head, f.payload} {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return w.Close()
}

func broken(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the connection was closed")
	}
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner // the outer ones name only the library's own steps
	}
	return fmt.Errorf("the connection broke: %w", err)
}

func (c *Conn) read(ctx context.Context, h Handler, answers *sync.WaitGroup) error {
	silence := time.AfterFunc(silenceLimit, func() { c.end(errSilent) })
	defer silence.Stop()
	defer c.endTurn()
	for {
		c.endTurn()
		f, err := c.readFrame(silence)
		if err != nil {
			return err
		}
		silence.Stop() // the time that this end takes is not the other's silence
		switch kind, rest := f[0], f[1:]; {
		case kind == endFrame:
			err = &EndedError{cut(string(rest[:min(len(rest), maxReasonBytes)]))}
		case kind == aliveFrame:
		case c.ended.Err() != nil: // closing with anything unread could lose the reason on its way
		case kind == messageFrame:
			err = h.Message(ctx, rest)
		default:
			var opened *Stream
			if opened, err = c.receiveForStream(kind, rest); opened != nil {
				answers.Go(func() { c.answer(ctx, opened, h) })
			}
		}
		if err != nil {
			return err
		}
	}
}

// readFrame takes memory only for what has come, and not for what is announced.
func (c *Conn) readFrame(silence *time.Timer) (f []byte, err error) {
	silence.Reset(silenceLimit)
	kind, r, err := c.ws.Reader(context.Background()) // closing the WebSocket ends a read
	if err != nil {
		return nil, broken(err)
	}
	limit := max(int(c.limitBytes.Load()), 2*pieceBytes)
	for f = make([]byte, 0, 128); err == nil; {
		if len(f) >= largeBytes {
			silence.Stop()
			if err := c.awaitTurn(); err != nil {
				return nil, err
			}
			silence.Reset(silenceLimit)
		}
		if len(f) == cap(f) {
			f = slices.Grow(f, min(3*len(f), limit+2-len(f)))
		}
		var n int
		n, err = r.Read(f[len(f):min(cap(f), len(f)+pieceBytes)])
		if f = f[:len(f)+n]; len(f) > 1+limit {
			return nil, fmt.Errorf("a message is larger than the limit of %d bytes", limit)
		}
		silence.Reset(silenceLimit)
	}
	switch {
	case err != io.EOF: //nolint:errorlint // a wrapped one is the connection's, and not the frame's
		return nil, broken(err)
	case kind != websocket.MessageBinary || len(f) == 0:
		return nil, errMalformed
	}
	return f, nil
}
