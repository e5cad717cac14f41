package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/bench/peers"
	"github.com/tidings/tidings/bench/workload"
)

var rivals = []struct {
	name string
	load func([]workload.Subscription) (peers.Matcher, error)
}{
	{"be_indexer", peers.BEIndexer},
	{"Quamina", peers.Quamina},
	{"linear scan", peers.LinearScan},
}

// A comparison is the result for one workload at one size.
type comparison struct {
	workload      string
	subscriptions int
	tidings       profile
	// rivalRates follows rivals, with 0 for one that cannot load the workload.
	rivalRates []float64
}

func runMatch(args []string) error {
	var o workload.Options
	flags := flag.NewFlagSet("match", flag.ExitOnError)
	workloadFlags(flags, &o)
	names := flags.String("workloads", "", "`names`, with commas between (default all: "+
		strings.Join(workload.Names, ",")+" and, with -file, "+workload.FromFile+")")
	sizeList := flags.String("subs", "10000,100000,1000000", "`numbers` of subscriptions, with commas between")
	budget := flags.Duration("time", time.Second, "time to spend measuring each engine at each size")
	churnUpTo := flags.Int("churn", 100_000, "measure after churn at sizes up to this")
	withPeers := flags.Bool("peers", true, "measure the peers too")
	chart := flags.String("chart", "", "`path` of an SVG chart to draw")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	sizes, err := parseSizes(*sizeList)
	if err != nil {
		return err
	}
	var results []comparison
	for _, o.Name = range chooseWorkloads(*names, o.File) {
		for _, o.Subscriptions = range sizes {
			fmt.Fprintf(os.Stderr, "%s at %d\n", o.Name, o.Subscriptions)
			result, err := compare(o, *budget, o.Subscriptions <= *churnUpTo, *withPeers)
			if err != nil {
				return err
			}
			results = append(results, result)
		}
	}
	fmt.Print(report(results))
	if *chart == "" {
		return nil
	}
	return os.WriteFile(*chart, drawChart(results), 0o644)
}

func chooseWorkloads(names, file string) []string {
	switch {
	case names != "":
		return strings.Split(names, ",")
	case file != "":
		return append(slices.Clone(workload.Names), workload.FromFile)
	}
	return workload.Names
}

func parseSizes(list string) ([]int, error) {
	var sizes []int
	for text := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(text)
		if err != nil || size < 1 {
			return nil, fmt.Errorf("-subs: %q is not a positive number", text)
		}
		sizes = append(sizes, size)
	}
	slices.Sort(sizes)
	return sizes, nil
}

// compare measures every engine, and fails if one gives wrong totals.
func compare(o workload.Options, budget time.Duration, churn, withPeers bool) (comparison, error) {
	c := comparison{workload: o.Name, subscriptions: o.Subscriptions, rivalRates: make([]float64, len(rivals))}
	w, err := workload.Generate(o)
	if err != nil {
		return c, err
	}
	if c.tidings, err = profileTidings(w, budget, churn); err != nil {
		return c, fmt.Errorf("tidings on %s: %w", o.Name, err)
	}
	for i, rival := range rivals {
		if !withPeers {
			break
		}
		var s speed
		match, err := rival.load(w.Subscriptions)
		if err == nil {
			s, err = measure(w, match, budget)
		}
		if err != nil && !errors.Is(err, peers.ErrUnfit) {
			return c, fmt.Errorf("%s on %s: %w", rival.name, o.Name, err)
		}
		c.rivalRates[i] = s.best
	}
	return c, nil
}
