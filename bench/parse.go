package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"

	"github.com/minio/simdjson-go"

	"github.com/tidings/tidings/bench/peers"
	"github.com/tidings/tidings/bench/workload"
)

// onLargeEvents compares validating and matching a file's events with only
// parsing them. Where simdjson-go has no assembly, it builds a stub that supports no CPU.
func onLargeEvents(t *trial) error {
	const subscriptions, turns = 100_000, 6
	if t.file == "" || !simdjson.SupportedCPU() {
		fmt.Fprintln(os.Stderr, "parse: left out, as it needs -file, and a processor that simdjson-go supports")
		return nil
	}
	w, err := workload.Generate(workload.Options{Name: workload.FromFile, File: t.file, Subscriptions: subscriptions / t.shrink, Seed: 1})
	if err != nil {
		return err
	}
	ours, err := matcherOf(w)
	if err != nil {
		return err
	}
	if err := checkSimdjson(w.Events); err != nil {
		return err
	}
	workloads, matchers := [2]*workload.Workload{w, w.Unsubscribed()}, [2]peers.Matcher{ours, new(simdjsonParser).parse}
	// simdjson-go starts a goroutine for an event of over 8 KiB. Another core may
	// help with that or hinder it, so each side gets the better of one core and all.
	cores := runtime.GOMAXPROCS(0)
	rates, err := byTurns(turns, func(which int) (float64, error) {
		runtime.GOMAXPROCS(1)
		one, errOnOne := measure(workloads[which], matchers[which], t.time/turns)
		runtime.GOMAXPROCS(cores)
		all, err := measure(workloads[which], matchers[which], t.time/turns)
		return max(one.best, all.best), errors.Join(errOnOne, err)
	})
	if err != nil {
		return err
	}
	var size float64
	for _, event := range w.Events {
		size += float64(len(event)) / float64(len(w.Events))
	}
	t.report(fmt.Sprintf("Validating and matching events of %.1f KB, %s subscriptions", size/1000, short(float64(len(w.Subscriptions)))),
		megabytes(rates[0]*size)+"/s", "simdjson-go, only parsing: "+megabytes(rates[1]*size)+"/s", rates[0]/rates[1])
	return nil
}

// A simdjsonParser reuses its memory and copies no strings, which is its fastest.
type simdjsonParser struct{ parsed *simdjson.ParsedJson }

var withoutCopies = []simdjson.ParserOption{simdjson.WithCopyStrings(false)}

// parse is a matcher that matches nothing.
func (p *simdjsonParser) parse(ids []uint64, event []byte) (_ []uint64, err error) {
	p.parsed, err = simdjson.Parse(event, p.parsed, withoutCopies...)
	return ids, err
}

// checkSimdjson writes out what was parsed, and compares it with each event.
func checkSimdjson(events [][]byte) error {
	var p simdjsonParser
	for i, event := range events {
		if _, err := p.parse(nil, event); err != nil {
			return fmt.Errorf("simdjson-go, event %d: %w", i+1, err)
		}
		iter := p.parsed.Iter()
		written, err := iter.MarshalJSON()
		var got, want any
		if err = errors.Join(err, json.Unmarshal(written, &got), json.Unmarshal(event, &want)); err != nil {
			return fmt.Errorf("simdjson-go, event %d: %w", i+1, err)
		}
		if !reflect.DeepEqual(got, want) {
			return fmt.Errorf("simdjson-go read event %d as %s", i+1, written)
		}
	}
	return nil
}
