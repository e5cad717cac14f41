package broker

import (
	"context"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

const maxResourceBytes = 8 << 10

// A ResourceKind is a set of named resources, and says who may use them.
type ResourceKind struct {
	// prefix begins their keys in the journal, so it cannot change.
	prefix string
	scope  access.Scope
}

// The kinds of resource.
var (
	// A PullPoint gives an inbox of the same name a life of its own.
	PullPoint = ResourceKind{"/wsn/pullpoints/", access.Subscribe}
	// A Registration is what a publisher has said about itself.
	Registration = ResourceKind{"/wsn/registrations/", access.Publish}
)

// A Resource is a durable value that a front end keeps in the broker.
type Resource struct {
	Value string
	// Expires is when it is gone, in Unix nanoseconds; 0 is never.
	Expires int64
}

// PutResource stores a resource under a name, or deletes it if its value is empty.
func (b *Broker) PutResource(ctx context.Context, kind ResourceKind, name string, r Resource) error {
	caller, err := access.Require(ctx, kind.scope)
	if err != nil {
		return err
	}
	e := &entry.Resource{Key: kind.prefix + name, Value: r.Value, Owner: caller.Owner(), Expires: r.Expires}
	if len(e.Key)+len(e.Value) > maxResourceBytes {
		return problem.New(problem.TooLarge, "a pull point or registration is larger than the limit of %d bytes", maxResourceBytes)
	}
	oldBytes := 0
	err = b.read(ctx, func(s *state.State) error {
		if old := s.Resource(e.Key); old != nil {
			if !mayTouch(caller, old) {
				return problem.New(problem.Forbidden, "that belongs to another token")
			}
			e.Owner, oldBytes = old.Owner, len(old.Value)
		}
		return nil
	})
	if size := len(e.Key) + len(e.Value); err == nil && e.Value != "" && len(e.Value) >= oldBytes {
		err = b.reserve(growth{memoryBytes: resourceBytes + size, diskBytes: size})
	}
	if err == nil {
		_, err = b.propose(ctx, e)
	}
	return err
}

// Resource returns the resource of a name, unless it has expired or is another's.
func (b *Broker) Resource(ctx context.Context, kind ResourceKind, name string) (resource Resource, found bool, err error) {
	caller, err := access.Require(ctx, kind.scope)
	if err != nil {
		return resource, false, err
	}
	err = b.read(ctx, func(s *state.State) error {
		r := liveResource(s, kind.prefix+name)
		if found = r != nil && mayTouch(caller, r); found {
			resource = Resource{r.Value, r.Expires}
		}
		return nil
	})
	return resource, found, err
}

// OpenPullPoint prepares a pull point of the caller's for publications that are
// addressed to it. Unless it exists already, it makes the subscription that
// brings them there, which has the pull point's name and owner.
func (b *Broker) OpenPullPoint(ctx context.Context, name string, filter subscription.Filter) (found bool, err error) {
	caller, err := access.Require(ctx, access.Publish)
	if err != nil {
		return false, err
	}
	var owner string
	var subscribed bool
	err = b.read(ctx, func(s *state.State) error {
		r := liveResource(s, PullPoint.prefix+name)
		if found = r != nil && mayTouch(caller, r); found {
			_, missing := s.Lookup(name, "")
			owner, subscribed = r.Owner, missing == nil
		}
		return nil
	})
	if !found || subscribed {
		return found, err
	}
	d := subscription.Definition{Name: name, Spec: subscription.Spec{Filter: filter}}
	if _, err := b.create(ctx, &entry.Create{Owner: owner, Definitions: []subscription.Definition{d}}, caller.Filter()); !problem.Is(err, problem.AlreadyExists) {
		return true, err
	}
	return true, nil
}

// liveResource returns nil if there is none, or it has expired.
func liveResource(s *state.State, key string) *entry.Resource {
	if r := s.Resource(key); r != nil && (r.Expires == 0 || r.Expires > time.Now().UnixNano()) {
		return r
	}
	return nil
}

func mayTouch(caller *access.Principal, r *entry.Resource) bool {
	return caller.Owner() == "" || caller.Owner() == r.Owner
}
