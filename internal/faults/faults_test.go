//go:build linux

package faults

import (
	"context"
	"flag"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

const (
	shortRun = 3
	maxWait  = 15 * time.Second
	// slowness keeps five members from saturating two cores, which would be a fault of its own.
	slowness = 8
)

var (
	faultCount = flag.Int("faults", shortRun, "how many faults TestFaults inflicts")
	faultNames = flag.String("only", "", "a regular expression for the names of the faults that TestFaults may choose")
	retention  = flag.String("retain", "0", "the --retain of TestFaults, which must outlast any outage")
)

var spaces = []string{defaultSpace, "eu", "us"}

// A fault harms a cluster, and returns what mends it.
type fault struct {
	name string
	// leader aims it at the leader of a space, and not at any node. An outage may leave a space no majority.
	leader, outage bool
	inflict        func(c *cluster, victim *node, random *rand.Rand) (mend func())
}

// A run begins with one of each, in this order.
var faults = []fault{
	{name: "isolate the leader", leader: true, inflict: isolate},
	{name: "remove a member", leader: true, inflict: removeMember},
	{name: "kill a node and empty its folder", inflict: func(_ *cluster, n *node, _ *rand.Rand) func() {
		n.end(syscall.SIGKILL)
		n.wipe()
		return n.start
	}},
	{name: "kill the leader", leader: true, inflict: kill},
	{name: "pause a node", inflict: freeze},
	{name: "add a member", inflict: addMember},
	{name: "drain a member", inflict: drainMember},
	{name: "remove a dead member", inflict: removeDeadMember},
	{name: "kill a node", inflict: kill},
	{name: "pause the leader", leader: true, inflict: freeze},
	{name: "isolate a node", inflict: isolate},
	{name: "cut one link", inflict: func(c *cluster, n *node, random *rand.Rand) func() {
		return cut(c, n, random, c.another(n, random))
	}},
	{name: "stop a node cleanly", inflict: func(_ *cluster, n *node, _ *rand.Rand) func() {
		n.stop()
		return n.start
	}},
	{name: "kill all nodes", outage: true, inflict: func(c *cluster, _ *node, _ *rand.Rand) func() {
		for _, n := range c.nodes {
			n.signal(syscall.SIGKILL)
		}
		for _, n := range c.nodes {
			n.end(syscall.SIGKILL)
		}
		return c.start
	}},
	{name: "kill the leader and pause another", leader: true, outage: true, inflict: func(c *cluster, n *node, random *rand.Rand) func() {
		thaw, start := freeze(c, c.another(n, random), random), kill(c, n, random)
		return func() {
			start()
			thaw()
		}
	}},
}

func kill(_ *cluster, n *node, _ *rand.Rand) func() {
	n.end(syscall.SIGKILL)
	return n.start
}

func freeze(_ *cluster, n *node, _ *rand.Rand) func() {
	n.signal(syscall.SIGSTOP)
	return func() { n.signal(syscall.SIGCONT) }
}

func cut(c *cluster, n *node, random *rand.Rand, others ...*node) func() {
	c.setLinks(n, []linkState{refusing, silent}[random.IntN(2)], others...)
	return func() { c.setLinks(n, up, others...) }
}

func isolate(c *cluster, n *node, random *rand.Rand) func() {
	mend := cut(c, n, random, c.others(n)...)
	var reads sync.WaitGroup
	for _, space := range spaces {
		reads.Go(func() {
			if _, err := n.in(space).List(c.t.Context(), "", 0); !hasStatus(err, http.StatusServiceUnavailable) {
				c.t.Errorf("cut off, %s answered a read of %s with %v", n.name, space, err)
			}
		})
	}
	reads.Wait()
	return mend
}

// A trial is a cluster with a workload in each of its spaces.
type trial struct {
	*cluster
	workloads []*queueWorkload
	random    *rand.Rand
}

func startTrial(t *testing.T) *trial {
	seed := testkit.Seed(t)
	r := &trial{cluster: newClusterOf(t, 5, 1, "--retain", *retention), random: rand.New(rand.NewPCG(seed, 0))}
	r.start()
	for _, space := range spaces[1:] {
		r.insist("making "+space, func(ctx context.Context) error {
			_, err := r.PutSpace(ctx, space, client.SpaceSettings{})
			return err
		})
	}
	busy := spaces
	if testing.Short() { // the race detector makes each member several times dearer
		busy = spaces[:1]
	}
	for i, space := range busy {
		r.workloads = append(r.workloads, addQueues(startWorkloadIn(r.cluster, space, seed+uint64(i), slowness)))
	}
	r.awaitHealth()
	r.awaitWrites()
	return r
}

// awaitHealth returns when every member serves every space, so that one fault is over before the next.
func (r *trial) awaitHealth() {
	r.awaitReady()
	r.awaitSettled()
	for _, w := range r.workloads {
		for _, n := range r.nodes {
			testkit.Eventually(r.t, n.name+" to serve "+w.space, n.in(w.space).isReady)
		}
	}
}

func (r *trial) awaitWrites() {
	now := time.Now()
	for _, w := range r.workloads {
		w.awaitWrite(now)
	}
}

// countWaitsFrom returns the longest wait of any publication since the previous call.
func (r *trial) countWaitsFrom(moment time.Time) (longest time.Duration) {
	for _, w := range r.workloads {
		w.locked(func() { longest, w.longestWait, w.waitsCountFrom = max(longest, w.longestWait), 0, moment })
	}
	return longest
}

// suffer inflicts a fault and mends it. It returns the longest that a publication
// waited meanwhile or, if there was no majority, from the mending on.
func (r *trial) suffer(number int, f fault, lasts time.Duration) (wait time.Duration) {
	victim := r.nodes[r.random.IntN(len(r.nodes))]
	if f.leader {
		victim = r.leaderOf(r.workloads[r.random.IntN(len(r.workloads))].space)
	}
	began, name := time.Now(), victim.name
	r.t.Logf("%d: %s (%s)", number, f.name, name)
	mend := f.inflict(r.cluster, victim, r.random)
	if !f.outage {
		r.awaitWrites()
	}
	<-time.After(lasts) // how long a fault lasts is part of it
	mended := time.Now()
	if f.outage {
		r.countWaitsFrom(mended)
	}
	mend()
	r.awaitHealth()
	r.awaitWrites()
	wait = r.countWaitsFrom(time.Time{})
	r.t.Logf("%d: lasted %.1fs; all ready %.1fs later; writes waited %.1fs", number, mended.Sub(began).Seconds(), time.Since(mended).Seconds(), wait.Seconds())
	return wait
}

func TestFaults(t *testing.T) {
	t.Parallel()
	only := regexp.MustCompile(*faultNames)
	chosen := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !only.MatchString(f.name) })
	if len(chosen) == 0 {
		t.Fatalf("no fault's name matches %s", only)
	}
	r := startTrial(t)
	r.countWaitsFrom(time.Time{})

	waits, longest := map[string][]time.Duration{}, time.Duration(0)
	for i := 0; i < *faultCount && !t.Failed(); i++ {
		f, atMost := chosen[i%len(chosen)], time.Second
		if i >= len(chosen) {
			if f = chosen[r.random.IntN(len(chosen))]; r.random.IntN(5) == 0 {
				atMost = 15 * time.Second // beyond every time-out of the cluster
			}
		}
		wait := r.suffer(i+1, f, time.Duration(r.random.Int64N(int64(atMost))))
		waits[f.name], longest = append(waits[f.name], wait), max(longest, wait)
	}

	for _, w := range r.workloads {
		w.publishers.stop()
	}
	for _, w := range r.workloads {
		w.checkAll()
	}
	for _, f := range chosen {
		if len(waits[f.name]) > 0 {
			t.Logf("%s: %d times, writes went on within %.1fs", f.name, len(waits[f.name]), slices.Max(waits[f.name]).Seconds())
		}
	}
	// The short run shares its machine with other tests, and so times nothing.
	if t.Logf("the longest wait for writes: %.1fs", longest.Seconds()); longest > maxWait && *faultCount > shortRun {
		t.Errorf("writes must resume within %s", maxWait)
	}
}

// checkAll ends a workload, and holds its space to every promise.
func (w *queueWorkload) checkAll() {
	w.t.Logf("checking the space %s", w.space)
	w.drain()
	h := w.finish(*retention != "0")
	w.checkQueues()
	for _, breach := range h.check() {
		w.t.Error(breach)
	}
	deliveries, versions := 0, 0
	for _, f := range h.subscriptions {
		deliveries, versions = deliveries+len(f.deliveries), versions+len(f.versions)
	}
	for _, name := range []string{"refiltered", "reworded", string(client.ExactlyOnce), string(client.AtLeastOnce), string(client.AtMostOnce)} {
		if f := h.subscriptions[name]; len(f.versions) < 2 || len(f.deliveries) == 0 {
			w.t.Errorf("%s was never changed or never matched, so the run says nothing of its continuity", name)
		}
	}
	w.t.Logf("checked %d publications, %d deliveries and %d versions", len(h.acknowledged), deliveries, versions)
}
