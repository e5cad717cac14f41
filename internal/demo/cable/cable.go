// Package cable is a TCP proxy on loopback that can be cut, to show and to test what an outage does.
package cable

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
)

// A Cable leads to one server, and must be closed.
type Cable struct {
	listener net.Listener
	target   url.URL
	running  sync.WaitGroup
	// out and back count the bytes to and from the server.
	out, back tally

	mu    sync.Mutex
	cut   bool
	conns map[net.Conn]bool
}

// To lays a cable to the server of a base URL.
func To(baseURL string) (*Cable, error) {
	target, err := url.Parse(baseURL)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for a cable: %w", err)
	}
	c := &Cable{listener: listener, target: *target, conns: map[net.Conn]bool{}}
	c.running.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			c.running.Go(func() { c.carry(near) })
		}
	})
	return c, nil
}

// URL is the base URL, by way of the cable.
func (c *Cable) URL() string {
	through := c.target
	through.Host = c.listener.Addr().String()
	return through.String()
}

// Carried returns how many bytes have gone to the server, and come back, over all connections.
func (c *Cable) Carried() (out, back int64) { return c.out.Load(), c.back.Load() }

type tally struct{ atomic.Int64 }

func (t *tally) Write(data []byte) (int, error) {
	t.Add(int64(len(data)))
	return len(data), nil
}

// Cut breaks every connection, and each new one until Mend.
func (c *Cable) Cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = true
	for conn := range c.conns {
		conn.Close()
	}
}

// Mend lets new connections through.
func (c *Cable) Mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = false
}

// Close cuts the cable for good.
func (c *Cable) Close() {
	c.listener.Close()
	c.Cut()
	c.running.Wait()
}

func (c *Cable) carry(near net.Conn) {
	defer c.drop(near)
	if !c.hold(near) {
		return
	}
	far, err := net.Dial("tcp", c.target.Host)
	if err != nil {
		return
	}
	defer c.drop(far)
	if !c.hold(far) {
		return
	}
	c.running.Go(func() {
		_, _ = io.Copy(near, io.TeeReader(far, &c.back)) // however it ends, the connection is over
		near.Close()
	})
	_, _ = io.Copy(far, io.TeeReader(near, &c.out))
}

func (c *Cable) hold(conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns[conn] = true
	return !c.cut
}

func (c *Cable) drop(conn net.Conn) {
	conn.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.conns, conn)
}
