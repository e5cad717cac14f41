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
	term   int
	// hash is that of its window, or of the list of its partners, or 0 if that is not known.
	hash uint64
	list *list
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
	// Keys are worked out for terms with up to so many variables.
	fetchedVariables = 4
)

// Add names an engine for the next Fetch, with a publication that passes one of its terms.
func (f *Fetcher) Add(e *Engine, data []byte, term int) {
	if n := len(f.arrivals); n == 0 || n < maxFetched && f.arrivals[n-1].engine != e {
		prefetch.Bytes(e, int(unsafe.Offsetof(e.pattern)))
		f.arrivals = append(f.arrivals, arrival{})
		a := &f.arrivals[n]
		a.engine, a.data, a.term = e, data, term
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
			a.fetchPlaces()
		}
	}
	from := f.fetchLeaving(0, now)
	for i := range f.arrivals {
		f.arrivals[i].fetchFiled()
	}
	from = f.fetchLeaving(from, now)
	for i := range f.arrivals {
		if l := f.arrivals[i].list; l != nil {
			l.entries[0].fetch()
		}
	}
	for range fetchedEntries - 2 {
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

// fetchPlaces fetches where the publication's key is in the engine's tables, if that is quick to tell.
func (a *arrival) fetchPlaces() {
	e := a.engine
	t := &e.plan.terms[a.term]
	if len(t.binds) > fetchedVariables {
		return
	}
	var values [fetchedVariables]publication.Value
	read := func(columns []int) {
		for _, column := range columns {
			if at := t.binds[column].afterKey(a.data); at > 0 {
				values[column] = publication.ValueAt(a.data, at)
			}
		}
	}
	switch {
	case e.judge != nil && e.judge.binds == nil:
		read(e.judge.Per)
		a.hash = hash(0, values[:], e.judge.Per)
		e.only.windows.fetch(a.hash)
	case e.plan.pair && len(t.partnerColumns) > 0:
		read(t.partnerColumns)
		a.hash = hash(e.plan.terms[1-a.term].keys[0].id, values[:], t.partnerColumns)
		if e.only.held.lists.fetch(a.hash); len(t.keys) > 0 {
			e.only.held.lists.fetch(hash(t.keys[0].id, values[:], t.keys[0].columns))
		}
	}
}

// fetchFiled fetches the window or the list that is filed there.
func (a *arrival) fetchFiled() {
	switch s := &a.engine.only; {
	case a.hash == 0:
	case a.engine.judge != nil:
		if w := s.windows.find(a.hash); w != nil {
			prefetch.Value(w)
		}
	default:
		if a.list = s.held.lists.find(a.hash); a.list != nil {
			prefetch.Value(a.list)
		}
	}
}

func (t *table[T]) fetch(h uint64) {
	if t.count > 0 {
		prefetch.Bytes(&t.places[t.home(h)], 2*int(unsafe.Sizeof(filed[T]{})))
	}
}
