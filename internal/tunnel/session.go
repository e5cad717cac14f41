package tunnel

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/timing"
)

const (
	// maxFlightBytes bounds what a session has on the link, which is all that
	// Raft's messages can find ahead of them, however many streams there are.
	maxFlightBytes = 512 << 10
	// A member that is silent for lateBeats gets no new work, and after deadBeats
	// is given up. Beats are counted, not timed, so a member that was itself
	// frozen does not blame the others.
	lateBeats, deadBeats = 3, 7
)

// A session carries the streams that one member has dialled to another. NATS
// keeps messages in order but may drop some, so frames are numbered, and a hole
// breaks the session with all its streams. Beats reveal a hole at the end.
type session struct {
	network *Network
	id      string
	// Frames are sent to the subject theirs, and come to ours.
	ours, theirs string
	// dialled is the other's address, if this end began the session.
	dialled string

	// mu also guards the streams.
	mu         sync.Mutex
	err        error
	streams    map[uint64]*Conn
	lastStream uint64
	// waiting holds the frames for which the link has no room yet. Each stream's window bounds its part.
	waiting []frame
	encoded []byte

	sentFrames, receivedFrames uint64
	// Of sentBytes the other end has confirmed some, and of receivedBytes this end has reported some.
	sentBytes, confirmedBytes, receivedBytes, reportedBytes uint64

	timer       *time.Timer
	silentBeats int
}

// addSession needs n.mu.
func (n *Network) addSession(id, theirs, dialled string) *session {
	s := &session{network: n, id: id, ours: n.address + "." + id, theirs: theirs, dialled: dialled, streams: map[uint64]*Conn{}}
	n.sessions[id] = s
	return s
}

func (s *session) dial(ctx context.Context, to Addr, opening frameKind) (*Conn, error) {
	s.mu.Lock()
	if s.err != nil {
		s.mu.Unlock()
		return nil, s.err
	}
	s.lastStream++
	c := s.addStream(s.lastStream, to, opening)
	s.send(frame{kind: opening, stream: c.id, payload: []byte(to.String())})
	s.mu.Unlock()

	select {
	case <-c.writable:
	case <-ctx.Done():
		_ = c.Close() // it cannot fail
		return nil, ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case c.accepted:
		return c, nil
	case s.err != nil:
		return nil, s.err
	default:
		return nil, ErrNoListener
	}
}

// The methods below need s.mu, but for onBeat.

func (s *session) addStream(id uint64, address Addr, opening frameKind) *Conn {
	if s.timer == nil {
		s.timer = time.AfterFunc(s.network.beat, s.onBeat)
	}
	window := WindowBytes
	if opening == openNarrowFrame {
		window = narrowBytes
	}
	c := &Conn{session: s, id: id, address: address, credit: window, window: window, readable: timing.NewBell(), writable: timing.NewBell()}
	s.streams[id] = c
	return c
}

func (s *session) hasRoom() bool { return s.sentBytes-s.confirmedBytes < maxFlightBytes }

// send does not keep the payload.
func (s *session) send(f frame) {
	if len(s.waiting) == 0 && s.hasRoom() {
		s.transmit(f)
		return
	}
	f.payload = bytes.Clone(f.payload)
	s.waiting = append(s.waiting, f)
}

func (s *session) sendWaiting() {
	for len(s.waiting) > 0 && s.hasRoom() {
		f := s.waiting[0]
		s.waiting[0], s.waiting = frame{}, s.waiting[1:]
		s.transmit(f)
	}
}

func (s *session) transmit(f frame) {
	if s.err != nil {
		return
	}
	f.number, f.received = s.sentFrames, s.receivedBytes
	s.sentFrames, s.sentBytes, s.reportedBytes = s.sentFrames+1, s.sentBytes+f.size(), s.receivedBytes
	s.encoded = f.appendTo(s.encoded[:0])
	_ = s.network.nats.PublishRequest(s.theirs, s.ours, s.encoded) // a failure is one more way to lose a frame
}

func (s *session) receive(f frame) {
	switch {
	case s.err != nil:
		return
	case f.kind == endFrame:
		s.end("it ended the session")
		return
	case f.number != s.receivedFrames:
		s.end("a message was lost")
		return
	}
	s.receivedFrames, s.receivedBytes, s.confirmedBytes, s.silentBeats = s.receivedFrames+1, s.receivedBytes+f.size(), f.received, 0
	if f.kind.opens() {
		s.accept(f)
	} else if c := s.streams[f.stream]; c != nil {
		s.deliver(c, f)
	}
	s.sendWaiting()
	if s.receivedBytes-s.reportedBytes >= maxFlightBytes/4 {
		s.transmit(frame{kind: beatFrame})
	}
}

func (s *session) accept(f frame) {
	space, service, _ := bytes.Cut(f.payload, []byte("."))
	c := s.addStream(f.stream, Addr{string(space), string(service)}, f.kind)
	if s.network.enqueue(c) {
		s.send(frame{kind: acceptFrame, stream: c.id})
	} else {
		c.close()
	}
}

func (s *session) deliver(c *Conn, f frame) {
	switch {
	case f.kind == acceptFrame:
		c.accepted = true
		c.writable.Ring()
	case f.kind == dataFrame && c.unread+len(f.payload) <= c.window:
		c.store(f.payload)
	case f.kind == creditFrame && len(f.payload) == 4:
		c.credit += int(binary.BigEndian.Uint32(f.payload))
		c.writable.Ring()
	case f.kind == closeFrame:
		c.stop(io.EOF)
	default:
		s.end("it broke the protocol")
	}
}

func (s *session) onBeat() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.silentBeats++; {
	case s.err != nil:
	case s.silentBeats >= deadBeats:
		s.end("it does not answer")
	case s.dialled != "" && len(s.streams) == 0 && len(s.waiting) == 0:
		s.end("the session was idle")
	default:
		s.transmit(frame{kind: beatFrame})
		s.timer.Reset(s.network.beat)
	}
}

func (s *session) end(reason string) {
	if s.err != nil {
		return
	}
	s.transmit(frame{kind: endFrame})
	s.err, s.waiting = fmt.Errorf("%w: %s", ErrBroken, reason), nil
	for _, c := range s.streams {
		c.stop(s.err)
	}
	if s.timer != nil {
		s.timer.Stop()
	}
	s.network.forget(s)
}
