package broker

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

const (
	maxTokenBytes = 16 << 10
	// tokenBytes is about what a token takes in memory, besides its value.
	tokenBytes = 1 << 10
	// strangersInterval is the least time between the barriers that unknown secrets cause.
	strangersInterval = 100 * time.Millisecond
)

// Tokens are those that work in one space: the ones that its journal keeps, and
// those of Options.Keyring.
type Tokens struct {
	broker *Broker
	stored access.Table
	usage  usage

	mu sync.Mutex
	// nextLook is the barrier that strangers are waiting for, until it begins at lookedAt.
	nextLook *sharedBarrier
	lookedAt time.Time
}

type sharedBarrier struct {
	done chan struct{}
	err  error
}

// Tokens returns the space's tokens.
func (b *Broker) Tokens() *Tokens { return &b.tokens }

// follow keeps the table in step with the state, once that has been recovered.
func (t *Tokens) follow(b *Broker) {
	t.broker = b
	update := func(r *entry.Resource) {
		if name, isToken := strings.CutPrefix(r.Key, entry.TokenPrefix); isToken {
			t.stored.Set(name, r.Value, r.Expires)
			t.usage.forget(name)
		}
	}
	b.locked(func(s *state.State) {
		s.LimitHolding(func(owner string) int64 { return t.named(owner).Limits().HoldingBytes })
		for _, r := range s.Resources(entry.TokenPrefix) {
			update(r)
		}
		b.waiters.caches = append(b.waiters.caches, update)
	})
}

// Find returns the token that has a secret, if it works in this space. Any front
// end can then act for it with Enter.
func (t *Tokens) Find(ctx context.Context, secret string) (*access.Token, error) {
	b := t.broker
	if keyring := b.options.Keyring; keyring != nil {
		if token, err := keyring.FindIn(b.space, secret); err == nil || !access.IsStoredSecret(secret) {
			return token, err
		}
	}
	token, err := t.stored.Find(b.space, secret)
	if b.options.Cluster == nil {
		return token, err
	}
	// Another member may just have answered its revocation, or its creation.
	if err == nil {
		err = b.barrier(ctx)
	} else {
		err = t.awaitSharedBarrier(ctx)
	}
	if err != nil {
		return nil, err
	}
	return t.stored.Find(b.space, secret)
}

// awaitSharedBarrier is a barrier for callers who may be anybody. However many
// they are, they cost the cluster one for each strangersInterval.
func (t *Tokens) awaitSharedBarrier(ctx context.Context) error {
	t.mu.Lock()
	look := t.nextLook
	if look == nil {
		look = &sharedBarrier{done: make(chan struct{})}
		t.nextLook = look
		wait := strangersInterval - time.Since(t.lookedAt)
		go func() {
			defer close(look.done)
			timing.Pause(t.broker.lifetime, wait)
			t.mu.Lock()
			t.nextLook, t.lookedAt = nil, time.Now()
			t.mu.Unlock()
			look.err = t.broker.barrier(t.broker.lifetime)
		}()
	}
	t.mu.Unlock()
	select {
	case <-look.done:
		return look.err
	case <-ctx.Done():
		return errGaveUp(ctx)
	}
}

// FindWatcher returns a token that can only watch what the maker of a ticket can,
// and that ends with it. Checking the ticket has brought this node up to date.
func (t *Tokens) FindWatcher(maker access.Reference) (*access.Token, error) {
	token, err := t.stored.FindWatcher(maker)
	if keyring := t.broker.options.Keyring; err != nil && keyring != nil {
		return keyring.FindWatcher(t.broker.space, maker)
	}
	return token, err
}

// named returns the principal of the token with a name, or nil.
func (t *Tokens) named(name string) *access.Principal {
	if p := t.stored.Named(name); p != nil {
		return p
	}
	return t.broker.options.Keyring.Named(t.broker.space, name)
}

// Create stores a token, and returns its secret, which nothing can show again.
// expires is in Unix nanoseconds; 0 is never.
func (t *Tokens) Create(ctx context.Context, grant access.Grant, expires int64) (secret string, r access.Record, err error) {
	b := t.broker
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return "", r, err
	}
	r = access.Record{Grant: grant, Created: time.Now().UnixNano(), Expires: expires}
	secret, value, err := access.Mint(b.space, r)
	switch {
	case err != nil:
	case len(value) > maxTokenBytes:
		err = problem.New(problem.TooLarge, "a token, with its filter, is larger than the limit of %d bytes", maxTokenBytes)
	case expires != 0 && expires <= r.Created:
		err = invalid("the token would expire at %s, which has passed", time.Unix(0, expires).UTC().Format(time.RFC3339))
	case b.options.Keyring.Named(b.space, grant.Name) != nil:
		err = problem.New(problem.AlreadyExists, "the token file has a token named %q", grant.Name)
	default:
		err = b.requireLevel(level.Rules, "stored tokens")
	}
	if err == nil {
		err = b.reserve(growth{memoryBytes: tokenBytes + 2*len(value), diskBytes: len(value)})
	}
	if err == nil {
		_, err = b.propose(ctx, &entry.Token{Name: grant.Name, Value: value, Expires: expires})
	}
	if err != nil {
		return "", r, err
	}
	return secret, r, nil
}

// List returns up to limit of the stored tokens whose names follow after, in order.
func (t *Tokens) List(ctx context.Context, after string, limit int) (page []access.Record, more bool, err error) {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return nil, false, err
	}
	var all []*entry.Resource
	err = t.broker.read(ctx, func(s *state.State) error {
		all = s.Resources(entry.TokenPrefix)
		return nil
	})
	now, afterKey := time.Now().UnixNano(), entry.TokenPrefix+after
	all = slices.DeleteFunc(all, func(r *entry.Resource) bool { return r.Key <= afterKey || r.ExpiredAt(now) })
	slices.SortFunc(all, func(a, b *entry.Resource) int { return strings.Compare(a.Key, b.Key) })
	page = make([]access.Record, min(limit, len(all)))
	for i := 0; err == nil && i < len(page); i++ {
		page[i], err = access.ReadRecord(all[i].Value)
	}
	return page, len(all) > limit, err
}

// Revoke ends a stored token, with its watches, pulls and tickets, and pauses its subscriptions.
func (t *Tokens) Revoke(ctx context.Context, name string) error {
	b := t.broker
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return err
	}
	if err := b.requireLevel(level.Rules, "stored tokens"); err != nil {
		return err
	}
	if err := access.CheckName("name", name); err != nil {
		return problem.New(problem.NotFound, "there is no token named %.80q", name)
	}
	// An admin may revoke its own token, which ends its context.
	_, err := b.propose(context.WithoutCancel(ctx), &entry.Token{Name: name})
	if problem.Is(err, problem.NotFound) && b.options.Keyring.Named(b.space, name) != nil {
		return invalid("%q is a token of the token file; remove its line there, and reload", name)
	}
	return err
}
