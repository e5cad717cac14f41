package sitequery

import (
	"context"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// A query has one stream open at a time, so a space's own cannot use all of a link's.
	maxQueries, maxQueriesEach = 8, 4
	slotPatience               = 10 * time.Second
)

// slots counts the running queries of a space, by their token's name.
type slots struct {
	mu      sync.Mutex
	running map[string]int
	total   int
	// freed is raised when a query ends.
	freed timing.Signal
}

func (s *slots) acquire(ctx context.Context, token string) error {
	patience := time.NewTimer(slotPatience)
	defer patience.Stop()
	for freed := s.tryAcquire(token); freed != nil; freed = s.tryAcquire(token) {
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-patience.C:
			return problem.New(problem.LimitReached, "a space runs %d queries of all sites at once, and %d for one token; let one finish", maxQueries, maxQueriesEach)
		}
	}
	return nil
}

// tryAcquire returns nil if it has, and otherwise what to wait for.
func (s *slots) tryAcquire(token string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.total >= maxQueries || s.running[token] >= maxQueriesEach {
		return s.freed.Next()
	}
	if s.running == nil {
		s.running = map[string]int{}
	}
	s.running[token]++
	s.total++
	return nil
}

func (s *slots) release(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total--
	if s.running[token]--; s.running[token] == 0 {
		delete(s.running, token)
	}
	s.freed.Raise()
}
