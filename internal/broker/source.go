package broker

import (
	"context"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/dedupe"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
)

// Sources is the kind of resource that holds the settings of sources.
var Sources = ResourceKind{Prefix: entry.SourcePrefix, Scope: access.Admin, Noun: "source", MaxBytes: 16 << 10, MaxCount: 1000}

// How long the broker remembers signed deliveries, and how many.
const (
	SignedLifetime = dedupe.DeliveryLifetime
	MaxSigned      = dedupe.MaxDeliveries
)

// Signed describes a delivery whose signature a source has checked.
type Signed struct {
	// Source is its name, and Settings the value of its resource.
	Source, Settings string
	// ID is the same in a redelivery.
	ID string
}

// PublishSigned is Publish for a delivery to a source. A redelivery succeeds and
// stores nothing. If the settings have changed, it gives problem.VersionMismatch.
func (b *Broker) PublishSigned(ctx context.Context, batch *Batch, signed Signed) error {
	caller, err := access.Require(ctx, access.Publish)
	if err != nil {
		return err
	}
	e, err := newPublish(batch, RequestID{}, caller, b.level())
	if err != nil {
		return err
	}
	if err := b.requireLevel(level.Rules, "sources"); err != nil {
		return err
	}
	e.Owner = Sources.Prefix + signed.Source
	e.Key, e.Digest = hashID(e.Owner, signed.ID), entry.SourceDigest(signed.Settings)
	// Whoever has captured a delivery could otherwise fill the journal with its repeats.
	known := false
	if b.locked(func(s *state.State) { known, err = s.Repeat(e, new(state.Result)) }); !known {
		_, err = b.storePublish(ctx, e, caller)
	}
	return err
}
