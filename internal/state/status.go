package state

import (
	"time"

	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// A View is a subscription's status, with what the broker needs to propose an
// entry for it.
type View struct {
	subscription.Status
	Number uint64
	// Unevaluated counts the changes that a lagging feed has yet to reach.
	Unevaluated int
	// OldestVersion is no later than that of any notification yet to be acknowledged,
	// other than a dead letter.
	OldestVersion uint32
}

// Lookup finds a subscription. An owner sees only its own; "" sees all.
func (s *State) Lookup(name, owner string) (View, error) {
	sub, err := s.owned(name, owner)
	if err != nil {
		return View{}, err
	}
	view := View{Status: *s.status(sub), Number: sub.number, OldestVersion: sub.oldestVersion()}
	if sub.lag != nil {
		view.Unevaluated = len(sub.lag.marks)
	}
	return view, nil
}

func (s *State) owned(name, owner string) (*sub, error) {
	sub, found := s.byName.get(name)
	if !found || owner != "" && sub.owner != owner {
		return nil, problem.New(problem.NotFound, "there is no subscription named %q", name)
	}
	return sub, nil
}

func (sub *sub) oldestVersion() uint32 {
	oldest := sub.version
	if sub.lag != nil {
		oldest = sub.lag.settings.Version
	}
	if sub.hole != nil && sub.hole.version != 0 {
		oldest = min(oldest, sub.hole.version)
	}
	if len(sub.items) > 0 {
		oldest = min(oldest, sub.items[0].Version)
	}
	return oldest
}

func (sub *sub) backlog() uint64 {
	count := max(sub.seq, sub.acked) - sub.acked
	if t := sub.jobTable(); t != nil {
		for _, j := range t.jobs[:min(count, uint64(len(t.jobs)))] {
			if j.is(jobSettled) {
				count--
			}
		}
	}
	return count
}

// delivered counts the seqs that are settled, less those that became dead letters.
func (l *ledger) delivered() uint64 {
	settled := l.acked
	if t := l.jobTable(); t != nil {
		settled += uint64(t.settled)
	}
	if d := l.delivery; d != nil {
		settled -= min(settled, uint64(len(d.letters))+d.lettersDropped+d.lettersRemoved)
	}
	return settled
}

func (s *State) status(sub *sub) *subscription.Status {
	covered := sub.covers()
	status := &subscription.Status{
		Definition: subscription.Definition{Name: sub.name(), From: covered.From, Until: covered.Until, Owner: sub.owner, Spec: sub.spec()},
		ID:         sub.id().Text(s.options.Space), Created: sub.created.Time,
		Version: sub.version, Position: sub.changed, State: sub.state(), Replays: len(s.replays[sub.number]),
		Acknowledged: sub.acked, Backlog: sub.backlog(), Scanning: sub.lag != nil,
		CPU: time.Duration(sub.cpu), Widening: sub.widening, Propagated: s.links.ledger.Propagated(sub.widening),
	}
	status.Delivered = sub.delivered()
	status.InDoubt, _, _ = sub.inDoubt()
	if f := sub.feed; f != nil {
		status.Holding, status.HoldingBytes = f.stats.Holding, f.stats.HoldingBytes
		status.Late, status.Unreadable, status.Future = f.stats.Late, f.stats.Unreadable, f.stats.Future
	}
	if sub.lag != nil {
		status.Lag = s.head.Position - sub.lag.position
	}
	if t := sub.delivery; t != nil {
		status.Stored.PauseReason, status.Stored.LastError = t.pauseReason, t.lastError
		status.PauseReason, status.LastError, status.NextAttempt = attempt.PublicReason(t.pauseReason), attempt.PublicReason(t.lastError), t.retryAt
		status.Attempts, status.FailingSince = sub.attempts(sub.acked+1), t.failingSince
		if oldest := sub.jobAt(sub.acked + 1); oldest != nil {
			status.NextAttempt = max(t.retryAt, oldest.retryAt)
		}
		status.DeadLetters, status.DeadLettersDropped = len(t.letters), t.lettersDropped
		if t.pending != nil {
			status.Pending = &subscription.Pending{Spec: t.pending.spec, Deadline: t.pending.deadline}
		}
	}
	if sub.inbox != nil && sub.inbox.lacksRoom && status.Backlog > 0 && !sub.paused {
		status.LastError, status.Stored.LastError = waitingForRoom, waitingForRoom
	}
	return status
}

func (sub *sub) state() subscription.State {
	switch {
	case sub.paused:
		return subscription.Paused
	case sub.ended:
		return subscription.Ended
	default:
		return subscription.Active
	}
}
