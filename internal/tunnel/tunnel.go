// Package tunnel carries byte streams between the members of a cluster, over
// the authenticated NATS link that they already have. A member listens for a
// service of a space, and any member dials that without knowing who will answer.
//
// A stream delivers its bytes in order, or breaks. Nothing is sent twice.
package tunnel

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// Members of different releases must agree on these subjects.
const (
	// findPrefix, a space and a service make the subject on which listeners give their member's address.
	findPrefix = "tunnel1.find."
	// addressPrefix and a random name make an address. That and a session's id make the subject of its frames.
	addressPrefix = "tunnel1.at."
)

// findTimeout is spent only if every listener is frozen or cut off.
const findTimeout = 2 * time.Second

var (
	// ErrNoListener says that no member in reach offers the service.
	ErrNoListener = errors.New("no member is listening")
	// ErrBroken is in the chain of an error when the other member has died, is silent, or has missed a message.
	ErrBroken = errors.New("the link to the other member broke")
)

// A Network is one member's end of all streams. It is safe for concurrent use,
// and has no timer while it has no stream.
type Network struct {
	nats    *nats.Conn
	address string
	frames  *nats.Subscription
	// finds is shared by all listeners, so that they need no goroutine each.
	finds   chan *nats.Msg
	closing chan struct{}
	// beat is how often a session checks on the other member.
	beat  time.Duration
	spare spare

	// mu may be taken under a session's.
	mu        sync.Mutex
	closed    bool
	listeners map[string]*listener
	// sessions are by id. Those that this member began are also in dialled, by the other's address.
	sessions, dialled map[string]*session
}

// New joins the network. The connection stays the caller's. Narrow streams may be widened by spareBytes in all.
func New(conn *nats.Conn, spareBytes int64) (*Network, error) {
	n := &Network{
		nats: conn, address: addressPrefix + rand.Text(), beat: 500 * time.Millisecond,
		finds: make(chan *nats.Msg, 4096), closing: make(chan struct{}),
		listeners: map[string]*listener{}, sessions: map[string]*session{}, dialled: map[string]*session{},
	}
	n.spare.Store(spareBytes)
	var err error
	if n.frames, err = conn.Subscribe(n.address+".*", n.receive); err != nil {
		return nil, fmt.Errorf("listen for other members: %w", err)
	}
	go n.answerFinds()
	return n, nil
}

// Close breaks all streams, and closes all listeners.
func (n *Network) Close() {
	n.mu.Lock()
	closed, sessions, listeners := n.closed, n.sessions, n.listeners
	n.closed, n.sessions, n.listeners = true, nil, nil
	n.mu.Unlock()
	if closed {
		return
	}
	close(n.closing)
	for _, l := range listeners {
		_ = l.Close() // it cannot fail
	}
	for _, s := range sessions {
		s.mu.Lock()
		s.end("this member is stopping")
		s.mu.Unlock()
	}
	_ = n.frames.Unsubscribe() // it fails only if the connection has closed
}

// An Addr names a service of a space. It is the address of both ends of a stream.
type Addr struct{ Space, Service string }

// Network returns "tunnel".
func (Addr) Network() string { return "tunnel" }

func (a Addr) String() string { return a.Space + "." + a.Service }

// plainName keeps wildcards and separators out of subjects.
var plainName = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

func (a Addr) check() error {
	if !plainName.MatchString(a.Space) || !plainName.MatchString(a.Service) {
		return fmt.Errorf("%.200q does not name a space and a service", a)
	}
	return nil
}

// Dial connects to the listener that answers first, which a dead or frozen one never does.
func (n *Network) Dial(ctx context.Context, space, service string) (*Conn, error) {
	return n.dial(ctx, Addr{space, service}, openFrame)
}

// DialNarrow is Dial for a service with thousands of streams, whose readers may all stop. Such a
// stream holds a few kilobytes at each end, and WindowBytes only if it is busy and there is memory to spare.
func (n *Network) DialNarrow(ctx context.Context, space, service string) (*Conn, error) {
	return n.dial(ctx, Addr{space, service}, openNarrowFrame)
}

func (n *Network) dial(ctx context.Context, to Addr, opening frameKind) (*Conn, error) {
	if err := to.check(); err != nil {
		return nil, err
	}
	finding, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	found, err := n.nats.RequestWithContext(finding, findPrefix+to.String(), nil)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, context.DeadlineExceeded):
		return nil, ErrNoListener
	case err != nil:
		return nil, fmt.Errorf("find a listener: %w", err)
	}
	s := n.sessionTo(string(found.Data))
	if s == nil {
		return nil, fmt.Errorf("%w: this member is stopping", ErrBroken)
	}
	return s.dial(ctx, to, opening)
}

func (n *Network) answerFinds() {
	for {
		select {
		case find := <-n.finds:
			_ = find.Respond([]byte(n.address)) // the dialler takes another, or times out
		case <-n.closing:
			return
		}
	}
}

// sessionTo returns nil after Close.
func (n *Network) sessionTo(address string) *session {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil
	}
	if n.dialled[address] == nil {
		// The two ends have different ids, so that a member can dial itself.
		id := rand.Text()
		n.dialled[address] = n.addSession("d"+id, address+".l"+id, address)
	}
	return n.dialled[address]
}

// receive runs on one goroutine, and never waits for a reader.
func (n *Network) receive(m *nats.Msg) {
	id := strings.TrimPrefix(m.Subject, n.address+".")
	f, valid := parseFrame(m.Data)
	n.mu.Lock()
	s := n.sessions[id]
	if s == nil && valid && f.number == 0 && f.kind.opens() && !n.closed {
		s = n.addSession(id, m.Reply, "")
	}
	n.mu.Unlock()
	if s == nil {
		if valid && f.kind != endFrame {
			_ = n.nats.Publish(m.Reply, frame{kind: endFrame}.encode()) // failing that, silence ends it
		}
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if valid {
		s.receive(f)
	} else {
		s.end("it has gone") // NATS answers with an empty message when nobody is at an address
	}
}

func (n *Network) forget(s *session) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.sessions, s.id)
	delete(n.dialled, s.dialled)
}
