package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tidings/tidings/bench/peers"
	"github.com/tidings/tidings/bench/workload"
)

func runCommand(args []string) error {
	var parts []part
	for _, name := range workload.Names {
		parts = append(parts, part{name, func(t *trial) error { return throughTheCommand(t, name) }})
	}
	return runParts("command", args, parts)
}

func throughTheCommand(t *trial, name string) error {
	w, err := t.workload(name, 100_000)
	if err != nil {
		return err
	}
	command, err := t.commandOn(w, 400)
	if err != nil {
		return err
	}
	ours, err := command()
	if err != nil {
		return err
	}
	rival := "be_indexer"
	match, err := peers.BEIndexer(w.Subscriptions)
	if errors.Is(err, peers.ErrUnfit) {
		rival = "linear scan"
		match, err = peers.LinearScan(w.Subscriptions)
	}
	if err != nil {
		return err
	}
	theirs, err := measure(w, match, t.time/2)
	t.reportRates(name+" at "+short(float64(len(w.Subscriptions))), ours, rival, theirs.best)
	return err
}

// commandOn returns a measure of "tidings match --filters" on a file that has the
// events many times, less its time on a short one, which is that of loading the filters.
func (t *trial) commandOn(w *workload.Workload, passes int) (rate func() (float64, error), err error) {
	passes = max(2, passes/t.shrink)
	filters, long := filepath.Join(t.Dir, "subs.txt"), filepath.Join(t.Dir, "long.jsonl")
	err = errors.Join(w.Write(t.Dir), os.WriteFile(long, bytes.Repeat(append(bytes.Join(w.Events, []byte("\n")), '\n'), passes), 0o600))
	return func() (float64, error) {
		_, loading, loadErr := t.Count("match", "--filters", filters, filepath.Join(t.Dir, "events.jsonl"))
		matches, took, err := t.Count("match", "--filters", filters, long)
		if want := w.Expected(len(w.Events)).Matches * uint64(passes); matches != want || loadErr != nil {
			return 0, errors.Join(err, loadErr, fmt.Errorf("%d matches, not %d", matches, want))
		}
		return float64((passes-1)*len(w.Events)) / (took - loading).Seconds(), nil
	}, err
}
