package attempt

import (
	"bytes"
	"cmp"
	"container/heap"
	"container/list"
	"slices"

	"github.com/tidings/tidings/internal/codec"
)

// Kept is the most attempts that a log holds of one subscription.
const Kept = 100

// seriesBytes is about what a subscription costs a log, besides its attempts.
const seriesBytes = 192

// A Log holds subscriptions' latest attempts, within one budget. Past that, the
// owner who holds the most loses the oldest attempts of the subscription that has
// been quiet for longest. So nobody loses any to an owner who holds more.
//
// The zero Log is empty. It is not safe for concurrent use.
type Log struct {
	bytes   int
	series  map[uint64]*series
	owners  map[string]*owner
	largest ownerHeap
}

// A series is one subscription's attempts.
type series struct {
	number uint64
	owner  *owner
	place  *list.Element
	count  int
	// stored has each attempt after its length, oldest first. It is only appended
	// to or resliced, so a snapshot can read it at leisure.
	stored codec.Writer
	// dropped counts the bytes before stored that may still share its memory.
	dropped int
}

type owner struct {
	name         string
	bytes, index int
	// series holds the one that has been quiet for longest first.
	series list.List
}

// Add records an attempt of the subscription with a number.
func (l *Log) Add(ownerName string, number uint64, a Attempt, budgetBytes int) {
	s := l.ensureSeries(ownerName, number)
	s.owner.series.MoveToBack(s.place)
	encoded, before := make(codec.Writer, 0, 128), len(s.stored)
	a.Write(&encoded)
	s.stored.Bytes(encoded)
	l.charge(s.owner, len(s.stored)-before)
	if s.count++; s.count > Kept {
		l.dropOldest(s)
	}
	l.Shrink(budgetBytes)
}

// Shrink drops attempts until the rest fit a budget.
func (l *Log) Shrink(budgetBytes int) {
	for l.bytes > max(budgetBytes, 0) {
		l.dropOldest(l.largest[0].series.Front().Value.(*series))
	}
}

func (l *Log) ensureSeries(ownerName string, number uint64) *series {
	if s := l.series[number]; s != nil {
		return s
	}
	if l.series == nil {
		l.series, l.owners = map[uint64]*series{}, map[string]*owner{}
	}
	o := l.owners[ownerName]
	if o == nil {
		o = &owner{name: ownerName}
		l.owners[ownerName] = o
		heap.Push(&l.largest, o)
	}
	s := &series{number: number, owner: o}
	l.series[number], s.place = s, o.series.PushBack(s)
	l.charge(o, seriesBytes)
	return s
}

func (l *Log) charge(o *owner, size int) {
	l.bytes, o.bytes = l.bytes+size, o.bytes+size
	heap.Fix(&l.largest, o.index)
}

func (l *Log) dropOldest(s *series) {
	if s.count--; s.count == 0 {
		l.Forget(s.number)
		return
	}
	r := codec.NewReader(s.stored)
	r.Bytes()
	rest := r.Rest()
	size := len(s.stored) - len(rest)
	if s.stored, s.dropped = rest, s.dropped+size; s.dropped > len(rest) {
		s.stored, s.dropped = bytes.Clone(rest), 0
	}
	l.charge(s.owner, -size)
}

// Forget drops all of a subscription's attempts.
func (l *Log) Forget(number uint64) {
	s := l.series[number]
	if s == nil {
		return
	}
	o := s.owner
	delete(l.series, number)
	o.series.Remove(s.place)
	if l.charge(o, -seriesBytes-len(s.stored)); o.series.Len() == 0 {
		heap.Remove(&l.largest, o.index)
		delete(l.owners, o.name)
	}
}

// Of returns a subscription's attempts, newest first.
func (l *Log) Of(number uint64) (attempts []Attempt) {
	s := l.series[number]
	if s == nil {
		return nil
	}
	for r := codec.NewReader(s.stored); r.More(); {
		attempts = append(attempts, Read(codec.NewReader(r.Bytes())))
	}
	slices.Reverse(attempts)
	// Requests that are under way together may end in any order.
	slices.SortStableFunc(attempts, func(a, b Attempt) int { return cmp.Compare(b.Time, a.Time) })
	return attempts
}

// Bytes returns how much of the budget is used.
func (l *Log) Bytes() int { return l.bytes }

// A Saved is one subscription's attempts in a snapshot. It never changes.
type Saved struct {
	owner  string
	number uint64
	stored []byte
}

// Snapshot returns the log as it is now, in the order in which to restore it. It
// copies no attempt.
func (l *Log) Snapshot() []Saved {
	saved := make([]Saved, 0, len(l.series))
	for _, o := range slices.SortedFunc(slices.Values(l.largest), func(a, b *owner) int { return cmp.Compare(a.name, b.name) }) {
		for place := o.series.Front(); place != nil; place = place.Next() {
			s := place.Value.(*series)
			saved = append(saved, Saved{o.name, s.number, s.stored})
		}
	}
	return saved
}

// Write appends the stored form of s.
func (s Saved) Write(w *codec.Writer) {
	w.Text(s.owner)
	w.Uint(s.number)
	w.Bytes(s.stored)
}

// Restore adds what Saved.Write wrote.
func (l *Log) Restore(r *codec.Reader) {
	s := l.ensureSeries(r.Text(), r.Uint())
	s.stored = bytes.Clone(r.Bytes())
	l.charge(s.owner, len(s.stored))
	attempts, repeated := codec.NewReader(s.stored), s.count > 0
	for ; attempts.More(); s.count++ {
		attempts.Bytes()
	}
	if repeated || s.count == 0 || attempts.Err() != nil {
		r.Fail(codec.ErrMalformed)
	}
}

// An ownerHeap has the largest owner on top. Names break ties, so every node picks the same.
type ownerHeap []*owner

func (h ownerHeap) Len() int { return len(h) }

func (h ownerHeap) Less(i, j int) bool {
	return h[i].bytes > h[j].bytes || h[i].bytes == h[j].bytes && h[i].name < h[j].name
}

func (h ownerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *ownerHeap) Push(o any) {
	o.(*owner).index = len(*h)
	*h = append(*h, o.(*owner))
}

func (h *ownerHeap) Pop() any {
	last := len(*h) - 1
	o := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return o
}
