package state

import (
	"cmp"
	"slices"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
)

// This file applies claims, settlements and burials to a table of jobs. A claim's
// runs of one subscription are side by side, in order of seq.

// Runs with one key must be settled in order. These keys stand for no value, and
// those of values are greater.
const (
	// freeKey is for what keeps no order with anything.
	freeKey = iota + 1
	// lostKey is for a gap that retention made, which may stand for any key.
	lostKey
	// sharedKey is for all matches that lack the name, and for all of an ordered subscription.
	sharedKey
)

// mayHandOutJobs reports whether entries allow any hand-out now.
func (l *ledger) mayHandOutJobs() bool {
	return !l.paused && (l.delivery == nil || l.delivery.retryAt == 0)
}

// jobIsFree reports whether entries allow a seq to be handed out. j is its job, or nil.
func (l *ledger) jobIsFree(seq uint64, j *job) bool {
	// While a change of consumer waits, the old one gets only what is in doubt.
	changing := l.delivery != nil && l.delivery.pending != nil
	if j == nil {
		return !changing && seq > l.acked && seq-l.acked <= MaxSettledAhead+1
	}
	return j.claim == nil && j.retryAt == 0 && !j.is(jobSettled) && (!changing || j.is(jobInDoubt)) && !l.delivery.table.isDoomed(seq)
}

// claimJobs gives c all of one subscription's runs, or none.
func (s *State) claimJobs(c *claim, runs []run, asOf int64) (won bool) {
	sub := runs[0].sub
	if sub == nil || sub.epoch != runs[0].Epoch || !sub.usesJobs() || !sub.mayHandOutJobs() || sub.cutSince(asOf) {
		return false
	}
	for _, r := range runs {
		for seq := r.First; seq <= r.Last; seq++ {
			if !sub.jobIsFree(seq, sub.jobAt(seq)) {
				return false
			}
		}
	}
	s.snapshotBeforeWrite(sub)
	s.growJobs(sub, runs[len(runs)-1].Last)
	sub.linkJobs(c, runs)
	for _, r := range runs {
		s.recordHandOut(sub, r.Run, asOf)
	}
	s.markRead(&sub.inbox.demand)
	return true
}

// linkJobs reports whether the table has all the runs' jobs.
func (l *ledger) linkJobs(c *claim, runs []run) bool {
	for _, r := range runs {
		for seq := r.First; seq <= r.Last; seq++ {
			j := l.jobAt(seq)
			if j == nil {
				return false
			}
			j.claim, j.key = c, r.Key
		}
	}
	l.delivery.table.claims++
	return true
}

// A jobSettlement is one Settle on its way through one subscription's runs.
type jobSettlement struct {
	*entry.Settle
	claim *claim
	sub   *sub
	// stopped holds the first failure of each key. Their later jobs come again.
	stopped       map[uint64]*entry.Failure
	taken, failed bool
	reason        string
}

// settleJobs ends a claim on the runs of one subscription. Nothing beyond sent went out.
func (s *State) settleJobs(c *claim, runs []run, e *entry.Settle, sent uint64, failures failures) {
	sub := runs[0].sub
	if sub.jobTable() == nil {
		return // the claim lapsed, and others have settled it all
	}
	s.snapshotBeforeWrite(sub)
	if !c.lapsed {
		sub.delivery.table.claims--
	}
	js := jobSettlement{Settle: e, claim: c, sub: sub, reason: e.Error}
	for _, r := range runs {
		for seq := r.First; seq <= r.Last; seq++ {
			// A gap for several seqs is named by the last, and they fare alike.
			named := max(seq, r.GapThrough)
			own := failures.bySeq[subSeq{sub, named}]
			j, first := sub.jobAt(seq), js.firstFailure(r.Key, own)
			if j == nil {
				continue
			}
			if j.claim == c {
				j.claim, j.key = nil, 0
			}
			switch {
			case j.is(jobSettled) || named > sent || e.Verdict == entry.Unsent:
			case e.Verdict == entry.Taken:
				s.takeJob(&js, seq, first, own)
			default:
				s.refuseJob(&js, j)
			}
			sub.judgeJob(seq, j, js.reason)
		}
	}
	s.tidyJobs(sub)
	if js.taken {
		sub.noteSuccess()
	}
	if js.failed {
		s.noteFailure(sub, js.reason, e.Pause)
	}
}

// firstFailure returns the failure that has stopped a key, given that of its next job. Either may be nil.
func (js *jobSettlement) firstFailure(key uint64, own *entry.Failure) *entry.Failure {
	first := cmp.Or(js.stopped[key], own)
	if first != nil && key >= sharedKey {
		if js.stopped == nil {
			js.stopped = map[uint64]*entry.Failure{}
		}
		js.stopped[key] = first
	}
	return first
}

func (s *State) takeJob(js *jobSettlement, seq uint64, first, own *entry.Failure) {
	j := js.sub.jobAt(seq)
	if first == nil {
		s.settleJob(js.sub, seq, j)
		s.stats.Acknowledged++
		js.taken = true
		return
	}
	if js.claim.lapsed { // which has been charged already
		return
	}
	if j.flags |= jobInDoubt; first != own {
		return
	}
	j.attempts++
	j.flags &^= jobUnproven
	js.failed, js.reason = true, cmp.Or(own.Error, reportedFailure)
	if pause := retryPause(own, int(j.attempts)); pause > 0 {
		js.sub.delivery.table.delay(j, feed.Later(s.now, int64(pause)))
	}
}

func (s *State) refuseJob(js *jobSettlement, j *job) {
	js.failed = true
	if js.Verdict == entry.InDoubt {
		j.flags |= jobInDoubt
	}
	if js.Pause && !js.Bury {
		return
	}
	j.attempts++
	j.flags &^= jobUnproven
	// A release is a worker's verdict on each. The rest do not say which was at fault.
	if js.sub.webhook != nil || js.Verdict == entry.InDoubt {
		if j.flags |= jobAlone; !js.claim.single() {
			j.flags |= jobUnproven
		}
	}
	if js.Bury {
		j.flags |= jobCondemned
	}
	if js.RetryAfter > 0 {
		js.sub.delivery.table.delay(j, feed.Later(s.now, int64(js.RetryAfter)))
	}
}

// deadLetterJobs is deadLetter for a subscription that uses jobs.
func (s *State) deadLetterJobs(sub *sub, e *entry.Bury) {
	t := sub.jobTable()
	for seq := e.Run.First; seq <= e.Run.Last; seq++ {
		if !t.isDoomed(seq) {
			return
		}
	}
	s.snapshotBeforeWrite(sub)
	s.recordHandOut(sub, e.Run, e.AsOf)
	letter := *e.Letter
	letter.Attempt, letter.Error = sub.attempts(e.Run.First), t.doomed[e.Run.First]
	for seq := e.Run.First; seq <= e.Run.Last; seq++ {
		s.settleJob(sub, seq, sub.jobAt(seq))
	}
	s.tidyJobs(sub)
	s.keepLetter(sub, letter, e.BudgetBytes)
	s.markRead(&sub.inbox.demand)
	s.refresh(sub)
}

func (t *jobTable) hasAttempts() bool {
	return t != nil && slices.ContainsFunc(t.jobs, func(j job) bool { return j.attempts > 0 })
}
