package state_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/entry"
	feeds "github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// No index serves a range of text.
func TestACostlyJoinFallsBehindAlone(t *testing.T) {
	const alerts = 1500
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.subscribe("", define("cheap", "[class,eq,tick]", "cheap"),
			define("join", "{[class,eq,alert][lo,eq,$L][hi,eq,$H]} -> {[class,eq,tick][price,str-gt,$L][price,str-lt,$H]} within 1h", "join"))
		w.store(alerts, `{"class":"alert","lo":"%05[1]d","hi":"%05[1]d.9"}`)
		n.scanAll()
		w.store(alerts, `{"class":"tick","price":"%05[1]d.5"}`)
		if spent, budget := n.RecordWork(); spent > budget/4+feeds.CostlyWork {
			failf("the record spends %d of %d", spent, budget)
		}
		if join, cheap := n.view("join"), n.view("cheap"); join.Lag == 0 || cheap.Scanning || cheap.Backlog != alerts {
			failf("the join is %+v, and the cheap one %+v", join, cheap)
		}
		n.scanAll()
		matches := n.peek("join", 2*alerts).Notifications()
		if len(matches) != alerts || n.view("join").Scanning {
			failf("the join has %d matches, and is %+v", len(matches), n.view("join"))
		}
		for i, m := range matches {
			if m.Events[0].Position != uint64(i+1) || m.Events[1].Position != uint64(alerts+i+1) {
				failf("match %d is %s", i+1, describe(&m))
			}
		}
	})
}

func TestThousandsOfWatchesCostARecordBoundedWork(t *testing.T) {
	const watches, publications, leastShare = 3000, 2000, 15 * feeds.HitWork
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		n.Shrink(0, 2_000_000)
		filter := subscription.Filter{Text: "[n,>=,0]"}
		var all []*state.Watch
		for range watches {
			watch, err := n.OpenWatch(filter, parse(filter), n.NewCursor(1, subscription.Bound{}, subscription.Bound{}))
			must(err)
			all = append(all, watch)
		}
		w.store(publications, `{"n":%[1]d}`)
		spent, budget := n.RecordWork()
		if most := budget + watches*leastShare; spent > most || n.Stats().Backlog > most/feeds.HitWork {
			failf("the record spends %d of %d, and queues %d", spent, budget, n.Stats().Backlog)
		}
		for _, watch := range all[1:] {
			n.CloseWatch(watch)
		}
		n.scanAll()
		if got := n.ReadWatch(all[0], 2*publications, 1<<30); len(got) != 1+publications {
			failf("a watch gets %d notifications", len(got))
		}
	})
}

// onlyInTheCostlyLane checks that a piece of work is left undone until that lane runs.
func (n *node) onlyInTheCostlyLane(done func() bool) {
	if done() {
		failf("it ran on the live path")
	}
	for n.scanLane(state.OrdinaryLane) {
		if done() {
			failf("it ran in the ordinary lane")
		}
	}
	if n.scanAll(); !done() {
		failf("it never ran")
	}
}

// This expression is too large for an automaton.
func TestACostlyExpressionRunsOnlyInTheCostlyLane(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		n.watched = true
		w.subscribe("", define("s", `[k,matches,'^a\B|xy{900}z{900}w{900}']`, "s"))
		for round := range uint64(2) {
			w.store(1, `{"k":"`+strings.Repeat("a", 1000)+`"}`)
			n.onlyInTheCostlyLane(func() bool { return n.view("s").Backlog > round })
		}
	})
}

func TestAnOrdinaryExpressionStaysLiveOnLongText(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		n.watched = true
		w.subscribe("", define("s", `[k,matches,'(?i)set.*&&\s?set.*(environment|invoke|input).*&&']`, "s"))
		for round := range uint64(3) {
			w.store(10, `{"k":"set a&&set b `+strings.Repeat("word ", 3000)+`invoke&&"}`)
			if view := n.view("s"); view.Scanning || view.Backlog != 10*(round+1) {
				failf("it is %+v", view)
			}
		}
	})
}

