package state_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/scan"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

const (
	roomyQueues = 1 << 30
	tinyQueues  = 1
	// Deadlines and entries lie on one grid, so that they often coincide.
	beat = int64(500 * time.Millisecond)
)

// A world is a journal, the nodes that apply it, and a model of what they owe
// each subscription. Every entry is checked against the model.
type world struct {
	rand    *rand.Rand
	journal [][]byte
	header  entry.Header
	nodes   []*node
	story   []string
	// blockEvents bounds one read of history.
	blockEvents uint64
	// firstAllowance, if it is set, replaces that of the level.
	firstAllowance int64

	now     int64
	events  []publication.Event
	trimmed publication.Event
	ledgers []*ledger
	created uint64
	readers []*reader
	// offers wait to be claimed, and handouts to be settled.
	offers   []*offer
	handouts []*handout

	// tamper gives the level that the state is told, for the one that was asked for.
	tamper map[subscription.Level]subscription.Level
	// seen counts what happened, to show that the simulation reaches it.
	seen map[string]int
	// levelBefore is the journal's level before the latest entry.
	levelBefore level.Level
	// pool, if it is set, models the subscriptions in place of ledgers.
	pool *pool
}

// newWorld starts at the latest level.
func newWorld(seed uint64, queueBytes ...int) *world {
	w := newOldWorld(seed, queueBytes...)
	w.append(&entry.Raise{Level: level.Latest})
	return w
}

func newOldWorld(seed uint64, queueBytes ...int) *world {
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), seen: map[string]int{}, blockEvents: scan.MaxStepEvents}
	w.header = entry.Header{Writer: 1, Time: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC).UnixNano()}
	for _, size := range queueBytes {
		w.addNode(size)
	}
	w.append(&entry.Tick{})
	return w
}

// run returns the first violation, followed by what led up to it.
func (w *world) run(play func()) (err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if _, expected := cause.(violation); !expected {
			cause = fmt.Sprintf("%v\n%s", cause, debug.Stack())
		}
		err = fmt.Errorf("%v\nafter:\n%s", cause, strings.Join(w.story[max(0, len(w.story)-60):], "\n"))
	}()
	play()
	return nil
}

// tell plays a story on a node whose feeds stay live and one whose feeds lag.
func tell(t *testing.T, story func(w *world)) {
	t.Helper()
	w := newWorld(testkit.Seed(t), roomyQueues, tinyQueues)
	if err := w.run(func() { story(w) }); err != nil {
		t.Fatal(err)
	}
}

func (w *world) note(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf("  @%d %s  ", len(w.events), clock(w.now))+fmt.Sprintf(format, args...))
}

func clock(logTime int64) string { return time.Unix(0, logTime).UTC().Format("04:05.999999999") }

func (w *world) chance(percent int) bool { return w.rand.IntN(100) < percent }

func (w *world) between(low, high uint64) uint64 { return low + w.rand.Uint64N(high-low+1) }

func (w *world) beats(low, high int) int64 { return beat * int64(low+w.rand.IntN(high-low+1)) }

func pick[T any](w *world, items ...T) T { return items[w.rand.IntN(len(items))] }

// append applies an entry on every node, and moves the model to its log time.
// The caller then tells the model what the entry does, and calls check.
func (w *world) append(e entry.Entry) state.Result {
	due, _ := w.nodes[0].NextDue()
	allLive := w.nodes[0].Stats().Scanning == 0

	w.levelBefore = w.nodes[0].Level()
	w.header.Counter++
	w.journal = append(w.journal, append(w.header.Start(nil), entry.Encode(e)...))
	result := w.nodes[0].applyNext()
	for i, n := range w.nodes[1:] {
		if other := n.applyNext(); !reflect.DeepEqual(decided(other), decided(result)) {
			failf("%T gives %+v on node 0 and %+v on node %d", e, decided(result), decided(other), i+1)
		}
	}
	if w.now = result.Time; w.pool != nil {
		w.pool.passTime(e)
	}
	if w.passTime() && allLive && due > w.now {
		failf("something fell due, and NextDue was %s", clock(due))
	}
	return result
}

// decided leaves out of a result what depends on how far a feed has come.
func decided(r state.Result) state.Result {
	if r.Status != nil {
		s := *r.Status
		s.Backlog, s.Scanning, s.Holding, s.Late, s.Unreadable, s.Future = 0, false, 0, 0, 0, 0
		s.Lag, s.CPU, s.HoldingBytes = 0, 0, 0
		if s.State == subscription.Ended {
			s.State = subscription.Active
		}
		r.Status = &s
	}
	return r
}

