package broker

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// The memory limit is divided like this, in sixteenths:
//
//	4  publications that patterns hold, bounded by their allowances
//	2  queued notifications, bounded by the state
//	6  everything else that is live, bounded here
//	1  more for idempotency keys and producers alone, so that a client that
//	   fills the broker with subscriptions does not stop the publishers
//	3  garbage
const (
	generalSixteenths    = 6
	publishingSixteenths = 7
)

// About what each thing takes in memory, besides its texts.
const (
	subscriptionBytes = 600
	watchBytes        = 4 << 10
	resourceBytes     = 128
	requestIDBytes    = 192
	redrivenBytes     = 64
)

// A growth is what a command would add to the state.
type growth struct {
	memoryBytes, diskBytes int
	forPublishing          bool
}

// reserve is the one check of every command that makes the state larger.
// Commands that make it smaller must not call it: they are the way out.
func (b *Broker) reserve(g growth) error {
	if g.memoryBytes > 0 && b.options.MemoryBytes > 0 {
		if err := b.reserveMemory(g); err != nil {
			return err
		}
	}
	if g.diskBytes > 0 {
		return b.reserveDisk(g.diskBytes)
	}
	return nil
}

func (b *Broker) reserveMemory(g growth) error {
	limit, heap := b.options.MemoryBytes, &b.room.heap
	ceiling := limit / 16 * generalSixteenths
	if g.forPublishing {
		ceiling = limit / 16 * publishingSixteenths
	}
	if heap.promise(int64(g.memoryBytes), ceiling) {
		return nil
	}
	// Only now is it worth the lock to learn how much of the heap has shares of its own.
	b.locked(func(s *state.State) { ceiling += bytesWithOwnShare(s.Stats()) })
	if heap.promise(int64(g.memoryBytes), ceiling) {
		return nil
	}
	heap.collectSoon()
	return problem.New(problem.LimitReached,
		"the broker is too near its memory limit of %d MiB to keep this; delete subscriptions, or give it more memory", limit>>20)
}

func bytesWithOwnShare(stats state.Stats) int64 { return int64(stats.QueuedBytes) }

// specBytes returns the size of a subscription's texts.
func specBytes(s *subscription.Spec) int {
	size := len(s.Filter.Text) + len(s.Filter.Guard) + len(s.Consumer.Inbox) + len(s.Policy.Details)
	if hook := s.Consumer.Webhook; hook != nil {
		size += len(hook.URL) + len(hook.Secret) + len(hook.Reference)
	}
	return size
}

// compiledBytes estimates a filter's parsed form, and its part of the index.
func compiledBytes(f *subscription.Filter) int { return len(f.Text) + len(f.Guard) }

const heapSampleAge = 10 * time.Millisecond

// A heapGauge estimates the live heap. The runtime measures that only when it
// collects, so what has been promised since then is added to its figure.
type heapGauge struct {
	mu sync.Mutex
	// samples holds the live bytes, and the number of collections.
	samples       [2]metrics.Sample
	sampled       time.Time
	collections   uint64
	promisedBytes int64
	// collecting is set from the start of a forced collection until another may start.
	collecting bool
}

// promise counts more bytes, unless they would take the heap past a ceiling.
func (h *heapGauge) promise(bytes, ceilingBytes int64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.sampled) > heapSampleAge {
		h.samples[0].Name, h.samples[1].Name, h.sampled = "/gc/heap/live:bytes", "/gc/cycles/total:gc-cycles", time.Now()
		metrics.Read(h.samples[:])
		if collections := h.samples[1].Value.Uint64(); collections != h.collections {
			h.collections, h.promisedBytes = collections, 0
		}
	}
	if int64(h.samples[0].Value.Uint64())+h.promisedBytes+bytes > ceilingBytes {
		return false
	}
	h.promisedBytes += bytes
	return true
}

// collectSoon brings the estimate up to date for a client's next try. An idle
// broker would otherwise go on refusing for minutes after memory was freed.
// These collections take at most a tenth of the time.
func (h *heapGauge) collectSoon() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.collecting {
		return
	}
	h.collecting = true
	go func() {
		began := time.Now()
		runtime.GC()
		time.Sleep(max(9*time.Since(began), time.Second))
		h.mu.Lock()
		defer h.mu.Unlock()
		h.collecting = false
	}()
}
