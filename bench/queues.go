package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tidings/tidings/bench/rig"
)

func runQueues(args []string) error {
	return runParts("queues", args, []part{
		{"default", func(t *trial) error { return t.comparePools(1, 0) }},
		{"single", func(t *trial) error { return t.comparePools(1, 1) }},
		{"cluster", func(t *trial) error { return t.comparePools(3, 0) }},
	})
}

// comparePools sets eight workers against one, with pulls of so many jobs, or of the default.
func (t *trial) comparePools(nodes, most int) error {
	const workers, keys, jobTime = 8, 100, 10 * time.Millisecond
	brokers, err := t.Serve(nodes)
	if err != nil {
		return err
	}
	rate := func(count int) (float64, error) {
		pool := rig.Pool{Workers: count, Keys: keys, Jobs: count * max(1, int(t.time/jobTime)), JobTime: jobTime, Max: most}
		return median(func() (float64, error) { return pool.Rate(brokers...) })
	}
	one, oneErr := rate(1)
	all, err := rate(workers)
	measure := fmt.Sprintf("%d workers, %d keys, jobs of %s, pulls of up to %d", workers, keys, brief(jobTime), cmp.Or(most, 100))
	if nodes > 1 {
		measure += fmt.Sprintf(", on %d nodes", nodes)
	}
	t.reportRates(measure, all, "one worker", one)
	return errors.Join(oneErr, err)
}
