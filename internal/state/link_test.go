package state_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/testkit"
)

// A neighbour plays the other end of a link, by the entries that its connection would cause.
type neighbour struct {
	world *world
	site  federation.Site
	fence federation.Fence
	sent  uint64
	// unheard has the log times at which it was marked unheard, and heard again, in turn.
	unheard []int64
}

func (w *world) command(e federation.Entry) state.Result {
	result := w.append(&entry.Link{Command: federation.AppendEntry(nil, e)})
	must(result.Err)
	return result
}

func (w *world) linkTo(name string, id uint64) *neighbour {
	w.command(&federation.Name{Site: federation.Site{Name: "here", ID: 1}})
	p := &neighbour{world: w, site: federation.Site{Name: name, ID: id}, fence: federation.Fence{Link: id}}
	p.fence.Session = w.command(&federation.Put{Name: name, ID: id, Settings: federation.Settings{URL: "http://" + name + ".test"}}).Link.Session
	p.fence.Session = w.command(&federation.Meet{Fence: p.fence, Peer: p.site, Incarnation: id, Behind: []federation.Member{{Site: p.site}}}).Link.Session
	w.command(&federation.Admit{Fence: p.fence})
	return p
}

func (p *neighbour) send(losses []federation.Loss, publications ...string) {
	w := p.world
	ledger := w.nodes[0].Links()
	store := &federation.Store{Fence: p.fence, After: ledger.Link(p.fence.Link).Cursor, Widening: ledger.Widenings(), Losses: losses, Count: len(publications)}
	e := &entry.Link{}
	for _, data := range publications {
		p.sent++
		source := origin.Source{Site: p.site.Name, Incarnation: p.site.ID, Position: p.sent, Time: w.now}
		e.Publications.Add([]byte(data), origin.Facts{Source: source, Link: p.fence.Link}.Append(nil))
	}
	store.Through = federation.Cursor{Incarnation: p.site.ID, Position: p.sent}
	e.Command = federation.AppendEntry(nil, store)
	result := w.append(e)
	must(result.Err)
	w.events = slices.AppendSeq(w.events, e.Publications.Events(result.First, w.now))
}

func (p *neighbour) toggle() {
	p.world.command(&federation.Mark{Link: p.fence.Link, Unheard: len(p.unheard)%2 == 0})
	p.unheard = append(p.unheard, p.world.now)
}

func (p *neighbour) wasUnheard(from, to int64) bool {
	for span := range slices.Chunk(p.unheard, 2) {
		if span[0] < to && (len(span) == 1 || span[1] >= from) {
			return true
		}
	}
	return false
}

func (p *neighbour) acknowledge() {
	e := &federation.Learn{Fence: p.fence}
	e.Waves[0].Acked = p.world.nodes[0].Widenings()
	p.world.command(e)
}

// all returns an inbox's notifications, as far as the journal goes.
func (n *node) all(inbox string) []notification.Notification {
	n.scanAll()
	return n.peek(inbox, 1<<20).Notifications()
}

func asJSON(batch []notification.Notification) string {
	var (
		encoder notification.Encoder
		text    []byte
	)
	for i := range batch {
		text = append(encoder.Append(text, &batch[i]), '\n')
	}
	return string(text)
}

func storedLedger(n *node) []byte {
	var w codec.Writer
	n.Links().Write(&w)
	return w
}

const linkedWindow = 4 * beat

var linkedFilters = []string{
	"[k,eq,a]",
	"{[k,eq,a][u,eq,$U]} -> {[k,eq,b][u,eq,$U]} within 2s",
	"{[k,eq,a][u,eq,$U]} -> !{[k,eq,b][u,eq,$U][n,>,6]} within 2s",
	"[u,eq,$U] having count() = 0 per $U within 2s",
	"{[k,eq,a][u,eq,$U]} -> !{[k,eq,b][u,eq,$U]} within 2s by ts late 1s idle 2s",
}

// Origins, gaps and unheard sites are checked against the story on a live node. One that
// lags, and those that start from a snapshot or from nothing, must then give the same.
func TestEveryPathGivesTheSameFromLinks(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	for first, i := testkit.Seed(t), uint64(0); i < seedCount(); i++ {
		w := newWorld(first+i, roomyQueues, roomyQueues)
		w.seen, w.nodes[1].recordWork, w.nodes[1].watched = seen, 1, true
		w.nodes[1].restart(nil)
		if err := w.run(w.compareLinkedPaths); err != nil {
			t.Fatalf("TIDINGS_TEST_SEED=%d: %v", first+i, err)
		}
	}
	for _, what := range []string{"gap", "unheard", "heard", "origin", "lag", "trim"} {
		if seen[what] == 0 && seedCount() >= 20 {
			t.Errorf("no story reached: %s", what)
		}
	}
}

