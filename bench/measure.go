package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/tidings/tidings/bench/peers"
	"github.com/tidings/tidings/bench/workload"
)

// rounds is how many times a rate is measured. The best counts.
const rounds = 4

// A speed is in events a second.
type speed struct {
	best float64
	// first is that of the first pass over the events, with nothing warmed up.
	first float64
}

// pass matches events from the start for as long as more says, checks their
// totals, and returns how many there were.
func pass(w *workload.Workload, match peers.Matcher, more func(done int) bool) (done int, err error) {
	var got workload.Totals
	var ids []uint64
	for ; done < len(w.Events) && more(done); done++ {
		if ids, err = match(ids[:0], w.Events[done]); err != nil {
			return done, fmt.Errorf("event %d: %w", done+1, err)
		}
		for _, id := range ids {
			got.Add(int(id), done)
		}
	}
	if want := w.Expected(done); got != want {
		return done, fmt.Errorf("the first %d events gave %+v, not %+v", done, got, want)
	}
	return done, nil
}

// measure spends about so long on an engine. One too slow to get through all
// the events in half that time is measured, and checked, on the first of them.
func measure(w *workload.Workload, match peers.Matcher, budget time.Duration) (speed, error) {
	runtime.GC()
	start := time.Now()
	events, err := pass(w, match, func(done int) bool { return done == 0 || time.Since(start) < budget/2 })
	first := float64(events) / time.Since(start).Seconds()
	s := speed{first, first}
	for range rounds {
		if time.Since(start) > budget {
			break
		}
		roundStart, matched := time.Now(), 0
		for err == nil && (matched == 0 || time.Since(roundStart) < budget/(rounds+1)) {
			_, err = pass(w, match, func(done int) bool { return done < events })
			matched += events
		}
		s.best = max(s.best, float64(matched)/time.Since(roundStart).Seconds())
	}
	return s, err
}

// byTurns returns the best of several rates for each of two things. They take
// turns, so that both meet the same moods of the machine.
func byTurns(turns int, rate func(which int) (float64, error)) (best [2]float64, err error) {
	for turn := 0; turn < 2*turns && err == nil; turn++ {
		var got float64
		got, err = rate(turn % 2)
		best[turn%2] = max(best[turn%2], got)
	}
	return best, err
}

func heapBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}
