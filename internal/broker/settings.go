package broker

import (
	"context"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
)

// Settings are a space's own limits, kept in its journal. Each is Unset, or 0 for no limit.
type Settings = state.Settings

// Unset is the value of a setting that follows Options.
const Unset = state.Unset

// A SettingsChange leaves alone the settings that are nil.
type SettingsChange struct {
	RetainNanos, MaxBytes, MaxSubscriptions *int64
}

// Applied returns old with the change made.
func (c SettingsChange) Applied(old Settings) Settings {
	or := func(changed *int64, kept int64) int64 {
		if changed != nil {
			return *changed
		}
		return kept
	}
	return Settings{
		RetainNanos: or(c.RetainNanos, old.RetainNanos), MaxBytes: or(c.MaxBytes, old.MaxBytes),
		MaxSubscriptions: or(c.MaxSubscriptions, old.MaxSubscriptions),
	}
}

// Note returns the note with which to make the journal of a new space that has these settings.
// They exist with it, and so no crash leaves a space without them.
func (c SettingsChange) Note() string {
	if first := c.Applied(state.NoSettings); first != state.NoSettings {
		return first.Encode()
	}
	return ""
}

// CompleteCreation is for a space that may be new. It raises it to level.Rules, which all
// members know or there could be no space, even if one is down. Then it stores the settings
// of the journal's note, unless there are some already.
func (b *Broker) CompleteCreation(ctx context.Context) error {
	if err := access.RequireOperator(ctx); err != nil || b.space == DefaultSpace {
		return err
	}
	if err := b.raiseLevel(ctx, level.Rules); err != nil {
		return err
	}
	var stored bool
	b.locked(func(s *state.State) { stored = s.Resource(state.SettingsKey) != nil })
	if stored || b.journal.Note() == "" {
		return nil
	}
	err := b.proposeUntilApplied(ctx, &entry.PutResource{
		Resource: entry.Resource{Key: state.SettingsKey, Value: b.journal.Note()}, MaxCount: 1, Conditional: true, Old: entry.DigestOf(""),
	})
	if problem.Is(err, problem.VersionMismatch) { // another member was quicker
		return nil
	}
	return err
}

var settingsKind = ResourceKind{Prefix: state.SettingsPrefix, Scope: access.Admin, Noun: "space setting", MaxBytes: 256, MaxCount: 1}

// ChangeSettings takes the operator, since a space's admin must not lift its limits.
func (b *Broker) ChangeSettings(ctx context.Context, change SettingsChange) error {
	if err := access.RequireOperator(ctx); err != nil {
		return err
	}
	for {
		stored, _, err := b.Resource(ctx, settingsKind, state.SettingsName)
		if err != nil {
			return err
		}
		old := state.ParseSettings(stored.Value)
		changed := change.Applied(old)
		if changed == old {
			return nil
		}
		err = b.SwapResource(ctx, settingsKind, state.SettingsName, stored.Value, Resource{Value: changed.Encode()})
		if !problem.Is(err, problem.VersionMismatch) {
			return err
		}
	}
}

// Settings returns those in force on this node, of which none is Unset.
func (b *Broker) Settings() (own Settings) {
	b.locked(func(s *state.State) { own = s.Settings() })
	return b.options.withDefaults(own)
}

func (o Options) withDefaults(s Settings) Settings {
	if s.RetainNanos == Unset {
		s.RetainNanos = int64(o.Retain)
	}
	if s.MaxBytes == Unset {
		s.MaxBytes = o.MaxBytes
	}
	s.MaxSubscriptions = max(s.MaxSubscriptions, 0)
	return s
}

// followSettings puts the space's settings in force, now and whenever they change. It
// must come before upkeep starts, which would otherwise trim by the default.
func (b *Broker) followSettings() {
	enforce := func(own Settings) {
		inForce := b.options.withDefaults(own)
		b.SetLimits(time.Duration(inForce.RetainNanos), inForce.MaxBytes)
	}
	b.locked(func(s *state.State) {
		enforce(s.Settings())
		b.waiters.caches = append(b.waiters.caches, func(r *entry.Resource) {
			if r.Key == state.SettingsKey {
				enforce(state.ParseSettings(r.Value))
			}
		})
	})
}
