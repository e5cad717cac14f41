//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"syscall"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

func addMember(c *cluster, victim *node, _ *rand.Rand) func() {
	c.join()
	return func() { c.remove(victim) }
}

func removeMember(c *cluster, n *node, _ *rand.Rand) func() {
	c.remove(n)
	return c.join
}

func removeDeadMember(c *cluster, n *node, random *rand.Rand) func() {
	n.end(syscall.SIGKILL)
	return removeMember(c, n, random)
}

func drainMember(c *cluster, n *node, _ *rand.Rand) func() {
	c.insist("draining "+n.name, func(ctx context.Context) error { return c.DrainMember(ctx, n.name) })
	c.awaitStatus(n.name+" to hold nothing", func(s client.Cluster) bool {
		return slices.ContainsFunc(s.Members, func(m client.ClusterMember) bool { return m.Name == n.name && m.Holds == 0 })
	})
	return func() {
		c.insist("undraining "+n.name, func(ctx context.Context) error { return c.UndrainMember(ctx, n.name) })
		c.rebalance()
	}
}

// join starts a new member on the machine that has been spare for longest, and
// has spaces moved. The others are not restarted.
func (c *cluster) join() {
	n := c.spares[0]
	c.joins++
	c.spares, n.name = c.spares[1:], fmt.Sprint("new-", c.joins)
	c.setMembers(append(c.nodes, n))
	n.start()
	n.awaitReady()
	c.awaitSettled()
	c.rebalance()
}

func (c *cluster) remove(n *node) {
	c.insist("removing "+n.name, func(ctx context.Context) error { return c.RemoveMember(ctx, n.name) })
	testkit.Eventually(c.t, n.name+" to stop by itself", n.hasExited)
	n.wipe()
	c.spares = append(c.spares, n)
	c.setMembers(c.others(n))
}

// insist repeats an operator's command while the cluster says that it may succeed later.
func (c *cluster) insist(what string, command func(context.Context) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), testkit.Patience)
	defer cancel()
	testkit.Eventually(c.t, what, func() bool {
		err := command(ctx)
		refusal, refused := errors.AsType[*client.Problem](err)
		if err != nil && (!refused || refusal.Status != http.StatusServiceUnavailable && refusal.Code != "upgrade_pending") {
			c.t.Fatalf("%s: %v", what, err)
		}
		return err == nil
	})
}

func (c *cluster) awaitStatus(what string, holds func(client.Cluster) bool) {
	c.t.Helper()
	var (
		status client.Cluster
		err    error
		held   bool
	)
	defer func() {
		if !held {
			c.t.Logf("the last status: %+v (%v)", status, err)
		}
	}()
	testkit.Eventually(c.t, what, func() bool {
		status, err = c.Cluster(c.t.Context())
		held = err == nil && holds(status)
		return held
	})
}

// awaitSettled returns when the members are those expected, and each space has a leader and three live copies.
func (c *cluster) awaitSettled() {
	c.t.Helper()
	c.awaitStatus("the cluster to settle", func(s client.Cluster) bool {
		for _, space := range s.Spaces {
			if space.Leader == "" || space.Moving || len(space.Replicas) != 3 {
				return false
			}
		}
		return len(s.Members) == len(c.nodes) && !slices.ContainsFunc(s.Members, func(m client.ClusterMember) bool { return !m.Live })
	})
}

func (c *cluster) leaderOf(space string) (leader *node) {
	c.t.Helper()
	c.awaitStatus("a leader of "+space, func(s client.Cluster) bool {
		for _, placed := range s.Spaces {
			for _, n := range c.nodes {
				if placed.Name == space && placed.Leader == n.name {
					leader = n
				}
			}
		}
		return leader != nil
	})
	return leader
}

func (c *cluster) another(n *node, random *rand.Rand) *node {
	return c.others(n)[random.IntN(len(c.nodes)-1)]
}

func (c *cluster) rebalance() {
	c.insist("rebalancing", func(ctx context.Context) error { return c.Rebalance(ctx) })
}
