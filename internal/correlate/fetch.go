package correlate

import (
	"unsafe"

	"github.com/tidings/tidings/internal/prefetch"
)

// A Fetcher fetches what some engines will touch for their next publications. An
// engine among thousands has left the processor's cache, and would wait for each
// miss in turn. It changes nothing in them.
//
// Each stage reads only what the one before has fetched, and runs one publication
// ahead of the next. So the misses overlap with the work, and come at an even pace:
// a processor drops most of a burst.
type Fetcher struct {
	engines []*Engine
	// starts holds, for each publication, the index of its first engine.
	starts []int
	next   int // publication
	// done counts, for each stage, the engines that it has had.
	done [stages]int
}

const (
	stages = 4
	// maxFetched is the most engines of one publication that are fetched.
	maxFetched = 32
)

// Reset forgets all publications.
func (f *Fetcher) Reset() {
	clear(f.engines)
	*f = Fetcher{engines: f.engines[:0], starts: f.starts[:0]}
}

// AddPublication begins the engines of the next publication.
func (f *Fetcher) AddPublication() { f.starts = append(f.starts, len(f.engines)) }

// Add names one of them.
func (f *Fetcher) Add(e *Engine) {
	if n := len(f.engines); n == 0 || f.engines[n-1] != e && n-f.starts[len(f.starts)-1] < maxFetched {
		f.engines = append(f.engines, e)
	}
}

// Next is called before each publication is offered, with its log time.
func (f *Fetcher) Next(now int64) {
	if f.next++; f.done[stages-1] == len(f.engines) {
		return
	}
	for _, e := range f.due(0) {
		prefetch.Bytes(e, int(unsafe.Offsetof(e.only)+unsafe.Offsetof(e.only.clock)+unsafe.Offsetof(e.only.clock.floor)))
	}
	for _, e := range f.due(1) {
		e.fetchHeads()
	}
	for _, e := range f.due(2) {
		if s := &e.only; s.windows != nil {
			s.windows.FetchEnds()
		} else if s.queue.count() > 0 {
			s.queue.fetchEnds()
		} else {
			e.fetchLeaving(s.held.oldest, now)
		}
	}
	for _, e := range f.due(3) {
		if s := &e.only; s.windows != nil {
			s.windows.FetchLeaving(now - e.within)
		} else if s.held.oldest != nil {
			e.fetchLeaving(s.held.oldest.newer, now)
		}
	}
}

// due returns the engines that have come to a stage.
func (f *Fetcher) due(stage int) []*Engine {
	from, end := f.done[stage], len(f.engines)
	if ahead := f.next + stages - stage; ahead < len(f.starts) {
		end = f.starts[ahead]
	}
	f.done[stage] = end
	return f.engines[from:end]
}

func (e *Engine) fetchHeads() {
	s := &e.only
	if s.windows != nil {
		prefetch.Value(s.windows)
	} else if s.queue != nil {
		prefetch.Value(s.queue)
	}
	if s.held.oldest != nil {
		s.held.oldest.fetch()
		prefetch.Bytes(s.held.newest, int(unsafe.Offsetof(entry{}.seq)))
	}
}

// fetchLeaving goes on from an entry that has been fetched, if there is one and its window has closed.
func (e *Engine) fetchLeaving(x *entry, now int64) {
	if x == nil || e.by != nil || e.within == 0 || e.deadline(x) >= now {
		return
	}
	if prefetch.Value(x.list); x.newer != nil {
		x.newer.fetch()
	}
}

// fetch includes the values that usually follow an entry.
func (x *entry) fetch() { prefetch.Bytes(x, int(unsafe.Sizeof(entryOfTwo{}))) }
