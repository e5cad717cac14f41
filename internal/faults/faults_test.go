//go:build linux

package faults

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

var (
	faultCount = flag.Int("faults", 4, "how many faults TestFaults inflicts")
	retention  = flag.String("retain", "0", "the --retain of TestFaults, which must outlast any outage")
)

// A fault harms a cluster, and returns what mends it.
type fault struct {
	name string
	// leader aims it at the leader, and not at any node. An outage leaves no majority.
	leader, outage bool
	inflict        func(c *cluster, victim *node, random *rand.Rand) (mend func())
}

const leaderDeath = "kill the leader"

// The first four are those of the short run.
var faults = []fault{
	{name: leaderDeath, leader: true, inflict: kill},
	{name: "pause a node", inflict: freeze},
	{name: "isolate the leader", leader: true, inflict: isolate},
	{name: "kill a node and empty its folder", inflict: func(_ *cluster, n *node, _ *rand.Rand) func() {
		n.end(syscall.SIGKILL)
		n.wipe()
		return n.start
	}},
	{name: "kill a node", inflict: kill},
	{name: "pause the leader", leader: true, inflict: freeze},
	{name: "isolate a node", inflict: isolate},
	{name: "cut one link", inflict: func(c *cluster, n *node, random *rand.Rand) func() {
		return cut(c, n, random, c.others(n)[random.IntN(2)])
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
		thaw, start := freeze(c, c.others(n)[random.IntN(2)], random), kill(c, n, random)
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
	if _, err := n.List(c.t.Context(), "", 0); !hasStatus(err, http.StatusServiceUnavailable) {
		c.t.Errorf("cut off, %s answered a read with %v", n.name, err)
	}
	return mend
}

func TestFaults(t *testing.T) {
	t.Parallel()
	seed := testkit.Seed(t)
	random := rand.New(rand.NewPCG(seed, 0))
	c := startCluster(t, "--retain", *retention)
	w := addQueues(startWorkload(c, seed))
	w.awaitWrite(time.Now())

	waits := map[string][]time.Duration{}
	for i := 0; i < *faultCount && !t.Failed(); i++ {
		f, victim := faults[i%len(faults)], c.nodes[random.IntN(len(c.nodes))]
		if i >= len(faults) {
			f = faults[random.IntN(len(faults))]
		}
		if f.leader {
			victim = c.leader()
		}
		began := time.Now()
		mend := f.inflict(c, victim, random)
		if !f.outage {
			w.awaitWrite(time.Now())
			waits[f.name] = append(waits[f.name], time.Since(began))
		}
		longest := 3 * time.Second
		if i >= len(faults) && random.IntN(3) == 0 {
			longest = 15 * time.Second // beyond every time-out of the cluster
		}
		<-time.After(time.Duration(random.Int64N(int64(longest)))) // how long a fault lasts is part of it
		mended := time.Now()
		mend()
		c.awaitReady()
		w.awaitWrite(time.Now())
		t.Logf("%d: %s (%s) for %.1fs; all ready %.1fs later", i+1, f.name, victim.name, mended.Sub(began).Seconds(), time.Since(mended).Seconds())
	}

	w.drain()
	h := w.finish(*retention != "0")
	w.checkQueues()
	for _, breach := range h.check() {
		t.Error(breach)
	}
	deliveries, versions := 0, 0
	for _, f := range h.subscriptions {
		deliveries, versions = deliveries+len(f.deliveries), versions+len(f.versions)
	}
	for _, name := range []string{"refiltered", "reworded", string(client.ExactlyOnce), string(client.AtLeastOnce), string(client.AtMostOnce)} {
		if f := h.subscriptions[name]; len(f.versions) < 2 || len(f.deliveries) == 0 {
			t.Errorf("%s was never changed or never matched, so the run says nothing of its continuity", name)
		}
	}
	t.Logf("checked %d publications, %d deliveries and %d versions", len(h.acknowledged), deliveries, versions)
	if deaths := waits[leaderDeath]; len(deaths) > 0 {
		t.Logf("the longest wait for writes after the leader's death: %.1fs, of %d deaths", slices.Max(deaths).Seconds(), len(deaths))
	}
	for _, f := range faults {
		if len(waits[f.name]) > 0 {
			t.Logf("%s: %d times, writes went on within %.1fs", f.name, len(waits[f.name]), slices.Max(waits[f.name]).Seconds())
		}
	}
}
