package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// Create makes a subscription.
func (b *Broker) Create(ctx context.Context, d subscription.Definition) (subscription.Status, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return subscription.Status{}, err
	}
	result, err := b.create(ctx, &entry.Create{Owner: caller.Owner(), Definitions: []subscription.Definition{d}}, caller)
	if err != nil {
		return subscription.Status{}, problem.AtItem(err, 0)
	}
	return *result.Status, nil
}

// CreateAll makes all the subscriptions or none, and returns their filters as
// parsed, which must not be changed. An error's Item says which failed.
func (b *Broker) CreateAll(ctx context.Context, definitions []subscription.Definition) ([]*language.Pattern, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return nil, err
	}
	e := &entry.Create{Owner: caller.Owner(), Definitions: slices.Clone(definitions)}
	_, err = b.create(ctx, e, caller)
	return e.Patterns, err
}

func (b *Broker) create(ctx context.Context, e *entry.Create, caller *access.Principal) (state.Result, error) {
	definitions := e.Definitions
	room, err := b.reserveSubscriptions(len(definitions))
	proposed := false
	defer func() { room.end(proposed) }()
	if err != nil {
		return state.Result{}, err
	}
	if err := b.resolveOwners(ctx, caller, e, room); err != nil {
		return state.Result{}, err
	}
	names := make(map[string]struct{}, len(definitions))
	for i := range definitions {
		d := &definitions[i]
		if names[d.Name] = struct{}{}; len(names) == i {
			return state.Result{}, problem.AtItem(problem.New(problem.AlreadyExists, "the name %q is given twice", d.Name), i+1)
		}
	}
	if err := b.stampCreate(ctx, e); err != nil {
		return state.Result{}, err
	}
	if err := room.settle(); err != nil {
		return state.Result{}, err
	}
	proposed = true
	return b.proposeGrowth(ctx, e, 0)
}

// resolveDefinition checks a definition, and fills in what the broker decides.
func (b *Broker) resolveDefinition(ctx context.Context, d *subscription.Definition, scope *access.Filter, maxRegexpWork int) (*language.Pattern, error) {
	if d.Name == "" {
		d.Name = "sub-" + strings.ToLower(rand.Text()[:16])
	}
	d.Filter.Scope = scope.String()
	if err := cmp.Or(subscription.CheckName("a subscription", d.Name), b.stampFilter(&d.Filter, subscription.Filter{})); err != nil {
		return nil, err
	}
	pattern, err := b.checkFilter(d.Filter, maxRegexpWork)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(requireToFeed(ctx, d.Consumer), b.resolveConsumer(d.Name, &d.Consumer)); err != nil {
		return nil, err
	}
	return pattern, cmp.Or(b.checkPolicy(d.Policy, subscription.Policy{}), b.checkNotes(d.Notes), b.resolveSettings(&d.Spec, nil))
}

// lookup finds a subscription that the caller may read and change.
func (b *Broker) lookup(ctx context.Context, name string) (view state.View, err error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return view, err
	}
	err = b.read(ctx, func(s *state.State) (err error) {
		view, err = s.Lookup(name, caller.Owner())
		return err
	})
	showReasons(caller, &view.Status)
	return view, err
}

// Get returns a subscription as it stands.
func (b *Broker) Get(ctx context.Context, name string) (subscription.Status, error) {
	view, err := b.lookup(ctx, name)
	return view.Status, err
}

// HasSubscription reports whether a subscription of the caller's has this name
// and id. A publisher may ask, to learn that it is the broker's own webhook.
func (b *Broker) HasSubscription(ctx context.Context, name, id string) (has bool, err error) {
	caller, err := access.Require(ctx, access.Publish)
	if err != nil {
		return false, err
	}
	err = b.read(ctx, func(s *state.State) error {
		view, missing := s.Lookup(name, caller.Owner())
		has = missing == nil && view.ID == id
		return nil
	})
	return has, err
}

// Delete ends a subscription, with its backlog and its dead letters.
func (b *Broker) Delete(ctx context.Context, name string) error {
	view, err := b.lookup(ctx, name)
	if err == nil {
		_, err = b.propose(ctx, &entry.Delete{Number: view.Number})
	}
	return err
}

// DeleteIfMatch is Delete, for a subscription whose id and version pass a test, as
// in Change.IfMatch. From level.Rules on, no change can come between the test and the deletion.
func (b *Broker) DeleteIfMatch(ctx context.Context, name string, ifMatch func(id string, version uint32) bool) error {
	if ifMatch == nil {
		return b.Delete(ctx, name)
	}
	for {
		view, err := b.lookup(ctx, name)
		if err != nil {
			return err
		}
		if !ifMatch(view.ID, view.Version) {
			return errChanged(&view)
		}
		e := &entry.Delete{Number: view.Number}
		if b.level() >= level.Rules {
			e.Base = view.Version
		}
		if _, err := b.propose(ctx, e); !problem.Is(err, problem.VersionMismatch) {
			return err
		}
	}
}

func errChanged(view *state.View) error {
	return problem.New(problem.VersionMismatch, "%q has changed, and is at version %d; read it again", view.Name, view.Version)
}

// Pause stops a subscription's deliveries. Its notifications wait.
func (b *Broker) Pause(ctx context.Context, name string) (subscription.Status, error) {
	return b.setPaused(ctx, name, true)
}

// Resume undoes Pause, and tries a failing webhook at once.
func (b *Broker) Resume(ctx context.Context, name string) (subscription.Status, error) {
	return b.setPaused(ctx, name, false)
}

func (b *Broker) setPaused(ctx context.Context, name string, paused bool) (subscription.Status, error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return subscription.Status{}, err
	}
	view, err := b.lookup(ctx, name)
	if err == nil && !paused {
		err = requireToFeed(ctx, view.Consumer)
	}
	if err != nil {
		return subscription.Status{}, err
	}
	result, err := b.propose(ctx, &entry.Pause{Number: view.Number, Paused: paused, Tenants: stillStanding(caller)})
	if err != nil {
		return subscription.Status{}, err
	}
	showReasons(caller, result.Status)
	return *result.Status, nil
}
