package state

import (
	"iter"

	"github.com/tidings/tidings/internal/prefetch"
)

// A readyQueue yields subscriptions by the position of their next notification,
// which merges an inbox into log order. Most arrive in that order, and wait in line.
type readyQueue struct {
	// line[first:] is in order.
	line  []readyEntry
	first int
	// others holds those that came out of order.
	others readyHeap
}

type readyEntry struct {
	position uint64
	sub      *sub
	// run is the subscription's place in the Offer that is being made.
	run int
}

func (q *readyQueue) len() int { return len(q.line) - q.first + len(q.others) }

func (q *readyQueue) all() iter.Seq[readyEntry] {
	return func(yield func(readyEntry) bool) {
		for _, entries := range [...][]readyEntry{q.line[q.first:], q.others} {
			for _, e := range entries {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (q *readyQueue) push(e readyEntry) {
	waiting := q.line[q.first:]
	if len(waiting) > 0 && e.position < waiting[len(waiting)-1].position {
		q.others.push(e)
		return
	}
	if len(q.line) == cap(q.line) && q.first >= len(waiting) {
		kept := copy(q.line, waiting)
		clear(q.line[kept:])
		q.line, q.first = q.line[:kept], 0
	}
	q.line = append(q.line, e)
}

func (q *readyQueue) lineIsNext() bool {
	return len(q.others) == 0 || q.first < len(q.line) && q.line[q.first].position < q.others[0].position
}

// top and pop are for a queue that is not empty.
func (q *readyQueue) top() *readyEntry {
	if q.lineIsNext() {
		return &q.line[q.first]
	}
	return &q.others[0]
}

// pop also fetches the subscriptions whose turn is near.
func (q *readyQueue) pop() (e readyEntry) {
	if !q.lineIsNext() {
		e = q.others.pop()
		for i := 1; i < min(len(q.others), 3); i++ {
			prefetch.Value(q.others[i].sub)
		}
		return e
	}
	e, q.line[q.first] = q.line[q.first], readyEntry{}
	if q.first++; q.first+subsAhead < len(q.line) {
		prefetch.Value(q.line[q.first+subsAhead].sub)
		prefetch.Value(q.line[q.first+subsAhead/2].sub.activity)
	}
	return e
}

// A readyHeap is not container/heap, whose interface would allocate for every match.
type readyHeap []readyEntry

func (h *readyHeap) push(e readyEntry) {
	*h = append(*h, e)
	heap, i := *h, len(*h)-1
	for ; i > 0 && heap[(i-1)/2].position > e.position; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = e
}

func (h *readyHeap) pop() readyEntry {
	heap, end := *h, len(*h)-1
	top, last := heap[0], heap[end]
	heap[end], *h = readyEntry{}, heap[:end]
	if end == 0 {
		return top
	}
	i := 0
	for child := 1; child < end; i, child = child, 2*child+1 {
		if child+1 < end && heap[child+1].position < heap[child].position {
			child++
		}
		if heap[child].position >= last.position {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = last
	return top
}
