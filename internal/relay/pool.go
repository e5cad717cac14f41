package relay

import (
	"bufio"
	"slices"
	"sync"
	"time"
)

const (
	// Idle connections count towards their holders' limits.
	maxIdlePerSpace, maxIdle = 128, 1024
	// A connection is closed after one to two of these, well before its holder would close it.
	sweepEvery = 20 * time.Second
)

// A conn carries one request at a time.
type conn struct {
	Stream
	reader *bufio.Reader
	// swept is set if a sweep has seen it idle.
	swept bool
}

func newConn(s Stream) *conn { return &conn{Stream: s, reader: bufio.NewReader(s)} }

func (c *conn) close() { _ = c.Close() } // nothing is left to lose

// A pool keeps idle connections by space. It has a timer only while it has any.
type pool struct {
	mu      sync.Mutex
	bySpace map[string][]*conn
	count   int
	sweeper *time.Timer
	closed  bool
}

// take returns nil if there is none.
func (p *pool) take(space string) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for idle := p.bySpace[space]; len(idle) > 0; {
		c := idle[len(idle)-1]
		idle = slices.Delete(idle, len(idle)-1, len(idle))
		p.bySpace[space], p.count = idle, p.count-1
		if c.Ready() {
			return c
		}
		c.close()
	}
	return nil
}

func (p *pool) put(space string, c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.count >= maxIdle || len(p.bySpace[space]) >= maxIdlePerSpace {
		c.close()
		return
	}
	if p.sweeper == nil {
		p.bySpace, p.sweeper = map[string][]*conn{}, time.AfterFunc(sweepEvery, p.sweep)
	}
	c.swept = false
	p.bySpace[space], p.count = append(p.bySpace[space], c), p.count+1
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for space := range p.bySpace {
		p.closeIf(space, func(c *conn) bool { return c.swept })
		for _, c := range p.bySpace[space] {
			c.swept = true
		}
	}
	if p.count > 0 {
		p.sweeper.Reset(sweepEvery)
	} else {
		p.sweeper = nil
	}
}

// drop makes the next request for a space look for a holder afresh.
func (p *pool) drop(space string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeIf(space, func(*conn) bool { return true })
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for space := range p.bySpace {
		p.closeIf(space, func(*conn) bool { return true })
	}
}

func (p *pool) closeIf(space string, unwanted func(*conn) bool) {
	kept := slices.DeleteFunc(p.bySpace[space], func(c *conn) bool {
		if !unwanted(c) {
			return false
		}
		c.close()
		p.count--
		return true
	})
	if len(kept) == 0 {
		delete(p.bySpace, space)
	} else {
		p.bySpace[space] = kept
	}
}
