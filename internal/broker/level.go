package broker

import (
	"context"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
)

// level returns the journal's level as of the last record applied, without
// waiting for the state. It only ever rises.
func (b *Broker) level() level.Level { return max(level.First, level.Level(b.appliedLevel.Load())) }

// raiseLevel takes the journal to a level that every member knows.
func (b *Broker) raiseLevel(ctx context.Context, agreed level.Level) error {
	if agreed <= b.level() {
		return nil
	}
	return b.proposeUntilApplied(ctx, &entry.Raise{Level: agreed})
}
