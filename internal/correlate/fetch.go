package correlate

import (
	"unsafe"

	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/publication"
)

// A Fetcher fetches what some engines will touch for their next publications. An
// engine among thousands has left the processor's cache, and would wait for each
// miss in turn. Here the misses of many overlap. It changes nothing in them.
type Fetcher struct {
	arrivals []arrival
	leaving  []leaving
}

// An arrival is a publication on its way to an engine.
type arrival struct {
	engine *Engine
	data   []byte
	// hash is that of its window, or 0 if that is not known.
	hash uint64
}

// leaving is a publication whose window may have closed.
type leaving struct {
	engine *Engine
	entry  *entry
}

const (
	// maxFetched engines fit in the cache together.
	maxFetched = 128
	// Of each are fetched so many of the oldest publications.
	fetchedEntries = 5
	// Keys are worked out for aggregates with up to so many variables.
	fetchedVariables = 4
)

// Add names an engine for the next Fetch, with its publication.
func (f *Fetcher) Add(e *Engine, data []byte) {
	if n := len(f.arrivals); n == 0 || n < maxFetched && f.arrivals[n-1].engine != e {
		prefetch.Bytes(e, int(unsafe.Offsetof(e.pattern)))
		f.arrivals = append(f.arrivals, arrival{})
		a := &f.arrivals[n]
		a.engine, a.data = e, data
	}
}

// Fetch prepares the engines for a log time, and forgets them. Each step reads
// only what the one before has fetched.
func (f *Fetcher) Fetch(now int64) {
	for i := range f.arrivals {
		a := &f.arrivals[i]
		if e := a.engine; e.only.held.oldest != nil {
			if e.by == nil && e.within > 0 {
				f.leaving = append(f.leaving, leaving{e, e.only.held.oldest})
				e.only.held.oldest.fetch()
			}
			prefetch.Bytes(e.only.held.newest, int(unsafe.Offsetof(entry{}.seq)))
			a.fetchPlace()
		}
	}
	from := f.fetchLeaving(0, now)
	for i := range f.arrivals {
		if a := &f.arrivals[i]; a.hash != 0 {
			if w := a.engine.only.windows.find(a.hash); w != nil {
				prefetch.Value(w)
			}
		}
	}
	for range fetchedEntries - 1 {
		from = f.fetchLeaving(from, now)
	}
	clear(f.arrivals)
	clear(f.leaving)
	f.arrivals, f.leaving = f.arrivals[:0], f.leaving[:0]
}

// fetchLeaving goes on from those that have been fetched, from an index on, and returns the index of the new ones.
func (f *Fetcher) fetchLeaving(from int, now int64) int {
	end := len(f.leaving)
	for _, l := range f.leaving[from:end] {
		x := l.entry
		if l.engine.deadline(x) >= now {
			continue
		}
		if x.window != nil {
			prefetch.Value(x.window)
		} else if x.list != nil {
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

// fetchPlace fetches where an aggregate files the publication's window, if that is quick to tell.
func (a *arrival) fetchPlace() {
	e := a.engine
	if e.judge == nil || e.judge.binds != nil || len(e.plan.terms[0].binds) > fetchedVariables {
		return
	}
	var values [fetchedVariables]publication.Value
	for _, variable := range e.judge.Per {
		if at := e.plan.terms[0].binds[variable].afterKey(a.data); at > 0 {
			values[variable] = publication.ValueAt(a.data, at)
		}
	}
	if windows := &e.only.windows; windows.count > 0 {
		a.hash = hash(0, values[:], e.judge.Per)
		prefetch.Bytes(&windows.places[windows.home(a.hash)], 2*int(unsafe.Sizeof(filed[window]{})))
	}
}
