package broker

import (
	"cmp"
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// replayBytes is about what a replay that waits takes in memory, besides its texts.
const replayBytes = 512

// Replay has a subscription's filter run over a past range, from an empty state,
// and its matches sent under new seqs. It returns once the request is stored.
func (b *Broker) Replay(ctx context.Context, name string, from, until subscription.Bound) (subscription.Status, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return subscription.Status{}, err
	}
	from, until = onClock(from), onClock(until)
	if from.Kind == until.Kind && from.Value > until.Value {
		return subscription.Status{}, invalid(`"from" is later than "until"`)
	}
	for {
		status, err := b.proposeReplay(ctx, caller, name, from, until)
		if err == nil {
			showReasons(caller, status)
			return *status, nil
		}
		if !problem.Is(err, problem.VersionMismatch) {
			return subscription.Status{}, err
		}
	}
}

func (b *Broker) proposeReplay(ctx context.Context, caller *access.Principal, name string, from, until subscription.Bound) (*subscription.Status, error) {
	view, err := b.lookup(ctx, name)
	if err = cmp.Or(err, requireToFeed(ctx, view.Consumer), b.requireLevel(level.Rules, "a replay")); err != nil {
		return nil, err
	}
	e := &entry.Replay{Number: view.Number, Base: view.Version, Filter: view.Filter, From: from, Until: until}
	e.Filter.Scope = cmp.Or(caller.Filter().String(), view.Filter.Scope)
	if err := b.stampFilter(&e.Filter, view.Filter); err != nil {
		return nil, err
	}
	result, err := b.proposeGrowth(ctx, e, replayBytes+compiledBytes(&e.Filter))
	return result.Status, err
}

// StopReplays ends a subscription's unfinished replays, and returns how many.
// What they have queued is still delivered.
func (b *Broker) StopReplays(ctx context.Context, name string) (int, error) {
	view, err := b.lookup(ctx, name)
	if err != nil || view.Replays == 0 {
		return 0, err
	}
	result, err := b.propose(ctx, &entry.StopReplays{Number: view.Number})
	return result.Count, err
}
