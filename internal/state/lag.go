package state

import (
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/level"
)

// A lag is where a feed stands that is off the live path. A scan knows a feed by
// its lag, so giving it a new one takes it out of any scan.
type lag struct {
	// position is the last publication that it has seen, and settings those in force there.
	position uint64
	settings feed.Settings
	// marks holds what has happened to the subscription since, in order.
	marks []feed.Mark
	// unfinished is the feed's Unfinished there, which cannot be asked while it is lent.
	unfinished int64

	// scanning: a lane has it, or is about to. lent: a step is running it, and
	// nothing else may touch the feed.
	scanning, lent bool
	// overflowed: it stopped for want of room, and waits for a reader even once it
	// has some. Otherwise it would spend its time counting what retention takes.
	overflowed bool
}

// fallBehind takes a feed that has seen a position off the live path.
func (s *State) fallBehind(sub *sub, position uint64) {
	if sub.feed == nil {
		sub.giveFeed(sub.settings())
	} else if !sub.ended {
		s.forgetPositionEnd(sub)
	}
	s.suspend(sub.feed.handles)
	sub.feed.Position = position
	s.setLag(sub, &lag{position: position, settings: sub.feed.Settings})
	s.reschedule(sub)
}

// stopped arranges for a lagging feed that no lane has to go on when it can.
func (s *State) stopped(sub *sub, why feed.Stop) {
	switch why {
	case feed.NeedsAllowance:
		s.askForAllowance(sub)
	case feed.NeedsMemory:
		s.wantMemory[sub], s.wakeups.Allow = struct{}{}, true
	default:
		sub.lag.overflowed = why == feed.OutOfRoom
		s.askForScan(sub)
	}
}

// setLag keeps the counts of lagging feeds right.
func (s *State) setLag(sub *sub, l *lag) {
	s.countLag(sub, -1)
	sub.active().lag = l
	if s.countLag(sub, +1); l != nil {
		s.noteUnfinished(sub)
	}
}

func (s *State) noteUnfinished(sub *sub) {
	sub.lag.unfinished = sub.feed.Unfinished(feed.AllowanceBefore(sub.lag.marks, s.allowanceOf(sub)))
}

func (s *State) moveLag(sub *sub, position uint64) {
	if s.behindTrim(sub) && position >= s.trimmed.Position {
		s.belowTrim--
	}
	sub.lag.position = position
	s.noteUnfinished(sub)
}

func (s *State) countLag(sub *sub, change int) {
	if s.countLagging(sub, change); sub.lag == nil {
		return
	}
	s.stats.Scanning += change
	if s.behindTrim(sub) {
		s.belowTrim += change
	}
}

// askForScan queues a lagging feed for its lane, or parks it if it should wait.
func (s *State) askForScan(sub *sub) {
	l := sub.lag
	if l == nil || l.scanning {
		return
	}
	// Where no entry can cut it, it must count its losses before history can go.
	holdsUpTrim := s.level < level.Isolation && sub.watch == nil && s.behindTrim(sub)
	if l.overflowed && !s.isRead(sub) && !holdsUpTrim {
		s.park(sub)
		return
	}
	// Going on only with half its room free spares it many short scans. Behind the
	// trim it cannot wait for room, as nothing is handed out from there.
	if room := s.roomFor(sub); !s.behindTrim(sub) && (room <= 0 || room < sub.queuedBytes) {
		if s.park(sub); len(sub.items) == 0 {
			s.wantMemory[sub] = struct{}{}
		}
		return
	}
	lane := s.laneOf(sub)
	l.scanning, l.overflowed = true, false
	lane.waiting, s.wakeups.Scan = append(lane.waiting, loan{sub, l, sub.feed}), true
}
