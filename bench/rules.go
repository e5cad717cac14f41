package main

import (
	"fmt"

	"github.com/tidings/tidings/bench/peers"
	"github.com/tidings/tidings/bench/workload"
	"github.com/tidings/tidings/match"
)

func runRules(args []string) error {
	return runParts("rules", args, []part{
		{"detection", onDetection}, {"cores", onTwoCores}, {"parse", onLargeEvents},
		{"joins", onJoins}, {"aggregates", onAggregates}, {"ranges", onRanges},
	})
}

func matcherOf(w *workload.Workload) (peers.Matcher, error) {
	index := new(match.Index)
	for id, s := range w.Subscriptions {
		if err := new(profile).subscribe(index, id, s); err != nil {
			return nil, err
		}
	}
	return index.Match, nil
}

func onDetection(t *trial) error {
	const rules, turns = 3500, 4
	for _, name := range []string{workload.Detection, workload.DetectionRegexp} {
		w, err := t.workload(name, rules)
		if err != nil {
			return err
		}
		both := [2]*workload.Workload{w, w.Trivial()}
		var matchers [2]peers.Matcher
		for i := range both {
			if matchers[i], err = matcherOf(both[i]); err != nil {
				return err
			}
		}
		rates, err := byTurns(turns, func(which int) (float64, error) {
			s, err := measure(both[which], matchers[which], t.time/turns)
			return s.best, err
		})
		if err != nil {
			return err
		}
		matches := float64(w.Expected(len(w.Events)).Matches) / float64(len(w.Events))
		t.reportRates(fmt.Sprintf("%s, with %.1f matches an event", name, matches), rates[0], "one trivial filter", rates[1])
	}
	return nil
}

// onTwoCores gives the product two cores, and then one. The load on a broker
// shares the machine's two with it, so with one the load has its own.
func onTwoCores(t *trial) error {
	defer func() { t.Cores = 0 }()
	for _, name := range []string{"wide", "geo"} {
		w, err := t.workload(name, 100_000)
		if err != nil {
			return err
		}
		var brokers [2]loaded
		for which := range brokers {
			t.Cores = 2 - which
			started, err := t.Serve(1)
			if err == nil {
				brokers[which], err = t.subscribe(w, started...)
			}
			if err != nil {
				return err
			}
		}
		rates, err := byTurns(3, func(which int) (float64, error) { return brokers[which].Deliver(brokers[which].URL) })
		if t.Clear(); err != nil {
			return err
		}
		t.reportRates("The broker on two cores, "+name, rates[0], "on one", rates[1])

		command, err := t.commandOn(w, map[string]int{"wide": 50, "geo": 300}[name])
		if err != nil {
			return err
		}
		if rates, err = byTurns(2, func(which int) (float64, error) { t.Cores = 2 - which; return command() }); err != nil {
			return err
		}
		t.reportRates("`tidings match` on two cores, "+name, rates[0], "on one", rates[1])
	}
	return nil
}
