package state

import (
	"cmp"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// MaxSubscriptions bounds the subscriptions of one broker.
const MaxSubscriptions = 10_000_000

// A sub is a subscription or a watch. There may be millions, so what few need at
// any time hangs off pointers. It takes 128 bytes, which is two cache lines.
type sub struct {
	ledger
	// seq is the last notification that its feed has computed on this node.
	seq   uint64
	inbox *inbox
	// spent is the work done for it in the record spentIn, and cpu all its work.
	cpu           int64
	spent         int32
	spentIn       uint16
	parked, ended bool
	// snapshotEpoch is the latest snapshot that needs nothing more from here.
	snapshotEpoch uint32
	handle        index.Handle // if there is no feed
	// listed: in its inbox's ready queue. reserved: in an Offer of this node.
	listed, reserved, deleted bool
}

func newSub(number uint64, version uint32) *sub {
	return &sub{ledger: ledger{activity: &idle, number: number, version: version}}
}

// subsAhead is how long before its turn a loop fetches a subscription.
const subsAhead = 8

func (s *State) create(e *entry.Create) (*subscription.Status, error) {
	if status, repeated, err := s.repeatedCreate(e); repeated {
		return status, err
	}
	if err := s.checkSubscriptionCount(len(e.Definitions)); err != nil {
		return nil, err
	}
	for i := range e.Definitions {
		d := &e.Definitions[i]
		if _, taken := s.byName.get(d.Name); taken {
			return nil, problem.AtItem(problem.New(problem.AlreadyExists, "a subscription named %q exists already", d.Name), i+1)
		}
		if err := s.CheckInbox(d.Consumer.Inbox, e.Owner); err != nil {
			return nil, problem.AtItem(err, i+1)
		}
	}
	if err := s.CheckOwners(e); err != nil {
		return nil, err
	}
	if err := s.rememberCreate(e); err != nil {
		return nil, err
	}
	var (
		created  *sub
		together *series
		widening = s.widen()
	)
	if len(e.Definitions) > 1 {
		together = new(series)
	}
	for i := range e.Definitions {
		d := &e.Definitions[i]
		s.lastNumber++
		created = newSub(s.lastNumber, 1)
		p := profile{owner: cmp.Or(d.Owner, e.Owner), changed: s.head.Position, widening: widening}
		p.setRange(feed.Range{Created: s.here(), From: s.resolve(d.From), Until: s.resolveUntil(d.Until)})
		created.setSpec(d.Name, &d.Spec, p, together)
		s.byName.add(created)
		s.register(created, d.Consumer.Inbox)
		s.noteWanted(d.Filter)
		var pattern *language.Pattern
		if e.Patterns != nil {
			pattern = e.Patterns[i]
		}
		if s.start(created, pattern, feed.Point{}, s.trimmed.Position); s.err != nil {
			return nil, s.err
		}
	}
	if len(e.Definitions) != 1 {
		return nil, nil
	}
	return s.status(created), nil
}

// resolve fixes a bound that counts from now.
func (s *State) resolve(b subscription.Bound) subscription.Bound {
	if b.Kind != subscription.Relative {
		return b
	}
	return subscription.Bound{Kind: subscription.AtTime, Value: feed.Later(s.now, b.Value)}
}

func (s *State) resolveUntil(b subscription.Bound) subscription.Bound {
	if b.Kind == subscription.Earliest {
		return subscription.Bound{Kind: subscription.AtPosition, Value: int64(s.trimmed.Position + 1)}
	}
	return s.resolve(b)
}

// register makes a subscription known by number and to its inbox.
func (s *State) register(sub *sub, inbox string) {
	s.place(sub)
	s.byNumber.add(sub)
	s.countOwned(sub.owner, +1)
	s.joinInbox(sub, inbox)
}

// place gives a subscription or a watch a slot.
func (s *State) place(sub *sub) {
	sub.snapshotEpoch = s.snapshotEpoch
	if last := len(s.freeSlots) - 1; last >= 0 {
		sub.slot, s.freeSlots = s.freeSlots[last], s.freeSlots[:last]
		s.slots[sub.slot] = sub
	} else {
		sub.slot, s.slots = uint32(len(s.slots)), append(s.slots, sub)
	}
}

// find returns a subscription that is about to be altered.
func (s *State) find(number uint64) (*sub, error) {
	sub := s.byNumber.get(number)
	if sub == nil {
		return nil, errGone()
	}
	s.snapshotBeforeWrite(sub)
	return sub, nil
}

func errGone() error { return problem.New(problem.NotFound, "the subscription no longer exists") }

func errVersion(sub *sub) error {
	return problem.New(problem.VersionMismatch, "%q is at version %d by now", sub.name(), sub.version)
}

func (s *State) pause(e *entry.Pause) (*subscription.Status, error) {
	sub, err := s.find(e.Number)
	if err != nil {
		return nil, err
	}
	if err := s.checkTenants(e.Tenants, nil); err != nil {
		return nil, err
	}
	if t := sub.delivery; t != nil && !e.Paused {
		if sub.paused {
			t.failingSince = 0 // or pause_after would give it only one try
		}
		t.pauseReason, t.retryAt = "", 0
		t.table.endDelays(feed.Never)
	}
	s.setPaused(sub, e.Paused)
	s.refresh(sub)
	return s.status(sub), nil
}

func (s *State) delete(e *entry.Delete) error {
	sub, err := s.find(e.Number)
	if err != nil {
		return err
	}
	if e.Base != 0 && e.Base != sub.version {
		return errVersion(sub)
	}
	s.remove(sub)
	return nil
}

func (s *State) remove(sub *sub) {
	if t := sub.delivery; t != nil {
		if t.pending != nil {
			s.resolveChange(sub, nil, errGone())
		}
		s.dropLetters(sub, len(t.letters))
	}
	s.stats.Discarded += sub.backlog()
	s.noteUnwanted()
	s.discard(sub)
	s.leaveInbox(sub)
	s.byName.Delete(sub)
	s.byNumber.remove(sub.number)
	s.countOwned(sub.owner, -1)
	s.attemptLog.Forget(sub.number)
	delete(s.replays, sub.number)
	sub.keepOnlyName(sub.name())
}

// discard frees what subscriptions and watches both have.
func (s *State) discard(sub *sub) {
	s.stopFeed(sub)
	delete(s.capped, sub)
	s.countJobs(sub.jobTable(), -1)
	s.dropDispatch(sub)
	s.dequeue(sub, len(sub.items))
	s.setTimer(sub, feed.Never)
	s.slots[sub.slot] = nil
	s.freeSlots = append(s.freeSlots, sub.slot)
	// Claims and heaps may point here for a while yet.
	sub.deleted, sub.activity = true, &idle
}

// stopFeed takes a feed off whichever path it is on, and frees it.
func (s *State) stopFeed(sub *sub) {
	lent := sub.lag != nil && sub.lag.lent
	if sub.lag != nil {
		s.setLag(sub, nil)
		s.removePlaces(sub.feed.takePlaces())
	} else {
		s.unindex(sub)
	}
	s.dropFeed(sub, lent)
	delete(s.wantAllowance, sub)
	delete(s.wantMemory, sub)
}

// refresh brings all that is derived from a subscription in line with it.
func (s *State) refresh(sub *sub) {
	if sub.delivery != nil {
		s.completeChange(sub)
		if sub.delivery.empty() {
			sub.delivery = nil
		}
	}
	s.reschedule(sub)
	s.markReady(sub)
	s.askForScan(sub)
	s.releaseIfIdle(sub)
}

func isDeleted(sub *sub) bool { return sub.deleted }

// countOwned notes that an owner has one subscription more, or one fewer.
func (s *State) countOwned(owner string, change int) {
	if s.countByOwner == nil {
		s.countByOwner = map[string]int{}
	}
	if s.countByOwner[owner] += change; s.countByOwner[owner] == 0 {
		delete(s.countByOwner, owner)
	}
}
