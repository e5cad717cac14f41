package main

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/tidings/tidings/bench/peers"
	"github.com/tidings/tidings/bench/workload"
	"github.com/tidings/tidings/match"
)

// churnRounds is how many times every subscription is replaced.
const churnRounds = 10

// A profile is what was measured of Tidings on one workload.
type profile struct {
	speed
	bytes       float64 // of heap, for a subscription
	allocations float64 // for an event
	add, remove stopwatch
	// These compare the index after churn with the fresh one, and are 0 without churn.
	churnedSpeed, churnedBytes float64
}

// A stopwatch times many short operations.
type stopwatch struct {
	count          int
	total, longest time.Duration
}

func (s *stopwatch) time(operation func()) {
	start := time.Now()
	operation()
	took := time.Since(start)
	*s = stopwatch{s.count + 1, s.total + took, max(s.longest, took)}
}

func (s *stopwatch) meanSeconds() float64 { return s.total.Seconds() / float64(s.count) }

// profileTidings measures the public library, so validation and the map of ids count.
func profileTidings(w *workload.Workload, budget time.Duration, churn bool) (p profile, err error) {
	count := len(w.Subscriptions)
	order, index := rand.New(rand.NewPCG(0, 0)).Perm(count), new(match.Index)
	before := heapBytes()
	for id, s := range w.Subscriptions {
		if err := p.subscribe(index, id, s); err != nil {
			return p, err
		}
	}
	if p.speed, err = measure(w, index.Match, budget); err != nil {
		return p, err
	}
	start := allocations()
	if _, err := pass(w, index.Match, func(int) bool { return true }); err != nil {
		return p, err
	}
	p.allocations = float64(allocations()-start) / float64(len(w.Events))
	p.bytes = (heapBytes() - before) / float64(count)

	if churn {
		if err := p.churn(index, w, order); err != nil {
			return p, err
		}
		p.churnedBytes = (heapBytes() - before) / float64(count) / p.bytes
		if p.churnedSpeed, err = againstFresh(w, index, budget); err != nil {
			return p, fmt.Errorf("after churn: %w", err)
		}
	}
	for _, id := range order {
		p.remove.time(func() { index.Remove(uint64(id)) })
	}
	runtime.KeepAlive(w)
	return p, nil
}

// againstFresh returns an index's speed as a share of a new one's.
func againstFresh(w *workload.Workload, churned *match.Index, budget time.Duration) (float64, error) {
	const turns = 5
	fresh, err := matcherOf(w)
	if err != nil {
		return 0, err
	}
	best, err := byTurns(turns, func(which int) (float64, error) {
		s, err := measure(w, [...]peers.Matcher{churned.Match, fresh}[which], budget/turns)
		return s.best, err
	})
	return best[0] / best[1], err
}

// subscribe times the adding, and not the parsing.
func (p *profile) subscribe(index *match.Index, id int, s workload.Subscription) error {
	filter, err := match.Parse(s.Text)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Text, err)
	}
	p.add.time(func() { index.Add(uint64(id), filter) })
	return nil
}

// churn replaces every subscription many times. The last round brings back the
// first ones, so the totals can be checked and the speeds compared.
func (p *profile) churn(index *match.Index, w *workload.Workload, order []int) error {
	for round := range churnRounds {
		for _, id := range order {
			next := w.Subscriptions[id]
			if round < churnRounds-1 {
				next = w.Draw()
			}
			p.remove.time(func() { index.Remove(uint64(id)) })
			if err := p.subscribe(index, id, next); err != nil {
				return err
			}
		}
	}
	return nil
}
