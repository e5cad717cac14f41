package broker

import (
	"context"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
)

// level returns the journal's level as of the last record applied, without
// waiting for the state. It only ever rises.
func (b *Broker) level() level.Level { return max(level.First, level.Level(b.appliedLevel.Load())) }

// levelPatience bounds a wait that only decides between going on and a refusal.
const levelPatience = 2 * time.Second

// reaches reports whether the journal is at a level. It allows for a raise that
// another member has applied and this one not yet, so the lock must not be held.
func (b *Broker) reaches(needed level.Level) bool {
	if b.level() < needed && b.options.Cluster != nil {
		ctx, cancel := context.WithTimeout(b.lifetime, levelPatience)
		defer cancel()
		_ = b.barrier(ctx) // without a majority, what is known here must do
	}
	return b.level() >= needed
}

// requireLevel refuses a feature that came with a level which the journal has not reached.
func (b *Broker) requireLevel(needed level.Level, feature string) error {
	if b.reaches(needed) {
		return nil
	}
	return level.First.Require(needed, feature)
}

// raiseLevel takes the journal to a level that every member knows.
func (b *Broker) raiseLevel(ctx context.Context, agreed level.Level) error {
	if agreed <= b.level() {
		return nil
	}
	return b.proposeUntilApplied(ctx, &entry.Raise{Level: agreed})
}

// Level returns the level of the journal, which says what features it can store.
func (b *Broker) Level() level.Level { return b.level() }
