package state

import (
	"github.com/tidings/tidings/internal/entry"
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

func (h *hole) cover(it item) {
	first := it.position
	if it.notice != nil && it.notice.FirstPosition != 0 {
		first = it.notice.FirstPosition
	}
	if h.firstPosition == 0 || first < h.firstPosition {
		h.firstPosition = first
	}
	h.lastPosition, h.version = max(h.lastPosition, it.position), it.version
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
	h := &sub.troubled().hole
	if h.through == 0 {
		s.stats.Gaps++
	}
	h.through, h.time = max(h.through, through), max(h.time, logTime)
	return h
}

// lose puts a notification that retention took into the hole.
func (s *State) lose(sub *sub, seq uint64, it item) {
	h := s.widenHole(sub, seq, s.trimmed.time)
	h.trimmed = true
	h.cover(it)
}

// expired reports whether a notification is as old as the trimmed point.
func (s *State) expired(it item) bool {
	if it.notice == nil {
		return it.position <= s.trimmed.position
	}
	return it.notice.queued <= s.trimmed.time
}

// unsettled reports whether a feed has yet to count what a trim cost it.
func (s *State) unsettled(sub *sub) bool {
	return sub.lag != nil && sub.lag.position < s.trimmed.position
}

// Trimmed returns the last position that retention took, and whether every
// feed has passed it, so that nothing will read up to there again.
func (s *State) Trimmed() (position uint64, settled bool) {
	return s.trimmed.position, s.belowTrim == 0
}

func (s *State) trim(e *entry.Trim) {
	if e.Position <= s.trimmed.position || e.Position > s.head.position {
		return
	}
	s.trimmed, s.belowTrim = point{e.Position, e.Time}, 0
	s.requests.Trim(e.Time, s.now)
	for _, sub := range s.slots {
		if sub == nil || len(sub.queue) == 0 && sub.lag == nil && sub.engine() == nil {
			continue
		}
		s.preserve(sub)
		if s.unsettled(sub) {
			s.belowTrim++
		}
		for len(sub.queue) > 0 && s.expired(sub.queue[0]) {
			s.lose(sub, sub.seq+1-uint64(len(sub.queue)), sub.queue[0])
			s.dequeue(sub, 1)
		}
		if sub.engine() != nil || sub.lag != nil && len(sub.lag.marks) > 0 {
			s.addMark(sub, mark{kind: markTrim, trimmed: e.Position})
		}
		s.refresh(sub)
	}
}
