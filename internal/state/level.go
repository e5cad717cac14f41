package state

import (
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
)

// Level returns the level of the journal.
func (s *State) Level() level.Level { return s.level }

func (s *State) raise(e *entry.Raise) {
	before := s.level
	if s.level = max(before, e.Level); before >= level.Isolation || s.level < level.Isolation {
		return
	}
	// Patterns had no allowance up to here, and a feed that lags must not apply one early.
	s.raisedAt = s.head.Position
	for _, sub := range s.slots {
		if sub != nil && sub.watch == nil && sub.mayHold() {
			s.snapshotBeforeWrite(sub)
			s.addMark(sub, feed.Mark{Kind: feed.MarkAllowance}, sub.settings())
		}
	}
}

// addLedgerMark is addMark for a mark that every node adds, whatever its feed is doing.
func (s *State) addLedgerMark(sub *sub, m feed.Mark, before feed.Settings) {
	if s.level >= level.Isolation {
		sub.ensureLimits().markedAt = s.now
	}
	s.addMark(sub, m, before)
}

// asOf returns what an offer made now carries as entry.Claim.AsOf.
func (s *State) asOf() int64 {
	if s.level < level.Isolation {
		return 0
	}
	return s.now
}
