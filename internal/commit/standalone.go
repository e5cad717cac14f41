package commit

import (
	"context"
	"math"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/level"
)

const (
	standaloneNode = "standalone"
	// Syncing may run this many records ahead of applying.
	recordsAhead = 2
)

// standalone is the Log of a broker on its own. It is the only writer, so it
// hands each record from Append to Follow without reading it back.
type standalone struct {
	journal  *journal.Journal
	appended chan appended
}

type appended struct {
	number uint64
	record []byte
}

func (l *standalone) Append(ctx context.Context, _ entry.Header, record []byte) error {
	number, err := l.journal.Append(ctx, record)
	if err != nil {
		return err
	}
	select {
	case l.appended <- appended{number, record}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *standalone) Follow(ctx context.Context, after uint64, apply func(uint64, []byte) error) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-l.journal.Working().Done():
			return l.journal.Err()
		case next := <-l.appended:
			if next.number <= after {
				return &journal.Damage{First: next.number, Last: after, What: "the store has lost them, and gave out their numbers again"}
			}
			if err := l.journal.Read(ctx, after+1, next.number-1, apply); err != nil {
				return err
			}
			if err := apply(next.number, next.record); err != nil {
				return err
			}
			after = next.number
		}
	}
}

// Barrier has nothing to wait for, since this node answers only what it has applied.
func (l *standalone) Barrier(_, _ context.Context) error { return l.journal.Err() }

func (*standalone) Recover(ctx context.Context, attempt func(context.Context) error) error {
	return attempt(ctx)
}

func (*standalone) AsLeftBehind(err error) error                 { return err }
func (*standalone) Node() string                                 { return standaloneNode }
func (*standalone) Leader() string                               { return "" }
func (*standalone) IsLeader() bool                               { return true }
func (*standalone) InContact() bool                              { return true }
func (*standalone) WatchMembers(context.Context, func())         {}
func (*standalone) Leave()                                       {}
func (*standalone) SetServing(bool)                              {}
func (*standalone) Serving() []string                            { return []string{standaloneNode} }
func (*standalone) Silent(time.Duration) []string                { return nil }
func (*standalone) Need(uint64)                                  {}
func (*standalone) Needed() uint64                               { return math.MaxUint64 }
func (*standalone) AgreedLevel() level.Level                     { return level.Latest }
func (*standalone) AwaitAgreedLevel(context.Context) level.Level { return level.Latest }
func (*standalone) ClusterStats() *ClusterStats                  { return nil }
