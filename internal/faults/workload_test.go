//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

const (
	values     = 10
	everything = "[value, >=, 0]"
)

// pairs are composite filters that select the same, so a change between them must not show.
var pairs = [2]string{"{[value, eq, 0]} -> {[value, eq, 1]} within 10s once", "{[value, <, 1]} -> {[value, eq, 1]} within 10s once"}

// A workload keeps a space busy, and writes down what its clients see.
type workload struct {
	*cluster
	// The client is for the space.
	*client.Client
	space string
	seed  uint64
	// slowness stretches every client's pace.
	slowness time.Duration
	// hurried ends that, for the drain: a lapsed pull of 1,000 comes back one to a pull.
	hurried atomic.Bool
	// The clients stop in this order.
	publishers, changers, consumers crew
	started                         uint64
	lastID                          atomic.Int64

	mu sync.Mutex
	history
	// lastWrite is when the latest request began that has been acknowledged.
	lastWrite time.Time
	// longestWait is that of a publication, not counting any of it before waitsCountFrom.
	longestWait    time.Duration
	waitsCountFrom time.Time
}

// A crew is clients that repeat their steps until they are stopped together.
type crew struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (c *crew) stop() {
	c.cancel()
	c.running.Wait()
}

// hire starts a client, which waits up to twice the pace between its steps.
func (w *workload) hire(c *crew, pace time.Duration, step func(context.Context, *client.Client, *rand.Rand)) {
	if c.ctx == nil {
		c.ctx, c.cancel = context.WithCancel(w.t.Context())
		w.t.Cleanup(c.stop)
	}
	w.started++
	own, random := w.clientIn(w.space, int(w.started)), rand.New(rand.NewPCG(w.seed, w.started))
	c.running.Go(func() {
		for c.ctx.Err() == nil {
			step(c.ctx, own, random)
			longest := 2 * pace * w.slowness
			if w.hurried.Load() {
				longest = time.Millisecond
			}
			select {
			case <-time.After(time.Duration(random.Int64N(int64(longest)))):
			case <-c.ctx.Done():
			}
		}
	})
}

func (w *workload) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func startWorkload(c *cluster, seed uint64) *workload {
	return startWorkloadIn(c, defaultSpace, seed, 1)
}

func startWorkloadIn(c *cluster, space string, seed uint64, slowness int) *workload {
	w := &workload{
		cluster: c, Client: c.clientIn(space, 0), space: space, seed: seed, slowness: time.Duration(slowness),
		history: history{map[uint64]item{}, map[string][]item{}, map[string]*feed{}},
	}
	hook := httptest.NewServer(http.HandlerFunc(w.receive))
	c.t.Cleanup(hook.Close)

	w.subscribe("shared", client.ExactlyOnce, client.Consumer{Inbox: "left"})
	for _, name := range []string{"hook-1", "hook-2", "hook-3"} {
		w.subscribe(name, client.ExactlyOnce, client.Consumer{URL: hook.URL + "/" + name, Batch: 100})
	}
	w.subscribe("refiltered", client.ExactlyOnce, client.Consumer{Inbox: "right"})
	changes := map[string]func(*client.Subscription, *rand.Rand) client.Change{"refiltered": refilter}
	for _, level := range []client.Level{client.ExactlyOnce, client.AtLeastOnce, client.AtMostOnce} {
		w.subscribe(string(level), level, client.Consumer{Inbox: "left"})
		changes[string(level)] = move
	}

	for _, name := range []string{"pairs", "reworded"} {
		w.subscriptions[name] = &feed{level: client.ExactlyOnce}
		w.subscriptions[name].twin = w.subscriptions["pairs"]
		w.note(create(w.t, w.Client, client.Definition{Name: name, Filter: pairs[0], Consumer: client.Consumer{Inbox: "right"}}))
	}
	changes["reworded"] = func(s *client.Subscription, _ *rand.Rand) client.Change {
		return client.Change{Filter: pairs[s.Version%2]}
	}

	for name, change := range changes {
		w.hire(&w.changers, 200*time.Millisecond, w.changer(name, change))
	}
	for _, n := range c.machines {
		w.hire(&w.changers, 100*time.Millisecond, w.prober(n.in(space)))
	}
	for _, inbox := range []string{"left", "right", "left", "right"} {
		w.hire(&w.consumers, 30*time.Millisecond, w.puller(inbox))
	}
	w.hire(&w.consumers, time.Millisecond, w.watch)
	for range 3 {
		w.hire(&w.publishers, 30*time.Millisecond, w.publish)
	}
	return w
}

func below(bound int) string { return fmt.Sprintf("[value, <, %d]", bound) }

