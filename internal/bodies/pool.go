// Package bodies keeps one copy of each publication that patterns hold or that
// waits in a queue, however many subscriptions refer to it, and counts the bytes.
package bodies

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tidings/tidings/internal/prefetch"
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
	prefetch.Successor(unsafe.SliceData(bytes), len(bytes))
	return copyInto(bytes, e)
}

// copyInto is given bytes of just the body's size.
func copyInto(bytes []byte, e *publication.Event) Body {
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
	mu sync.Mutex
	// A page is in recent, at its number modulo the length, until a newer one needs
	// that place and moves it to older. Most come and go without touching the map.
	recent [recentPages]*page
	older  map[uint64]*page
	// spare holds emptied pages, for reuse.
	spare []*page
	// newest is the greatest position that it has had.
	newest atomic.Uint64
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
	recentPages   = 4096
	maxSparePages = 256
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
func NewPool() *Pool { return &Pool{older: map[uint64]*page{}} }

// HeldBytes returns the memory of all that patterns hold.
func (p *Pool) HeldBytes() int64 { return p.heldBytes.Load() }

// QueuedBytes returns the memory of the bodies in queues.
func (p *Pool) QueuedBytes() int64 { return p.queuedBytes.Load() }

// Share returns the pool's copy of a publication, or else a new one.
func (p *Pool) Share(e *publication.Event) Body {
	if p != nil && e.Position <= p.newest.Load() {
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
	number := position / pagePositions
	if pg := p.recent[number%recentPages]; pg != nil && pg.number == number {
		return pg
	}
	if number > p.newest.Load()/pagePositions {
		return nil
	}
	return p.older[number]
}

func (p *Pool) addPage(number uint64) (pg *page) {
	if last := len(p.spare) - 1; last >= 0 {
		pg, p.spare[last], p.spare = p.spare[last], nil, p.spare[:last]
	} else {
		pg = new(page)
	}
	place := &p.recent[number%recentPages]
	if *place != nil {
		p.older[(*place).number] = *place
	}
	pg.number, *place = number, pg
	return pg
}

// removePage is for one that is empty.
func (p *Pool) removePage(pg *page) {
	if place := &p.recent[pg.number%recentPages]; *place == pg {
		*place = nil
	} else {
		delete(p.older, pg.number)
	}
	if len(p.spare) < maxSparePages {
		p.spare = append(p.spare, pg)
	}
}

// add counts a use, and returns the pool's body and the bytes that this kind of use has gained.
func (p *Pool) add(kind use, position uint64, ifNew func() Body) (_ Body, grown int64) {
	pg, i := p.find(position), position%pagePositions
	if pg == nil {
		pg = p.addPage(position / pagePositions)
	}
	if position > p.newest.Load() {
		p.newest.Store(position)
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
		p.removePage(pg)
	}
	return shrunk
}
