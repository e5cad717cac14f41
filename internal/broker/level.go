package broker

import "github.com/tidings/tidings/internal/level"

// level returns the journal's level as of the last record applied, without
// waiting for the state. It only ever rises.
func (b *Broker) level() level.Level { return max(level.First, level.Level(b.appliedLevel.Load())) }
