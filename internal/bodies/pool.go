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
	mu         sync.Mutex
	byPosition map[uint64]*pooled
	// A body that is both held and queued counts in both.
	heldBytes, queuedBytes atomic.Int64
}

type pooled struct {
	Body
	holds, queues int32
}

// pooledBytes is what the pool itself spends on a body.
const pooledBytes = 80

// NewPool returns an empty pool.
func NewPool() *Pool { return &Pool{byPosition: map[uint64]*pooled{}} }

// HeldBytes returns the memory of all that patterns hold.
func (p *Pool) HeldBytes() int64 { return p.heldBytes.Load() }

// QueuedBytes returns the memory of the bodies in queues.
func (p *Pool) QueuedBytes() int64 { return p.queuedBytes.Load() }

// Share returns the pool's copy of a publication, or else a new one.
func (p *Pool) Share(e *publication.Event) Body {
	if p != nil {
		p.mu.Lock()
		found := p.byPosition[e.Position]
		p.mu.Unlock()
		if found != nil {
			return found.Body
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
	found := p.byPosition[position]
	if found == nil {
		found = &pooled{Body: b}
		p.byPosition[position] = found
	}
	if found.holds++; found.holds == 1 {
		overheadBytes += found.size()
	}
	p.mu.Unlock()
	p.heldBytes.Add(overheadBytes)
}

// Release undoes Hold.
func (p *Pool) Release(position uint64, overheadBytes int64) {
	if p == nil {
		return
	}
	p.mu.Lock()
	found := p.byPosition[position]
	if found.holds--; found.holds == 0 {
		overheadBytes += found.size()
		p.forgetIfUnused(position, found)
	}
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
	for i := range events {
		e := &events[i]
		found := p.byPosition[e.Position]
		if found == nil {
			if found = (&pooled{Body: Body{e.Data, uint32(len(e.Data))}}); len(e.Origin) > 0 {
				found.Body = Copy(e)
			}
			p.byPosition[e.Position] = found
		}
		if found.queues++; found.queues == 1 {
			p.queuedBytes.Add(found.size())
		}
		e.Data, e.Origin = found.Split()
	}
}

// Dequeue undoes Queue.
func (p *Pool) Dequeue(events []publication.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range events {
		found := p.byPosition[events[i].Position]
		if found.queues--; found.queues == 0 {
			p.queuedBytes.Add(-found.size())
			p.forgetIfUnused(events[i].Position, found)
		}
	}
}

func (p *Pool) forgetIfUnused(position uint64, b *pooled) {
	if b.holds == 0 && b.queues == 0 {
		delete(p.byPosition, position)
	}
}

func (b *pooled) size() int64 { return int64(len(b.Bytes)) + pooledBytes }
