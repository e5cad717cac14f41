package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

// A Cluster says how a node finds the others.
type Cluster = journal.Cluster

// ErrLeftBehind is in the chain of Err when the cluster has purged records that
// this node still needed. Opening the broker again loads a later snapshot.
var ErrLeftBehind = errors.New("this node fell behind the cluster's retention")

var errNoMajority = problem.New(problem.Unavailable, "%v; try another, or again shortly", journal.ErrNoMajority)

const (
	contactInterval = 50 * time.Millisecond
	// The webhooks that a member was sending are sent again once it has been
	// silent for this long, rather than when their leases lapse.
	presumedDeadAfter = 5 * time.Second
)

// A cluster is what a broker has besides, if it is a member of one.
type cluster struct {
	*journal.Member
	contact atomic.Pointer[contact]
	// senders are the members that share the webhooks. Broker.mu guards it.
	senders []string
	// stopAppending gives up the record under way, and stopFollowing all else.
	appending, following         context.Context
	stopAppending, stopFollowing context.CancelFunc
}

// A contact is a stretch of time in step with a majority.
type contact struct {
	// lasting ends when it does, and serving also when the broker drains.
	lasting, serving context.Context
	end              func()
}

func (b *Broker) newContact() *contact {
	lasting, endLasting := context.WithCancelCause(context.Background())
	serving, endServing := context.WithCancelCause(b.serving)
	return &contact{lasting, serving, func() {
		endLasting(errNoMajority)
		endServing(errNoMajority)
	}}
}

func (b *Broker) newCluster(member *journal.Member) *cluster {
	c := &cluster{Member: member}
	c.contact.Store(b.newContact())
	c.following, c.stopFollowing = context.WithCancel(b.healthy)
	c.appending, c.stopAppending = context.WithCancel(c.following)
	return c
}

// servingNow returns a context that ends, with the reason as its cause, when a
// wait that begins now must be given up.
func (b *Broker) servingNow() context.Context {
	if b.cluster == nil {
		return b.serving
	}
	return b.cluster.contact.Load().serving
}

// contactLost is closed when the majority is lost, and never on a broker of its own.
func (c *cluster) contactLost() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.contact.Load().lasting.Done()
}

func (c *cluster) inContact() bool { return c == nil || c.contact.Load().lasting.Err() == nil }

// keepsHouse reports whether snapshots, trims and purges fall to this node.
func (c *cluster) keepsHouse() bool { return c == nil || c.Leads() }

// keepContact refuses requests while the majority is lost, and shares out the webhooks.
func (b *Broker) keepContact() {
	c := b.cluster
	defer func() { c.contact.Load().end() }()
	for timing.Pause(c.following, contactInterval) {
		switch had, has := c.inContact(), c.InContact(); {
		case had && !has:
			b.options.Logger.Warn("out of step with the cluster, so requests are refused")
			c.contact.Load().end()
			b.commits.refuseQueued(errNoMajority)
		case has && !had:
			b.options.Logger.Info("in step with the cluster again")
			c.contact.Store(b.newContact())
		}
		c.SetServing(b.servingNow().Err() == nil)
		b.shareEndpoints(c.Serving())
	}
}

func (b *Broker) shareEndpoints(senders []string) {
	b.locked(func(s *state.State) {
		if slices.Equal(senders, b.cluster.senders) {
			return
		}
		b.cluster.senders = senders
		for _, url := range s.ReadyEndpoints() {
			b.waiters.endpoints[url] = struct{}{}
			b.waiters.sender.ring()
		}
	})
}

// sends reports whether an endpoint falls to this node. Members may disagree
// for a moment, and then claims decide. The caller holds b.mu.
func (b *Broker) sends(url string) bool {
	return b.cluster == nil || senderOf(url, b.cluster.senders) == b.node
}

// senderOf is a rendezvous hash: a member's coming or going moves only its own share.
func senderOf(url string, senders []string) (chosen string) {
	var best uint64
	for _, name := range senders {
		if score := xxh3.HashStringSeed(url, xxh3.HashString(name)); score >= best {
			chosen, best = name, score
		}
	}
	return chosen
}

// relieveDead ends the claims of members that have fallen silent.
func (b *Broker) relieveDead(ctx context.Context) {
	var relieved []string
	for timing.Pause(ctx, retryPause) {
		silent := b.cluster.Silent(presumedDeadAfter)
		relieved = slices.DeleteFunc(relieved, func(name string) bool { return !slices.Contains(silent, name) })
		for _, name := range silent {
			if !b.cluster.Leads() || slices.Contains(relieved, name) {
				continue
			}
			if _, err := b.propose(ctx, &entry.Restart{Sender: name}); err == nil {
				b.options.Logger.Warn("a member is silent, and the others have taken over its webhooks", "member", name)
				relieved = append(relieved, name)
			}
		}
	}
}

// confirm is the barrier of a member.
func (b *Broker) confirm(ctx context.Context) error {
	lasting := b.cluster.contact.Load().lasting
	if lasting.Err() != nil {
		return errNoMajority
	}
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lasting, cancel)()
	switch err := b.cluster.Barrier(limited); {
	case err == nil:
		return nil
	case b.failIfDamaged(err):
		return b.errFailed()
	case ctx.Err() != nil:
		return errGaveUp(ctx)
	default:
		return errNoMajority
	}
}

// leftBehind marks the damage that is none: records that the others have purged.
func (c *cluster) leftBehind(err error) error {
	if damage, ok := errors.AsType[*journal.Damage](err); ok && c != nil && damage.Leading {
		return fmt.Errorf("%w: records %d to %d are purged", ErrLeftBehind, damage.First, damage.Last)
	}
	return err
}

// ClusterStats is how a member sees its cluster.
type ClusterStats struct {
	// Live counts the members that serve, this one included.
	Live              int
	Leader, InContact bool
}

func (c *cluster) stats() *ClusterStats {
	if c == nil {
		return nil
	}
	return &ClusterStats{Live: len(c.Serving()), Leader: c.Leads(), InContact: c.inContact()}
}
