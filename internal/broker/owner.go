package broker

import (
	"cmp"
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// This file decides a subscription's owner and bound, and holds it to its owner's limits.

func errAdminOnly(field string) error {
	return problem.New(problem.Forbidden, "only an admin sets or changes a subscription's %q", field)
}

// setBound gives a filter a bound, or none for "".
func (b *Broker) setBound(caller *access.Principal, filter *subscription.Filter, bound string) error {
	if caller.Owner() != "" {
		return errAdminOnly("bound")
	}
	if filter.Bound, filter.BoundLevel = bound, 0; bound == "" {
		return nil
	}
	if _, err := access.ParseFilter(bound); err != nil {
		return problem.New(problem.InvalidFilter, `"bound": %w`, err)
	}
	err := b.requireLevel(level.Rules, "a bound")
	filter.BoundLevel = b.level()
	return err
}

// findOwner returns the token to which an admin gives a subscription. It is nil
// for a name that is no token's, which needs a bound: a slip of the hand must not
// leave a subscription seeing everything.
func (b *Broker) findOwner(caller *access.Principal, name string, bounded bool) (*access.Principal, error) {
	if caller.Owner() != "" {
		return nil, errAdminOnly("owner")
	}
	if err := access.CheckName("owner", name); err != nil {
		return nil, invalid("%w", err)
	}
	owner := b.tokens.named(name)
	if owner == nil && !bounded {
		return nil, invalid(`there is no token named %q to be the "owner"; create it first, or give the subscription a "bound"`, name)
	}
	return owner, b.requireLevel(level.Rules, "giving a subscription an owner")
}

// resolveOwnership checks a definition's owner and bound, and returns the token
// whose filter and limits apply to it, which may be nil.
func (b *Broker) resolveOwnership(caller *access.Principal, d *subscription.Definition) (owner *access.Principal, err error) {
	if d.Filter.Bound != "" {
		if err := b.setBound(caller, &d.Filter, d.Filter.Bound); err != nil {
			return nil, err
		}
	}
	if d.Owner == "" || d.Owner == caller.Owner() {
		d.Owner = ""
		return caller, nil
	}
	return b.findOwner(caller, d.Owner, d.Filter.Bound != "")
}

// resolveOwners checks each definition of an entry, and states the entry's conditions on their owners.
// It adds each to a reservation, unless that is nil.
func (b *Broker) resolveOwners(ctx context.Context, caller *access.Principal, e *entry.Create, room *reservation) error {
	e.Patterns = make([]*language.Pattern, len(e.Definitions))
	seen, checked, synced := map[*access.Principal]bool{}, map[*access.Principal]bool{}, false
	regexpWorkLeft := access.MaxRegexpWork(ctx)
	for i := range e.Definitions {
		d := &e.Definitions[i]
		if d.Owner != "" && !synced { // the token may just have been made through another member
			if err := b.barrier(ctx); err != nil {
				return err
			}
			synced = true
		}
		owner, err := b.resolveOwnership(caller, d)
		if err == nil {
			e.Patterns[i], err = b.resolveDefinition(ctx, d, filterOf(owner), regexpWorkLeft)
		}
		if err == nil && !checked[owner] && !e.Patterns[i].Plain() {
			checked[owner], err = true, b.checkHolding(owner)
		}
		if err == nil && !seen[owner] {
			seen[owner] = true
			e.Tenants, err = b.appendTenant(e.Tenants, owner)
		}
		if err != nil {
			return problem.AtItem(err, i+1)
		}
		if regexpWorkLeft -= e.Patterns[i].RegexpCost.Work; room != nil {
			if err := room.add(d, e.Patterns[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func filterOf(p *access.Principal) *access.Filter {
	if p == nil {
		return nil
	}
	return p.Filter()
}

// appendTenant adds the condition that a token, which may be nil, still stands and
// is within its limit. One that is neither stored nor limited needs none.
func (b *Broker) appendTenant(tenants []entry.Tenant, p *access.Principal) ([]entry.Tenant, error) {
	if p == nil || p.Stored() == "" && p.Limits().Subscriptions == 0 {
		return tenants, nil
	}
	t := entry.Tenant{Name: p.Name(), Token: entry.DigestOf(p.Stored()), MaxSubscriptions: p.Limits().Subscriptions}
	return append(tenants, t), b.requireLevel(level.Rules, "a limit on a token's subscriptions")
}

// stillStanding is the condition for an entry that gives its caller no further subscription.
func stillStanding(caller *access.Principal) []entry.Tenant {
	if caller.Stored() == "" {
		return nil
	}
	return []entry.Tenant{{Name: caller.Name(), Token: entry.DigestOf(caller.Stored())}}
}

// checkHolding refuses another pattern to a token, which may be nil, that is at its limit.
func (b *Broker) checkHolding(owner *access.Principal) (err error) {
	if owner.Limits().HoldingBytes > 0 {
		b.locked(func(s *state.State) { err = s.CheckHolding(owner.Name()) })
	}
	return err
}

// changeOwnership fills in the bound, the scope and the owner of a change.
// Change.Edit has no say in them, so no front end can drop one by mistake.
func (b *Broker) changeOwnership(ctx context.Context, view *state.View, change *Change, caller *access.Principal, e *entry.Change) error {
	old, filter := view.Filter, &e.Spec.Filter
	filter.Scope, filter.Bound, filter.BoundLevel = cmp.Or(caller.Filter().String(), old.Scope), old.Bound, old.BoundLevel
	e.Tenants = stillStanding(caller)
	if change.Bound != nil && *change.Bound != old.Bound {
		if err := b.setBound(caller, filter, *change.Bound); err != nil {
			return err
		}
		e.Fresh = filter.Bound != "" // what it holds may be outside the new one
	}
	if change.Owner == nil || *change.Owner == view.Owner {
		return nil
	}
	if e.NewOwner = change.Owner; *e.NewOwner == "" {
		if filter.Scope = ""; caller.Owner() != "" {
			return errAdminOnly("owner")
		}
		return b.requireLevel(level.Rules, "changing a subscription's owner")
	}
	owner, err := b.findOwner(caller, *e.NewOwner, filter.Bound != "")
	if err != nil {
		return err
	}
	filter.Scope = filterOf(owner).String()
	e.Fresh = e.Fresh || filter.Scope != old.Scope && filter.Scope != ""
	if unread := view.Backlog > 0 || view.Scanning || view.DeadLetters > 0 || view.Replays > 0; e.Fresh && unread && change.Continuity != subscription.AtLeastOnce {
		return problem.New(problem.ContinuityUnavailable,
			`%q has matches or dead letters from before, which may be outside what %q may see. Empty it first, or repeat the `+
				`request with "continuity" set to at-least-once, and the new owner gets them`, view.Name, *e.NewOwner)
	}
	if pattern, _ := parseFilterWithin(*filter, access.MaxRegexpWork(ctx)); pattern != nil && !pattern.Plain() { // a mistake in it is reported later
		if err := b.checkHolding(owner); err != nil {
			return err
		}
	}
	e.Tenants, err = b.appendTenant(e.Tenants, owner)
	return err
}

// checkWithinBounds refuses a test event that the subscription could never have been sent.
func checkWithinBounds(filter subscription.Filter, data []byte) error {
	for _, text := range []string{filter.Scope, filter.Bound} {
		if text == "" {
			continue
		}
		bound, err := access.ParseFilter(text)
		if err != nil {
			return err
		}
		if !bound.MayPublish(data) {
			return problem.New(problem.Forbidden, "the publication does not pass the filter that bounds this subscription, %s", bound)
		}
	}
	return nil
}

// boundBytes estimates the memory of a filter's bound and scope, as text and as parsed.
func boundBytes(f *subscription.Filter) int { return 2 * (len(f.Bound) + len(f.Scope)) }
