package state

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// A replay is a query whose place is in the journal. One node reads it as a
// watch, and appends its matches a step at a time, as the consumer makes room for
// them. Each step has the cursor after it, so any node can go on from there.

const (
	// MaxReplays bounds the replays of one owner that have yet to finish. An owner
	// may have as many as are left of twice that, so there is room for a new one.
	MaxReplays = 2000
	// MaxReplaysEach bounds those of one subscription, which run in turn.
	MaxReplaysEach = 8
	// replayAheadBytes is the length of queue at which a replay waits.
	replayAheadBytes = 1 << 20
)

// A Replay is one that has yet to finish.
type Replay struct {
	// ID is the log time at which it was asked for, and Position the last publication then.
	ID       int64
	Position uint64
	Number   uint64
	Owner    string
	// Version and Labels are the subscription's, as they were then.
	Version uint32
	Labels  subscription.Labels
	Filter  subscription.Filter

	Step   uint64
	Cursor string
}

// replays holds the replays of each subscription that has any, oldest first.
type replays map[uint64][]Replay

func (s *State) startReplay(e *entry.Replay) (*subscription.Status, error) {
	sub := s.byNumber.get(e.Number)
	if sub == nil {
		return nil, errGone()
	}
	if sub.version != e.Base {
		return nil, errVersion(sub)
	}
	if err := s.replays.admit(sub); err != nil {
		return nil, err
	}
	cursor := s.NewCursor(uint64(s.now), e.From, e.Until)
	// What is yet to be published will come in the ordinary way.
	if until := cursor.until; until.Kind == subscription.Unbounded || until.Kind == subscription.AtTime && until.Value > s.now ||
		until.Kind == subscription.AtPosition && uint64(until.Value) > s.head.Position {
		cursor.until = subscription.Bound{Kind: subscription.Now}
	}
	cursor.level = e.Filter.Level
	var stored codec.Writer
	cursor.writeStart(&stored)
	cursor.writePlace(&stored)
	r := Replay{
		ID: s.now, Position: s.head.Position, Number: sub.number, Owner: sub.owner, Version: sub.version, Filter: e.Filter,
		Cursor: base64.RawURLEncoding.EncodeToString(stored),
	}
	if sub.notes != nil {
		r.Labels = sub.notes.Labels
	}
	s.setReplays(sub, append(s.replays[sub.number], r))
	return s.status(sub), nil
}

func (t replays) admit(sub *sub) error {
	if len(t[sub.number]) >= MaxReplaysEach {
		return problem.New(problem.LimitReached, "%q has %d replays that its consumer has yet to take; let them finish, or stop them", sub.name(), MaxReplaysEach)
	}
	owned, total := 0, 0
	for _, list := range t {
		if total += len(list); list[0].Owner == sub.owner {
			owned += len(list)
		}
	}
	if owned >= 2*MaxReplays-total {
		return problem.New(problem.LimitReached, "this owner has its share of unfinished replays, %d; let some finish, or stop them", owned)
	}
	return nil
}

// setReplays keeps the inbox from saying that it has caught up while a replay is unfinished.
func (s *State) setReplays(sub *sub, list []Replay) {
	s.countLagging(sub, -1)
	if len(list) == 0 {
		delete(s.replays, sub.number)
	} else {
		s.replays.set(sub.number, list)
	}
	s.countLagging(sub, +1)
}

func (t *replays) set(number uint64, list []Replay) {
	if *t == nil {
		*t = replays{}
	}
	(*t)[number] = list
}

func (s *State) stepReplay(e *entry.ReplayStep) error {
	sub, err := s.find(e.Number)
	if err != nil {
		return err
	}
	list := s.replays[e.Number]
	if len(list) == 0 || list[0].ID != e.ID || list[0].Step != e.Step {
		return problem.New(problem.NotFound, "the replay has been stopped, or another node has gone on with it")
	}
	if len(e.Notifications) > 0 {
		s.addLedgerMark(sub, feed.Mark{Kind: feed.MarkRedrive, Letters: e.Notifications}, sub.settings())
		s.refresh(sub)
	}
	if list[0].Step, list[0].Cursor = e.Step+1, e.Cursor; e.Cursor == "" {
		s.setReplays(sub, slices.Delete(list, 0, 1))
	}
	return nil
}

func (s *State) stopReplays(e *entry.StopReplays) int {
	count := len(s.replays[e.Number])
	if sub := s.byNumber.get(e.Number); sub != nil {
		s.setReplays(sub, nil)
	}
	return count
}

// DueReplays returns each subscription's first replay, in no order.
func (s *State) DueReplays() []Replay {
	due := make([]Replay, 0, len(s.replays))
	for _, list := range s.replays {
		due = append(due, list[0])
	}
	return due
}

// RoomForReplay reports whether this node should queue more of a subscription's
// replay. The caller keeps waitFor between steps, from 0: it is the seq that the
// consumer must reach first, so that one which is always behind gets a turn too.
func (s *State) RoomForReplay(number uint64, waitFor *uint64) bool {
	sub := s.byNumber.get(number)
	if sub == nil {
		return false
	}
	if l := sub.lag; l != nil && (!s.isRead(sub) || slices.ContainsFunc(l.marks, func(m feed.Mark) bool { return len(m.Letters) > 0 })) {
		return false
	}
	*waitFor = cmp.Or(*waitFor, sub.seq)
	// Like feeds, replays that nobody reads stop at half of the queues' budget. None takes its last quarter.
	queued, budget := s.queuedBytes(), cmp.Or(s.queueLimit, s.options.QueueBytes)
	if queued < budget/2 {
		return sub.acked >= *waitFor || sub.queuedBytes < replayAheadBytes
	}
	return queued < budget/4*3 && sub.acked >= *waitFor && s.isRead(sub)
}

// all returns every replay, in the order in which to restore them.
func (t replays) all() (list []Replay) {
	for _, number := range slices.Sorted(maps.Keys(t)) {
		list = append(list, t[number]...)
	}
	return list
}

func (r *Replay) write(w *codec.Writer) {
	w.Int(r.ID)
	w.Uint(r.Position)
	w.Uint(r.Number)
	w.Text(r.Owner)
	w.Uint(uint64(r.Version))
	w.Text(string(r.Labels))
	subscription.Spec{Filter: r.Filter}.Write(w)
	w.Uint(r.Step)
	w.Text(r.Cursor)
}

func (t *replays) restore(r *codec.Reader) {
	read := Replay{
		ID: r.Int(), Position: r.Uint(), Number: r.Uint(), Owner: r.Text(), Version: uint32(r.Uint()),
		Labels: subscription.Labels(r.Text()), Filter: subscription.ReadSpec(r).Filter, Step: r.Uint(), Cursor: r.Text(),
	}
	t.set(read.Number, append((*t)[read.Number], read))
}
