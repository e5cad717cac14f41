//go:build linux

package faults

import (
	"net"
	"sync"
	"testing"
)

type linkState int

const (
	up linkState = iota
	// A refusing link closes its connections, and a silent one holds their bytes.
	refusing
	silent
)

// A proxy carries the connections that one node makes to another.
type proxy struct {
	address string

	mu      sync.Mutex
	changed *sync.Cond
	state   linkState
	open    map[net.Conn]bool
}

func newProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{address: listener.Addr().String(), open: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	t.Cleanup(func() {
		listener.Close()
		p.set(refusing)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			go p.carry(near, far)
			go p.carry(far, near)
		}
	}()
	return p
}

func (p *proxy) set(state linkState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state = state; state == refusing {
		for conn := range p.open {
			conn.Close()
		}
	}
	p.changed.Broadcast()
}

func (p *proxy) carry(from, to net.Conn) {
	p.mu.Lock()
	p.open[from] = true
	p.mu.Unlock()
	for buffer := make([]byte, 64<<10); ; {
		count, err := from.Read(buffer)
		if !p.passes() || err != nil {
			break
		}
		if _, err := to.Write(buffer[:count]); err != nil {
			break
		}
	}
	from.Close()
	to.Close()
	p.mu.Lock()
	delete(p.open, from)
	p.mu.Unlock()
}

// passes waits out a silence.
func (p *proxy) passes() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.state == silent {
		p.changed.Wait()
	}
	return p.state == up
}
