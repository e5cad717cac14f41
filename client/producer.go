package client

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"time"
)

// A producer is a name under which a client counts its publish requests, so
// that the broker needs to remember only the latest to recognise a retry.
//
// It serves one call at a time, and is then reused, even if that call gave up.
// Should the abandoned request still reach the broker, it is either stored
// before the next one or refused for its lower number; it is never stored twice.
// The count is in the journal, so a retry may go to any server.
type producer struct {
	id       string
	sequence uint64
}

// A producerPool holds as many producers as the client has had calls at once.
type producerPool struct {
	mu   sync.Mutex
	idle []*producer
}

// next returns a producer with its sequence number moved on.
func (pool *producerPool) next() *producer {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	last := len(pool.idle) - 1
	if last < 0 {
		return &producer{id: rand.Text(), sequence: 1}
	}
	p := pool.idle[last]
	pool.idle = pool.idle[:last]
	p.sequence++
	return p
}

func (pool *producerPool) put(p *producer) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.idle = append(pool.idle, p)
}

// The broker is asked again this long after an answer, since it may have been
// upgraded or put back, and this long after a failure.
const (
	supportLifetime      = time.Minute
	supportRetryInterval = time.Second
)

// producerSupport remembers whether the broker knows producers. One that does
// not would ignore their headers, and store a retry a second time.
type producerSupport struct {
	// turn is a lock that a caller can stop waiting for. It guards the other fields.
	turn    chan struct{}
	offered bool
	expires time.Time
}

// offersProducers fails only if there is no point in trying to publish.
func (c *Client) offersProducers(ctx context.Context) (bool, error) {
	s := &c.producerSupport
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if time.Now().Before(s.expires) {
		return s.offered, nil
	}
	var offered Capabilities
	err := c.call(ctx, request{method: http.MethodGet, path: capabilitiesPath, retry: always, oneRound: true}, nil, &offered)
	if err == nil {
		s.offered, s.expires = offered.Limits["producers"] > 0, time.Now().Add(supportLifetime)
		return s.offered, nil
	}
	if ctx.Err() != nil {
		return false, err
	}
	// A key works with every broker, and the publish itself waits for one that is away.
	s.offered, s.expires = false, time.Now().Add(supportRetryInterval)
	if errors.Is(err, ErrUnreachable) && !c.reached.Load() {
		return false, err
	}
	return false, nil
}
