package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/timing"
)

const healthInterval = 250 * time.Millisecond

func errCannotWrite(reason error) error {
	return fmt.Errorf("the store cannot write, and must be restarted once it can: %w", reason)
}

// Working ends, with Err as its cause, when the store can no longer write.
func (s *Store) Working() context.Context { return s.working }

// Err returns why the store can no longer write, or nil. It is cheap.
func (s *Store) Err() error {
	if s.working.Err() == nil && !s.server.JetStreamEnabled() {
		s.fail(errCannotWrite(errors.New("JetStream has shut down")))
	}
	return context.Cause(s.working)
}

func (s *Store) watchHealth(ctx context.Context) {
	for timing.Pause(ctx, healthInterval) && s.Err() == nil {
		continue
	}
}
