package broker

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A Change asks for the next version of a subscription.
type Change struct {
	// Edit alters a copy of the current properties. It is called again if
	// another change comes between.
	Edit func(*subscription.Spec) error
	// WritesGuard says that Edit sets the filter's guard along with its text.
	// Otherwise a new text removes the guard, which would go on filtering unseen.
	WritesGuard bool
	// Owner and Bound are nil to stay as they are, and "" for none. Only an admin changes them.
	Owner, Bound *string
	// IfMatch, if set, must accept the version that is being replaced.
	IfMatch func(id string, version uint32) bool
	// Continuity, if set, overrides the policy for this change.
	Continuity subscription.Level
	// Wait bounds an exactly-once change of consumer. The default is 10 seconds.
	Wait *time.Duration
}

// Update changes a subscription, whole or not at all, and returns the new version.
func (b *Broker) Update(ctx context.Context, name string, change Change) (subscription.Status, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return subscription.Status{}, err
	}
	for {
		view, err := b.lookup(ctx, name)
		if err != nil {
			return subscription.Status{}, err
		}
		e, err := b.newChange(ctx, &view, change, caller)
		if err != nil {
			return subscription.Status{}, err
		}
		status, err := b.proposeChange(ctx, &view, e)
		if err == nil {
			showReasons(caller, status)
			return *status, nil
		}
		if !problem.Is(err, problem.VersionMismatch) {
			return subscription.Status{}, err
		}
	}
}

// A checkedChange is a Change's entry, with the filter that it replaces as parsed. That is nil if the filter stays.
type checkedChange struct {
	entry.Change
	replaced *language.Pattern
}

func (b *Broker) proposeChange(ctx context.Context, view *state.View, e *checkedChange) (*subscription.Status, error) {
	p := newProposal(&e.Change)
	if err := b.reserve(changeGrowth(view, e, len(p.encoded))); err != nil {
		return nil, err
	}
	p.resolved = make(chan state.Resolution, 1)
	result, err := b.await(ctx, b.submit(p))
	if err != nil || !result.Waiting {
		return result.Status, err
	}
	serving := b.servingNow()
	select {
	case resolution := <-p.resolved:
		return resolution.Status, resolution.Err
	case <-serving.Done():
		return nil, problem.New(problem.Unavailable, "%v; the change is waiting, and may still take effect", context.Cause(serving))
	case <-ctx.Done():
		return nil, errGaveUp(ctx)
	}
}

// changeGrowth is nothing for a change that shrinks a subscription, or what it holds. But a new
// filter may take more than a longer one did, and the old one stays until the feed has reached the change.
func changeGrowth(view *state.View, e *checkedChange, entryBytes int) (g growth) {
	next := &e.Spec
	before, after := specBytes(&view.Spec), specBytes(next)
	bound, nextBound := view.Policy.MaxHolding, next.Policy.MaxHolding
	holdsLess := nextBound > 0 && (bound == 0 || nextBound < bound)
	shrinks := after < before || after == before && holdsLess
	if !shrinks {
		g = growth{memoryBytes: after - before, diskBytes: entryBytes}
	}
	if next.Filter == view.Filter {
		return g
	}
	if added := indexBytes(nil, e.Pattern); !shrinks || view.Unevaluated > 0 || added > indexBytes(nil, e.replaced) {
		g.memoryBytes += subscriptionBytes + 2*compiledBytes(&next.Filter) + boundBytes(&next.Filter) + added
	}
	return g
}

// newChange checks a change, and returns its entry.
func (b *Broker) newChange(ctx context.Context, view *state.View, change Change, caller *access.Principal) (*checkedChange, error) {
	old := view.Spec
	levels := old.Policy.Continuity.WithDefaults()
	e := &checkedChange{Change: entry.Change{
		Number: view.Number, Base: view.Version, Spec: old, Owner: caller.Owner(),
		Handover: cmp.Or(change.Continuity, levels.Consumer), Wait: defaultChangeWait,
	}}
	if change.Wait != nil {
		e.Wait = *change.Wait
	}
	switch {
	case e.Wait < 0 || e.Wait > maxWait:
		return nil, errWait()
	case change.IfMatch != nil && !change.IfMatch(view.ID, view.Version):
		return nil, errChanged(view)
	case view.Unevaluated >= maxUnevaluated:
		return nil, problem.New(problem.LimitReached, "%q has %d changes that its consumer has yet to reach; let it catch up first", view.Name, view.Unevaluated)
	}

	if hook := old.Consumer.Webhook; hook != nil {
		e.Spec.Consumer.Webhook = new(*hook)
	}
	if err := change.Edit(&e.Spec); err != nil {
		return nil, err
	}
	if e.Spec.Policy.Expires != old.Policy.Expires {
		b.recordLifetime(&e.Spec, 0)
	}
	if err := cmp.Or(requireToFeed(ctx, e.Spec.Consumer), b.checkNotes(e.Spec.Notes), keepEarlierLabels(view, &e.Spec)); err != nil {
		return nil, err
	}
	filter := &e.Spec.Filter
	if err := b.changeOwnership(ctx, view, &change, caller, &e.Change); err != nil {
		return nil, err
	}
	if filter.Text != old.Filter.Text && !change.WritesGuard {
		filter.Guard = ""
	}
	err := b.stampFilter(filter, old.Filter)
	if err != nil {
		return nil, err
	}
	if e.Spec.Filter != old.Filter {
		if e.Pattern, err = b.checkFilter(e.Spec.Filter, access.MaxRegexpWork(ctx)); err != nil {
			return nil, err
		}
		if e.replaced, err = parseFilter(old.Filter); err != nil {
			return nil, err
		}
		fresh, err := b.checkFilterChange(view, e.replaced, e.Pattern, cmp.Or(change.Continuity, levels.Filter))
		if err != nil {
			return nil, err
		}
		e.Fresh = e.Fresh || fresh
	}
	return e, cmp.Or(b.resolveConsumer(view.Name, &e.Spec.Consumer), b.checkPolicy(e.Spec.Policy, old.Policy), b.resolveSettings(&e.Spec, old.Consumer.Webhook))
}

func errWait() error {
	return invalid("a wait is at most %.0f minutes, and not negative", maxWait.Minutes())
}

// checkFilterChange reports whether the new filter must start empty.
func (b *Broker) checkFilterChange(view *state.View, current, next *language.Pattern, continuity subscription.Level) (fresh bool, err error) {
	if view.State == subscription.Ended {
		return false, problem.New(problem.SubscriptionEnded, "the range of %q is over, so a new filter would see nothing; create another subscription", view.Name)
	}
	if current.Plain() && !next.Plain() {
		if err := b.checkHolding(b.tokens.named(view.Owner)); err != nil {
			return false, err
		}
	}
	var what string
	switch {
	case current.TimeBasis() != next.TimeBasis():
		what = `"by"`
	case !maps.Equal(rangesOf(current), rangesOf(next)):
		what = "a filter's time range"
	default:
		return false, nil
	}
	if continuity != subscription.AtMostOnce {
		return false, problem.New(problem.ContinuityUnavailable,
			"a change of %s can inherit no match in progress, so it cannot be %s. Repeat the request with "+
				"\"continuity\" set to at-most-once, and the new version starts empty", what, continuity)
	}
	return true, nil
}
