package match

import (
	"cmp"
	"container/heap"
)

// An agenda is a heap of the rules that wait for a time, so that the others cost nothing as it passes.
type agenda []*rule

// unscheduled is the place of a rule that is not in the agenda.
const unscheduled = -1

func (a *agenda) reschedule(r *rule) {
	var waits bool
	r.due, waits = r.engine.Due()
	switch scheduled := r.place != unscheduled; {
	case waits && scheduled:
		heap.Fix(a, r.place)
	case waits:
		heap.Push(a, r)
	case scheduled:
		heap.Remove(a, r.place)
	}
}

func (a agenda) Len() int { return len(a) }

func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].due, a[j].due), cmp.Compare(a[i].id, a[j].id)) < 0
}

func (a agenda) Swap(i, j int) {
	a[i], a[j] = a[j], a[i]
	a[i].place, a[j].place = i, j
}

func (a *agenda) Push(x any) {
	r := x.(*rule)
	r.place, *a = len(*a), append(*a, r)
}

func (a *agenda) Pop() any {
	last := len(*a) - 1
	r := (*a)[last]
	(*a)[last], r.place = nil, unscheduled
	*a = (*a)[:last]
	return r
}
