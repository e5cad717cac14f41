package timing

import (
	"context"
	"sync/atomic"
)

// A Bell wakes one goroutine, which then looks for itself what there is to do.
// It keeps one ring for a goroutine that is not waiting yet.
type Bell chan struct{}

// NewBell returns one that has not rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never waits. It does nothing to a nil Bell.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait returns at the next ring, and reports false if ctx has ended.
func (b Bell) Wait(ctx context.Context) bool {
	select {
	case <-b:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// A Signal wakes any number of goroutines. The zero Signal is ready for use.
type Signal struct{ waiting atomic.Pointer[chan struct{}] }

// Next returns a channel that the next Raise closes. Take it before looking at what it tells of.
func (s *Signal) Next() <-chan struct{} {
	for {
		if waiting := s.waiting.Load(); waiting != nil {
			return *waiting
		}
		s.waiting.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

// Raise never waits, and allocates nothing.
func (s *Signal) Raise() {
	if waiting := s.waiting.Swap(nil); waiting != nil {
		close(*waiting)
	}
}
