package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/scan"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

// One step asks this many summaries at most, so that other scans get their turn.
const maxBlocksSkipped = 256

// An ordinary step that takes longer is waiting for its journal, and others go on meanwhile.
const maxOrdinaryTurn = 100 * time.Millisecond

// A lane brings its share of the lagging subscriptions and watches forward, a
// step at a time and outside the lock. Each is one goroutine, so however many
// feeds lag, a space's take two cores at most from live delivery.
type lane struct {
	*Broker
	which state.Lane
	// stepping is held while feeds are lent, which is when no snapshot can begin.
	stepping chan struct{}
	wanted   timing.Bell
	// head is the last publication when the latest step began, and idle says that
	// none had come since the step before. readThrough ends the block last read.
	head, readThrough uint64
	idle              bool
	// ahead is reading the block after that.
	ahead sync.WaitGroup
}

func newLane(b *Broker, which state.Lane) *lane {
	return &lane{Broker: b, which: which, stepping: make(chan struct{}, 1), wanted: timing.NewBell()}
}

func (l *lane) run(ctx context.Context) {
	defer l.ahead.Wait()
	for stepped := false; ; {
		endTurn, ok := l.awaitTurn(ctx, stepped)
		if !ok || !acquire(ctx, l.stepping) {
			endTurn()
			return
		}
		var err error
		stepped, err = l.step(ctx)
		if endTurn(); errors.Is(err, errAbandoned) {
			return
		}
		switch <-l.stepping; {
		case err != nil:
			if ctx.Err() == nil && !l.failIfDamaged(err) {
				l.options.Logger.Warn("history could not be read, and will be tried again", "error", err)
				timing.Pause(ctx, upkeepInterval)
			}
		case !stepped:
			l.wanted.Wait(ctx)
		}
	}
}

// awaitTurn has the lanes of all spaces take steps in turn, a few at a time.
func (l *lane) awaitTurn(ctx context.Context, busy bool) (end func(), ok bool) {
	turns := l.host.budgets.laneTurns[l.which]
	// A space with only a little to do need not queue behind those with much.
	if l.which == state.OrdinaryLane && !busy || l.shares.general.Alone() {
		return func() {}, true
	}
	if !acquire(ctx, turns) {
		return func() {}, false
	}
	release := sync.OnceFunc(func() { <-turns })
	if l.which == state.CostlyLane {
		return release, true
	}
	overdue := time.AfterFunc(maxOrdinaryTurn, release)
	return func() {
		overdue.Stop()
		release()
	}, true
}

func (l *lane) step(ctx context.Context) (stepped bool, err error) {
	var (
		step      *state.Step
		discarded []*feed.Feed
		prepared  bool
	)
	l.locked(func(s *state.State) {
		l.idle, l.head = l.head == s.Position(), s.Position()
		discarded, step = s.TakeDiscarded(), s.PlanScan(l.which)
		if stepped = step != nil; stepped && step.Brief {
			if prepared = true; l.finishInMemory(s, step) {
				step = nil
			}
		}
	})
	for _, f := range discarded {
		f.Close()
	}
	if step == nil {
		return stepped, nil
	}
	began, wants := time.Now(), prepared
	if !prepared {
		err = l.compute(ctx, func() { wants = step.Prepare() })
	}
	if err == nil && wants {
		err = l.readAndRun(ctx, step)
	}
	if took := time.Since(began); !errors.Is(err, errAbandoned) {
		l.locked(func(s *state.State) { s.FinishScan(step, took) })
	}
	return true, err
}

// finishInMemory prepares a step, and takes it without releasing the lock if it
// reaches the head and needs no read.
func (l *lane) finishInMemory(s *state.State, step *state.Step) (finished bool) {
	began := time.Now()
	if step.Prepare() {
		if step.Through < s.Position() {
			return false
		}
		events := l.history.InMemory(step.After+1, step.Through)
		if len(events) == 0 {
			return false
		}
		step.Run(events)
	}
	s.FinishScan(step, time.Since(began))
	return true
}

func (l *lane) readAndRun(ctx context.Context, step *state.Step) error {
	if last := l.lastSkippable(&step.Want); last.Last > step.After {
		return l.compute(ctx, func() { step.Skip(feed.Point{Position: last.Last, Time: last.LastTime}) })
	}
	block, _, _ := l.history.BlockAt(step.After + 1)
	if block.Last != l.readThrough {
		l.ahead.Wait()
	}
	events, err := l.readBlock(ctx, step.After+1)
	if errors.Is(err, history.ErrTrimmed) {
		return nil // the feed that needed them was cut or deleted meanwhile
	} else if err != nil {
		return err
	}
	// A scan that goes from block to block decodes the next on another core, if nobody is publishing.
	inOrder := step.After == l.readThrough
	if l.readThrough = block.Last; inOrder && l.idle && block.Last < step.SkipThrough {
		l.ahead.Go(func() {
			l.retained.RLock()
			defer l.retained.RUnlock()
			l.history.ReadAhead(ctx, block.Last+1)
		})
	}
	return l.compute(ctx, func() { step.Run(events[:min(uint64(len(events)), step.Through-step.After)]) })
}

func (l *lane) readBlock(ctx context.Context, from uint64) ([]publication.Event, error) {
	l.retained.RLock()
	defer l.retained.RUnlock()
	return l.history.From(ctx, from)
}

var errAbandoned = errors.New("the step was left running")

// compute runs a part of a step. One regular expression on one publication can
// take a minute and cannot be interrupted, so a broker that stops leaves it behind.
func (l *lane) compute(ctx context.Context, work func()) error {
	if l.which != state.CostlyLane {
		work()
		return nil
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil
	case <-time.After(time.Second):
		return errAbandoned
	}
}

// lastSkippable returns the last block of the stretch that a step need not read.
func (l *lane) lastSkippable(step *scan.Want) history.Block {
	last := history.Block{Last: step.After}
	if early, found := l.history.LastBefore(min(step.NotBefore, step.SkipBefore)); found && early.Last > last.Last && early.Last <= step.SkipThrough {
		last = early
	}
	for range maxBlocksSkipped {
		next, closed, _ := l.history.BlockAt(last.Last + 1)
		if !closed || next.Last > step.SkipThrough || next.LastTime >= step.SkipBefore {
			break
		}
		if next.LastTime >= step.NotBefore && (step.Filters == nil || !l.history.Excludes(next, step.Filters)) {
			break
		}
		last = next
	}
	return last
}
