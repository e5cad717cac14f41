package broker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// So many replays read history at once: in all, and for one owner.
	maxRunningReplays, maxRunningReplaysEach = 256, 8
	// replayPatience is how long a replay keeps its turn, and its watch, while its consumer makes no room.
	replayPatience = 10 * time.Second
	// replayPoll is how often unfinished replays are looked at. With none, nothing is.
	replayPoll = 250 * time.Millisecond
)

// A replayer runs the replays that are in the state, on the leader.
type replayer struct {
	*Broker
	// turns has each replay that is due, by its id.
	turns   map[int64]*replayTurn
	runners sync.WaitGroup
}

// A replayTurn is this node's part in a replay.
type replayTurn struct {
	owner string
	// waitFor is as in State.RoomForReplay. It is the runner's while there is one.
	waitFor uint64
	// stop ends the runner, which then closes done. Both are nil if there is none.
	stop context.CancelFunc
	done chan struct{}
}

func (b *Broker) runReplays(ctx context.Context) {
	r := &replayer{Broker: b}
	defer r.runners.Wait()
	for ctx.Err() == nil {
		var poll <-chan time.Time
		if r.review(ctx) {
			poll = time.After(replayPoll)
		}
		select {
		case <-b.replayWanted:
		case <-poll:
		case <-ctx.Done():
		}
	}
}

// review stops the runners whose replays are gone, starts those that have room,
// and reports whether any replay is unfinished.
func (r *replayer) review(ctx context.Context) (unfinished bool) {
	var due []state.Replay
	r.locked(func(s *state.State) { due = s.DueReplays() })
	if unfinished = len(due) > 0; unfinished && !r.log.IsLeader() {
		due = nil
	}
	running, byOwner := r.keepTurns(due)
	slices.SortFunc(due, func(a, b state.Replay) int { return cmp.Compare(a.ID, b.ID) })
	r.locked(func(s *state.State) {
		for _, replay := range due {
			t := r.turns[replay.ID]
			if t.stop == nil && running < maxRunningReplays && byOwner[t.owner] < maxRunningReplaysEach && s.RoomForReplay(replay.Number, &t.waitFor) {
				running++
				byOwner[t.owner]++
				r.start(ctx, replay, t)
			}
		}
	})
	return unfinished
}

// keepTurns makes the turns those of due, and counts the ones with a runner.
func (r *replayer) keepTurns(due []state.Replay) (running int, byOwner map[string]int) {
	gone := r.turns
	r.turns, byOwner = make(map[int64]*replayTurn, len(due)), map[string]int{}
	for _, replay := range due {
		t := cmp.Or(gone[replay.ID], &replayTurn{owner: replay.Owner})
		r.turns[replay.ID] = t
		delete(gone, replay.ID)
		select {
		case <-t.done:
			t.stop, t.done = nil, nil
		default:
		}
		if t.stop != nil {
			running++
			byOwner[t.owner]++
		}
	}
	for _, t := range gone {
		if t.stop != nil {
			t.stop()
		}
	}
	return running, byOwner
}

func (r *replayer) start(ctx context.Context, replay state.Replay, t *replayTurn) {
	ctx, stop := context.WithCancel(ctx)
	t.stop, t.done = stop, make(chan struct{})
	done := t.done
	r.runners.Go(func() {
		defer stop()
		// After any failure, a later runner goes on from the last step that was stored.
		if err := r.run(ctx, replay, &t.waitFor); err != nil && ctx.Err() == nil {
			r.options.Logger.Debug("a replay is held up", "error", err)
			timing.Pause(ctx, time.Second)
		}
		close(done)
		r.replayWanted.Ring()
	})
}

// run takes steps until the replay is over, or has waited too long for room.
func (r *replayer) run(ctx context.Context, replay state.Replay, waitFor *uint64) error {
	w, err := r.openReplay(&replay)
	if err != nil {
		return err
	}
	defer w.Close()
	for {
		step, err := nextStep(ctx, w, &replay)
		if err != nil {
			return err
		}
		if err := r.storeStep(ctx, step); err != nil || step.Cursor == "" {
			return err
		}
		replay.Step, *waitFor = replay.Step+1, 0
		if !r.awaitRoom(ctx, replay.Number, waitFor) {
			return nil
		}
	}
}

func (r *replayer) openReplay(replay *state.Replay) (*Watch, error) {
	cursor, err := state.ParseCursor(replay.Cursor)
	if err != nil {
		return nil, err
	}
	pattern, err := parseFilter(replay.Filter)
	if err != nil {
		return nil, err
	}
	w := &Watch{broker: r.Broker, ready: timing.NewBell()}
	r.locked(func(s *state.State) {
		if w.feed, err = s.OpenWatch(replay.Filter, pattern, cursor); err == nil {
			r.waiters.watches[w.feed] = w.ready
		}
	})
	return w, err
}

// nextStep waits for a watch's next notifications, and makes them the subscription's.
func nextStep(ctx context.Context, w *Watch, replay *state.Replay) (*entry.ReplayStep, error) {
	step := &entry.ReplayStep{Number: replay.Number, ID: replay.ID, Step: replay.Step}
	add := func(n notification.Notification) {
		n.Seq, n.Attempt, n.Version, n.Labels, n.Replay = 0, 0, replay.Version, string(replay.Labels), true
		n.Subscription, n.SubscriptionID = "", "" // as a snapshot would leave it
		step.Notifications = append(step.Notifications, letterFor(n))
	}
	batch, err := w.Next(ctx)
	if errors.Is(err, io.EOF) {
		return step, nil
	}
	if err != nil {
		var failure error
		if w.broker.locked(func(*state.State) { failure = w.feed.Err() }); failure == nil || !errors.Is(err, failure) {
			return nil, err
		}
		add(notification.Notification{
			Kind: notification.Gap, Reason: "the rest of a replay was given up: " + problem.From(err).Error(),
			Position: replay.Position, Time: replay.ID, FirstPosition: 1, LastPosition: replay.Position,
		})
		return step, nil
	}
	for n, cursor := range batch.All() {
		// A filter with a range of its own may reach past the request.
		if n.Kind == notification.End || n.Kind == notification.CaughtUp || n.Kind == notification.Match && n.Position > replay.Position {
			step.Cursor = ""
			break
		}
		add(*n)
		step.Cursor = string(cursor)
	}
	return step, nil
}

func (r *replayer) storeStep(ctx context.Context, step *entry.ReplayStep) error {
	memoryBytes := 0
	for _, n := range step.Notifications {
		memoryBytes += n.Size()
	}
	_, err := r.proposeGrowth(ctx, step, memoryBytes)
	return err
}

func (r *replayer) awaitRoom(ctx context.Context, number uint64, waitFor *uint64) (room bool) {
	deadline := time.Now().Add(replayPatience)
	for pause := time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, replayPoll) {
		if r.locked(func(s *state.State) { room = s.RoomForReplay(number, waitFor) }); room || !timing.Pause(ctx, pause) {
			break
		}
	}
	return room
}
