package broker

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/state"
)

// A ResourceCache holds the resources of one kind, parsed, as this node has
// applied them. Reading it takes neither a barrier nor the broker's lock. It
// checks no rights, so it is for the package that owns the kind.
//
// A change made through this node shows before its caller is answered. One made
// through another shows a moment later, or after Sync.
type ResourceCache[T any] struct {
	broker *Broker
	prefix string
	parse  func(name string, r Resource) (T, error)

	mu      sync.RWMutex
	byName  map[string]cachedResource[T]
	changed chan struct{}
}

type cachedResource[T any] struct {
	stored *entry.Resource
	parsed func() (T, error)
}

// CacheResources returns a cache that lasts as long as the broker. Each value is
// parsed once, under no lock, when it is first asked for.
func CacheResources[T any](b *Broker, kind ResourceKind, parse func(name string, r Resource) (T, error)) *ResourceCache[T] {
	c := &ResourceCache[T]{broker: b, prefix: kind.Prefix, parse: parse, byName: map[string]cachedResource[T]{}, changed: make(chan struct{})}
	b.locked(func(s *state.State) {
		for _, r := range s.Resources(kind.Prefix) {
			c.update(r)
		}
		b.waiters.caches = append(b.waiters.caches, c.update)
	})
	return c
}

// update is called under the broker's lock, with every change to any resource.
func (c *ResourceCache[T]) update(r *entry.Resource) {
	name, ofKind := strings.CutPrefix(r.Key, c.prefix)
	if !ofKind {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Value == "" {
		delete(c.byName, name)
	} else {
		c.byName[name] = cachedResource[T]{r, sync.OnceValues(func() (T, error) { return c.parse(name, Resource{r.Value, r.Expires}) })}
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

// Get returns the resource of a name, unless it has expired. The error is parse's.
func (c *ResourceCache[T]) Get(name string) (value T, found bool, err error) {
	c.mu.RLock()
	cached, found := c.byName[name]
	c.mu.RUnlock()
	if !found || cached.stored.ExpiredAt(time.Now().UnixNano()) {
		return value, false, nil
	}
	value, err = cached.parsed()
	return value, true, err
}

// Names returns the names in order. Get may no longer find some.
func (c *ResourceCache[T]) Names() []string {
	c.mu.RLock()
	names := slices.Collect(maps.Keys(c.byName))
	c.mu.RUnlock()
	slices.Sort(names)
	return names
}

// Changed returns a channel that is closed at the next change, made through any
// node. Take it before looking. To expire is not a change.
func (c *ResourceCache[T]) Changed() <-chan struct{} {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.changed
}

// Sync returns once the cache shows every change that any node answered before the call.
func (c *ResourceCache[T]) Sync(ctx context.Context) error { return c.broker.barrier(ctx) }
