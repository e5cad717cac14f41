package state

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/tidings/tidings/internal/index"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

const (
	// MaxStepEvents bounds the publications of one step of a scan.
	MaxStepEvents = 8192
	maxStepHits   = 1 << 17
	// Admitting a feed parses its filter, with the state locked.
	maxAdmissionsPerPlan = 1024
	// Past this many filters, asking a summary about each costs more than it saves.
	maxSkipFilters = 256
)

// A Scanner brings lagging feeds forward through history. All of them share
// one index, and feeds at one position form a group that shares each read.
//
// A step has three parts: State.PlanScan, then Match, which needs no access to
// the State, then State.FinishScan.
type Scanner struct {
	index     *index.Index
	members   []*member
	freeSlots []uint32
	groups    btree.Map[uint64, []*member]

	// Steps go in turn to the group furthest back, so that groups meet and
	// merge, and round all groups, so that a short scan never waits for a long one.
	steps uint64
	turn  uint64

	hits []hit
	tags []uint64
}

type member struct {
	sub     *sub
	slot    uint32
	pattern *language.Pattern
	handles []index.Handle
	// In the current step it takes the publications in (position, stop].
	position, stop uint64
	step           uint64
}

// A hit is the sorted tags, up to end in Scanner.tags, that one publication passed.
type hit struct{ event, end int }

// NewScanner returns a scanner for one State.
func NewScanner() *Scanner { return &Scanner{index: index.New()} }

// A Step asks for the publications in (After, Through], or any first part of them.
type Step struct {
	After, Through uint64

	// A stretch of publications may be passed over, with SkipScan, if it ends
	// by SkipThrough and before the log time SkipBefore, and either ends before
	// the log time NotBefore or holds nothing for Filters.
	SkipThrough           uint64
	SkipBefore, NotBefore int64
	// Filters is nil if there are too many to be worth asking about.
	Filters []*language.Filter
}

// PlanScan returns the next step. If there is none, Wakeups.Scan says when to
// ask again.
func (s *State) PlanScan(sc *Scanner) (Step, bool) {
	if s.admit(sc); len(s.wantScan) > 0 {
		s.wakeups.Scan = true // admit all before reading, so that they share the read
		return Step{}, false
	}
	for sc.groups.Len() > 0 {
		position, group := sc.nextGroup()
		if group = slices.DeleteFunc(group, sc.dropIfDeleted); len(group) == 0 {
			sc.groups.Delete(position)
			continue
		}
		sc.groups.Set(position, group)
		step := s.planFor(position, group)
		sc.groups.Ascend(position, func(position uint64, group []*member) bool {
			if position >= step.Through {
				return false
			}
			for _, m := range group {
				m.step = sc.steps
			}
			return true
		})
		return step, true
	}
	return Step{}, false
}

func (s *State) admit(sc *Scanner) {
	count := min(len(s.wantScan), maxAdmissionsPerPlan)
	for _, sub := range s.wantScan[:count] {
		if sub.lag == nil {
			continue
		}
		s.preserve(sub)
		if s.pauseAt(sub); sub.lag == nil {
			s.refresh(sub)
			continue
		}
		if pattern := s.parse(sub.lag.filter.Text); pattern != nil {
			sc.add(sub, pattern)
		}
		s.list(sub)
	}
	s.wantScan = slices.Delete(s.wantScan, 0, count)
}

// pauseAt does what is due at a lagging feed's position, and reports whether
// its filter changed.
func (s *State) pauseAt(sub *sub) bool {
	switched := s.meetMarks(sub)
	if sub.lag != nil && sub.lag.position == s.head.position {
		s.rejoin(sub)
	}
	return switched
}

func (sc *Scanner) add(sub *sub, pattern *language.Pattern) {
	m := &member{sub: sub, pattern: pattern, position: sub.lag.position}
	if last := len(sc.freeSlots) - 1; last >= 0 {
		m.slot, sc.freeSlots = sc.freeSlots[last], sc.freeSlots[:last]
		sc.members[m.slot] = m
	} else {
		m.slot, sc.members = uint32(len(sc.members)), append(sc.members, m)
	}
	for term, f := range pattern.Filters {
		m.handles = append(m.handles, sc.index.Add(f, makeTag(m.slot, term)))
	}
	sc.group(m)
}

func (sc *Scanner) group(m *member) {
	group, _ := sc.groups.Get(m.position)
	sc.groups.Set(m.position, append(group, m))
}

func (sc *Scanner) drop(m *member) {
	for _, handle := range m.handles {
		sc.index.Remove(handle)
	}
	sc.members[m.slot] = nil
	sc.freeSlots = append(sc.freeSlots, m.slot)
}

func (sc *Scanner) dropIfDeleted(m *member) bool {
	if m.sub.deleted {
		sc.drop(m)
	}
	return m.sub.deleted
}

func (sc *Scanner) nextGroup() (position uint64, group []*member) {
	position, group, _ = sc.groups.Min()
	if sc.steps++; sc.steps%2 == 0 {
		sc.groups.Ascend(sc.turn+1, func(next uint64, members []*member) bool {
			position, group = next, members
			return false
		})
		sc.turn = position
	}
	return position, group
}

