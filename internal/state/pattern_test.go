package state_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

func longFilter(predicates int) string {
	var text strings.Builder
	for i := range predicates {
		fmt.Fprintf(&text, "[n,<,%d]", 1_000_000+i)
	}
	return text.String()
}

// scanEvery lets the lanes finish, and calls a function between their steps.
func (n *node) scanEvery(between func()) {
	for n.scan() {
		n.finishSteps()
		between()
	}
}

func TestLaggingFiltersKeepFewPatterns(t *testing.T) {
	const count, publications, mostParsedText = 300, 200, 100 << 10
	filters := map[string]string{
		"long":          longFilter(200),
		"slow to parse": longFilter(200) + `[k,not matches,'(?i)[\x{80}-\x{ffff}]']`,
	}
	for name, filter := range filters {
		t.Run(name, func(t *testing.T) {
			alone(t, level.Latest, 64<<10, func(w *world, n *node) {
				w.blockEvents, n.recordWork = 20, 1
				n.restart(nil)
				all := defineMany(count, "s", filter)
				w.subscribe("", all...)
				w.store(publications, `{"k":"a","n":%[1]d}`)
				wantFew := func() {
					if size := n.ParsedText(); size > mostParsedText {
						failf("%d bytes of filters are parsed, of %d", size, count*len(filter))
					}
				}
				n.scanEvery(wantFew)
				if lagging := n.Stats().Scanning; lagging != count {
					failf("%d are behind", lagging)
				}
				n.restart(n.wholeSnapshot())
				wantFew()

				n.options.QueueBytes = roomyQueues
				n.restart(n.wholeSnapshot())
				n.scanEvery(wantFew)
				if s := n.Stats(); s.Scanning != 0 || s.Backlog != count*publications {
					failf("in the end the node has %+v", s)
				}
			})
		})
	}
}

func TestFeedsRejoinAFewAtATime(t *testing.T) {
	const count = 100
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.blockEvents = 1
		w.store(100, `{"n":2000000,"k":"a"}`)
		all := append(defineMany(count, "s", longFilter(250)), define("short", "[k,eq,a]", "short"))
		for i := range all {
			all[i].From = earliest
		}
		w.subscribe("", all...)
		behind := count + 1
		n.scanEvery(func() {
			now := n.Stats().Scanning
			if behind-now > count/2 {
				failf("%d rejoin after one step", behind-now)
			}
			if behind = now; behind <= count && n.view("short").Scanning {
				failf("the short filter waits for %d long ones", count-behind)
			}
		})
		if behind != 0 {
			failf("%d never rejoin", behind)
		}
	})
}

// A brief step is all that lets a feed rejoin while publications keep coming.
func TestAFeedWithoutItsPatternRejoinsOnABusyJournal(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		n.KeepNoPatterns()
		w.store(5, `{"n":1}`)
		d := define("s", longFilter(20), "s")
		d.From = earliest
		w.subscribe("", d)
		for range 100 {
			step := n.PlanScan(state.OrdinaryLane)
			if step == nil {
				break
			}
			if n.runStep(step); !step.Brief {
				w.store(1, `{"n":1}`)
			}
			n.FinishScan(step, 0)
		}
		if view := n.view("s"); view.Scanning || view.Backlog != n.Position() {
			failf("it is %+v at position %d", view, n.Position())
		}
	})
}

func TestAFeedWithoutItsPatternChangesItsFilterInPlace(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		n.KeepNoPatterns()
		w.blockEvents = 3
		w.store(10, `{"k":"c"}`)
		d := define("s", "[k,eq,a]", "s")
		d.From = earliest
		number := w.subscribe("", d)
		for version, filter := range []string{`[k,matches,'(?i)b|[\x{80}-\x{ffff}]']`, "[k,eq,c]"} {
			for _, k := range "abc" {
				w.store(10, `{"k":"`+string(k)+`"}`)
			}
			must(w.append(&entry.Change{Number: number, Base: uint32(version + 1), Spec: define("s", filter, "s").Spec}).Err)
		}
		w.store(10, `{"k":"c"}`)
		n.scanAll()
		got := map[uint64]int{}
		for _, m := range n.Queued(number) {
			got[(m.Position-1)/10]++
		}
		if !maps.Equal(got, map[uint64]int{1: 10, 5: 10, 7: 10}) {
			failf("its matches in each ten publications are %v", got)
		}
	})
}

func TestFiltersWithoutPatternsWhoseReadingsFindNoRoomAreStillJudged(t *testing.T) {
	const filters, elements = 8, 135_000
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		n.KeepNoPatterns()
		w.blockEvents = 1
		w.store(1, `{"list":[]}`)
		w.store(1, fmt.Sprintf(`{"list":[%s1,3,5,7]}`, strings.Repeat("0,", elements)))
		var all []subscription.Definition
		for i := range filters {
			d := define(fmt.Sprint("s", i), fmt.Sprintf("[%s,eq,%d]", distinctReading(i), i+1), fmt.Sprint("s", i))
			d.Filter.Level, d.From = level.Latest, earliest
			all = append(all, d)
		}
		w.subscribe("", all...)
		n.scanAll()
		for i, d := range all {
			if view := n.view(d.Name); view.Scanning || view.Backlog != uint64(1-i%2) {
				failf("%s is %+v", d.Filter.Text, view)
			}
		}
	})
}