func (w *world) feeds() (feeds []*feed) {
	if w.pool != nil {
		return []*feed{w.pool.feed}
	}
	for _, l := range w.ledgers {
		feeds = append(feeds, l.feed)
	}
	for _, r := range w.readers {
		feeds = append(feeds, r.feed)
	}
	return feeds
}

// passTime reports whether anything fell due for a subscription.
func (w *world) passTime() (fell bool) {
	for _, h := range w.handouts {
		if !h.over && !h.lapsed && h.deadline <= w.now {
			w.lapse(h)
			fell = true
		}
	}
	for _, l := range slices.Clone(w.ledgers) {
		if expires := l.spec.Policy.Expires; expires != 0 && expires <= w.now {
			w.forget(l)
			fell = true
			continue
		}
		before := len(l.owed)
		l.advance(w.now)
		fell = fell || len(l.owed) > before
	}
	for _, r := range w.readers {
		r.advance(w.now)
	}
	return fell
}

// check compares every node with the model, between two entries.
func (w *world) check() {
	if w.pool != nil {
		w.pool.check()
		return
	}
	for _, n := range w.nodes[1:] {
		if !slices.EqualFunc(n.resolutions, w.nodes[0].resolutions, func(a, b state.Resolution) bool {
			return a.Ticket == b.Ticket && (a.Err == nil) == (b.Err == nil)
		}) {
			failf("the nodes resolve different changes")
		}
	}
	for _, resolution := range w.nodes[0].resolutions {
		w.resolve(resolution)
	}
	for _, f := range w.feeds() {
		f.endAt(w.now)
	}
	for i, n := range w.nodes {
		n.resolutions = nil
		if count := n.Stats().Subscriptions; count != len(w.ledgers) {
			failf("node %d has %d subscriptions, want %d", i, count, len(w.ledgers))
		}
		for _, l := range w.ledgers {
			view, err := n.Lookup(l.name, "")
			if err = errors.Join(err, l.checkStatus(view.Status, w.now)); err != nil {
				failf("%s on node %d: %v", l.name, i, err)
			}
		}
	}
}

func (w *world) wait(nanos int64) {
	w.header.Time += nanos
	w.append(&entry.Tick{})
	w.check()
}

func (w *world) publish(publications ...string) {
	e := &entry.Publish{}
	for _, data := range publications {
		e.Add([]byte(data), nil)
	}
	result := w.append(e)
	w.note("publish %s", publications)
	if result.First != uint64(len(w.events))+1 {
		failf("a publication gets position %d after %d", result.First, len(w.events))
	}
	for event := range e.Events(result.First, w.now) {
		w.events = append(w.events, event)
		for _, f := range w.feeds() {
			f.see(event)
		}
	}
	w.check()
}

func (w *world) lastOfRequest(position uint64) publication.Event {
	for position < uint64(len(w.events)) && w.events[position].Time == w.events[position-1].Time {
		position++
	}
	return w.events[position-1]
}

// trim gives up the request that holds a position, and all before.
func (w *world) trim(position uint64) {
	w.trimmed = w.lastOfRequest(position)
	w.append(&entry.Trim{Position: w.trimmed.Position, Time: w.trimmed.Time})
	w.note("trim through %d", w.trimmed.Position)
	for _, f := range w.feeds() {
		f.trim(w.trimmed)
	}
	w.check()
}

// restart kills a node, with its offers, its watches and its webhook requests.
func (w *world) restart(n *node, from *snapshot) {
	w.note("restart node %d, from a snapshot: %t", slices.Index(w.nodes, n), from != nil)
	n.restart(from)
	w.offers = slices.DeleteFunc(w.offers, func(o *offer) bool { return o.node == n })
	for _, r := range slices.Clone(w.readers) {
		if r.node == n {
			w.reconnect(r, n)
		}
	}
	w.append(&entry.Restart{Sender: w.nameOf(n)})
	for _, h := range w.handouts {
		if h.sender == w.nameOf(n) && !h.over && !h.lapsed {
			w.lapse(h)
		}
	}
	w.check()
}

func (w *world) nameOf(n *node) string { return fmt.Sprint("node", slices.Index(w.nodes, n)) }
