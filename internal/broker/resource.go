package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// A ResourceKind is a set of named resources, and says who may use them.
type ResourceKind struct {
	// Prefix begins their keys in the journal, so it cannot change. A new kind
	// has one segment of its own, such as "/sources/".
	Prefix string
	Scope  access.Scope
	// Noun names one in errors, and takes "a" and a plural in "s".
	Noun string
	// MaxBytes bounds a key and its value together.
	MaxBytes int
	// MaxCount bounds how many there are, and needs level.Rules. Only the kinds
	// of the first release have none, and share state.MaxResources.
	MaxCount int
}

// The kinds of the first release.
var (
	// A PullPoint gives an inbox of the same name a life of its own.
	PullPoint = ResourceKind{Prefix: "/wsn/pullpoints/", Scope: access.Subscribe, Noun: "pull point", MaxBytes: 8 << 10}
	// A Registration is what a publisher has said about itself.
	Registration = ResourceKind{Prefix: "/wsn/registrations/", Scope: access.Publish, Noun: "registration", MaxBytes: 8 << 10}
)

// A Resource is a durable value that a front end keeps in the broker.
type Resource struct {
	Value string
	// Expires is when it is gone, in Unix nanoseconds; 0 is never.
	Expires int64
}

// PutResource stores a resource under a name, or deletes it if its value is empty.
func (b *Broker) PutResource(ctx context.Context, kind ResourceKind, name string, r Resource) error {
	return b.putResource(ctx, kind, name, r, &entry.PutResource{})
}

// SwapResource is PutResource if the value is now old, where "" means that there
// is none. Otherwise it gives problem.VersionMismatch. It needs level.Rules.
func (b *Broker) SwapResource(ctx context.Context, kind ResourceKind, name, old string, r Resource) error {
	return b.putResource(ctx, kind, name, r, &entry.PutResource{Conditional: true, Old: entry.DigestOf(old)})
}

func (b *Broker) putResource(ctx context.Context, kind ResourceKind, name string, r Resource, put *entry.PutResource) error {
	caller, err := access.Require(ctx, kind.Scope)
	if err != nil {
		return err
	}
	put.Resource = entry.Resource{Key: kind.Prefix + name, Value: r.Value, Owner: caller.Owner(), Expires: r.Expires}
	put.MaxCount = uint64(cmp.Or(kind.MaxCount, state.MaxResources))
	e, firstRelease := &put.Resource, kind.MaxCount == 0 && !put.Conditional
	size, oldBytes := len(e.Key)+len(e.Value), 0
	if size > kind.MaxBytes {
		return problem.New(problem.TooLarge, "a %s is larger than the limit of %d bytes", kind.Noun, kind.MaxBytes)
	}
	err = b.read(ctx, func(s *state.State) error {
		if old := s.Resource(e.Key); old != nil {
			if !mayTouch(caller, old) {
				return problem.New(problem.Forbidden, "that belongs to another token")
			}
			e.Owner, oldBytes = old.Owner, len(old.Value)
		}
		return nil
	})
	if err == nil && !firstRelease {
		err = b.requireLevel(level.Rules, kind.Noun+"s")
	}
	if err == nil && e.Value != "" && len(e.Value) >= oldBytes {
		err = b.reserve(growth{memoryBytes: resourceBytes + size, diskBytes: size})
	}
	if err != nil {
		return err
	}
	if firstRelease {
		_, err = b.propose(ctx, e)
		return err
	}
	// The state does not know what the kind is called.
	switch result, err := b.propose(ctx, put); {
	case problem.Is(result.Err, problem.LimitReached):
		return problem.New(problem.LimitReached, "a broker holds at most %d %ss; delete one first", put.MaxCount, kind.Noun)
	case problem.Is(result.Err, problem.VersionMismatch):
		return problem.New(problem.VersionMismatch, "the %s %q was created, changed or deleted meanwhile", kind.Noun, name)
	default:
		return err
	}
}

// Resources returns a kind's resources by name, except those that have expired or are another's.
func (b *Broker) Resources(ctx context.Context, kind ResourceKind) (map[string]Resource, error) {
	caller, err := access.Require(ctx, kind.Scope)
	if err != nil {
		return nil, err
	}
	var stored []*entry.Resource
	err = b.read(ctx, func(s *state.State) error {
		stored = s.Resources(kind.Prefix)
		return nil
	})
	byName, now := map[string]Resource{}, time.Now().UnixNano()
	for _, r := range stored {
		if !r.ExpiredAt(now) && mayTouch(caller, r) {
			byName[r.Key[len(kind.Prefix):]] = Resource{r.Value, r.Expires}
		}
	}
	return byName, err
}

// Resource returns the resource of a name, unless it has expired or is another's.
func (b *Broker) Resource(ctx context.Context, kind ResourceKind, name string) (resource Resource, found bool, err error) {
	caller, err := access.Require(ctx, kind.Scope)
	if err != nil {
		return resource, false, err
	}
	err = b.read(ctx, func(s *state.State) error {
		r := liveResource(s, kind.Prefix+name)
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
		r := liveResource(s, PullPoint.Prefix+name)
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
	if _, err := b.create(ctx, &entry.Create{Owner: owner, Definitions: []subscription.Definition{d}}, caller); !problem.Is(err, problem.AlreadyExists) {
		return true, err
	}
	return true, nil
}

// liveResource returns nil if there is none, or it has expired.
func liveResource(s *state.State, key string) *entry.Resource {
	if r := s.Resource(key); r != nil && !r.ExpiredAt(time.Now().UnixNano()) {
		return r
	}
	return nil
}

func mayTouch(caller *access.Principal, r *entry.Resource) bool {
	return caller.Owner() == "" || caller.Owner() == r.Owner
}
