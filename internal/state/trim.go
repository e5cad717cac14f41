package state

import (
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/notification"
)

// A hole is the unacknowledged notifications, up to a seq, for which the
// consumer gets one gap notice. They keep their numbers, so neither retention
// nor a handover renumbers what follows.
type hole struct {
	through                     uint64
	firstPosition, lastPosition uint64
	version                     uint32
	time                        int64
	// trimmed: retention took some. skipped: an at-most-once handover did.
	trimmed, skipped bool
}

func (h *hole) cover(it feed.Item) {
	first := it.Position
	if it.Notice != nil && it.Notice.FirstPosition != 0 {
		first = it.Notice.FirstPosition
	}
	if h.firstPosition == 0 || first < h.firstPosition {
		h.firstPosition = first
	}
	h.lastPosition, h.version = max(h.lastPosition, it.Position), it.Version
}

func (h *hole) gap(firstSeq uint64) notification.Notification {
	const (
		trimmed = "trimmed by retention before delivery"
		skipped = "in doubt at the previous consumer when it was changed at most once"
	)
	reason := trimmed
	if h.skipped && h.trimmed {
		reason = skipped + ", or " + trimmed
	} else if h.skipped {
		reason = skipped
	}
	return notification.Notification{
		Kind: notification.Gap, Reason: reason, FirstSeq: firstSeq, Seq: h.through, Version: h.version,
		Position: h.lastPosition, Time: h.time, FirstPosition: h.firstPosition, LastPosition: h.lastPosition,
	}
}

// widenHole makes the hole reach a seq.
func (s *State) widenHole(sub *sub, through uint64, logTime int64) *hole {
	if sub.hole == nil {
		sub.active().hole = &hole{}
		s.stats.Gaps++
	}
	h := sub.hole
	h.through, h.time = max(h.through, through), max(h.time, logTime)
	return h
}

// lose puts a notification that retention took into the hole.
func (s *State) lose(sub *sub, seq uint64, it feed.Item) {
	h := s.widenHole(sub, seq, s.trimmed.Time)
	h.trimmed = true
	h.cover(it)
}

// expired reports whether a notification is as old as the trimmed point.
func (s *State) expired(it feed.Item) bool {
	if it.Notice == nil {
		return it.Position <= s.trimmed.Position
	}
	return it.Notice.Queued <= s.trimmed.Time
}

// behindTrim reports whether a feed has yet to count what a trim cost it.
func (s *State) behindTrim(sub *sub) bool {
	return sub.lag != nil && sub.lag.position < s.trimmed.Position
}

// mayLoseMore reports whether a pattern with nothing queued is still working through the last
// publication that retention took. That needs no history, so it does not hold the trim up.
func (s *State) mayLoseMore(sub *sub) bool {
	l := sub.lag
	return l != nil && len(sub.items) == 0 && l.position == s.trimmed.Position && l.unfinished <= s.trimmed.Time
}

// Trimmed returns the last position that retention took, and whether every
// feed has passed it, so that nothing will read up to there again.
func (s *State) Trimmed() (position uint64, settled bool) {
	return s.trimmed.Position, s.belowTrim == 0
}

// TrimmedTime returns the log time of the last publication that retention took.
func (s *State) TrimmedTime() int64 { return s.trimmed.Time }

func (s *State) trim(e *entry.Trim) {
	if e.Position <= s.trimmed.Position || e.Position > s.head.Position {
		return
	}
	s.trimmed, s.belowTrim = feed.Point{Position: e.Position, Time: e.Time}, 0
	s.requests.Trim(e.Time, s.now)
	s.setSilences(s.links.silences.Trim(e.Time))
	for _, sub := range s.slots {
		if sub == nil || len(sub.items) == 0 && sub.lag == nil && !sub.mayHold() {
			continue
		}
		s.snapshotBeforeWrite(sub)
		if s.behindTrim(sub) {
			s.belowTrim++
		}
		lost := 0
		for ; lost < len(sub.items) && s.expired(sub.items[lost]); lost++ {
			s.lose(sub, sub.seq+1-uint64(len(sub.items)-lost), sub.items[lost])
		}
		if s.dequeue(sub, lost); sub.mayHold() {
			s.addMark(sub, feed.Mark{Kind: feed.MarkTrim, Trimmed: e.Position}, sub.settings())
		}
		s.refresh(sub)
	}
}

// mayHold reports whether a feed may hold publications by the time it gets here.
func (sub *sub) mayHold() bool {
	return sub.feed != nil && sub.feed.correlates || sub.lag != nil && len(sub.lag.marks) > 0
}
