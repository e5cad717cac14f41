package state

import (
	"fmt"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// A pendingChange is an exactly-once change of consumer that waits until
// nothing is in doubt.
type pendingChange struct {
	spec  subscription.Spec
	fresh bool
	// pattern is not stored. It is the Change's.
	pattern *language.Pattern
	// owner is who asked. It is "" for a change from before level.Isolation.
	owner string
	// ticket is the log time of the request.
	ticket, deadline int64
}

// A Resolution is the answer to a Change that had to wait.
type Resolution struct {
	// Ticket is the Time of the Change's Result.
	Ticket int64
	Status *subscription.Status
	Err    error
}

func (s *State) change(e *entry.Change, result *Result) error {
	sub, err := s.find(e.Number)
	if err != nil {
		return err
	}
	if sub.delivery != nil && sub.delivery.pending != nil {
		return problem.New(problem.ChangePending, "a change of %q is still waiting for notifications in doubt", sub.name())
	}
	if sub.version != e.Base {
		return errVersion(sub)
	}
	owner := ownerAfter(sub, e)
	if err := s.checkTenants(e.Tenants, map[string]int{owner: 1}); err != nil {
		return err
	}
	if sub.changesHands(&e.Spec, owner) {
		if err := s.CheckInbox(e.Spec.Consumer.Inbox, e.Owner); err != nil {
			return err
		}
		if doubts, _, _ := sub.inDoubt(); e.Handover == subscription.ExactlyOnce && doubts > 0 {
			if e.Wait <= 0 || owner != sub.owner {
				return errInDoubt(sub)
			}
			pending := &pendingChange{spec: e.Spec, fresh: e.Fresh, pattern: e.Pattern, ticket: s.now, deadline: feed.Later(s.now, int64(e.Wait))}
			if s.level >= level.Isolation {
				pending.owner = e.Owner
			}
			sub.ensureDeliveryState().pending = pending
			result.Waiting = true
			s.refresh(sub)
			return nil
		}
	}
	s.nextVersion(sub, e.Spec, e.Pattern, owner, e.Fresh, e.Handover)
	s.refresh(sub)
	result.Status = s.status(sub)
	return nil
}

func errInDoubt(sub *sub) error {
	count, first, last := sub.inDoubt()
	which, them := fmt.Sprintf("notifications with seq %d to %d went to the old one and are", first, last), "them"
	if first == last {
		which, them = fmt.Sprintf("the notification with seq %d went to the old one and is", first), "it"
	} else if count <= last-first {
		which = fmt.Sprintf("%d of the %s", count, which)
	}
	err := problem.New(problem.ContinuityUnavailable,
		"the consumer of %q cannot change exactly once: %s not acknowledged. Acknowledge %s, or repeat the request with "+
			"\"continuity\" set to at-least-once (the new consumer gets %[3]s too) or at-most-once (it gets a gap notice)",
		sub.name(), which, them)
	err.InDoubt = [2]uint64{first, last}
	return err
}

// changesHands reports whether a version has another consumer. One URL is another
// endpoint for another owner.
func (sub *sub) changesHands(spec *subscription.Spec, owner string) bool {
	return !spec.SameConsumer(new(sub.spec())) || sub.webhook != nil && sub.webhook.Endpoint(owner) != sub.webhook.Endpoint(sub.owner)
}

// nextVersion takes effect here, between two publications. pattern, if it is not nil, is the filter as parsed.
func (s *State) nextVersion(sub *sub, spec subscription.Spec, pattern *language.Pattern, owner string, fresh bool, handover subscription.Level) {
	old, before, changesHands := sub.spec(), sub.settings(), sub.changesHands(&spec, owner)
	if owner != sub.owner {
		s.setOwner(sub, owner)
	}
	widening := sub.widening
	if spec.Filter != old.Filter {
		widening = s.widen()
		s.noteWanted(spec.Filter)
		s.noteUnwanted()
	}
	sub.inbox.countRate(sub, -1)
	sub.setSpec(sub.name(), &spec, profile{owner: sub.owner, created: sub.created, bounds: sub.bounds, limits: sub.limits, changed: s.head.Position, widening: widening}, nil)
	sub.inbox.countRate(sub, +1)
	if sub.version++; changesHands {
		s.handOver(sub, spec.Consumer.Inbox, handover)
	}
	sub.judgeJobs()
	m := feed.Mark{Kind: feed.MarkFilter, Settings: sub.settings(), Fresh: fresh}
	if spec.Filter == old.Filter {
		m.Kind, m.Filter, m.Fresh = feed.MarkVersion, subscription.Filter{}, false
	}
	if s.addLedgerMark(sub, m, before); m.Kind == feed.MarkFilter && sub.lag != nil && !sub.ended {
		s.addLaterPlaces(sub, m.Settings, pattern)
	}
}

// handOver moves a subscription to an inbox, or to its webhook. The new epoch
// voids the old consumer's receipts, so what was in doubt goes to the new one,
// unless a hole covers it, or its jobs are skipped.
func (s *State) handOver(sub *sub, inbox string, continuity subscription.Level) {
	if doubt := sub.doubtThrough(); continuity == subscription.AtMostOnce && doubt > sub.acked {
		h := s.widenHole(sub, doubt, s.now)
		h.skipped = true
		skipped := sub.queuedThrough(doubt)
		for _, it := range sub.items[:skipped] {
			h.cover(it)
		}
		s.dequeue(sub, skipped)
	}
	s.handOverJobs(sub, continuity == subscription.AtMostOnce)
	s.dropDispatch(sub)
	sub.epoch++
	sub.active().claim = nil
	if t := sub.delivery; t != nil {
		if t.pauseReason != "" && !sub.lostItsToken() {
			s.setPaused(sub, false) // the endpoint that was gone has been replaced
			t.pauseReason = ""
		}
		t.condemned, t.suspect, t.triedAlone, t.failingSince = 0, 0, 0, 0
		t.charges, t.batched, t.doubt, t.lastError, t.retryAt = nil, 0, 0, "", 0
	}
	s.leaveInbox(sub)
	s.joinInbox(sub, inbox)
}

// completeChange lets a waiting change take effect, if nothing is in doubt.
func (s *State) completeChange(sub *sub) {
	p := sub.delivery.pending
	if p == nil {
		return
	}
	if doubts, _, _ := sub.inDoubt(); doubts > 0 {
		return
	}
	// Someone else may have taken the inbox meanwhile, and would be locked out of it.
	if err := s.CheckInbox(p.spec.Consumer.Inbox, p.owner); err != nil {
		s.resolveChange(sub, nil, err)
		return
	}
	s.nextVersion(sub, p.spec, p.pattern, sub.owner, p.fresh, subscription.ExactlyOnce)
	status := s.status(sub)
	status.Pending = nil
	s.resolveChange(sub, status, nil)
}

func (s *State) abandonChange(sub *sub) { s.resolveChange(sub, nil, errInDoubt(sub)) }

func (s *State) resolveChange(sub *sub, status *subscription.Status, err error) {
	s.wakeups.Resolutions = append(s.wakeups.Resolutions, Resolution{sub.delivery.pending.ticket, status, err})
	sub.delivery.pending = nil
}
