//go:build linux

package faults

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestUpgradingAClusterOneMemberAtATime(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	previous := process.PreviousRelease(t)
	// Retention must outlast an election and the redelivery of a webhook.
	c := newCluster(t, "--retain", "20s")
	for _, n := range c.nodes {
		n.binary = previous
	}
	c.start()
	w := startWorkload(c, testkit.Seed(t))
	first := c.leader()
	second, last := c.others(first)[0], c.others(first)[1]

	t.Log("a follower upgrades, from a snapshot of the previous release")
	w.awaitSnapshot(second)
	w.upgrade(second)
	wantPreviousLevel(second)

	t.Log("the leader upgrades")
	w.upgrade(first)
	for c.leader() == last {
		w.restart(last, syscall.SIGTERM)
	}

	t.Log("the old member restarts from a new leader's snapshot")
	testkit.Eventually(t, "a trim", func() bool { return last.metric("tidings_first_retained_position") > 1 })
	w.awaitSnapshot(last)
	if c.leader() == last {
		t.Fatal("the old member has become the leader, so the snapshot may be its own")
	}
	w.restart(last, syscall.SIGKILL)
	wantPreviousLevel(first, second)

	t.Log("the last member upgrades")
	w.upgrade(last)
	c.awaitLatestLevel()
	// From this level on a lapsed pull comes back one to a pull, which can outlast any short retention.
	c.insist("a longer retention", func(ctx context.Context) error {
		_, err := c.PutSpace(ctx, defaultSpace, client.SpaceSettings{Retain: "1h"})
		return err
	})

	t.Log("a member restarts from a snapshot of the upgraded cluster")
	follower := c.others(c.leader())[0]
	w.awaitSnapshot(follower)
	w.restart(follower, syscall.SIGKILL)

	h := w.finish(true)
	for _, breach := range h.check() {
		t.Error(breach)
	}
	for name, f := range h.subscriptions {
		if len(f.deliveries) == 0 {
			t.Errorf("%s never matched, so the run says nothing of it", name)
		}
	}
	for _, n := range c.nodes {
		if strings.Contains(n.log(), "snapshot is unusable") {
			t.Errorf("%s could not read a snapshot", n.name)
		}
	}
}

func (w *workload) upgrade(n *node) {
	w.t.Helper()
	n.binary = process.Tested()
	w.restart(n, syscall.SIGTERM)
}

// restart has a node miss some writes, and returns when it has seen more.
func (w *workload) restart(n *node, signal syscall.Signal) {
	w.t.Helper()
	if signal == syscall.SIGTERM {
		n.stop()
	} else {
		n.end(signal)
	}
	w.awaitWrite(time.Now())
	n.start()
	w.awaitReady()
	w.awaitWrite(time.Now())
}

// awaitSnapshot publishes what no subscription selects, until a node's folder
// has a snapshot that was begun after the call.
func (w *workload) awaitSnapshot(n *node) {
	w.t.Helper()
	for range 2 { // the first may have been under way
		before := process.LatestSnapshot(n.dir)
		testkit.Eventually(w.t, "a snapshot on "+n.name, func() bool {
			w.store(w.Client, []item{{int(w.lastID.Add(1)), values}}, 1_000_000)
			return process.LatestSnapshot(n.dir) > before
		})
	}
}