func TestExpressionsWithAFewSlowClassesStayLive(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		n.watched = true
		for i, expression := range []string{`^\pL+ \pN+\pP\pS?$`, `(?i)[\x{80}-\x{10ffff}]+ \d`} {
			name := fmt.Sprint("s", i)
			w.subscribe("", define(name, "[k,matches,'"+expression+"']", name))
			w.store(1, `{"k":"ж 1!"}`)
			if view := n.view(name); view.Scanning || view.Backlog != 1 {
				failf("it is %+v", view)
			}
		}
	})
}

func TestAFilterThatIsSlowToParseIsCompiledOnlyInTheCostlyLane(t *testing.T) {
	const slow = `[k,matches,'(?i)[\x{80}-\x{ffff}]']`
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		n.watched = true
		number := w.subscribe("", define("changed", "[k,eq,a]", "changed"))
		must(w.append(&entry.Change{Number: number, Base: 1, Spec: define("changed", slow, "changed").Spec}).Err)
		w.store(1, `{"k":"ж"}`)
		n.onlyInTheCostlyLane(func() bool { return n.view("changed").Backlog > 0 })
	})
}

// distinctReading returns the i-th of eight ways to read the numbers of the attribute list.
func distinctReading(i int) string {
	name := "list"
	for bit := range 3 {
		name = []string{"number", "text"}[i>>bit&1] + "(" + name + ")"
	}
	return "number(" + name + ")"
}

func TestFiltersWhoseReadingsFindNoRoomAreStillJudged(t *testing.T) {
	const filters, elements = 8, 135_000
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		var terms []string
		for i := range filters {
			terms = append(terms, fmt.Sprintf("{[%s,eq,%d]}", distinctReading(i), i+1))
		}
		d := define("s", strings.Join(terms, " || "), "s")
		d.Filter.Level = level.Latest
		w.subscribe("", d)
		for _, last := range []int{1, filters + 1, filters} {
			w.store(1, fmt.Sprintf(`{"list":[%s%d]}`, strings.Repeat("0,", elements), last))
		}
		n.scanAll()
		expect(n.peek("s", 10).Notifications(), "match 1 @1, match 2 @3")
	})
}

func TestACostlyGuardRunsOnlyInTheCostlyLane(t *testing.T) {
	for _, work := range []int{2 * feeds.CostlyWork, 1 << 30} {
		alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
			calls := 0
			n.options.CompileGuard = func(string, level.Level) (subscription.Guard, error) {
				return subscription.Guard{Work: work, Passes: func(publication.Event) (bool, int) { calls++; return true, 0 }}, nil
			}
			n.restart(nil)
			d := define("s", "[k,eq,a]", "s")
			d.Filter.Guard = "slow"
			w.subscribe("", d)
			for round := range 2 {
				w.store(1, `{"k":"a"}`)
				n.onlyInTheCostlyLane(func() bool { return calls > round })
			}
		})
	}
}

func TestHeldPublicationsAreHandedOverOnlyInTheCostlyLane(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		number := w.subscribe("", define("s", "{[k,eq,a]} -> {[k,eq,b]}", "s"))
		w.store(10, `{"k":"a"}`)
		must(w.append(&entry.Change{Number: number, Base: 1, Spec: define("s", "{[k,eq,c]} -> {[k,eq,b]}", "s").Spec}).Err)
		n.onlyInTheCostlyLane(func() bool { return n.view("s").Holding == 0 })
	})
}

func TestFeedsThatAreReadGetMoreSteps(t *testing.T) {
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.blockEvents = 1
		w.store(1000, `{"k":"a"}`)
		for _, name := range []string{"unread", "read"} {
			d := define(name, "[k,eq,a]", name)
			d.From = earliest
			w.subscribe("", d)
		}
		n.peek("read", 1)
		for range 200 {
			n.scanLane(state.OrdinaryLane)
		}
		if read, unread := n.view("read").Backlog, n.view("unread").Backlog; unread == 0 || read < 5*unread {
			failf("the feed that is read has had %d steps, and the other %d", read, unread)
		}
	})
}
