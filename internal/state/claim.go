package state

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
)

// A claim is notifications that have been handed out. While it stands, their
// subscriptions give nothing more.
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
	// In a loop of their own, the look-ups' cache misses overlap.
	for i, wanted := range e.Runs {
		c.runs[i] = run{wanted, s.byNumber.get(wanted.Number)}
	}
	s.fetchRuns(c.runs)
	asked := c.runs
	c.runs = c.runs[:0]
	for _, r := range asked {
		wanted, sub := r.Run, r.sub
		if sub == nil || sub.epoch != wanted.Epoch || !sub.claimable() || sub.cutSince(e.AsOf) ||
			wanted.First != sub.acked+1 || wanted.Last > sub.claimLimit() {
			if lost == nil {
				lost = map[uint64]bool{}
			}
			lost[wanted.Number] = true
			continue
		}
		s.snapshotBeforeWrite(sub)
		sub.claim, sub.claimedThrough = c, wanted.Last
		s.recordHandOut(sub, wanted, e.AsOf)
		s.markRead(&sub.inbox.demand)
		c.runs = append(c.runs, r)
	}
	if len(c.runs) > 0 {
		s.claims[c.receipt] = c
		s.lease(c, e.Lease)
	}
	return lost
}

func (s *State) fetchRuns(runs []run) {
	var fetched uint64
	for i := range runs {
		if sub := runs[i].sub; sub != nil {
			fetched += sub.fetch()
		}
	}
	s.scratch.fetched = fetched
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
	failures, err := c.firstFailures(e.Failed)
	if err != nil {
		return err
	}
	parts := make(map[string]uint64, len(e.Only))
	for _, part := range e.Only {
		parts[part.Subscription] = part.Through
	}
	s.endLease(c)
	delete(s.claims, c.receipt)
	s.fetchRuns(c.runs)
	for _, r := range c.runs {
		if !r.current() {
			continue
		}
		s.snapshotBeforeWrite(r.sub)
		if r.sub.claim == c {
			r.sub.claim = nil
		}
		if len(parts) > 0 {
			r.Last = min(r.Last, parts[r.sub.name()])
		}
		switch {
		case r.Last < max(r.First, r.GapThrough): // none of it went out
		case e.Verdict == entry.Taken:
			s.settleTaken(c, r, failures[r.sub])
		case e.Verdict != entry.Unsent:
			s.settleFailed(r, e)
		}
		s.markRead(&r.sub.inbox.demand)
		s.refresh(r.sub)
	}
	return nil
}

// firstFailures returns each subscription's earliest failure. One that is not
// in the claim refuses the whole acknowledgement, lest a slip settle it.
func (c *claim) firstFailures(failed []entry.Failure) (map[*sub]*entry.Failure, error) {
	if len(failed) == 0 {
		return nil, nil
	}
	byName := make(map[string]run, len(c.runs))
	for _, r := range c.runs {
		byName[r.sub.name()] = r
	}
	first := map[*sub]*entry.Failure{}
	for i, f := range failed {
		r, found := byName[f.Subscription]
		if !found || f.Seq < r.First || f.Seq > r.Last {
			return nil, problem.New(problem.InvalidRequest,
				"this receipt holds no notification of %q with seq %d; nothing was acknowledged", f.Subscription, f.Seq)
		}
		if earlier := first[r.sub]; earlier == nil || f.Seq < earlier.Seq {
			first[r.sub] = &failed[i]
		}
	}
	return first, nil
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
	s.stats.Acknowledged += max(through, sub.acked) - sub.acked
	s.acknowledge(sub, through)
	if t := sub.delivery; t != nil && len(t.charges) == 0 {
		t.lastError = ""
	}
	if failure != nil && failure.Seq > sub.acked && !c.lapsed {
		s.failAttempt(sub, failure.Seq, cmp.Or(failure.Error, "the consumer reported a failure"))
		sub.delivery.doubt = max(sub.delivery.doubt, r.Last)
		if s.level >= level.Rules && failure.Delay > 0 {
			sub.delivery.retryAt = feed.Later(s.now, int64(failure.Delay))
		}
	}
}

func (s *State) settleFailed(r run, e *entry.Settle) {
	sub := r.sub
	if r.Last <= sub.acked {
		return
	}
	t := sub.ensureDeliveryState()
	if e.Verdict == entry.InDoubt {
		t.doubt = max(t.doubt, r.Last)
	}
	if e.Pause {
		// Not charged: the notification is not at fault, and must not become a dead letter.
		s.setPaused(sub, true)
		if t.pauseReason, t.lastError = e.Error, e.Error; !e.Bury {
			return
		}
	}
	if s.failAttempt(sub, r.Last, e.Error); e.Bury && s.level >= level.Rules {
		t.condemned = r.Last
		return
	}
	if sub.webhook != nil && r.Last > r.First {
		t.batched = max(t.batched, r.Last)
	}
	if e.RetryAfter > 0 {
		t.retryAt = feed.Later(s.now, int64(e.RetryAfter))
	}
}

func (s *State) failAttempt(sub *sub, through uint64, reason string) {
	t := sub.ensureDeliveryState()
	t.charge(through)
	t.lastError = reason
	s.stats.Retries++
}

// lapse leaves a claim's notifications in doubt, and on offer again.
func (s *State) lapse(c *claim, reason string) {
	for _, r := range c.runs {
		if r.sub.claim == c {
			s.snapshotBeforeWrite(r.sub)
			r.sub.claim = nil
			if !r.sub.webhook.Chained() { // had a chain published, the claim would be settled
				s.settleFailed(r, &entry.Settle{Verdict: entry.InDoubt, Error: reason})
			}
			s.refresh(r.sub)
		}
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