func (w *world) compareLinkedPaths() {
	live, lagging := w.nodes[0], w.nodes[1]
	peers := []*neighbour{w.linkTo("north", 10), w.linkTo("south", 20)}
	for i, filter := range linkedFilters {
		d := define(fmt.Sprint(i), filter, fmt.Sprint(i))
		d.Filter.Level = w.filterLevel()
		w.subscribe("", d)
	}
	var (
		snapshots = []*snapshot{nil}
		lost      []string
	)
	trimAt := w.rand.IntN(120)
	for step := range 60 {
		if step == trimAt && len(w.events) > 0 {
			w.trimThrough(w.lastOfRequest(w.between(1, uint64(len(w.events)))).Position)
			w.seen["trim"]++
		}
		w.header.Time += w.beats(0, 3)
		switch p := pick(w, peers...); w.rand.IntN(10) {
		case 0, 1:
			p.toggle()
		case 2:
			p.send([]federation.Loss{{Site: p.site.Name}}, w.somePublications()[1:]...)
			lost = append(lost, p.site.Name)
		case 3:
			w.elapse(time.Duration(w.beats(0, 8)))
		case 4:
			lagging.scan()
		default:
			p.send(nil, w.somePublications()...)
		}
		if w.seen["lag"] += lagging.Stats().Scanning; step%15 == 7 {
			snapshots = append(snapshots, pick(w, live, lagging).wholeSnapshot())
		}
	}
	w.elapse(time.Hour)

	others := []*node{lagging}
	for _, from := range snapshots {
		restarted := &node{world: w, options: live.options}
		restarted.restart(from)
		others = append(others, restarted)
	}
	for i, filter := range linkedFilters {
		want := live.all(fmt.Sprint(i))
		w.checkLinked(filter, want, peers, lost)
		for j, n := range others {
			if got := asJSON(n.all(fmt.Sprint(i))); got != asJSON(want) {
				failf("%s gives on path %d\n%sand live\n%s", filter, j, got, asJSON(want))
			}
			if !bytes.Equal(storedLedger(n), storedLedger(live)) {
				failf("path %d has another ledger of links", j)
			}
		}
	}
}

func (w *world) checkLinked(filter string, got []notification.Notification, peers []*neighbour, lost []string) {
	var gaps []string
	for i := range got {
		n := &got[i]
		if n.Site != "" {
			gaps = append(gaps, n.Site)
			w.seen["gap"]++
		}
		for _, e := range n.Events {
			if w.seen["origin"]++; !bytes.Equal(e.Origin, w.events[e.Position-1].Origin) {
				failf("%s has lost an origin", describe(n))
			}
		}
		if n.Kind != notification.Match || strings.Contains(filter, " by ") {
			continue
		}
		var unheard []string
		if strings.Contains(filter, "!") || strings.Contains(filter, "having") {
			for _, p := range peers {
				if p.wasUnheard(n.Time-linkedWindow, n.Time) {
					unheard = append(unheard, p.site.Name)
				}
			}
			w.seen[map[bool]string{true: "heard", false: "unheard"}[unheard == nil]]++
		}
		if !slices.Equal(n.Unheard, unheard) {
			failf("%s: %s has %q unheard, want %q", filter, describe(n), n.Unheard, unheard)
		}
	}
	if len(got) > 0 && strings.HasPrefix(got[0].Reason, "trimmed") { // that stands for the earliest
		lost = lost[max(0, len(lost)-len(gaps)):]
	}
	if !slices.Equal(gaps, lost) {
		failf("%s has gaps for %q, want %q, in\n%s", filter, gaps, lost, asJSON(got))
	}
}

func TestAnAbsenceThatFallsDueWhileTheBrokerIsDownNamesItsLinks(t *testing.T) {
	t.Parallel()
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		w.linkTo("north", 10)
		w.subscribe("", define("due", "[k,eq,a] -> ![k,eq,b] within 30s", "due"), define("later", "[k,eq,a] -> ![k,eq,b] within 2m", "later"))
		w.store(1, `{"k":"a"}`)
		w.header.Time += int64(time.Minute)
		w.append(&entry.Restart{})
		w.elapse(time.Hour)
		for range 2 {
			if due, later := n.all("due")[0].Unheard, n.all("later")[0].Unheard; !slices.Equal(due, []string{"north"}) || later != nil {
				failf("unheard are %q in the one that fell due, and %q in the other", due, later)
			}
			n.restart(n.wholeSnapshot())
		}
	})
}

func TestPropagatedFollowsTheLinks(t *testing.T) {
	t.Parallel()
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		want := func(when string, old, recent bool) {
			for range 2 {
				if a, b := n.view("old").Propagated, n.view("recent").Propagated; a != old || b != recent {
					failf("%s, propagated is %t for the old and %t for the recent", when, a, b)
				}
				n.restart(n.wholeSnapshot())
			}
		}
		w.subscribe("", define("old", "[k,eq,a]", "a"))
		north, south := w.linkTo("north", 10), w.linkTo("south", 20)
		number := w.subscribe("", define("recent", "[k,eq,b]", "a"))
		north.acknowledge()
		want("with one link to answer", false, false)
		south.acknowledge()
		want("with both answered", true, true)
		must(w.append(&entry.Change{Number: number, Base: 1, Spec: define("", "[k,eq,b]", "b").Spec}).Err)
		want("after a change of consumer", true, true)
		must(w.append(&entry.Change{Number: number, Base: 2, Spec: define("", "[k,eq,c]", "b").Spec}).Err)
		north.acknowledge()
		want("after a change of filter", true, false)
		w.command(&federation.Delete{Name: "south"})
		want("without the silent link", true, true)
	})
}

func TestARestoreBeginsAnIncarnationOfTheSite(t *testing.T) {
	t.Parallel()
	alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
		north := w.linkTo("north", 10)
		w.store(2, `{"n":%[1]d}`)
		before := n.Links().Incarnation()
		w.append(state.BeginIncarnation(77))
		n.restart(n.wholeSnapshot())
		if l := n.Links(); l.IncarnationAt(2) != before || l.IncarnationAt(3) != 77 {
			failf("positions 2 and 3 are of incarnations %d and %d", l.IncarnationAt(2), l.IncarnationAt(3))
		}
		if w.append(&entry.Link{Command: federation.AppendEntry(nil, &federation.Progress{Fence: north.fence})}).Err == nil {
			failf("a connection from before the restore still counts")
		}
	})
}
