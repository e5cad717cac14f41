package broker

import (
	"context"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/chain"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// A round serves up to chainRoundSubscriptions, whose claims share an fsync, as
	// their results mostly do.
	chainRoundSubscriptions = 64
	// It takes no more of them once their matches have this much.
	chainRoundBytes = 4 << 20
	// An entry takes no more results once it has this much, since a template may
	// make them far larger than their matches.
	chainEntryBytes = 256 << 10
	// fullDiskPause is how long chains wait before they ask for room again.
	fullDiskPause = time.Second
	// minRatePause keeps a chain that waits for its owner's rate from filling the journal with claims.
	minRatePause = 100 * time.Millisecond
)

// A chainer publishes the matches of chained subscriptions. To the state they are
// webhooks that share one endpoint, so one node serves them at a time.
type chainer struct {
	broker   *Broker
	suspects chain.Suspects
	// refusedBytes is the size of the entry for which the disk last had no room, or 0.
	refusedBytes int
}

func (b *Broker) publishChained(ctx context.Context) {
	ctx, c := access.AsOperator(ctx), chainer{broker: b}
	for b.waiters.chainer.Wait(ctx) {
		for c.awaitRoom(ctx) && c.round(ctx) {
			continue
		}
	}
}

// awaitRoom keeps a full disk from being filled further with claims. It reports false if ctx ended.
func (c *chainer) awaitRoom(ctx context.Context) bool {
	for c.refusedBytes > 0 && timing.Pause(ctx, fullDiskPause) {
		if c.broker.reservePublishBytes(c.refusedBytes) == nil {
			c.refusedBytes = 0
		}
	}
	return ctx.Err() == nil
}

// A chainStep is the entry that settles one delivery.
type chainStep struct {
	entry  entry.Entry
	number uint64
	// signs are the subscription's, should the entry be stored.
	signs chain.Signs
	name  string
}

// round reports whether there may be more to do.
func (c *chainer) round(ctx context.Context) bool {
	b, left := c.broker, chainRoundBytes
	room := func(_ *subscription.Webhook, _, bytes int) (_ func(), ok bool) {
		ok, left = left > 0, left-bytes
		return nil, ok
	}
	deliveries, more, err := b.Take(ctx, subscription.ChainURL, chainRoundSubscriptions, room, nil, Outcome{})
	steps, proposals := make([]chainStep, len(deliveries)), make([]*proposal, len(deliveries))
	for i, d := range deliveries {
		steps[i] = c.prepare(d)
		proposals[i] = c.admit(d, newProposal(steps[i].entry))
	}
	for _, p := range proposals {
		b.submit(p) // together, they might be too large for a record
	}
	for i, p := range proposals {
		if result, err := b.await(ctx, p); err != nil {
			// A repeat is harmless, and quicker than waiting for the lease to lapse.
			_ = b.proposeUntilApplied(ctx, p.entry)
		} else if result.Stored {
			c.record(&steps[i])
		}
	}
	if err != nil {
		return timing.Pause(ctx, retryPause)
	}
	return more || len(deliveries) > 0
}

// prepare makes the results of as many of a delivery's notifications as one entry should hold.
func (c *chainer) prepare(d *Delivery) chainStep {
	var (
		view state.View
		err  error
	)
	step := chainStep{name: d.Notifications[0].Subscription}
	c.broker.locked(func(s *state.State) { view, err = s.Lookup(step.name, "") })
	if err != nil || view.Number != d.run.Number { // it has been deleted
		step.entry = d.settlement(Outcome{Kind: Unsent})
		return step
	}
	maker, err := chain.NewMaker(view.Number, d.Webhook, view.Filter.Scope, view.Filter.Bound)
	if err != nil {
		step.entry = d.settlement(Outcome{Kind: Refused, Error: err.Error(), Pause: true})
		return step
	}
	owner, count := c.broker.tokens.named(view.Owner), len(d.Notifications)
	if perSecond := owner.Limits().PublicationsPerSecond; perSecond > 0 {
		count = int(min(float64(count), max(1, perSecond))) // so that it runs up no debt
	}
	if wait := c.broker.tokens.usage.chargePublications(owner, count, time.Now()); wait > 0 {
		step.entry = d.settlement(Outcome{Kind: Unsent, RetryAfter: max(wait, minRatePause)})
		return step
	}
	e := &entry.Chain{Receipt: d.receipt, BudgetBytes: c.broker.deadLetterBudget(d.receipt)}
	step.entry, step.number, step.signs = e, view.Number, c.suspects.Get(view.Number, time.Now())
	for i := 0; i < count && len(e.Results.Body) < chainEntryBytes && e.PauseReason == ""; i++ {
		n := &d.Notifications[i]
		if e.Through = n.Seq; n.Kind == notification.End {
			continue
		}
		result := maker.Make(n)
		if e.PauseReason = step.signs.Add(result); result.Err == nil {
			e.Results.Add(result.Data, result.Facts.Append(nil))
			continue
		}
		letter := letterFor(*n)
		letter.Error = prose.ShortenBytes(result.Err.Error(), maxErrorBytes)
		e.Letters = append(e.Letters, letter)
	}
	c.broker.tokens.usage.refundPublications(owner, count-e.Results.Count)
	return step
}

// admit finds room on the disk for results, as Publish does for a request. What has
// none is handed back, to wait at no cost in attempts, like what is over its owner's rate.
func (c *chainer) admit(d *Delivery, p *proposal) *proposal {
	if _, publishes := p.entry.(*entry.Chain); !publishes {
		return p
	}
	// After one refusal the rest of the round waits too, since a success would tell the state that there is room.
	if c.refusedBytes == 0 {
		err := c.broker.reservePublishBytes(len(p.encoded))
		if err == nil {
			return p
		}
		c.broker.options.Logger.Warn("chained subscriptions wait for room", "error", err)
		c.refusedBytes = len(p.encoded)
	}
	return newProposal(d.settlement(Outcome{Kind: Unsent, Error: "no room"}))
}

// record remembers the signs of a loop in what has been stored.
func (c *chainer) record(step *chainStep) {
	if reason := step.entry.(*entry.Chain).PauseReason; reason != "" {
		c.broker.options.Logger.Warn("chained subscription paused", "subscription", step.name, "reason", reason)
		step.signs = chain.Signs{} // whoever resumes it gets a fresh start
	}
	c.suspects.Set(step.number, step.signs, time.Now())
}

// requireToFeed refuses a caller who may not make a consumer do its work. Whoever
// decides what a chained subscription matches, or sends it more, is publishing.
func requireToFeed(ctx context.Context, c subscription.Consumer) error {
	if !c.Webhook.Chained() {
		return nil
	}
	_, err := access.Require(ctx, access.Publish)
	return err
}
