package correlate

import (
	"container/heap"
	"slices"

	"github.com/tidings/tidings/internal/prefetch"
)

// A buffer holds the publications that wait for the clock to reach their own
// time. Their values are not yet looked up.
type buffer struct {
	// Most come in order, and only join a line, which is chained through newer.
	first, last *entry
	// None of the stragglers comes after last, so the line is never empty before they are. It
	// is nil until there is one, as each of a million clocks may have a buffer.
	stragglers *byTimeHeap
}

func (b *buffer) empty() bool { return b.first == nil }

func (b *buffer) push(x *entry) {
	switch {
	case b.last == nil:
		b.first, b.last = x, x
	case byTime(b.last, x) < 0:
		b.last.newer, b.last = x, x
	case b.stragglers == nil:
		b.stragglers = &byTimeHeap{x}
	default:
		heap.Push(b.stragglers, x)
	}
}

// next returns the earliest, or nil.
func (b *buffer) next() *entry {
	if h := b.stragglers; h != nil && len(*h) > 0 && byTime((*h)[0], b.first) <= 0 {
		return (*h)[0]
	}
	return b.first
}

// pop removes what next returns.
func (b *buffer) pop() *entry {
	x := b.next()
	if x != b.first {
		return heap.Pop(b.stragglers).(*entry)
	}
	if b.first, x.newer = x.newer, nil; b.first == nil {
		b.last = nil
		return x
	}
	// They have waited for long enough to leave the processor's cache.
	prefetch.Slice(b.first.body, searchedBytes)
	if b.first.newer != nil {
		b.first.newer.fetch()
	}
	return x
}

// all yields them in no order.
func (b *buffer) all(yield func(*entry) bool) {
	for x := b.first; x != nil; x = x.newer {
		if !yield(x) {
			return
		}
	}
	if b.stragglers != nil {
		slices.Values(*b.stragglers)(yield)
	}
}

func (b *buffer) sorted() []*entry { return slices.SortedFunc(b.all, byTime) }

type byTimeHeap []*entry

func (h byTimeHeap) Len() int           { return len(h) }
func (h byTimeHeap) Less(i, j int) bool { return byTime(h[i], h[j]) < 0 }
func (h byTimeHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byTimeHeap) Push(x any)        { *h = append(*h, x.(*entry)) }

func (h *byTimeHeap) Pop() any {
	last := len(*h) - 1
	x := (*h)[last]
	(*h)[last] = nil
	if *h = (*h)[:last]; last == 0 && cap(*h) > 64 {
		*h = nil
	}
	return x
}

// buffer puts a publication in line by its own time, or says why it cannot.
func (e *Engine) buffer(in *Input, x *entry, dst []Output) []Output {
	instant, ok := in.OwnTime(&e.by.Path, e.pattern.Instants())
	switch x.time = instant; {
	case !ok:
		return e.leaveOut(unreadable, x, in, dst)
	case IsAhead(instant, e.clock.setAt):
		return e.leaveOut(tooEarly, x, in, dst)
	case instant < e.clock.floor:
		dst = e.leaveOut(tooLate, x, in, dst)
	default:
		x.body, x.lent = e.retainOrBorrow(in, nil)
		e.addToBuffer(x)
	}
	// Even a late publication shows that its source is not idle, and so lets
	// the source catch up with a clock that moved on without it.
	e.clock.see(e.by, instant)
	return dst
}

func (e *Engine) addToBuffer(x *entry) {
	e.memory.hold(e.plan, x)
	e.buffered.push(x)
	e.waiting++
}

func (e *Engine) unbuffer() *entry {
	x := e.buffered.pop()
	e.waiting--
	e.memory.release(e.plan, x, x.terms)
	return x
}
