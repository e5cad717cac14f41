package correlate

import (
	"unsafe"

	"github.com/tidings/tidings/internal/prefetch"
)

// A Fetcher fetches what some engines will touch for their next publications. An
// engine among thousands has left the processor's cache, and would wait for each
// miss in turn. Here the misses of many overlap. It changes nothing in them.
type Fetcher struct {
	engines []*Engine
	leaving []leaving
}

// leaving is a publication whose window may have closed.
type leaving struct {
	engine *Engine
	entry  *entry
}

const (
	// maxFetched engines fit in the cache together.
	maxFetched = 128
	// Of each store are fetched so many of the oldest publications.
	fetchedEntries = 5
)

// Add names an engine for the next Fetch.
func (f *Fetcher) Add(e *Engine) {
	if n := len(f.engines); n == 0 || n < maxFetched && f.engines[n-1] != e {
		prefetch.Bytes(e, int(unsafe.Offsetof(e.only)+unsafe.Offsetof(e.only.clock)+unsafe.Offsetof(e.only.clock.floor)))
		f.engines = append(f.engines, e)
	}
}

// Fetch prepares the engines for a log time, and forgets them. Each step reads
// only what the one before has fetched.
func (f *Fetcher) Fetch(now int64) {
	for _, e := range f.engines {
		f.fetchHeads(e)
	}
	for _, e := range f.engines {
		if s := &e.only; s.windows != nil {
			s.windows.FetchEnds()
		} else if s.queue.count() > 0 {
			s.queue.fetchEnds()
		}
	}
	for _, e := range f.engines {
		if e.only.windows != nil {
			e.only.windows.FetchLeaving(now - e.within)
		}
	}
	for from, i := 0, 0; i < fetchedEntries; i++ {
		from = f.fetchLeaving(from, now)
	}
	clear(f.engines)
	clear(f.leaving)
	f.engines, f.leaving = f.engines[:0], f.leaving[:0]
}

func (f *Fetcher) fetchHeads(e *Engine) {
	s := &e.only
	if s.windows != nil {
		prefetch.Value(s.windows)
	} else if s.queue != nil {
		prefetch.Value(s.queue)
	}
	if s.held.oldest == nil {
		return
	}
	if e.by == nil && e.within > 0 {
		f.leaving = append(f.leaving, leaving{e, s.held.oldest})
		s.held.oldest.fetch()
	}
	prefetch.Bytes(s.held.newest, int(unsafe.Offsetof(entry{}.seq)))
}

// fetchLeaving goes on from those that have been fetched, from an index on, and returns the index of the new ones.
func (f *Fetcher) fetchLeaving(from int, now int64) int {
	end := len(f.leaving)
	for _, l := range f.leaving[from:end] {
		x := l.entry
		if l.engine.deadline(x) >= now {
			continue
		}
		if x.list != nil {
			prefetch.Value(x.list)
		}
		if x.newer != nil {
			x.newer.fetch()
			f.leaving = append(f.leaving, leaving{l.engine, x.newer})
		}
	}
	return end
}

// fetch includes the values that usually follow an entry.
func (x *entry) fetch() { prefetch.Bytes(x, int(unsafe.Sizeof(entryOfTwo{}))) }
