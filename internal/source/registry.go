package source

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// A Registry is one broker's sources. It is safe for concurrent use.
//
// Managing them takes an admin. One with a filter sees only the sources that this filter bounds.
type Registry struct {
	broker *broker.Broker
	cache  *broker.ResourceCache[*source]
}

// New returns the sources of a broker.
func New(b *broker.Broker) *Registry {
	return &Registry{broker: b, cache: broker.CacheResources(b, broker.Sources, parse)}
}

// Limits names the bounds on sources.
func Limits() map[string]int64 {
	return map[string]int64{
		"sources": int64(broker.Sources.MaxCount), "source_bytes": int64(broker.Sources.MaxBytes), "source_headers": maxHeaders,
		"source_body_bytes": MaxBodyBytes, "source_timestamp_seconds": int64(tolerance.Seconds()),
		"source_deliveries": broker.MaxSigned, "source_delivery_seconds": int64(broker.SignedLifetime.Seconds()),
	}
}

// A Source is what may be shown of one: its Secret is empty.
type Source struct {
	Name string
	Settings
}

func (s *source) shown() Source {
	shown := Source{s.name, s.Settings}
	shown.Secret = ""
	return shown
}

func (s *source) isManagedBy(admin *access.Principal) bool {
	return admin.Filter() == nil || admin.Filter().String() == s.Bound
}

func notFound(name string) error {
	return problem.New(problem.NotFound, "there is no source named %.140q", name)
}

// syncFor returns the caller, once it is known to be an admin and the cache is up to date.
func (r *Registry) syncFor(ctx context.Context) (*access.Principal, error) {
	admin, err := access.Require(ctx, access.Admin)
	if err != nil {
		return nil, err
	}
	return admin, r.cache.Sync(ctx)
}

// Put creates a source, or replaces its settings.
func (r *Registry) Put(ctx context.Context, name string, settings Settings, onlyCreate bool) (put Source, created bool, err error) {
	for {
		admin, err := r.syncFor(ctx)
		if err != nil {
			return put, false, err
		}
		old, exists, err := r.cache.Get(name)
		switch err = cmp.Or(subscription.CheckName("a source", name), err); {
		case err != nil:
			return put, false, err
		case !exists:
			old = &source{Settings: Settings{Bound: admin.Filter().String()}}
		case !old.isManagedBy(admin):
			return put, false, problem.New(problem.Forbidden, "the source %q is outside this token's filter; choose another name", name)
		case onlyCreate:
			return put, false, problem.New(problem.VersionMismatch, "a source named %q exists already", name)
		}
		// What is kept of the old settings must be those that are replaced.
		if put, err = r.replace(ctx, name, old, settings); !problem.Is(err, problem.VersionMismatch) {
			return put, !exists, err
		}
	}
}

func (r *Registry) replace(ctx context.Context, name string, old *source, settings Settings) (Source, error) {
	if settings.Bound != "" && settings.Bound != old.Bound {
		return Source{}, invalid(`"bound" cannot be set: it is the filter of the token that made the source`)
	}
	if settings.Bound = old.Bound; settings.Secret == "" && settings.Scheme == old.Scheme {
		settings.Secret = old.Secret
	}
	s, err := compile(name, settings)
	if err != nil {
		return Source{}, err
	}
	value, _ := json.Marshal(settings) // texts cannot fail
	if string(value) != old.stored {
		err = r.broker.SwapResource(ctx, broker.Sources, name, old.stored, broker.Resource{Value: string(value)})
	}
	return s.shown(), err
}

func (r *Registry) managed(ctx context.Context, name string) (*source, error) {
	admin, err := r.syncFor(ctx)
	if err != nil {
		return nil, err
	}
	s, found, err := r.cache.Get(name)
	if err == nil && (!found || !s.isManagedBy(admin)) {
		err = notFound(name)
	}
	return s, err
}

// Get returns a source.
func (r *Registry) Get(ctx context.Context, name string) (Source, error) {
	s, err := r.managed(ctx, name)
	if err != nil {
		return Source{}, err
	}
	return s.shown(), nil
}

// List returns the sources whose names come after one, in order.
func (r *Registry) List(ctx context.Context, after string) (all []Source, err error) {
	admin, err := r.syncFor(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range r.cache.Names() {
		s, found, err := r.cache.Get(name)
		if err != nil {
			return nil, err
		}
		if found && name > after && s.isManagedBy(admin) {
			all = append(all, s.shown())
		}
	}
	return all, nil
}

// Delete removes a source. Its publications stay.
func (r *Registry) Delete(ctx context.Context, name string) error {
	for {
		s, err := r.managed(ctx, name)
		if err == nil {
			err = r.broker.SwapResource(ctx, broker.Sources, name, s.stored, broker.Resource{})
		}
		if !problem.Is(err, problem.VersionMismatch) {
			return err
		}
	}
}
