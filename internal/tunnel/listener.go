package tunnel

import (
	"fmt"
	"net"

	"github.com/nats-io/nats.go"

	"github.com/tidings/tidings/internal/timing"
)

// maxBacklog bounds the streams that wait for one listener's Accept.
const maxBacklog = 4096

type listener struct {
	network *Network
	address Addr
	finds   *nats.Subscription
	changed timing.Bell

	// The network's lock guards these.
	backlog []*Conn
	closed  bool
}

// Listen offers a service of a space to all members. Several members may offer
// the same. Closing the listener leaves the streams that it has accepted open.
func (n *Network) Listen(space, service string) (net.Listener, error) {
	l := &listener{network: n, address: Addr{space, service}, changed: timing.NewBell()}
	err := l.address.check()
	if err != nil {
		return nil, err
	}
	name := l.address.String()
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
		return nil, net.ErrClosed
	case n.listeners[name] != nil:
		return nil, fmt.Errorf("this member listens for %s already", name)
	}
	if l.finds, err = n.nats.ChanSubscribe(findPrefix+name, n.finds); err != nil {
		return nil, fmt.Errorf("listen for %s: %w", name, err)
	}
	n.listeners[name] = l
	return l, nil
}

// enqueue reports whether a listener will take the stream.
func (n *Network) enqueue(c *Conn) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[c.address.String()]
	if l == nil || len(l.backlog) >= maxBacklog {
		return false
	}
	l.backlog = append(l.backlog, c)
	l.changed.Ring()
	return true
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		l.network.mu.Lock()
		var c *Conn
		if len(l.backlog) > 0 {
			c, l.backlog[0], l.backlog = l.backlog[0], nil, l.backlog[1:]
		}
		closed := l.closed
		if closed || len(l.backlog) > 0 {
			l.changed.Ring() // for any other caller
		}
		l.network.mu.Unlock()
		switch {
		case c != nil:
			return c, nil
		case closed:
			return nil, net.ErrClosed
		}
		<-l.changed
	}
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	backlog := l.backlog
	if !l.closed {
		delete(l.network.listeners, l.address.String())
	}
	l.closed, l.backlog = true, nil
	l.network.mu.Unlock()
	l.changed.Ring()
	_ = l.finds.Unsubscribe() // it fails only if that is done, or the connection has closed
	for _, c := range backlog {
		_ = c.Close() // it cannot fail
	}
	return nil
}

func (l *listener) Addr() net.Addr { return l.address }
