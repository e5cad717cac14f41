package limit

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// strangerTime is how long a stranger may take over a whole body. GitHub gives
	// up on a webhook after as long.
	strangerTime = 10 * time.Second
	// crowdedTime is how long it may take while another waits for its room.
	crowdedTime = 250 * time.Millisecond
)

// A pool is a number of bytes that requests' bodies share.
type pool struct {
	*semaphore.Weighted
	size int64
}

func newPool(size int64) pool { return pool{semaphore.NewWeighted(size), size} }

// AsStranger is for a request whose sender cannot be known until its body has
// been read. Such bodies share a pool of their own, count only as they arrive,
// and have little time, so they cannot hold up a client that has a token.
func AsStranger(ctx context.Context) {
	if c := connOf(ctx); c != nil {
		c.release()
		c.body.stranger = true
	}
}

func (c *conn) pool() pool {
	if c.body.stranger {
		return c.server.strangers
	}
	return c.server.bodies
}

// arrivals are the strangers that hold room for a body which is still coming.
type arrivals struct {
	mu    sync.Mutex
	since map[*conn]time.Time
}

func (a *arrivals) add(c *conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.since == nil {
		a.since = map[*conn]time.Time{}
	}
	a.since[c] = time.Now()
}

func (a *arrivals) remove(c *conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.since, c)
}

// hurry shortens the time of all but c, so that a few stalled bodies cannot keep a real sender out.
func (a *arrivals) hurry(c *conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for other, since := range a.since {
		if other != c {
			_ = other.SetReadDeadline(since.Add(crowdedTime)) // a closed connection fails the read
			delete(a.since, other)
		}
	}
}
