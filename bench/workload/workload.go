// Package workload generates subscriptions and events, with the right answer
// for them. The same options always give the same workload.
package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// FromFile names the workload that is built on Options.File.
const FromFile = "file"

// Names lists the workloads that need no file, and are measured at every size.
var Names = []string{"equality", "stock", "geo", "text", "wide", "operators"}

// Options choose a workload.
type Options struct {
	Name          string
	Subscriptions int
	// Events is ignored by FromFile, which has those of the file.
	Events int
	Seed   uint64
	// File is the path of a JSON Lines file.
	File string
}

// A Workload is subscriptions, events and the matches between them.
type Workload struct {
	Subscriptions []Subscription
	// Events are JSON objects.
	Events [][]byte
	// Draw returns one more subscription like the others.
	Draw func() Subscription

	brackets []string // the events as bracket text, if they are flat
	expected []Totals // for each event
}

// A Subscription is a filter in the form of Tidings, and in one for its peers.
type Subscription struct {
	Text string
	// Predicates is nil if the filter is more than they can say.
	Predicates []Predicate
}

// A Predicate tests the one value at a dotted path.
type Predicate struct {
	Attr, Op string
	// Value is a string, an int or a float64.
	Value any
}

// Totals sum up matches. The checksum adds subscription line times event line
// for each, modulo 2^53.
type Totals struct{ Matches, Checksum uint64 }

// Add counts a match between a subscription and an event, both numbered from 0.
func (t *Totals) Add(subscription, event int) {
	t.add(Totals{1, uint64(subscription+1) * uint64(event+1)})
}

func (t *Totals) add(more Totals) {
	*t = Totals{t.Matches + more.Matches, (t.Checksum + more.Checksum) % (1 << 53)}
}

// Expected returns the right totals for the first so many events.
func (w *Workload) Expected(events int) Totals { return w.ExpectedOf(0, events) }

// ExpectedOf returns the right totals for the events from first up to end.
func (w *Workload) ExpectedOf(first, end int) (sum Totals) {
	for _, t := range w.expected[first:end] {
		sum.add(t)
	}
	return sum
}

// Unsubscribed returns the same events, with no subscriptions.
func (w *Workload) Unsubscribed() *Workload {
	return &Workload{Events: w.Events, brackets: w.brackets, expected: make([]Totals, len(w.Events))}
}

type pair struct {
	attr string
	val  any
}

// An application draws events and subscriptions of one imagined kind.
type application struct {
	event        func() []pair
	subscription func() []Predicate
}

var applications = map[string]func(r *rand.Rand, subscriptions int) application{
	"equality": equality, "stock": stock, "geo": geo, "text": text, "wide": wide,
}

// Generate builds a workload.
func Generate(o Options) (*Workload, error) {
	if o.Subscriptions < 1 || o.Events < 1 && o.Name != FromFile {
		return nil, fmt.Errorf("workload %s needs at least one subscription and one event", o.Name)
	}
	r := rand.New(rand.NewPCG(o.Seed, 0))
	switch {
	case o.Name == FromFile:
		return fromFile(r, o)
	case o.Name == Detection || o.Name == DetectionRegexp:
		return detection(r, o)
	case !slices.Contains(Names, o.Name):
		return nil, fmt.Errorf("no workload is named %q; there are %s, %s, %s and %s", o.Name, strings.Join(Names, ", "), Detection, DetectionRegexp, FromFile)
	case o.Name == "operators":
		return operators(r, o)
	}
	app, w := applications[o.Name](r, o.Subscriptions), new(Workload)
	events := make([][]pair, o.Events)
	for i := range events {
		events[i] = app.event()
		w.Events = append(w.Events, []byte("{"+join(events[i], jsonPair)+"}"))
		w.brackets = append(w.brackets, join(events[i], textPair))
	}
	w.subscribe(o.Subscriptions, app.subscription, newOracle(events))
	return w, nil
}

func (w *Workload) subscribe(count int, draw func() []Predicate, answers *oracle) {
	w.Draw = func() Subscription {
		predicates := draw()
		return Subscription{join(predicates, textPredicate), predicates}
	}
	w.expected = make([]Totals, len(w.Events))
	for i := range count {
		w.Subscriptions = append(w.Subscriptions, w.Draw())
		for _, event := range answers.matching(w.Subscriptions[i].Predicates) {
			w.expected[event].Add(i, event)
		}
	}
}
