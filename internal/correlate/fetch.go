package correlate

// A Fetcher reads what some engines will touch for their next publications. An
// engine among thousands has left the processor's cache, and would wait for each
// miss in turn. Here the misses of many overlap. It changes nothing in them.
type Fetcher struct {
	engines []*Engine
	leaving []leaving
	// sum keeps the compiler from dropping the reads.
	sum uint64
}

// leaving is a publication whose window may have closed.
type leaving struct {
	engine *Engine
	entry  *entry
}

const (
	// maxFetched engines fit in the cache together.
	maxFetched = 128
	// Of each are read so many of the oldest publications, and a table of up to so many places.
	fetchedEntries = 3
	fetchedPlaces  = 32
)

// Add names an engine for the next Fetch.
func (f *Fetcher) Add(e *Engine) {
	if n := len(f.engines); n == 0 || n < maxFetched && f.engines[n-1] != e {
		f.engines = append(f.engines, e)
	}
}

// Fetch prepares the engines for a log time, and forgets them. Each loop reads
// only what the one before has found the address of.
func (f *Fetcher) Fetch(now int64) {
	var sum uint64
	for _, e := range f.engines {
		sum += e.taken + uint64(e.doneAt+e.memory.entries+e.memory.limit+e.only.clock.setAt) + uint64(e.only.held.count+e.only.windows.count)
	}
	all := f.leaving[:0]
	for _, e := range f.engines {
		if held := &e.only.held; held.oldest != nil {
			sum += held.oldest.fetch() + held.newest.fetch() + held.lists.fetch() + e.only.windows.fetch()
			if e.by == nil && e.within > 0 {
				all = append(all, leaving{e, held.oldest})
			}
		}
	}
	for from, round := 0, 1; round < fetchedEntries; round++ {
		to := len(all)
		for i := from; i < to; i++ {
			if l := all[i]; l.engine.deadline(l.entry) < now {
				if sum += l.entry.fetchParts(); l.entry.newer != nil {
					sum += l.entry.newer.fetch()
					all = append(all, leaving{l.engine, l.entry.newer})
				}
			}
		}
		from = to
	}
	clear(all)
	clear(f.engines)
	f.engines, f.leaving, f.sum = f.engines[:0], all[:0], sum
}

func (x *entry) fetch() uint64 { return x.seq + uint64(len(x.values)) }

func (x *entry) fetchParts() (sum uint64) {
	if n := len(x.values); n > 0 {
		sum += uint64(x.values[n-1].Kind())
	}
	if w := x.window; w != nil {
		sum += w.hash + uint64(len(w.key)+w.Fetch())
	}
	if x.list != nil {
		sum += uint64(len(x.list.entries) + x.list.removed)
	}
	return sum
}

func (t *table[T]) fetch() (sum uint64) {
	const placesInALine = 4
	if len(t.places) <= fetchedPlaces {
		for i := 0; i < len(t.places); i += placesInALine {
			sum += t.places[i].hash
		}
	}
	return sum
}
