package correlate

import (
	"container/heap"
	lists "container/list"
	"iter"
	"slices"

	"github.com/tidings/tidings/internal/aggregate"
	"github.com/tidings/tidings/internal/ring"
)

// A source is all that runs on one clock. An engine has one, unless "by … per"
// gives each value of some variables its own. Every term binds those, so no
// match spans two sources, and the engine simply attends to one at a time.
type source struct {
	// What has been taken is in held and then, for a pair, in queue. An aggregate's is in windows. Those two may be nil.
	held     store
	queue    *pairQueue
	windows  *aggregate.Windows
	quiet    *periods
	*keyed   // nil for an engine's only source
	clock    clock
	buffered buffer
}

// keyed is what a source has besides, if it is one of many.
type keyed struct {
	key string
	// heard is the position of its latest publication, and turn its place in the order of those.
	heard uint64
	turn  *lists.Element
	// next is its first chore, and place its index in the heap, or -1 with none.
	next  errand
	place int
}

// An errand is a source's first chore.
type errand struct {
	chore chore
	// at is the log time at which its clock gives the reading that the chore needs.
	at, reading int64
	position    uint64
}

// sources holds the keyed sources of an engine.
type sources struct {
	byKey map[string]*source
	// byHeard holds them all, the longest silent first.
	byHeard lists.List
	due     errands
	// overheard holds the latest time in a file under each key, even one that has no source yet.
	overheard map[string]int64
}

// errands is a heap of the sources that have a chore, the first due first.
type errands []*source

func (h errands) Len() int { return len(h) }

func (h errands) Less(i, j int) bool {
	// Not cmp.Or, which would fetch both keys for every comparison.
	switch a, b := &h[i].next, &h[j].next; {
	case a.at != b.at:
		return a.at < b.at
	case a.reading != b.reading:
		return a.reading < b.reading
	case a.chore != b.chore:
		return a.chore < b.chore
	case a.position != b.position:
		return a.position < b.position
	}
	return h[i].key < h[j].key
}

func (h errands) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *errands) Push(s any) {
	s.(*source).place = len(*h)
	*h = append(*h, s.(*source))
}

func (h *errands) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	(*h)[last], *h, s.place = nil, (*h)[:last], -1
	return s
}

// errandOf returns what a source must do next, if its clock ever gets there.
func (e *Engine) errandOf(s *source) (next errand) {
	consider := func(c chore, reading int64, position uint64) {
		if next.chore == noChore || reading < next.reading {
			next = errand{chore: c, reading: reading, position: position}
		}
	}
	if time, position, found := s.oldest(); found && e.within > 0 {
		consider(closeWindow, add(add(time, e.within), 1), position)
	}
	if s.quiet != nil {
		consider(endQuiet, add(s.quiet.queue[0].start, int64(e.pattern.Quiet)), 0)
	}
	if x := s.buffered.next(); x != nil {
		consider(takeBuffered, x.time, x.position)
	}
	if next.chore != noChore {
		var ok bool
		if next.at, ok = s.clock.reaches(e.by, next.reading); !ok {
			return errand{}
		}
	}
	return next
}

// attendTo makes the source with a key the current one, and the latest heard.
func (e *Engine) attendTo(key []byte, position uint64) {
	all := e.sources
	s := all.byKey[string(key)]
	if s == nil {
		s = &source{clock: newClock(), keyed: &keyed{key: string(key), place: -1}}
		all.byKey[s.key], s.turn = s, all.byHeard.PushBack(s)
		e.memory.chargeKeys(int64(len(key)) + sourceBytes)
	}
	all.byHeard.MoveToBack(s.turn)
	e.source, s.heard = s, position
}

// reschedule must follow every change to the current source.
func (e *Engine) reschedule() {
	s := e.source
	if s.keyed == nil {
		return
	}
	switch s.next = e.errandOf(s); {
	case s.next.chore != noChore && s.place < 0:
		heap.Push(&e.sources.due, s)
	case s.next.chore != noChore:
		heap.Fix(&e.sources.due, s.place)
	case s.place >= 0:
		heap.Remove(&e.sources.due, s.place)
	}
}

// countTaken counts what it holds outside its buffer.
func (s *source) countTaken() int { return s.held.count + s.queue.count() + s.windows.Len() }

func (s *source) empty() bool {
	return s.countTaken() == 0 && s.buffered.empty() && s.quiet == nil
}

// oldest tells of the first publication of those taken.
func (s *source) oldest() (time int64, position uint64, found bool) {
	if x := s.held.oldest; x != nil {
		return x.time, x.position, true
	}
	if s.queue.count() > 0 {
		x := s.queue.At(s.queue.First())
		return x.time, x.position, true
	}
	if s.windows.Len() == 0 {
		return 0, 0, false
	}
	item := s.windows.Item(s.windows.Oldest())
	return item.Time, item.Position, true
}

// allHeld yields what a source has taken, oldest first. An entry that is not from the
// store is valid only until the next. An aggregate's come with their windows and without their values.
func (s *source) allHeld(pl *plan) iter.Seq2[*entry, *aggregate.Window] {
	return func(yield func(*entry, *aggregate.Window) bool) {
		for x := s.held.oldest; x != nil; x = x.newer {
			if !yield(x, nil) {
				return
			}
		}
		var x entry
		for i := range ring.Number(s.queue.count()) {
			if !yield(s.queue.fillEntry(&x, pl, s.queue.First()+i), nil) {
				return
			}
		}
		for n := range s.windows.All() {
			if !yield(x.standFor(s.windows.Item(n)), s.windows.WindowOf(n)) {
				return
			}
		}
	}
}

// forgetSource drops the current source, which is empty. Its clock starts again if it returns.
func (e *Engine) forgetSource() {
	e.reschedule()
	e.sources.byHeard.Remove(e.turn)
	delete(e.sources.byKey, e.key)
	e.memory.chargeKeys(-int64(len(e.key)) - sourceBytes)
	e.source = &e.only
}

// eachSource makes each source the current one in turn, the longest silent first.
func (e *Engine) eachSource(visit func()) {
	if e.sources == nil {
		visit()
		return
	}
	for element := e.sources.byHeard.Front(); element != nil; {
		e.source, element = element.Value.(*source), element.Next()
		visit()
		e.reschedule()
	}
}

// appendSourceKey appends the key that a term gives a publication, if it gives one.
func (e *Engine) appendSourceKey(dst []byte, in *Input, t *term) ([]byte, bool) {
	for _, variable := range e.by.Per {
		u := &t.binds[t.column(variable)]
		value := in.single(u)
		if !u.Variable.Type.Admits(value) {
			return dst, false
		}
		dst = value.AppendKey(dst)
	}
	return dst, true
}

// acceptKeyed gives a publication to its source. Terms that read their keys from
// different names may make it several sources'.
func (e *Engine) acceptKeyed(in *Input, terms []int, dst []Output) []Output {
	var keyRoom, otherRoom [64]byte
	var restRoom, sameRoom [8]int
	for rest := append(restRoom[:0], terms...); len(rest) > 0; {
		key, ok := e.appendSourceKey(keyRoom[:0], in, &e.plan.terms[rest[0]])
		same := append(sameRoom[:0], rest[0])
		rest = slices.DeleteFunc(rest[1:], func(term int) bool {
			other, has := e.appendSourceKey(otherRoom[:0], in, &e.plan.terms[term])
			if !ok || !has || string(other) != string(key) {
				return false
			}
			same = append(same, term)
			return true
		})
		if ok {
			e.attendTo(key, in.event.Position)
			dst = e.acceptInSource(in, same, dst)
			e.reschedule()
		}
	}
	return dst
}
