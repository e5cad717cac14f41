package broker

import (
	"cmp"
	"context"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
)

type createKey struct {
	key    string
	digest uint64
}

// WithIdempotencyKey returns a context in which Create and CreateAll take effect
// once, however often they are repeated. request is what they were read from,
// since a made-up name or an expiry that counts from now differs each time.
func WithIdempotencyKey(ctx context.Context, key string, request []byte) context.Context {
	if key == "" {
		return ctx
	}
	return context.WithValue(ctx, createKey{}, createKey{key, xxh3.Hash(request)})
}

// stampCreate writes the context's idempotency key into an entry, if it has one.
func (b *Broker) stampCreate(ctx context.Context, e *entry.Create) error {
	given, found := ctx.Value(createKey{}).(createKey)
	if !found || b.level() < level.Rules { // the first release ignored the key, and its callers must not be refused
		return nil
	}
	caller, err := access.Require(ctx, access.Subscribe)
	if err = cmp.Or(err, RequestID{Key: given.key}.check(b.level())); err != nil {
		return err
	}
	// No header holds a zero byte, so a key for publications is never the same.
	e.Key, e.Digest, e.KeyOwner = hashID(caller.Name(), "create\x00"+given.key), given.digest, caller.Name()
	return nil
}
