package socket

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/tidings/tidings/internal/timing"
)

const (
	// MaxStreams is how many streams one end may have open.
	MaxStreams = 16
	// windowBytes is how far a stream's writer may be ahead of its reader. So a slow reader holds up nothing else.
	windowBytes = 256 << 10
)

// ErrBusy refuses a stream beyond MaxStreams.
var ErrBusy = fmt.Errorf("the link has its limit of %d queries under way", MaxStreams)

// A Stream carries bytes both ways. One goroutine may read it while another writes, and any may close it.
type Stream struct {
	conn               *Conn
	number             uint64
	readable, writable timing.Bell
	// over is closed once either end has closed the stream.
	over chan struct{}

	// The connection's lock guards the rest.
	unread bytes.Buffer
	// room is what may still be written, and owed what has been read and not yet reported.
	room, owed int
	closedHere bool
}

// Open starts a stream. If the other end has no room for it, it closes it unanswered.
func (c *Conn) Open() (*Stream, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.ended.Err() != nil:
		return nil, context.Cause(c.ended)
	case c.asking == MaxStreams:
		return nil, ErrBusy
	}
	s := c.addStream(c.nextStream)
	c.nextStream += 2
	c.asking++
	c.enqueueLocked(streamFrame(openFrame, s.number, nil))
	return s, nil
}

func streamFrame(kind byte, number uint64, payload []byte) frame {
	return frame{binary.AppendUvarint([]byte{kind}, number), payload}
}

func (c *Conn) addStream(number uint64) *Stream {
	s := &Stream{
		conn: c, number: number, room: windowBytes,
		readable: timing.NewBell(), writable: timing.NewBell(), over: make(chan struct{}),
	}
	c.streams[number] = s
	return s
}

func (c *Conn) isOwn(number uint64) bool { return number%2 == c.nextStream%2 }

func (c *Conn) removeStream(s *Stream) {
	delete(c.streams, s.number)
	close(s.over)
	if c.isOwn(s.number) {
		c.asking--
	}
}

// receiveForStream returns the stream that the frame opens, if any.
func (c *Conn) receiveForStream(kind byte, rest []byte) (opened *Stream, err error) {
	number, size := binary.Uvarint(rest)
	if size <= 0 || kind < openFrame || kind > closeFrame {
		return nil, errMalformed
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s, payload := c.streams[number], rest[size:]
	switch {
	case kind == openFrame && (s != nil || c.isOwn(number)):
		return nil, errMalformed
	case kind == openFrame && c.answering >= 2*MaxStreams: // the answers to closed streams take a moment to stop
		c.enqueueLocked(streamFrame(closeFrame, number, nil))
	case kind == openFrame:
		c.answering++
		return c.addStream(number), nil
	case s == nil: // it crossed with this end's close
	case kind == closeFrame:
		c.removeStream(s)
	case kind == dataFrame:
		if s.unread.Len()+s.owed+len(payload) > windowBytes {
			return nil, errMalformed
		}
		s.unread.Write(payload)
		s.readable.Ring()
	default:
		credit, size := binary.Uvarint(payload)
		if size <= 0 || credit > uint64(windowBytes-s.room) {
			return nil, errMalformed
		}
		s.room += int(credit)
		s.writable.Ring()
	}
	return nil, nil
}

func (c *Conn) answer(ctx context.Context, s *Stream, h Handler) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-s.over:
		case <-ctx.Done():
		}
	}()
	h.Stream(ctx, s)
	_ = s.Close() // it cannot fail
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answering--
}

// await gives up the lock until something may have changed.
func (s *Stream) await(bell timing.Bell) {
	s.conn.mu.Unlock()
	defer s.conn.mu.Lock()
	select {
	case <-bell:
	case <-s.over:
	case <-s.conn.ended.Done():
	}
}

// Read returns io.EOF only after all that the other end wrote before it closed the stream.
func (s *Stream) Read(p []byte) (int, error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; ; s.await(s.readable) {
		switch open := c.streams[s.number] == s; {
		case s.closedHere:
			return 0, net.ErrClosed
		case s.unread.Len() > 0:
			n, err := s.unread.Read(p)
			if s.owed += n; open && s.owed >= windowBytes/4 {
				c.enqueueLocked(streamFrame(creditFrame, s.number, binary.AppendUvarint(nil, uint64(s.owed))))
				s.owed = 0
			}
			return n, err
		case !open:
			return 0, io.EOF
		case c.ended.Err() != nil:
			return 0, context.Cause(c.ended)
		}
	}
}

// Write waits while the other end has a window of bytes unread.
func (s *Stream) Write(p []byte) (written int, err error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for written < len(p) {
		switch n := min(len(p)-written, s.room, pieceBytes); {
		case c.streams[s.number] != s:
			return written, io.ErrClosedPipe
		case c.ended.Err() != nil:
			return written, context.Cause(c.ended)
		case n == 0:
			s.await(s.writable)
		default:
			c.enqueueLocked(streamFrame(dataFrame, s.number, bytes.Clone(p[written:written+n])))
			s.room -= n
			written += n
		}
	}
	return written, nil
}

// Close ends the stream both ways. What was written still arrives.
func (s *Stream) Close() error {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.closedHere = true; c.streams[s.number] == s {
		c.removeStream(s)
		c.enqueueLocked(streamFrame(closeFrame, s.number, nil))
	}
	return nil
}
