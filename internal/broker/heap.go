package broker

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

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
	// keptBytes is promised until release, whatever is collected meanwhile.
	keptBytes int64
	// collecting is set from the start of a forced collection until another may start.
	collecting bool
}

// promise counts a growth's bytes, unless they would take the heap past a ceiling.
func (h *heapGauge) promise(g growth, ceilingBytes int64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.sampled) > heapSampleAge {
		h.samples[0].Name, h.samples[1].Name, h.sampled = "/gc/heap/live:bytes", "/gc/cycles/total:gc-cycles", time.Now()
		metrics.Read(h.samples[:])
		if collections := h.samples[1].Value.Uint64(); collections != h.collections {
			h.collections, h.promisedBytes = collections, 0
		}
	}
	bytes := int64(g.memoryBytes)
	if g.publisher == nil { // what is kept may be live already, and must not take the publishers' share by counting twice
		ceilingBytes -= h.keptBytes
	}
	if int64(h.samples[0].Value.Uint64())+h.promisedBytes+bytes > ceilingBytes {
		return false
	}
	if g.kept {
		h.keptBytes += bytes
	} else {
		h.promisedBytes += bytes
	}
	return true
}

// release ends the keeping of some bytes. If they were used, they count until the next collection.
func (h *heapGauge) release(bytes int64, used bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.keptBytes -= bytes; used {
		h.promisedBytes += bytes
	}
}

// collectSoon brings the estimate up to date for a client's next try. An idle
// broker would otherwise go on refusing for minutes after memory was freed.
// These collections take at most a tenth of the time.
func (h *heapGauge) collectSoon(freeFirst func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.collecting {
		return
	}
	h.collecting = true
	go func() {
		freeFirst()
		began := time.Now()
		runtime.GC()
		time.Sleep(max(9*time.Since(began), time.Second))
		h.mu.Lock()
		defer h.mu.Unlock()
		h.collecting = false
	}()
}
