package broker

import (
	"context"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
)

const maxResourceBytes = 8 << 10

// A Resource is a durable value that a front end keeps in the broker.
type Resource struct {
	Value string
	// Expires is when it is gone, in Unix nanoseconds; 0 is never.
	Expires int64
}

// PutResource stores a value under a key, or deletes it if the value is empty.
func (b *Broker) PutResource(ctx context.Context, key, value string, expires int64) error {
	if len(key)+len(value) > maxResourceBytes {
		return problem.New(problem.TooLarge, "a pull point or registration is larger than the limit of %d bytes", maxResourceBytes)
	}
	e := &entry.Resource{Key: key, Value: value, Owner: callerOf(ctx).Owner, Expires: expires}
	err := b.read(ctx, func(s *state.State) error {
		if old := s.Resource(key); old != nil {
			if !mayTouch(ctx, old) {
				return problem.New(problem.Forbidden, "that belongs to another token")
			}
			e.Owner = old.Owner
		}
		return nil
	})
	if err == nil {
		_, err = b.propose(ctx, e)
	}
	return err
}

// Resource returns the value under a key, unless it has expired or is another's.
func (b *Broker) Resource(ctx context.Context, key string) (resource Resource, found bool, err error) {
	err = b.read(ctx, func(s *state.State) error {
		r := s.Resource(key)
		if found = r != nil && mayTouch(ctx, r) && (r.Expires == 0 || r.Expires > time.Now().UnixNano()); found {
			resource = Resource{r.Value, r.Expires}
		}
		return nil
	})
	return resource, found, err
}

func mayTouch(ctx context.Context, r *entry.Resource) bool {
	owner := callerOf(ctx).Owner
	return owner == "" || owner == r.Owner
}