// nextStop returns the position at which a lagging feed must next halt.
func (sub *sub) nextStop() uint64 {
	stop := endless.position
	if marks := sub.lag.marks; len(marks) > 0 {
		stop = marks[0].at.position
	}
	if p := sub.program; p != nil && p.end.position > sub.lag.position {
		stop = min(stop, p.end.position)
	}
	return stop
}

func (s *State) planFor(position uint64, group []*member) Step {
	step := Step{After: position, SkipThrough: s.head.position, SkipBefore: never, NotBefore: never}
	for _, m := range group {
		stop := m.sub.nextStop()
		step.Through, step.SkipThrough = max(step.Through, stop), min(step.SkipThrough, stop)
		if len(step.Filters) <= maxSkipFilters {
			step.Filters = append(step.Filters, m.pattern.Filters...)
		}
		p := m.sub.program
		if p == nil {
			step.NotBefore = 0
			continue
		}
		step.SkipBefore = min(step.SkipBefore, p.due(position))
		for _, r := range p.spans {
			step.NotBefore = min(step.NotBefore, r.from.time)
		}
	}
	if len(step.Filters) > maxSkipFilters {
		step.Filters = nil
	}
	step.Through = min(step.Through, s.head.position, position+MaxStepEvents)
	return step
}

// Match runs the index over a step's publications. It may stop early, and
// returns those that it did.
func (sc *Scanner) Match(events []publication.Event) []publication.Event {
	sc.hits, sc.tags = sc.hits[:0], sc.tags[:0]
	for i := range events {
		start := len(sc.tags)
		sc.tags = sc.index.Match(events[i].Data, sc.tags)
		kept := slices.DeleteFunc(sc.tags[start:], func(tag uint64) bool {
			m := sc.members[tag>>tagSlotShift]
			return m.step != sc.steps || m.position >= events[i].Position
		})
		if sc.tags = sc.tags[:start+len(kept)]; len(kept) > 0 {
			slices.Sort(kept)
			sc.hits = append(sc.hits, hit{i, len(sc.tags)})
		}
		if len(sc.tags) >= maxStepHits {
			return events[:i+1]
		}
	}
	return events
}

// FinishScan gives the feeds what Match found in events.
func (s *State) FinishScan(sc *Scanner, events []publication.Event) {
	first, last := events[0].Position, events[len(events)-1].Position
	members := s.takeGroups(sc, first-1, last-1, last)
	s.scratch.inputAt = 0

	start := 0
	for _, h := range sc.hits {
		event := &events[h.event]
		for tags := sc.tags[start:h.end]; len(tags) > 0; {
			slot, terms, rest := s.cutTerms(tags)
			if m := sc.members[slot]; m != nil && event.Position <= m.stop {
				s.takeScanned(m, event, terms, events)
			}
			tags = rest
		}
		start = h.end
	}
	for _, m := range members {
		s.halt(sc, m, point{m.stop, events[m.stop-first].Time}, events)
	}
	s.scratch.inputAt = 0
}

// SkipScan moves a step's group past publications that it need not read, to
// the one at position, whose log time is logTime.
func (s *State) SkipScan(sc *Scanner, step Step, position uint64, logTime int64) {
	for _, m := range s.takeGroups(sc, step.After, step.After, position) {
		s.halt(sc, m, point{position, logTime}, nil)
	}
}

// takeGroups removes the groups at positions from first to last, and returns
// their members, each to go no further than through.
func (s *State) takeGroups(sc *Scanner, first, last, through uint64) (members []*member) {
	var positions []uint64
	sc.groups.Ascend(first, func(position uint64, group []*member) bool {
		if position <= last {
			positions, members = append(positions, position), append(members, group...)
		}
		return position < last
	})
	for _, position := range positions {
		sc.groups.Delete(position)
	}
	if sc.turn == first && sc.steps%2 == 0 {
		sc.turn = through
	}
	members = slices.DeleteFunc(members, sc.dropIfDeleted)
	for _, m := range members {
		s.preserve(m.sub)
		m.stop = min(through, m.sub.nextStop())
	}
	return members
}

func (s *State) takeScanned(m *member, event *publication.Event, terms []int, around []publication.Event) {
	if s.advance(m.sub, event.Time, around); m.sub.ended {
		return
	}
	if s.take(m.sub, event, terms); s.full(m.sub) {
		m.stop = event.Position
	}
}

// halt ends a member's step at a publication.
func (s *State) halt(sc *Scanner, m *member, at point, around []publication.Event) {
	sub, switched := m.sub, false
	if s.advance(sub, at.time, around); sub.lag != nil {
		s.moveLag(sub, at.position)
		if p := sub.program; p != nil && p.end.position == at.position {
			s.endAtPosition(sub, at)
		}
	}
	if sub.lag != nil {
		switched = s.pauseAt(sub)
	}
	if sub.lag != nil && !switched && !s.full(sub) {
		m.position = at.position
		sc.group(m)
		s.list(sub)
		return
	}
	sc.drop(m)
	if sub.lag != nil {
		sub.lag.scanning = false
	}
	s.refresh(sub)
}
