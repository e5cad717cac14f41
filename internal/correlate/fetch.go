package correlate

import (
	"unsafe"

	"github.com/tidings/tidings/internal/prefetch"
)

// A Fetcher fetches what some engines will touch for their next publications. An
// engine among thousands has left the processor's cache, and would wait for each
// miss in turn. Here the misses of many overlap. It changes nothing in them.
type Fetcher struct {
	engines    []*Engine
	aggregates []*Engine
	leaving    []leaving
}

// leaving is a publication whose window may have closed.
type leaving struct {
	engine *Engine
	entry  *entry
}

const (
	// maxFetched engines fit in the cache together.
	maxFetched = 128
	// Of each pattern are fetched so many of the oldest publications.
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
		if ws := e.only.windows; ws != nil {
			prefetch.Value(ws)
			f.aggregates = append(f.aggregates, e)
		} else if e.only.held.oldest != nil {
			if e.by == nil && e.within > 0 {
				f.leaving = append(f.leaving, leaving{e, e.only.held.oldest})
				e.only.held.oldest.fetch()
			}
			prefetch.Bytes(e.only.held.newest, int(unsafe.Offsetof(entry{}.seq)))
		}
	}
	for _, e := range f.aggregates {
		e.only.windows.FetchEnds()
	}
	for _, e := range f.aggregates {
		e.only.windows.FetchLeaving(now - e.within)
	}
	for from, i := 0, 0; i < fetchedEntries; i++ {
		from = f.fetchLeaving(from, now)
	}
	clear(f.engines)
	clear(f.aggregates)
	clear(f.leaving)
	f.engines, f.aggregates, f.leaving = f.engines[:0], f.aggregates[:0], f.leaving[:0]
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
