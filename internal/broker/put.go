package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A Put asks for a subscription to be as it says, whether or not it exists.
type Put struct {
	// Change.Edit is given an empty Spec if the subscription does not exist.
	Change
	From, Until subscription.Bound
	// Lifetime is set if Edit computes the expiry from this duration.
	Lifetime time.Duration
	// OnlyCreate refuses a subscription that exists.
	OnlyCreate bool
	// DryRun checks the request, and stores nothing.
	DryRun bool
}

// A PutResult says what a Put did, or in a dry run would do.
type PutResult struct {
	// Status is the subscription as it stands. In a dry run of a creation, it is
	// the definition alone.
	Status  subscription.Status
	Created bool
	// Changes names the fields that differed, in one that existed.
	Changes []string
}

// Put creates or changes a subscription. One that agrees already keeps its version.
func (b *Broker) Put(ctx context.Context, name string, put Put) (result PutResult, err error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return result, err
	}
	if err := subscription.CheckName("a subscription", name); err != nil {
		return result, err
	}
	for raced := true; raced; {
		var view state.View
		var missing error
		err = b.read(ctx, func(s *state.State) error {
			view, missing = s.Lookup(name, "")
			return nil
		})
		switch owner := caller.Owner(); {
		case err != nil:
			return PutResult{}, err
		case missing != nil:
			result, raced, err = b.putNew(ctx, caller, name, &put)
		case owner != "" && view.Owner != owner:
			return PutResult{}, problem.New(problem.AlreadyExists, "a subscription named %q exists already", name)
		default:
			result, raced, err = b.putOver(ctx, caller, &view, &put)
		}
	}
	return result, err
}

// putNew and putOver report whether another request came between, so that they must look again.
func (b *Broker) putNew(ctx context.Context, caller *access.Principal, name string, put *Put) (result PutResult, raced bool, err error) {
	if put.IfMatch != nil {
		return result, false, problem.New(problem.VersionMismatch, "there is no subscription named %q, so it has no version to match", name)
	}
	d := subscription.Definition{Name: name, From: put.From, Until: put.Until}
	if err := put.Edit(&d.Spec); err != nil {
		return result, false, err
	}
	b.recordLifetime(&d.Spec, put.Lifetime)
	if put.Owner != nil {
		d.Owner = *put.Owner
	}
	if put.Bound != nil {
		d.Filter.Bound = *put.Bound
	}
	e := &entry.Create{Owner: caller.Owner(), Definitions: []subscription.Definition{d}}
	if put.DryRun {
		if err := b.resolveOwners(ctx, caller, e, nil); err != nil {
			return result, false, problem.AtItem(err, 0)
		}
		d = e.Definitions[0]
		d.Owner = cmp.Or(d.Owner, e.Owner)
		err = b.read(ctx, func(s *state.State) error { return cmp.Or(s.CheckInbox(d.Consumer.Inbox, e.Owner), s.CheckOwners(e)) })
		return PutResult{Status: subscription.Status{Definition: d}, Created: true}, false, err
	}
	created, err := b.create(ctx, e, caller)
	if err != nil {
		return result, problem.Is(err, problem.AlreadyExists), problem.AtItem(err, 0)
	}
	return PutResult{Status: *created.Status, Created: true}, false, nil
}

func (b *Broker) putOver(ctx context.Context, caller *access.Principal, view *state.View, put *Put) (result PutResult, raced bool, err error) {
	if put.OnlyCreate {
		return result, false, problem.New(problem.VersionMismatch, "a subscription named %q exists already", view.Name)
	}
	change := put.Change
	change.Edit = func(spec *subscription.Spec) error {
		if err := put.Edit(spec); err != nil {
			return err
		}
		if hasLifetime(view, put.Lifetime) {
			spec.Policy.Expires = view.Policy.Expires
		}
		return checkSameRange(view, put)
	}
	e, err := b.newChange(ctx, view, change, caller)
	if err != nil {
		return result, false, err
	}
	if view.Pending != nil {
		return result, false, problem.New(problem.ChangePending, "a change of %q is still waiting for notifications in doubt", view.Name)
	}
	b.recordLifetime(&e.Spec, put.Lifetime)
	result = PutResult{Status: view.Status, Changes: subscription.Differences(&view.Spec, &e.Spec)}
	if e.NewOwner != nil {
		result.Changes = append(result.Changes, "owner")
	}
	if put.DryRun && !e.Spec.SameConsumer(&view.Spec) {
		return result, false, b.checkInboxOf(ctx, caller, e.Spec.Consumer)
	}
	if put.DryRun || len(result.Changes) == 0 {
		return result, false, nil
	}
	status, err := b.proposeChange(ctx, view, e)
	if err != nil {
		return PutResult{}, problem.Is(err, problem.VersionMismatch) || problem.Is(err, problem.NotFound), err
	}
	result.Status = *status
	return result, false, nil
}

func (b *Broker) checkInboxOf(ctx context.Context, caller *access.Principal, c subscription.Consumer) error {
	return b.read(ctx, func(s *state.State) error { return s.CheckInbox(c.Inbox, caller.Owner()) })
}

func (b *Broker) recordLifetime(spec *subscription.Spec, lifetime time.Duration) {
	if b.level() >= level.Rules {
		spec.EditNotes(func(n *subscription.Notes) { n.Lifetime = lifetime })
	}
}

// hasLifetime reports whether a subscription's expiry was computed from this
// duration: by a put, which records it, or else as it was created.
func hasLifetime(view *state.View, lifetime time.Duration) bool {
	const creationTakes = 2 * time.Second
	if lifetime == 0 || view.Policy.Expires == 0 {
		return false
	}
	if recorded := view.Notes.OrZero().Lifetime; recorded != 0 {
		return recorded == lifetime
	}
	return (time.Duration(view.Policy.Expires-view.Created) - lifetime).Abs() < creationTakes
}

// checkSameRange refuses another range than the subscription has, since to ignore
// it would let the caller believe that it had changed. The start may be left out.
func checkSameRange(view *state.View, put *Put) error {
	same := func(asked, has subscription.Bound) bool {
		if asked.Kind == subscription.Relative {
			asked = subscription.Bound{Kind: subscription.AtTime, Value: feed.Later(view.Created, asked.Value)}
		}
		return asked == has
	}
	var field string
	switch from, until := put.From, put.Until; {
	case from.Kind != subscription.Unbounded && !same(from, view.From) &&
		(from.Kind != subscription.Now || view.From.Kind != subscription.Unbounded):
		field = "from"
	case !same(until, view.Until) && (until.Kind != subscription.Earliest || view.Until.Kind != subscription.AtPosition):
		field = "until"
	default:
		return nil
	}
	return invalid("%q cannot change, and %q was made with another; delete it first, or use another name", field, view.Name)
}