func (w *workload) subscribe(name string, level client.Level, consumer client.Consumer) {
	w.subscriptions[name] = &feed{level: level}
	w.note(create(w.t, w.Client, client.Definition{
		Name: name, Filter: below(values), Consumer: consumer, Policy: client.Policy{Continuity: client.Continuity{Consumer: level}},
	}))
}

// note records a subscription's version, and checks that it never differs.
func (w *workload) note(s client.Subscription) {
	v := version{position: s.Position}
	_, _ = fmt.Sscanf(s.Filter, "[value, <, %d]", &v.below) // a composite filter has no bound
	w.locked(func() {
		f := w.subscriptions[s.Name]
		if int(s.Version) == len(f.versions)+1 {
			f.versions = append(f.versions, v)
		} else if int(s.Version) != len(f.versions) || f.versions[s.Version-1] != v {
			w.t.Errorf("%s is at version %d, %+v, after %d versions", s.Name, s.Version, v, len(f.versions))
		}
	})
}

func (w *workload) publish(_ context.Context, c *client.Client, random *rand.Rand) {
	items := make([]item, 1+random.IntN(4))
	for i := range items {
		items[i] = item{int(w.lastID.Add(1)), random.IntN(values)}
	}
	w.store(c, items, random.IntN(3000))
}

// store sees a request through even when the crew stops, so that none is left
// in doubt. The padding brings snapshots about.
func (w *workload) store(c *client.Client, items []item, paddingBytes int) {
	var texts []json.RawMessage
	for _, it := range items {
		texts = append(texts, fmt.Appendf(nil, `{"id":%d,"value":%d,"padding":%q}`, it.ID, it.Value, strings.Repeat("x", paddingBytes)))
	}
	began := time.Now()
	published, err := c.Publish(w.t.Context(), texts...)
	if err != nil {
		if w.t.Context().Err() == nil {
			w.t.Errorf("a publisher to %s gave up: %v", w.space, err)
		}
		return
	}
	w.locked(func() {
		for i, it := range items {
			position := published.First + uint64(i)
			if other, taken := w.acknowledged[position]; taken {
				w.t.Errorf("position %d was promised to both %v and %v", position, other, it)
			}
			w.acknowledged[position] = it
		}
		if began.After(w.lastWrite) {
			w.lastWrite = began
		}
		w.longestWait = max(w.longestWait, min(time.Since(began), time.Since(w.waitsCountFrom)))
	})
}

func refilter(_ *client.Subscription, random *rand.Rand) client.Change {
	return client.Change{Filter: below(1 + random.IntN(values))}
}

func move(s *client.Subscription, _ *rand.Rand) client.Change {
	other := map[string]string{"left": "right", "right": "left"}[s.Consumer.Inbox]
	return client.Change{Consumer: client.Consumer{Inbox: other}, Wait: "1s"}
}

// changer guards each change by the version that it saw, so it misses none,
// even of those whose answers were lost.
func (w *workload) changer(name string, change func(*client.Subscription, *rand.Rand) client.Change) func(context.Context, *client.Client, *rand.Rand) {
	return func(ctx context.Context, c *client.Client, random *rand.Rand) {
		s, err := c.Get(ctx, name)
		if err != nil {
			return
		}
		w.note(s)
		next := change(&s, random)
		next.IfMatch = s.ETag()
		if s, err = c.Update(ctx, name, next); err == nil {
			w.note(s)
		} else if hasStatus(err, http.StatusBadRequest) {
			w.t.Errorf("a change of %s: %v", name, err)
		}
	}
}

// prober checks that a node, whatever its plight, shows every change that was answered.
func (w *workload) prober(n *node) func(context.Context, *client.Client, *rand.Rand) {
	return func(ctx context.Context, _ *client.Client, _ *rand.Rand) {
		var answered int
		w.locked(func() { answered = len(w.subscriptions["refiltered"].versions) })
		ctx, cancel := context.WithTimeout(ctx, time.Second) // a frozen node wakes to fresh questions
		defer cancel()
		if s, err := n.Get(ctx, "refiltered"); err == nil && int(s.Version) < answered || hasStatus(err, http.StatusNotFound) {
			w.t.Errorf("%s was stale: it showed version %d after %d was answered (%v)", n.address, s.Version, answered, err)
		}
	}
}

func (w *workload) puller(inbox string) func(context.Context, *client.Client, *rand.Rand) {
	return func(ctx context.Context, c *client.Client, random *rand.Rand) {
		settled := map[string]uint64{}
		w.locked(func() {
			for name, f := range w.subscriptions {
				settled[name] = f.settled
			}
		})
		pulled, err := c.Pull(ctx, inbox, client.PullRequest{Max: 1000, Wait: client.Duration(time.Second), Lease: client.Duration(time.Second)})
		if err != nil || pulled.Receipt == "" {
			return
		}
		w.record(inbox, pulled.Notifications, settled)
		// A consumer that walks off leaves notifications in doubt.
		if random.IntN(30) == 0 && !w.hurried.Load() || c.Ack(ctx, inbox, pulled.Receipt) != nil {
			return
		}
		w.locked(func() {
			for _, n := range pulled.Notifications {
				f := w.subscriptions[n.Subscription]
				f.settled = max(f.settled, n.Seq)
			}
		})
	}
}

