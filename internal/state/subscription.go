package state

import (
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// MaxSubscriptions bounds the subscriptions of one broker.
const MaxSubscriptions = 10_000_000

// A sub is a subscription or a watch. There may be millions, so what few need
// hangs off pointers, and what every match touches comes first.
type sub struct {
	// seq is the last notification computed, and acked the last settled. The
	// queue holds the latest of those between.
	seq, acked  uint64
	queue       []item
	firstItem   [1]item // backs a queue of one, to spare an allocation
	queuedBytes int
	// snapshotEpoch is the latest snapshot that needs nothing more from here.
	snapshotEpoch uint32
	version       uint32

	program *program // nil for one plain filter with no range to check
	lag     *lag     // nil on the live path
	trouble *trouble // nil while delivery goes well
	inbox   *inbox
	watch   *Watch

	claim          *claim
	claimedThrough uint64
	// epoch counts the changes of consumer.
	epoch uint32
	// listed: in its inbox's ready heap. reserved: in an Offer of this node.
	listed, reserved       bool
	paused, ended, deleted bool

	number  uint64
	name    string
	created point

	spec        subscription.Spec
	from, until subscription.Bound
	owner       string
	// changed is the last publication before the current version.
	changed uint64
	timer   int64
	slot    uint32
	handle  index.Handle // if there is no program
}

func (sub *sub) id() string { return new(idMaker).of(sub) }

// An idMaker makes ids, several to one allocation. An id is unique even among
// brokers, as it starts with the time of creation.
type idMaker struct {
	text strings.Builder
	// Subscriptions made in bulk share a time, which is slow to format.
	created int64
	prefix  string
}

func (m *idMaker) of(sub *sub) string {
	const longest, mostShared = 27, 4096
	if m.text.Cap()-m.text.Len() < longest {
		size := min(4*m.text.Cap()+longest, mostShared)
		m.text.Reset()
		m.text.Grow(size)
	}
	if sub.created.time != m.created || m.prefix == "" {
		m.created, m.prefix = sub.created.time, strconv.FormatInt(sub.created.time, 36)
	}
	var buffer [longest]byte
	start := m.text.Len()
	m.text.Write(strconv.AppendUint(append(append(buffer[:0], m.prefix...), '-'), sub.number, 36))
	return m.text.String()[start:]
}

func (s *State) create(e *entry.Create) (*subscription.Status, error) {
	if len(s.byNumber)+len(e.Definitions) > MaxSubscriptions {
		return nil, problem.New(problem.LimitReached, "a broker holds at most %d subscriptions", MaxSubscriptions)
	}
	for i := range e.Definitions {
		d := &e.Definitions[i]
		if _, taken := s.byName.Get(d.Name); taken {
			return nil, problem.AtItem(problem.New(problem.AlreadyExists, "a subscription named %q exists already", d.Name), i+1)
		}
		if err := s.CheckInbox(d.Consumer.Inbox, e.Owner); err != nil {
			return nil, problem.AtItem(err, i+1)
		}
	}
	var created *sub
	for i, d := range e.Definitions {
		s.lastNumber++
		created = &sub{
			number: s.lastNumber, name: d.Name, owner: e.Owner, created: s.here(), changed: s.head.position,
			version: 1, spec: d.Spec, from: s.resolve(d.From), until: s.resolveUntil(d.Until),
		}
		s.register(created)
		var pattern *language.Pattern
		if e.Patterns != nil {
			pattern = e.Patterns[i]
		} else if pattern = s.parse(d.Filter.Text); pattern == nil {
			return nil, s.err
		}
		s.start(created, pattern, point{}, s.trimmed.position)
	}
	if len(e.Definitions) != 1 {
		return nil, nil
	}
	return s.status(created), nil
}

// register makes a subscription known by name, by number and to its inbox.
func (s *State) register(sub *sub) {
	s.place(sub)
	s.byName.Set(sub.name, sub)
	s.byNumber[sub.number] = sub
	s.joinInbox(sub)
}

// place gives a subscription or a watch a slot.
func (s *State) place(sub *sub) {
	sub.timer, sub.snapshotEpoch = never, s.snapshotEpoch
	if last := len(s.freeSlots) - 1; last >= 0 {
		sub.slot, s.freeSlots = s.freeSlots[last], s.freeSlots[:last]
		s.slots[sub.slot] = sub
	} else {
		sub.slot, s.slots = uint32(len(s.slots)), append(s.slots, sub)
	}
}

// find returns a subscription that is about to be altered.
func (s *State) find(number uint64) (*sub, error) {
	sub := s.byNumber[number]
	if sub == nil {
		return nil, errGone()
	}
	s.preserve(sub)
	return sub, nil
}

func errGone() error { return problem.New(problem.NotFound, "the subscription no longer exists") }

func (s *State) pause(e *entry.Pause) (*subscription.Status, error) {
	sub, err := s.find(e.Number)
	if err != nil {
		return nil, err
	}
	s.setPaused(sub, e.Paused)
	if t := sub.trouble; t != nil && !e.Paused {
		t.pauseReason, t.retryAt = "", 0
	}
	s.refresh(sub)
	return s.status(sub), nil
}

func (s *State) delete(e *entry.Delete) error {
	sub, err := s.find(e.Number)
	if err == nil {
		s.remove(sub)
	}
	return err
}

func (s *State) remove(sub *sub) {
	if t := sub.trouble; t != nil {
		if t.pending != nil {
			s.resolveChange(sub, nil, errGone())
		}
		s.dropLetters(t, len(t.letters))
	}
	s.stats.Discarded += sub.backlog()
	s.discard(sub)
	s.leaveInbox(sub)
	s.byName.Delete(sub.name)
	delete(s.byNumber, sub.number)
}

// discard frees what subscriptions and watches both have.
func (s *State) discard(sub *sub) {
	if sub.lag != nil {
		s.setLag(sub, nil)
	} else {
		s.unindex(sub)
	}
	s.setProgram(sub, nil)
	s.dequeue(sub, len(sub.queue))
	s.setTimer(sub, never)
	s.slots[sub.slot] = nil
	s.freeSlots = append(s.freeSlots, sub.slot)
	// Claims and heaps may point here for a while yet.
	sub.deleted, sub.claim, sub.trouble, sub.spec = true, nil, nil, subscription.Spec{}
}

// refresh brings all that is derived from a subscription in line with it.
func (s *State) refresh(sub *sub) {
	if sub.trouble != nil {
		s.completeChange(sub)
		if sub.trouble.over() {
			sub.trouble = nil
		}
	}
	s.reschedule(sub)
	s.list(sub)
	s.askForScan(sub)
}
