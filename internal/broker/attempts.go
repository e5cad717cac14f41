package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/subscription"
)

// Attempts may take a 64th of the memory limit, up to maxAttemptBytes.
const attemptDivisor, maxAttemptBytes = 64, 32 << 20

// settling returns the entries that settle a delivery, for one record.
func (b *Broker) settling(d *Delivery, o Outcome) []*proposal {
	proposals := make([]*proposal, 0, 3)
	if b.level() >= level.Rules { // an earlier release would show a private answer to anyone
		attempts := d.attempts(o)
		if o.Attempt.Error = o.Error; b.spareDisk() < 0 {
			for i := range attempts {
				attempts[i].Answer = "" // the disk's reserve is for settlements
			}
		}
		if o.Error = o.Attempt.Reason(); len(attempts) > 0 {
			proposals = append(proposals, newProposal(&entry.Attempts{
				Receipt: d.receipt, Number: d.run.Number, Attempts: attempts, BudgetBytes: int(b.shares.attempts.Limit()),
			}))
		}
	}
	return append(proposals, newProposal(d.settlement(o)))
}

// attempts describes the request, if one was made, and the notices that it left out.
func (d *Delivery) attempts(o Outcome) (attempts []attempt.Attempt) {
	if a := o.Attempt; a.Time != 0 {
		a.Seq, a.Error = d.Notifications[0].Seq, prose.ShortenBytes(o.Error, maxErrorBytes)
		if last := d.Notifications[len(d.Notifications)-1].Seq; last != a.Seq {
			a.LastSeq = last
		}
		attempts = append(attempts, a)
	}
	if hook := d.Webhook; o.Kind != Taken || hook == nil || hook.Template == "" && hook.Format != subscription.FormatData {
		return attempts
	}
	for i := 0; i < len(d.Notifications) && len(attempts) < attempt.Kept; i++ {
		n := &d.Notifications[i]
		if n.Kind == notification.Match {
			continue
		}
		unsent := attempt.Attempt{Time: time.Now().UnixNano(), Seq: n.Seq, Error: fmt.Sprintf("the %s notice was not sent, as this body is for matches alone", n.Kind)}
		if n.Kind == notification.Gap {
			unsent.Error += fmt.Sprintf("; positions %d to %d: %s", n.FirstPosition, n.LastPosition, n.Reason)
		}
		attempts = append(attempts, unsent)
	}
	return attempts
}

// Attempts returns a webhook's latest attempts, newest first.
func (b *Broker) Attempts(ctx context.Context, name string) (attempts []attempt.Attempt, err error) {
	caller, err := access.Require(ctx, access.Subscribe)
	if err != nil {
		return nil, err
	}
	err = b.read(ctx, func(s *state.State) error {
		view, err := s.Lookup(name, caller.Owner())
		if err == nil {
			attempts = s.Attempts(view.Number)
		}
		return err
	})
	for i := range attempts {
		withholdAnswer(caller, &attempts[i])
	}
	return attempts, err
}

// Anyone who can subscribe can have the broker call an address. Were they shown
// the answers of those that are not public, they could read what only it can reach.
func seesPrivateAnswers(caller *access.Principal) bool { return caller.Owner() == "" }

// withholdAnswer leaves Private set only if there was an answer that the caller may not see.
func withholdAnswer(caller *access.Principal, a *attempt.Attempt) {
	if a.Private = a.Private && a.Answer != "" && !seesPrivateAnswers(caller); a.Private {
		a.Answer = ""
	}
}

// reasonFor returns a stored reason as the caller may see it.
func reasonFor(caller *access.Principal, stored string) string {
	if seesPrivateAnswers(caller) {
		return attempt.WholeReason(stored)
	}
	return attempt.PublicReason(stored)
}

// showReasons gives a status the reasons that the caller may see. Without it, they are the public ones.
func showReasons(caller *access.Principal, status *subscription.Status) {
	status.LastError, status.PauseReason = reasonFor(caller, status.Stored.LastError), reasonFor(caller, status.Stored.PauseReason)
}
