package deliver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/subscription"
)

// A shared group is an unordered work queue: a subscription of the broker's, whose name is groupPrefix and a digest.
const (
	groupPrefix      = "mqtt-share-"
	groupDigestBytes = 12
)

// groupName differs between tokens, as one must not take what is another's, or miss what only it may see.
func groupName(caller *access.Principal, t *target) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", caller.Name(), caller.Filter(), t.group, t.text()))
	return fmt.Sprintf("%s%x", groupPrefix, digest[:groupDigestBytes])
}

type group struct {
	// mu is held while its subscription is made or deleted.
	mu sync.Mutex
	// connected counts the members that are.
	connected int
	// forgotten: it has left Shared.groups.
	forgotten bool
	// waiter is a semaphore for the one member that waits for a message. The others queue for it in order.
	waiter chan struct{}
}

// lockGroup returns a group, which it notes if that is new.
func (sh *Shared) lockGroup(name string) *group {
	for {
		sh.mu.Lock()
		g := sh.groups[name]
		if g == nil {
			g = &group{waiter: make(chan struct{}, 1)}
			sh.groups[name] = g
		}
		sh.mu.Unlock()
		if g.mu.Lock(); !g.forgotten {
			return g
		}
		g.mu.Unlock()
	}
}

// joinGroup counts a member. A group that has no other starts afresh, at from.
func (sh *Shared) joinGroup(ctx context.Context, s *sub, from subscription.Bound) error {
	g := sh.lockGroup(s.Group)
	defer g.mu.Unlock()
	sh.opened.Ring()
	if g.connected == 0 {
		if _, err := sh.deleteUnlessStored(ctx, s.Group); err != nil {
			return err
		}
		if err := sh.createGroup(ctx, s, from); err != nil {
			return err
		}
	}
	g.connected++
	return nil
}

// createGroup makes a group's subscription unless it exists.
func (sh *Shared) createGroup(ctx context.Context, s *sub, from subscription.Bound) error {
	if _, err := sh.broker.Get(ctx, s.Group); !problem.Is(err, problem.NotFound) {
		return err
	}
	d := subscription.Definition{Name: s.Group, From: from}
	d.Filter.Text, d.Policy.Unordered = s.text(), true
	d.EditNotes(func(n *subscription.Notes) {
		n.Description = prose.ShortenBytes("For the MQTT clients that subscribe to "+s.Filter, subscription.MaxDescriptionBytes/2)
	})
	_, err := sh.broker.Create(ctx, d)
	if problem.Is(err, problem.AlreadyExists) {
		return sh.broker.CheckInbox(ctx, s.Group)
	}
	return err
}

// pull is Broker.Pull, at which a group's members take turns: one message each while
// they keep up, and otherwise equal parts of what is ready.
func (sh *Shared) pull(ctx context.Context, s *sub, r broker.PullRequest) (broker.Pulled, error) {
	if s.group == "" {
		return sh.broker.Pull(ctx, r)
	}
	g := sh.lockGroup(s.Group)
	g.mu.Unlock()
	select {
	case g.waiter <- struct{}{}:
	case <-ctx.Done():
		return broker.Pulled{}, ctx.Err()
	}
	passOn := sync.OnceFunc(func() { <-g.waiter })
	defer passOn()
	status, err := sh.broker.Get(ctx, s.Group)
	if problem.Is(err, problem.NotFound) { // somebody deleted it
		err = sh.createGroup(ctx, s, subscription.Bound{})
	}
	if err != nil {
		return broker.Pulled{}, err
	}
	ready := int(status.Backlog) - int(status.InDoubt)
	if ready > 1 {
		passOn()
	}
	g.mu.Lock()
	r.Max = min(r.Max, max(ready/g.connected, 1))
	g.mu.Unlock()
	return sh.broker.Pull(ctx, r)
}

func (sh *Shared) leaveGroup(ctx context.Context, name string) {
	g := sh.lockGroup(name)
	defer g.mu.Unlock()
	g.connected--
	sh.dropIfEmpty(ctx, name, g)
}

// dropIfEmpty deletes a group that no session has. After a failure, the next sweep tries again.
func (sh *Shared) dropIfEmpty(ctx context.Context, name string, g *group) {
	if g.connected > 0 {
		return
	}
	if gone, _ := sh.deleteUnlessStored(ctx, name); gone {
		sh.mu.Lock()
		defer sh.mu.Unlock()
		g.forgotten = true
		delete(sh.groups, name)
	}
}

// deleteUnlessStored deletes a group's subscription unless a persistent session has the group.
func (sh *Shared) deleteUnlessStored(ctx context.Context, name string) (gone bool, err error) {
	sessions, members := sh.broker.Sessions(), 0
	count := func(v broker.SessionView) { members = v.Ledger.GroupMembers(name) }
	if err := sessions.Look(ctx, count); err != nil || members > 0 {
		return false, err
	}
	// Only the leader knows who is connected, and only after a barrier who is stored.
	if _, leads := sh.broker.Leader(); !leads {
		return false, problem.New(problem.Unavailable, "this member no longer leads the space")
	}
	if err := cmp.Or(sessions.Sync(ctx), sessions.Look(ctx, count)); err != nil || members > 0 {
		return false, err
	}
	if _, err = sh.broker.Get(ctx, name); err == nil {
		err = sh.broker.Delete(ctx, name)
	}
	if err != nil && !problem.Is(err, problem.NotFound) {
		return false, err
	}
	return true, nil
}

// findGroups notes the groups that were there before Start.
func (sh *Shared) findGroups(ctx context.Context) error {
	const pageSize = 1000
	for after := ""; ; {
		listing, err := sh.broker.List(ctx, subscription.Query{Prefix: groupPrefix}, after, pageSize)
		if err != nil {
			return err
		}
		for _, status := range listing.Page {
			if after = status.Name; len(after) == len(groupPrefix)+2*groupDigestBytes {
				sh.lockGroup(after).mu.Unlock()
			}
		}
		if listing.Close(); !listing.More {
			return nil
		}
	}
}

// sweepGroups deletes the groups whose last session has expired, or ended with its broker. It returns how many there were.
func (sh *Shared) sweepGroups(ctx context.Context) int {
	sh.mu.Lock()
	names := slices.Collect(maps.Keys(sh.groups))
	sh.mu.Unlock()
	for _, name := range names {
		g := sh.lockGroup(name)
		sh.dropIfEmpty(ctx, name, g)
		g.mu.Unlock()
	}
	return len(names)
}
