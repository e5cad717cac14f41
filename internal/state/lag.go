package state

import (
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/subscription"
)

// A lag is where a feed stands that is off the live path.
type lag struct {
	// position is the last publication that it has seen.
	position uint64
	// version and filter are the ones in force there.
	version uint32
	filter  subscription.Filter
	// marks holds what has happened to the subscription since, in order.
	marks []mark
	// scanning: the Scanner has it, or is about to.
	scanning bool
}

// A mark is something other than a publication that a feed must meet at its
// exact place in the journal. A live feed meets it at once.
type mark struct {
	kind markKind
	at   point

	version uint32
	filter  subscription.Filter
	fresh   bool

	letters []*notification.Notification
	trimmed uint64
}

// The numbers are stored.
type markKind uint8

const (
	markVersion markKind = iota + 1 // with the same filter
	markFilter
	markRedrive
	markTrim
	markCaughtUp
)

func (sub *sub) evaluatedVersion() uint32 {
	if sub.lag != nil {
		return sub.lag.version
	}
	return sub.version
}

func (s *State) addMark(sub *sub, m mark) {
	m.at = s.here()
	if sub.lag != nil {
		sub.lag.marks = append(sub.lag.marks, m)
	} else {
		s.meet(sub, m)
	}
}

func (s *State) meet(sub *sub, m mark) {
	if sub.lag != nil && m.version != 0 {
		sub.lag.version = m.version
	}
	switch m.kind {
	case markVersion:
	case markFilter:
		s.switchFilter(sub, m.filter, m.fresh, m.at)
	case markRedrive:
		for _, letter := range m.letters {
			again := *letter
			again.RedriveOf, again.Error = letter.Seq, ""
			s.enqueueNotice(sub, m.at.time, &again)
		}
	case markTrim:
		if engine := sub.engine(); engine != nil {
			engine.Trim(m.trimmed)
			s.account(sub.program)
		}
	case markCaughtUp:
		s.caughtUp(sub, m.at)
	}
}

// meetMarks takes a lagging feed through the marks at its position. It reports
// whether one of them changed the filter.
func (s *State) meetMarks(sub *sub) (switched bool) {
	for l := sub.lag; sub.lag != nil && len(l.marks) > 0 && l.marks[0].at.position == l.position; {
		if s.advance(sub, l.marks[0].at.time, nil); sub.lag == nil {
			break
		}
		m := l.marks[0]
		l.marks = l.marks[1:]
		s.meet(sub, m)
		switched = switched || m.kind == markFilter
	}
	return switched
}

// fallBehind takes a feed with a full queue off the live path.
func (s *State) fallBehind(sub *sub) {
	if sub.ended {
		return
	}
	s.unindex(sub)
	s.setLag(sub, &lag{position: s.head.position, version: sub.version, filter: sub.spec.Filter})
	s.reschedule(sub)
}

// rejoin is for a lagging feed that has seen every publication, or has ended.
func (s *State) rejoin(sub *sub) {
	marks := sub.lag.marks
	s.setLag(sub, nil)
	if !sub.ended {
		if pattern := s.parse(sub.spec.Filter.Text); pattern != nil {
			s.addToIndex(sub, pattern)
		}
	}
	for _, m := range marks {
		s.meet(sub, m)
	}
	s.advance(sub, s.now, nil)
	s.endIfOver(sub, s.here())
}

// setLag keeps the counts of lagging feeds right.
func (s *State) setLag(sub *sub, l *lag) {
	s.countLag(sub, -1)
	sub.lag = l
	s.countLag(sub, +1)
}

func (s *State) moveLag(sub *sub, position uint64) {
	if s.unsettled(sub) && position >= s.trimmed.position {
		s.belowTrim--
	}
	sub.lag.position = position
}

func (s *State) countLag(sub *sub, change int) {
	if sub.lag == nil {
		return
	}
	s.stats.Scanning += change
	s.countLagging(sub, change)
	if s.unsettled(sub) {
		s.belowTrim += change
	}
}

// askForScan queues a lagging feed for the Scanner once it has room. One below
// the trimmed point is wanted in any case, to count what it lost.
func (s *State) askForScan(sub *sub) {
	if l := sub.lag; l != nil && !l.scanning && (sub.queuedBytes <= s.allowance(sub)/2 || s.unsettled(sub)) {
		l.scanning = true
		s.wantScan = append(s.wantScan, sub)
		s.wakeups.Scan = true
	}
}
