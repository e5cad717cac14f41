package state

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/prefetch"
	"github.com/tidings/tidings/internal/problem"
)

// A claim is notifications that have been handed out. While it stands, their
// subscriptions give nothing more, or in a work queue nothing more with their keys.
type claim struct {
	// receipt is the log time at which it was made.
	receipt, deadline int64
	inbox, sender     string
	runs              []run
	// lapsed: kept only so that a late acknowledgement counts.
	lapsed bool
}

type run struct {
	entry.Run
	sub *sub
}

// current reports whether the run still concerns its subscription's consumer.
func (r run) current() bool { return !r.sub.deleted && r.sub.epoch == r.Epoch }

// bySub yields the runs of each subscription in turn. In a claim they are side by side.
// It fetches those whose turn is near.
func bySub(runs []run) iter.Seq[[]run] {
	return func(yield func([]run) bool) {
		for rest := runs; len(rest) > 0; {
			if len(rest) > subsAhead {
				prefetch.Value(rest[subsAhead].sub)
				if near := rest[subsAhead/2].sub; near != nil {
					prefetch.Value(near.activity)
				}
			}
			n := 1
			for n < len(rest) && rest[n].Number == rest[0].Number {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// MaxLapsedRuns bounds the lapsed claims that are remembered, in subscriptions
// per claim, summed. An acknowledgement later than that has no effect.
const MaxLapsedRuns = 500_000

// lapsedClaims holds lapsed claims, oldest first.
type lapsedClaims struct {
	claims []*claim
	runs   int
}

// claimable reports whether entries allow a hand-out to the consumer now.
func (l *ledger) claimable() bool {
	if l.claim != nil || l.paused {
		return false
	}
	return l.delivery == nil || l.delivery.retryAt == 0 && !l.outOfAttempts()
}

// holdFor keeps an ordered subscription from giving more while a claim stands.
func (l *ledger) holdFor(c *claim, through uint64) {
	a := l.active()
	a.claim, a.claimedThrough = c, through
}

// claimLimit returns the last seq that may be handed out.
func (l *ledger) claimLimit() uint64 {
	if t := l.delivery; t != nil && t.pending != nil {
		return t.doubt
	}
	return math.MaxUint64
}

// claim settles races between pulls, and with changes, by log order.
func (s *State) claim(e *entry.Claim) (lost map[uint64]bool) {
	c := &claim{receipt: s.now, inbox: e.Inbox, sender: e.Sender, runs: make([]run, len(e.Runs))}
	for i, wanted := range e.Runs {
		c.runs[i] = run{Run: wanted}
	}
	s.findSubs(c.runs)
	asked := c.runs
	c.runs = c.runs[:0]
	for runs := range bySub(asked) {
		if r := &runs[0]; r.Key == 0 && s.claimRun(c, r, e.AsOf) || r.Key != 0 && s.claimJobs(c, runs, e.AsOf) {
			c.runs = append(c.runs, runs...)
			continue
		}
		if lost == nil {
			lost = map[uint64]bool{}
		}
		lost[runs[0].Number] = true
	}
	if len(c.runs) > 0 {
		s.claims[c.receipt] = c
		s.lease(c, e.Lease)
	}
	return lost
}

func (s *State) claimRun(c *claim, r *run, asOf int64) (won bool) {
	sub := r.sub
	if sub == nil || sub.epoch != r.Epoch || !sub.claimable() || sub.cutSince(asOf) || r.First != sub.acked+1 || r.Last > sub.claimLimit() {
		return false
	}
	s.snapshotBeforeWrite(sub)
	sub.holdFor(c, r.Last)
	s.recordHandOut(sub, r.Run, asOf)
	s.markRead(&sub.inbox.demand)
	return true
}

// findSubs gives runs their subscriptions, or nil for those that are gone.
func (s *State) findSubs(runs []run) {
	expected := s.scratch.expected
	if len(expected) != len(runs) {
		for i := range runs {
			runs[i].sub = s.byNumber.get(runs[i].Number)
		}
		return
	}
	for i, sub := range expected {
		if i+subsAhead < len(expected) {
			prefetch.Value(expected[i+subsAhead])
		}
		if runs[i].sub = sub; sub.deleted || sub.number != runs[i].Number {
			runs[i].sub = s.byNumber.get(runs[i].Number)
		}
	}
}

// recordHandOut notes how far delivery has come, for a cut and for checkReplay.
func (s *State) recordHandOut(sub *sub, r entry.Run, asOf int64) {
	out := &sub.handedOut
	if s.level < level.Isolation || r.Last <= out.seq {
		return
	}
	if asOf == 0 { // it was offered before the level rose
		r.Position, r.Exact = s.head.Position, false
	}
	sub.exactHandOut = r.Exact && r.Position >= out.position
	*out = handedOut{r.Last, max(out.position, r.Position)}
	if sub.has(r.Last) {
		s.checkReplay(sub, sub.itemAt(r.Last))
	}
}

func (s *State) lease(c *claim, length time.Duration) {
	c.deadline = feed.Later(s.now, int64(length))
	s.leases.add(c.deadline, uint64(c.receipt), c)
	s.wakeups.Due = true
}

func (s *State) endLease(c *claim) { s.leases.remove(c.deadline, uint64(c.receipt)) }

// claimFor returns nil for a receipt that is settled: repeats are harmless.
func (s *State) claimFor(receipt int64, inbox string) *claim {
	if c := s.claims[receipt]; c != nil && c.inbox == inbox {
		return c
	}
	return nil
}

func (s *State) extend(e *entry.Extend) error {
	switch c := s.claimFor(e.Receipt, e.Inbox); {
	case c == nil:
	case c.lapsed:
		return problem.New(problem.LeaseLapsed, "the lease has run out, and its notifications are on offer again; an acknowledgement still counts")
	default:
		s.endLease(c)
		s.lease(c, e.Lease)
	}
	return nil
}

func (s *State) settle(e *entry.Settle) error {
	c := s.claimFor(e.Receipt, e.Inbox)
	if c == nil || c.lapsed && e.Verdict != entry.Taken {
		return nil
	}
	failures, err := c.findFailures(e.Failed)
	if err != nil {
		return err
	}
	parts := make(map[string]uint64, len(e.Only))
	for _, part := range e.Only {
		parts[part.Subscription] = part.Through
	}
	s.endLease(c)
	delete(s.claims, c.receipt)
	for runs := range bySub(c.runs) {
		if !runs[0].current() {
			continue
		}
		sub, sent := runs[0].sub, uint64(math.MaxUint64)
		if len(parts) > 0 {
			sent = parts[sub.name()]
		}
		if runs[0].Key == 0 {
			s.settleRun(c, runs[0], e, sent, failures.first[sub])
		} else {
			s.settleJobs(c, runs, e, sent, failures)
		}
		if sub.webhook.Chained() {
			sub.inbox.lacksRoom = e.Verdict == entry.Unsent && e.Error != ""
		}
		s.markRead(&sub.inbox.demand)
		s.refresh(sub)
	}
	return nil
}

// settleRun ends a claim on an ordered subscription. Nothing beyond sent went out.
func (s *State) settleRun(c *claim, r run, e *entry.Settle, sent uint64, failure *entry.Failure) {
	s.snapshotBeforeWrite(r.sub)
	if r.sub.claim == c {
		r.sub.claim = nil
	}
	switch r.Last = min(r.Last, sent); {
	case r.Last < max(r.First, r.GapThrough): // none of it went out
	case e.Verdict == entry.Taken:
		s.settleTaken(c, r, failure)
	case e.Verdict != entry.Unsent:
		s.settleFailed(c, r, e)
	case e.RetryAfter > 0 && r.sub.webhook.Chained(): // it waits for its owner's rate
		r.sub.ensureDeliveryState().retryAt = feed.Later(s.now, int64(e.RetryAfter))
	}
}

func (s *State) settleTaken(c *claim, r run, failure *entry.Failure) {
	sub, through := r.sub, r.Last
	if failure != nil && failure.Seq > r.Last { // it is in the part that was not sent
		failure = nil
	}
	if failure != nil {
		through = failure.Seq - 1
		if failure.Seq == r.GapThrough {
			through = r.First - 1
		}
	}
	if through > sub.acked {
		s.stats.Acknowledged += through - sub.acked
		s.acknowledge(sub, through)
		sub.noteSuccess()
	} else if t := sub.delivery; t != nil && len(t.charges) == 0 && t.failingSince == 0 {
		t.lastError = ""
	}
	if failure == nil || failure.Seq <= sub.acked || c.lapsed {
		return
	}
	s.noteFailure(sub, cmp.Or(failure.Error, reportedFailure), false)
	t := sub.delivery
	t.charge(failure.Seq)
	if t.doubt = max(t.doubt, r.Last); sub.isSuspect() {
		t.triedAlone = failure.Seq
	}
	if pause := retryPause(failure, sub.attempts(failure.Seq)); pause > 0 && s.level >= level.Rules {
		t.retryAt = feed.Later(s.now, int64(pause))
	}
}

func (s *State) settleFailed(c *claim, r run, e *entry.Settle) {
	sub := r.sub
	if r.Last <= sub.acked {
		return
	}
	s.noteFailure(sub, e.Error, e.Pause)
	t := sub.delivery
	if e.Verdict == entry.InDoubt {
		t.doubt = max(t.doubt, r.Last)
	}
	if e.Pause && !e.Bury {
		return // not charged: the notification is not at fault, and must not become a dead letter
	}
	if t.charge(r.Last); e.Bury && s.level >= level.Rules {
		t.condemned = r.Last
		return
	}
	if sub.webhook != nil && r.Last > r.First {
		t.batched = max(t.batched, r.Last)
	}
	if sub.webhook == nil && e.Verdict == entry.InDoubt && s.level >= level.Rules {
		t.suspect, t.triedAlone = max(t.suspect, r.Last), 0
	}
	if sub.isSuspect() && c.single() {
		t.triedAlone = r.Last
	}
	if e.RetryAfter > 0 {
		t.retryAt = feed.Later(s.now, int64(e.RetryAfter))
	}
}

// lapse leaves a claim's notifications in doubt, and on offer again.
func (s *State) lapse(c *claim, reason string) {
	for runs := range bySub(c.runs) {
		if !runs[0].current() {
			continue
		}
		sub, e := runs[0].sub, entry.Settle{Verdict: entry.InDoubt, Error: reason}
		if sub.webhook.Chained() { // had a chain published, the claim would be settled
			e.Verdict = entry.Unsent
		}
		if runs[0].Key == 0 {
			s.settleRun(c, runs[0], &e, math.MaxUint64, nil)
		} else {
			s.settleJobs(c, runs, &e, math.MaxUint64, failures{})
		}
		s.refresh(sub)
	}
	c.lapsed = true
	s.lapsed.add(c)
	for len(s.lapsed.claims) > 0 && (s.lapsed.runs > MaxLapsedRuns || s.spent(s.lapsed.claims[0])) {
		oldest := s.lapsed.claims[0]
		s.lapsed.claims[0], s.lapsed.claims = nil, s.lapsed.claims[1:]
		s.lapsed.runs -= len(oldest.runs)
		delete(s.claims, oldest.receipt)
	}
}

func (l *lapsedClaims) add(c *claim) {
	l.claims = append(l.claims, c)
	l.runs += len(c.runs)
}

// spent reports whether a late acknowledgement of c would change nothing.
func (s *State) spent(c *claim) bool {
	return s.claims[c.receipt] == nil ||
		!slices.ContainsFunc(c.runs, func(r run) bool { return r.current() && r.Last > r.sub.acked })
}

func (s *State) restart(e *entry.Restart) {
	for _, receipt := range slices.Sorted(maps.Keys(s.claims)) {
		if c := s.claims[receipt]; c != nil && c.sender == e.Sender && !c.lapsed {
			s.endLease(c)
			s.lapse(c, "the broker stopped before an answer came")
		}
	}
}
