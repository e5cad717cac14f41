package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	millisecond = int64(time.Millisecond)
	second      = int64(time.Second)
	beginning   = 1_000_000 * second
)

// A world is some sites, the network between them, and the clock.
type world struct {
	rand   *rand.Rand
	now    int64
	agenda agenda
	sites  []*site
	// links has all that were ever made.
	links []*link
	byID  map[uint64]*link
	// A message takes latency and a write fsync, each with up to jitter more.
	latency, fsync, jitter int64
	// seen counts what has happened, by name.
	seen    map[string]int
	traffic traffic
	// model is nil in a world that only counts, and has no faults.
	model *model
	tell  bool
}

// traffic leaves out heartbeats, whose number depends only on the time.
type traffic struct{ messages, bytes, entries, entryBytes, heartbeats, heartbeatBytes int }

func newWorld(seed uint64, seen map[string]int) *world {
	return &world{
		rand: rand.New(rand.NewPCG(seed, 0)), now: beginning, byID: map[uint64]*link{},
		latency: millisecond, fsync: millisecond, seen: seen,
	}
}

type task struct {
	at    int64
	order int
	do    func()
}

type agenda struct {
	tasks []task
	added int
}

func (a *agenda) Len() int      { return len(a.tasks) }
func (a *agenda) Swap(i, j int) { a.tasks[i], a.tasks[j] = a.tasks[j], a.tasks[i] }
func (a *agenda) Push(t any)    { a.tasks = append(a.tasks, t.(task)) }

func (a *agenda) Less(i, j int) bool {
	x, y := &a.tasks[i], &a.tasks[j]
	return x.at < y.at || x.at == y.at && x.order < y.order
}

func (a *agenda) Pop() any {
	last := a.tasks[len(a.tasks)-1]
	a.tasks = a.tasks[:len(a.tasks)-1]
	return last
}

func (w *world) at(when int64, do func()) {
	w.agenda.added++
	heap.Push(&w.agenda, task{when, w.agenda.added, do})
}

func (w *world) after(delay int64, do func()) { w.at(w.now+delay, do) }

// run lets time pass. No two tasks see the same time, so times order all that happens.
func (w *world) run(duration int64) {
	until := w.now + duration
	for done := 0; w.agenda.Len() > 0 && w.agenda.tasks[0].at <= until; done++ {
		if done > 1_000_000*len(w.sites) {
			w.failf("the sites are busy without end")
		}
		next := heap.Pop(&w.agenda).(task)
		w.now = max(w.now+1, next.at)
		next.do()
	}
	w.now = max(w.now+1, until)
}

// await runs until there is no complaint, and fails with the last if that takes too long.
func (w *world) await(every, limit int64, complaint func() error) {
	for deadline := w.now + limit; ; w.run(every) {
		if err := complaint(); err == nil {
			return
		} else if w.now > deadline {
			w.failf("still, after %v: %v", time.Duration(limit), err)
		}
	}
}

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }
func (w *world) upTo(most int64) int64   { return w.rand.Int64N(most + 1) }
func (w *world) newID() uint64           { return w.rand.Uint64() | 1 }

func pick[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

// note counts an event.
func (w *world) note(what string, details ...any) {
	w.seen[what]++
	w.say(what, details...)
}

func (w *world) say(what string, details ...any) {
	if w.tell {
		fmt.Printf("%s %s %+v\n", clock(w.now), what, details)
	}
}

func describe(v any) string { return fmt.Sprintf("%T %.400s", v, fmt.Sprintf("%+v", v)) }

func clock(at int64) string { return fmt.Sprintf("%.4fs", float64(at-beginning)/float64(second)) }

// A failure ends a world, by way of a panic.
type failure string

func (w *world) failf(format string, args ...any) {
	panic(failure(clock(w.now) + ": " + fmt.Sprintf(format, args...)))
}

func (w *world) must(err error) {
	if err != nil {
		w.failf("%v", err)
	}
}

// failureOf returns why a world ended early, or nothing.
func failureOf(play func()) (f failure) {
	defer func() {
		if r := recover(); r != nil {
			var ours bool
			if f, ours = r.(failure); !ours {
				panic(r)
			}
		}
	}()
	play()
	return ""
}
