package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tidings/tidings/bench/rig"
)

func runSpread(args []string) error { return runParts("spread", args, []part{{"cpu", compareSizes}}) }

// compareSizes puts the same work on three members and on six. It is paced, so
// that one machine can carry it, and CPU time stands in for throughput.
func compareSizes(t *trial) error {
	const spaces, perCall, pace = 12, 500, 250 * time.Millisecond
	w, err := t.workload("equality", 10_000)
	if err != nil {
		return err
	}
	load := rig.Spread{Workload: w, Spaces: spaces, PerCall: perCall, Pace: pace, Calls: max(1, int(20*t.time/pace))}
	three, err := t.cpuOf(3, load)
	if err != nil {
		return err
	}
	six, err := t.cpuOf(6, load)
	if err != nil {
		return err
	}
	report := func(measure string, of func([]time.Duration) time.Duration) {
		t.report(measure, brief(of(six)), "of 3: "+brief(of(three)), of(six).Seconds()/of(three).Seconds())
	}
	report(fmt.Sprintf("CPU of the busiest of 6 members, for %s publications over %d spaces of %s subscriptions",
		short(float64(spaces*perCall*load.Calls)), spaces, short(float64(len(w.Subscriptions)))), slices.Max)
	report("CPU of all 6 members", func(each []time.Duration) (sum time.Duration) {
		for _, spent := range each {
			sum += spent
		}
		return sum
	})
	return nil
}

func (t *trial) cpuOf(size int, load rig.Spread) ([]time.Duration, error) {
	defer t.Clear()
	members, err := t.Serve(size)
	if err != nil {
		return nil, err
	}
	if err := load.Prepare(members); err != nil {
		return nil, err
	}
	began := time.Now()
	spent, err := load.Run(members)
	fmt.Fprintf(os.Stderr, "%d members spent %v in %s\n", size, spent, brief(time.Since(began)))
	return spent, err
}
