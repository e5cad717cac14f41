package webhook

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidings/tidings/internal/subscription"
)

const (
	// Bodies above largeBody wait for memory, before their publications are read. After
	// largeBodyWait the endpoint goes to the back of its lane.
	largeBody, largeBodyWait = 32 << 10, 10 * time.Second

	maxLaneBytes, minLaneBytes, laneMemoryDivisor = 128 << 20, 16 << 20, 32
)

// A bodyMemory is what the large bodies of a lane share. It is safe for concurrent use.
type bodyMemory struct {
	size int64
	// own is one space's, and all is that of the same lane in every space.
	own, all *semaphore.Weighted
}

func (m *bodyMemory) tryAcquire(bytes int64) bool {
	if !m.own.TryAcquire(bytes) {
		return false
	}
	if !m.all.TryAcquire(bytes) {
		m.own.Release(bytes)
		return false
	}
	return true
}

func (m *bodyMemory) acquire(ctx context.Context, bytes int64) bool {
	if m.own.Acquire(ctx, bytes) != nil {
		return false
	}
	if m.all.Acquire(ctx, bytes) != nil {
		m.own.Release(bytes)
		return false
	}
	return true
}

func (m *bodyMemory) release(bytes int64) {
	if bytes > 0 {
		m.all.Release(bytes)
		m.own.Release(bytes)
	}
}

// A room hands out a lane's memory to the deliveries of one grant.
type room struct {
	memory *bodyMemory
	// spare has been acquired for no delivery yet, and lacking is the size of one that was refused.
	spare, lacking int64
}

// admit is a broker.Room.
func (r *room) admit(w *subscription.Webhook, notifications, bytes int) (release func(), ok bool) {
	memory, size := r.memory, min(mostBodyBytes(w, notifications, bytes), r.memory.size)
	if size <= largeBody {
		return nil, true
	}
	if size > r.spare && !memory.tryAcquire(size-r.spare) {
		r.lacking = size
		return nil, false
	}
	r.spare = max(r.spare-size, 0)
	return func() { memory.release(size) }, true
}

// awaitLacking reports whether a delivery was refused, and there is room for it now.
func (r *room) awaitLacking(ctx context.Context) bool {
	wanted := r.lacking
	if r.close(); wanted == 0 {
		return false
	}
	limited, cancel := context.WithTimeout(ctx, largeBodyWait)
	defer cancel()
	if r.memory.acquire(limited, wanted) {
		r.spare = wanted
	}
	return r.spare > 0
}

// close gives back what no delivery has taken.
func (r *room) close() {
	r.memory.release(r.spare)
	r.spare, r.lacking = 0, 0
}

// mostBodyBytes estimates, from above, the body for some notifications of so many bytes in all.
func mostBodyBytes(w *subscription.Webhook, notifications, bytes int) int64 {
	const longestEscape = len("&amp;")
	size, source := int64(bytes), w.Template
	if source == "" {
		return size
	}
	filled := int64(notifications)*int64(len(source)) + int64(strings.Count(source, "{{")*longestEscape)*size
	return max(size, min(filled, maxTemplatedBytes))
}
