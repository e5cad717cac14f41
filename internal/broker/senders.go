package broker

import (
	"context"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// The webhooks that a member was sending are sent again once it has been silent
// for this long, rather than when their leases lapse.
const presumedDeadAfter = 5 * time.Second

// shareEndpoints spreads the webhooks' endpoints over the nodes that serve.
func (b *Broker) shareEndpoints(senders []string) {
	b.locked(func(s *state.State) {
		b.waiters.senders = senders
		for _, url := range s.ReadyEndpoints() {
			b.waiters.wakeEndpoint(url)
		}
	})
}

// isSenderOf reports whether an endpoint falls to this node. Members may disagree
// for a moment, and then claims decide. The caller holds b.mu.
// It goes by the URL alone, as members of every release do.
func (b *Broker) isSenderOf(endpoint string) bool {
	return senderOf(subscription.URLOf(endpoint), b.waiters.senders) == b.log.Node()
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

// releaseSilentSenders has the leader end the claims of members that have fallen silent.
func (b *Broker) releaseSilentSenders(ctx context.Context) {
	var released []string
	b.log.WatchMembers(ctx, func() {
		silent := b.log.Silent(presumedDeadAfter)
		released = slices.DeleteFunc(released, func(name string) bool { return !slices.Contains(silent, name) })
		for _, name := range silent {
			if !b.log.IsLeader() || slices.Contains(released, name) {
				continue
			}
			if _, err := b.propose(ctx, &entry.Restart{Sender: name}); err == nil {
				b.options.Logger.Warn("a member is silent, and the others have taken over its webhooks", "member", name)
				released = append(released, name)
			}
		}
	})
}
