package entry

import (
	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/subscription"
)

// This file holds the entries by which an endpoint is looked after. All need level.Rules.

// An Attempts entry records how a webhook's claim went. It goes just before the
// Settle, and is ignored once that has been applied, so both may be repeated.
type Attempts struct {
	Receipt  int64
	Number   uint64
	Attempts []attempt.Attempt
	// BudgetBytes is for all subscriptions' attempts together.
	BudgetBytes int
}

func (*Attempts) kind() kind { return kindAttempts }

func (e *Attempts) write(w *codec.Writer) {
	w.Int(e.Receipt)
	w.Uint(e.Number)
	codec.WriteList(w, e.Attempts, attempt.Attempt.Write)
	w.Count(e.BudgetBytes)
}

func readAttempts(r *codec.Reader) Entry {
	return &Attempts{Receipt: r.Int(), Number: r.Uint(), Attempts: codec.ReadList(r, attempt.Read), BudgetBytes: int(r.Uint())}
}

// A Discard drops a subscription's dead letters.
type Discard struct{ Number uint64 }

func (*Discard) kind() kind              { return kindDiscard }
func (e *Discard) write(w *codec.Writer) { w.Uint(e.Number) }
func readDiscard(r *codec.Reader) Entry  { return &Discard{Number: r.Uint()} }

// A Replay asks that a subscription be sent the matches of a past range. Its log
// time is its id.
type Replay struct {
	Number uint64
	// Base is the version whose filter this is, but for the scope of the token that asks.
	Base        uint32
	Filter      subscription.Filter
	From, Until subscription.Bound
}

func (*Replay) kind() kind { return kindReplay }

func (e *Replay) write(w *codec.Writer) {
	w.Uint(e.Number)
	w.Uint(uint64(e.Base))
	subscription.Spec{Filter: e.Filter}.Write(w)
	e.From.Write(w)
	e.Until.Write(w)
}

func readReplay(r *codec.Reader) Entry {
	return &Replay{
		Number: r.Uint(), Base: uint32(r.Uint()), Filter: subscription.ReadSpec(r).Filter,
		From: subscription.ReadBound(r), Until: subscription.ReadBound(r),
	}
}

// A ReplayStep queues a replay's next notifications. One node has computed them,
// and the entry carries them, so that all nodes number them alike.
type ReplayStep struct {
	Number uint64
	ID     int64
	// Step counts the steps before it. If two nodes take the same one, the first counts.
	Step          uint64
	Notifications []*notification.Notification
	// Cursor is where the next step starts, or empty after the last.
	Cursor string
}

func (*ReplayStep) kind() kind { return kindReplayStep }

func (e *ReplayStep) write(w *codec.Writer) {
	w.Uint(e.Number)
	w.Int(e.ID)
	w.Uint(e.Step)
	codec.WriteList(w, e.Notifications, func(n *notification.Notification, w *codec.Writer) { n.Write(w, nil) })
	w.Text(e.Cursor)
}

func readReplayStep(r *codec.Reader) Entry {
	return &ReplayStep{
		Number: r.Uint(), ID: r.Int(), Step: r.Uint(),
		Notifications: codec.ReadList(r, func(r *codec.Reader) *notification.Notification { return notification.Read(r, nil) }),
		Cursor:        r.Text(),
	}
}

// A StopReplays ends a subscription's replays. What they have queued stays.
type StopReplays struct{ Number uint64 }

func (*StopReplays) kind() kind              { return kindStopReplays }
func (e *StopReplays) write(w *codec.Writer) { w.Uint(e.Number) }
func readStopReplays(r *codec.Reader) Entry  { return &StopReplays{Number: r.Uint()} }
