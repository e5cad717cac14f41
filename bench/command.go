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

// throughTheCommand times "tidings match --filters" on a long file, less its
// time on a short one, which is that of loading the filters.
func throughTheCommand(t *trial, name string) error {
	w, err := t.workload(name, 100_000)
	if err != nil {
		return err
	}
	if err := w.Write(t.Dir); err != nil {
		return err
	}
	passes := max(2, 400/t.shrink)
	filters, long := filepath.Join(t.Dir, "subs.txt"), filepath.Join(t.Dir, "long.jsonl")
	if err := os.WriteFile(long, bytes.Repeat(append(bytes.Join(w.Events, []byte("\n")), '\n'), passes), 0o600); err != nil {
		return err
	}
	_, loading, loadErr := t.Count("match", "--filters", filters, filepath.Join(t.Dir, "events.jsonl"))
	matches, took, err := t.Count("match", "--filters", filters, long)
	if want := w.Expected(len(w.Events)).Matches * uint64(passes); matches != want || loadErr != nil {
		return errors.Join(err, loadErr, fmt.Errorf("%d matches, not %d", matches, want))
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
	t.reportRates(name+" at "+short(float64(len(w.Subscriptions))), float64((passes-1)*len(w.Events))/(took-loading).Seconds(), rival, theirs.best)
	return err
}
