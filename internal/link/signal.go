package link

import "sync"

// A signal wakes all who wait for it. The zero signal is ready.
type signal struct {
	mu     sync.Mutex
	raised chan struct{}
}

// next returns a channel that the next raise closes. Take it before looking at what it tells of.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}
