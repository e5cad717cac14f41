package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/bench/rig"
	"github.com/tidings/tidings/bench/workload"
)

// A trial is a run of measurements on real processes.
type trial struct {
	*rig.Rig
	// time is how long each rate is measured, and shrink divides every size.
	time   time.Duration
	shrink int
	file   string // of large events
	rows   [][]string
}

// A part is one measurement, which can be chosen by name.
type part struct {
	name    string
	measure func(*trial) error
}

func runParts(command string, args []string, parts []part) error {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	t := &trial{rows: [][]string{{"Measure", "Tidings", "Compared with", "Ratio"}}}
	flags := flag.NewFlagSet(command, flag.ExitOnError)
	flags.DurationVar(&t.time, "time", 2*time.Second, "time for each of a rate's three measurements")
	flags.IntVar(&t.shrink, "shrink", 1, "divide every size by this, for a quick check")
	if slices.Contains(names, "parse") {
		flags.StringVar(&t.file, "file", "", "JSON Lines `file` of large events, for the part named parse")
	}
	only := flags.String("only", strings.Join(names, ","), "`parts` to run")
	err := parseFlags(flags, args)
	if err == nil {
		t.Rig, err = rig.New()
	}
	if err != nil {
		return err
	}
	defer t.Close()
	for name := range strings.SplitSeq(*only, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return fmt.Errorf("-only: there is no part %q", name)
		}
		if err := parts[i].measure(t); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		t.Clear()
	}
	fmt.Print(markdownTable(t.rows))
	return nil
}

func (t *trial) report(measure, ours, theirs string, ratio float64) {
	t.rows = append(t.rows, []string{measure, ours, theirs, unlessZero(ratio, short(ratio)+"×")})
	fmt.Fprintln(os.Stderr, strings.Join(t.rows[len(t.rows)-1], "; "))
}

func (t *trial) reportRates(measure string, ours float64, rival string, theirs float64) {
	t.report(measure, short(ours)+"/s", fmt.Sprintf("%s: %s/s", rival, short(theirs)), ours/theirs)
}

func (t *trial) workload(name string, subscriptions int) (*workload.Workload, error) {
	return workload.Generate(workload.Options{Name: name, Subscriptions: subscriptions / t.shrink, Events: 5000, Seed: 1})
}

// A loaded broker has a workload's subscriptions, and the usual load for them.
type loaded struct {
	rig.Load
	*rig.Broker
	urls     []string
	bulkLoad time.Duration
}

func (t *trial) load(nodes, subscriptions int) (loaded, error) {
	brokers, serveErr := t.Serve(nodes)
	w, err := t.workload("equality", subscriptions)
	if err = errors.Join(serveErr, err); err != nil {
		return loaded{}, err
	}
	return t.subscribe(w, brokers...)
}

func (t *trial) subscribe(w *workload.Workload, brokers ...*rig.Broker) (l loaded, err error) {
	l = loaded{Load: rig.Load{Workload: w, Publishers: 4, PerCall: 500, Time: t.time}, Broker: brokers[0]}
	for _, b := range brokers {
		l.urls = append(l.urls, b.URL)
	}
	l.bulkLoad, err = rig.Subscribe(l.URL, w)
	return l, err
}

func (l loaded) rate() (float64, error) {
	return median(func() (float64, error) { return l.Deliver(l.urls...) })
}

// median measures three times, as a shared machine's speed wanders.
func median(measure func() (float64, error)) (_ float64, err error) {
	var rates [3]float64
	for i := 0; i < len(rates) && err == nil; i++ {
		rates[i], err = measure()
	}
	slices.Sort(rates[:])
	return rates[1], err
}

func (l loaded) size() string {
	return short(float64(len(l.Workload.Subscriptions))) + " subscriptions"
}

func brief(span time.Duration) string {
	if span < time.Second {
		return short(span.Seconds()*1000) + " ms"
	}
	return short(span.Seconds()) + " s"
}

func megabytes(bytes float64) string { return fmt.Sprintf("%.0f MB", bytes/1e6) }