func (w *workload) receive(reply http.ResponseWriter, r *http.Request) {
	var batch []client.Notification
	if err := json.NewDecoder(r.Body).Decode(&batch); err != nil { // its sender was killed
		http.Error(reply, err.Error(), http.StatusBadRequest)
		return
	}
	w.record(r.URL.Path, batch, nil)
}

func (w *workload) record(consumer string, notifications []client.Notification, settled map[string]uint64) {
	w.locked(func() {
		for _, n := range notifications {
			d := delivery{consumer: consumer, firstSeq: n.Seq, seq: n.Seq, version: n.Version, position: n.Position, settledBefore: settled[n.Subscription]}
			if d.gap = n.Kind == client.Gap; d.gap {
				d.firstSeq = n.FirstSeq
			} else {
				d.item = itemOf(n)
			}
			f := w.subscriptions[n.Subscription]
			f.deliveries = append(f.deliveries, d)
		}
	})
}

func itemOf(n client.Notification) (it item) {
	if err := json.Unmarshal(n.Publications[0].Data, &it); err != nil {
		panic(err)
	}
	return it
}

func itemsOf(matches []client.Notification) (items []item) {
	for _, n := range matches {
		items = append(items, itemOf(n))
	}
	return items
}

// watch is one watch for the whole run, which the client must carry from node to node.
func (w *workload) watch(ctx context.Context, c *client.Client, _ *rand.Rand) {
	watch, err := c.Watch(ctx, client.WatchRequest{Filter: everything, From: "earliest"})
	for err == nil {
		var n client.Notification
		if n, err = watch.Next(); n.Kind == client.Match {
			w.locked(func() { w.journals["the watch"] = append(w.journals["the watch"], itemOf(n)) })
		}
	}
	if ctx.Err() == nil {
		w.t.Errorf("the watch of %s ended: %v", w.space, err)
		<-ctx.Done()
	}
}

// awaitWrite returns once a publication that was sent after a moment has been acknowledged.
func (w *workload) awaitWrite(after time.Time) {
	w.t.Helper()
	testkit.Eventually(w.t, "writes to resume", func() (resumed bool) {
		w.locked(func() { resumed = w.lastWrite.After(after) })
		return resumed
	})
}

// awaitDrained returns a subscription once it has no backlog. If it never has, the log shows how it stood.
func (w *workload) awaitDrained(name string) (s client.Subscription) {
	first, drained := must(w.Get(w.t.Context(), name)), false
	defer func() {
		if !drained {
			w.t.Logf("%s began as %+v\nand ended as %+v", name, first, s)
		}
	}()
	testkit.Eventually(w.t, name+" to be drained", func() bool {
		s = must(w.Get(w.t.Context(), name))
		drained = s.Backlog == 0 && !s.Scanning
		return drained
	})
	return s
}

// finish lets the consumers drain, and adds what each node holds. If the nodes
// trim, what precedes a node's first publication is taken on trust.
func (w *workload) finish(trims bool) *history {
	w.publishers.stop()
	w.changers.stop()
	w.hurried.Store(true)
	for name := range w.subscriptions {
		w.note(w.awaitDrained(name))
	}
	testkit.Eventually(w.t, "the watch to catch up", func() (caughtUp bool) {
		w.locked(func() { caughtUp = len(w.journals["the watch"]) >= len(w.acknowledged) })
		return caughtUp
	})
	w.consumers.stop()
	for _, n := range w.nodes {
		w.journals["node "+n.name] = w.journalOf(n.in(w.space), trims)
	}
	return &w.history
}

// journalOf fills in what retention took: the start, and what a trim during the query made a gap of.
func (w *workload) journalOf(n *node, trims bool) (journal []item) {
	fillThrough := func(last uint64) {
		for trims && uint64(len(journal)) < last {
			journal = append(journal, w.acknowledged[uint64(len(journal))+1])
		}
	}
	for i, got := range n.queryFor(everything, client.Match, client.Gap) {
		switch {
		case got.Kind == client.Match:
			if i == 0 {
				fillThrough(got.Position - 1)
			}
			journal = append(journal, itemsOf([]client.Notification{got})...)
		case i == 0 || got.FirstPosition <= uint64(len(journal))+1:
			fillThrough(got.LastPosition)
		}
	}
	return journal
}
