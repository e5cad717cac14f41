// Package timing holds the ways in which goroutines wait: for a span, or to be woken.
package timing

import (
	"context"
	"time"
)

// Pause waits for a span, and reports false if ctx ended first.
func Pause(ctx context.Context, span time.Duration) bool {
	timer := time.NewTimer(span)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
