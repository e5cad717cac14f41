// Package bodies keeps one copy of each publication that patterns hold or that
// waits in a queue, however many subscriptions refer to it, and counts the bytes.
package bodies

import (
	"sync"
	"sync/atomic"

	"github.com/tidings/tidings/internal/publication"
)

// A Body is a publication's data followed by its origin. It never changes.
type Body struct {
	Bytes    []byte
	DataSize uint32
}

// Copy returns a body that shares no memory with e.
func Copy(e *publication.Event) Body {
	bytes := make([]byte, len(e.Data)+len(e.Origin))
	copy(bytes[copy(bytes, e.Data):], e.Origin)
	return Body{bytes, uint32(len(e.Data))}
}

// Split returns the two parts. A missing origin is nil.
func (b Body) Split() (data, origin []byte) {
	if data = b.Bytes[:b.DataSize:b.DataSize]; len(b.Bytes) > len(data) {
		origin = b.Bytes[b.DataSize:]
	}
	return data, origin
}

// A Pool finds bodies by position. It is safe for concurrent use. A nil Pool
// shares and counts nothing.
type Pool struct {
	mu    sync.Mutex
	pages map[uint64]*page
	// last is the page used last. Work on a stream stays near one position for a while.
	last *page
	// A body that is both held and queued counts in both.
	heldBytes, queuedBytes atomic.Int64
}

// A page has the bodies of some consecutive positions, so that neighbours share
// a look-up and an allocation.
type page struct {
	number uint64
	bodies [pagePositions]Body
	// uses counts each kind of use of each body.
	uses [kindsOfUse][pagePositions]int32
}

const (
	pagePositions = 4
	// pooledBytes is a body's part of a page that is half full.
	pooledBytes = 100
)

// A use is a reason to keep a body.
type use int

const (
	held use = iota
	queued
	kindsOfUse
)

// NewPool returns an empty pool.
func NewPool() *Pool { return &Pool{pages: map[uint64]*page{}} }

// HeldBytes returns the memory of all that patterns hold.
func (p *Pool) HeldBytes() int64 { return p.heldBytes.Load() }

// QueuedBytes returns the memory of the bodies in queues.
func (p *Pool) QueuedBytes() int64 { return p.queuedBytes.Load() }

// Share returns the pool's copy of a publication, or else a new one.
func (p *Pool) Share(e *publication.Event) Body {
	if p != nil {
		p.mu.Lock()
		var found Body
		if pg := p.find(e.Position); pg != nil {
			found = pg.bodies[e.Position%pagePositions]
		}
		if p.mu.Unlock(); found.Bytes != nil {
			return found
		}
	}
	return Copy(e)
}

// Hold keeps a body in the pool until Release, for a holder that spends
// overheadBytes on it.
func (p *Pool) Hold(position uint64, b Body, overheadBytes int64) {
	if p == nil {
		return
	}
	p.mu.Lock()
	_, grown := p.add(held, position, func() Body { return b })
	overheadBytes += grown
	p.mu.Unlock()
	p.heldBytes.Add(overheadBytes)
}

// Release undoes Hold.
func (p *Pool) Release(position uint64, overheadBytes int64) {
	if p == nil {
		return
	}
	p.mu.Lock()
	overheadBytes += p.remove(held, position)
	p.mu.Unlock()
	p.heldBytes.Add(-overheadBytes)
}

// Charge counts memory that a pattern keeps for something other than a
// publication. A negative amount gives it back.
func (p *Pool) Charge(bytes int64) {
	if p != nil {
		p.heldBytes.Add(bytes)
	}
}

// Queue points events at the pool's copies, which stay until Dequeue. Their
// bytes must never change, as the pool may adopt them.
func (p *Pool) Queue(events []publication.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var total int64
	for i := range events {
		e := &events[i]
		body, grown := p.add(queued, e.Position, func() Body {
			if len(e.Origin) > 0 {
				return Copy(e)
			}
			return Body{e.Data, uint32(len(e.Data))}
		})
		e.Data, e.Origin = body.Split()
		total += grown
	}
	p.queuedBytes.Add(total)
}

// Dequeue undoes Queue.
func (p *Pool) Dequeue(events []publication.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var total int64
	for i := range events {
		total += p.remove(queued, events[i].Position)
	}
	p.queuedBytes.Add(-total)
}

func (p *Pool) find(position uint64) *page {
	if p.last == nil || p.last.number != position/pagePositions {
		p.last = p.pages[position/pagePositions]
	}
	return p.last
}

// add counts a use, and returns the pool's body and the bytes that this kind of use has gained.
func (p *Pool) add(kind use, position uint64, ifNew func() Body) (_ Body, grown int64) {
	pg, i := p.find(position), position%pagePositions
	if pg == nil {
		pg = &page{number: position / pagePositions}
		p.pages[pg.number], p.last = pg, pg
	}
	if pg.bodies[i].Bytes == nil {
		pg.bodies[i] = ifNew()
	}
	u := &pg.uses[kind]
	if u[i]++; u[i] == 1 {
		grown = int64(len(pg.bodies[i].Bytes)) + pooledBytes
	}
	return pg.bodies[i], grown
}

// remove undoes add, and returns the bytes lost.
func (p *Pool) remove(kind use, position uint64) (shrunk int64) {
	pg, i := p.find(position), position%pagePositions
	u := &pg.uses[kind]
	if u[i]--; u[i] > 0 {
		return 0
	}
	shrunk = int64(len(pg.bodies[i].Bytes)) + pooledBytes
	if pg.uses[held][i]+pg.uses[queued][i] == 0 {
		pg.bodies[i] = Body{}
	}
	if pg.uses == [kindsOfUse][pagePositions]int32{} {
		delete(p.pages, pg.number)
		p.last = nil
	}
	return shrunk
}
