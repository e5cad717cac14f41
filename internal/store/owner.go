package store

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/timing"
)

// An owner is the user whose service runs on a folder.
type owner struct{ user, group int }

// keepOwner matters when root opens another user's folder. The server makes its
// files private, so that user could not start on them. They are handed over at
// once, again every second in case this process is killed, and by stop.
func keepOwner(dir string, logger *slog.Logger) (stop func()) {
	o, found := otherOwner(dir)
	if !found {
		return func() {}
	}
	var warning sync.Once
	handOver := func() {
		if err := o.handOver(dir); err != nil {
			warning.Do(func() {
				logger.Warn("root's files stay in a data folder of another user's", "user", o.user, "error", err)
			})
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for wait := time.Duration(0); timing.Pause(ctx, wait); {
			began := time.Now()
			handOver()
			wait = max(time.Second, 50*time.Since(began)) // a large folder takes a small share of a core
		}
		handOver()
	})
	return func() {
		cancel()
		running.Wait()
	}
}
