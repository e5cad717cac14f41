package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidings/tidings/bench/peers"
	"github.com/tidings/tidings/bench/rig"
	"github.com/tidings/tidings/bench/workload"
)

func runBroker(args []string) error {
	return runParts("broker", args, []part{
		{"jetstream", againstJetStream}, {"scale", atScale}, {"singles", withSingles},
		{"latency", toAWatcher}, {"changes", underChanges}, {"joins", withJoins}, {"cluster", inACluster},
	})
}

func (t *trial) loadAndRate(nodes, subscriptions int) (l loaded, rate float64, err error) {
	if l, err = t.load(nodes, subscriptions); err == nil {
		rate, err = l.rate()
	}
	return l, rate, err
}

func againstJetStream(t *trial) error {
	l, ours, err := t.loadAndRate(1, 10_000)
	if t.Clear(); err != nil {
		return err
	}
	theirs, err := t.JetStreamRate(l.Load)
	t.reportRates(l.size(), ours, "JetStream with a filtered consumer each, no fsync", theirs)
	return err
}

func atScale(t *trial) error {
	medium, mediumRate, err := t.loadAndRate(1, 100_000)
	if t.Clear(); err != nil {
		return err
	}
	match, err := peers.BEIndexer(medium.Workload.Subscriptions)
	if err != nil {
		return err
	}
	bare, err := measure(medium.Workload, match, t.time)
	if err != nil {
		return err
	}
	t.reportRates(medium.size(), mediumRate, "be_indexer, only matching", bare.best)

	large, largeRate, err := t.loadAndRate(1, 1_000_000)
	if err != nil {
		return err
	}
	t.reportRates(large.size(), largeRate, medium.size(), mediumRate)
	t.report("Peak memory with "+large.size(), megabytes(large.PeakBytes()), "–", 0)
	restart, _, err := large.Crash()
	t.report("Restart after SIGKILL with "+large.size(), brief(restart), "their bulk load: "+brief(large.bulkLoad), restart.Seconds()/large.bulkLoad.Seconds())
	return err
}

func withSingles(t *trial) error {
	l, err := t.load(1, 10_000)
	if err != nil {
		return err
	}
	l.Publishers, l.PerCall = 64, 1
	ours, err := l.rate()
	if t.Clear(); err != nil {
		return err
	}
	discard, err := t.ServeDiscard()
	if err != nil {
		return err
	}
	theirs, err := median(func() (float64, error) { return l.Send(discard.URL) })
	t.reportRates("One publication a request, 64 clients", ours, "a Go handler that discards the body", theirs)
	return err
}

func toAWatcher(t *trial) error {
	l, err := t.load(1, 10_000)
	if err != nil {
		return err
	}
	ours, err := rig.WatchLatency(l.URL, 3*t.time)
	if t.Clear(); err != nil {
		return err
	}
	theirs, err := t.JetStreamLatency(3 * t.time)
	describe := func(l rig.Latency) string { return fmt.Sprintf("%s (median %s)", brief(l.P99), brief(l.Median)) }
	t.report("Publish to watcher at 1,000/s, p99", describe(ours), "JetStream with fsync: "+describe(theirs), ours.P99.Seconds()/theirs.P99.Seconds())
	return err
}

// beside returns the rate of a load while other work goes on, and the mean of
// the rates before and after.
func beside(l loaded, work func(context.Context) error) (with, without float64, err error) {
	before, err := l.rate()
	if err != nil {
		return 0, 0, err
	}
	ctx, stop := context.WithTimeout(context.Background(), time.Hour)
	worked := make(chan error)
	go func() { worked <- work(ctx) }()
	with, err = l.rate()
	stop()
	if err = errors.Join(err, <-worked); err != nil {
		return 0, 0, err
	}
	after, err := l.rate()
	return with, (before + after) / 2, err
}

func underChanges(t *trial) error {
	l, err := t.load(1, 100_000)
	if err != nil {
		return err
	}
	var reached float64
	with, without, err := beside(l, func(ctx context.Context) (err error) {
		reached, err = rig.ChangeFilters(ctx, l.URL, l.Workload, 1000)
		return err
	})
	t.reportRates(fmt.Sprintf("With %.0f filter changes a second", reached), with, "none", without)
	return err
}

func withJoins(t *trial) (err error) {
	const mostRunsASecond = 2000
	var rates [2]float64
	for i := 0; i < len(rates) && err == nil; i++ {
		w := workload.Joins(1000/t.shrink, int(mostRunsASecond*t.time.Seconds())+20, i == 0)
		// Each measurement has a broker of its own, which has seen none of the ids.
		rates[i], err = median(func() (float64, error) {
			defer t.Clear()
			brokers, err := t.Serve(1)
			if err != nil {
				return 0, err
			}
			l, err := t.subscribe(w, brokers...)
			if err != nil {
				return 0, err
			}
			return l.Deliver(l.URL)
		})
	}
	t.reportRates("1,000 keyed two-way joins", rates[0], "their 2,000 filters alone", rates[1])
	return err
}

func inACluster(t *trial) error {
	_, alone, err := t.loadAndRate(1, 10_000)
	if t.Clear(); err != nil {
		return err
	}
	_, together, err := t.loadAndRate(3, 10_000)
	t.reportRates("Three nodes on one machine", together, "one node", alone)
	return err
}
