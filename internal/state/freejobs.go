package state

import (
	"github.com/tidings/tidings/internal/notification"
)

// A pick is a notification that is free to be handed out: one seq, or several for a gap.
type pick struct {
	first, last, key uint64
	group            int
}

// A group is the picks of one key, which can go only to one worker, from the first on.
type group struct {
	picks int
	alone bool
}

// A search finds a subscription's free jobs, in order of seq.
type search struct {
	picks  []pick
	groups []group
	// only is the one line of an ordered subscription.
	only line
}

// findFreeJobs stops once it has found enough. The result lasts until the next call.
func (s *State) findFreeJobs(sub *sub, enough int) *search {
	f := &s.scratch.search
	*f = search{picks: f.picks[:0], groups: f.groups[:0], only: line{key: sharedKey}}
	if !sub.mayHandOutJobs() || !s.deliverable(sub, sub.acked) {
		return f
	}
	d, keyed := s.dispatchOf(sub), sub.keyed()
	for !keyed && d.end() < sub.horizon() {
		s.addSlot(d, 0)
	}
	d.pass++
	barred := false // by a gap that may stand for any key
	for seq, last := sub.acked+1, min(d.end(), sub.horizon()); seq <= last; seq++ {
		j := sub.jobAt(seq)
		if j != nil && j.done() {
			continue
		}
		slot, lost := &d.slots[seq-d.after-1], sub.inHole(seq-1)
		if barred && !lost {
			break
		}
		l, key := slot.line, uint64(freeKey)
		switch {
		case !sub.workQueue:
			l = &f.only
		case !keyed:
		case j != nil && j.claim != nil && j.key != lostKey:
			l = d.lines[j.key]
		case j != nil && j.is(jobSkipped):
			l = nil
		case lost:
			l, key, barred = nil, lostKey, true
		}
		if slot.reserved || !sub.jobIsFree(seq, j) || sub.endMustWait(seq) {
			if l != nil {
				l.pass, l.group = d.pass, blocked
			}
		} else if !f.widenGap(sub, seq) {
			if len(f.picks) >= enough {
				break
			}
			f.add(seq, key, l, d.pass, j != nil && j.is(jobAlone))
		}
	}
	return f
}

// endMustWait holds an end back until all before it is settled, since workers stop on it.
func (sub *sub) endMustWait(seq uint64) bool {
	if !sub.workQueue || seq == sub.acked+1 || sub.isGap(seq) {
		return false
	}
	n := sub.itemAt(seq).Notice
	return n != nil && n.Kind == notification.End
}

// isGap reports whether retention or a change of consumer has taken a job's match.
func (sub *sub) isGap(seq uint64) bool { return sub.inHole(seq-1) || sub.isSkipped(seq) }

func (sub *sub) isSkipped(seq uint64) bool {
	j := sub.jobAt(seq)
	return j != nil && j.is(jobSkipped)
}

// continuesGap reports whether a seq can share a notice with the one before.
func (sub *sub) continuesGap(seq uint64) bool {
	return sub.isGap(seq) && sub.inHole(seq-1) == sub.inHole(seq-2) && sub.isSkipped(seq) == sub.isSkipped(seq-1)
}

func (f *search) widenGap(sub *sub, seq uint64) bool {
	if n := len(f.picks); n > 0 && f.picks[n-1].last == seq-1 && sub.continuesGap(seq) {
		f.picks[n-1].last = seq
		return true
	}
	return false
}

// add picks a free job, unless its line, which may be nil, is blocked.
func (f *search) add(seq, key uint64, l *line, pass uint64, alone bool) {
	at := len(f.groups)
	if l != nil {
		if l.pass == pass {
			at = l.group
		}
		l.pass, l.group, key = pass, at, l.key
		if alone {
			l.group = blocked
		}
	}
	switch {
	case at == len(f.groups):
		f.groups = append(f.groups, group{alone: alone})
	case at == blocked || alone:
		return
	}
	f.groups[at].picks++
	f.picks = append(f.picks, pick{seq, seq, key, at})
}

// choose keeps whole groups, from the first on, until it has share picks, and never more
// than limit. A batch so takes as few keys as it can from other workers.
func (f *search) choose(first, share, limit int) {
	if f.groups[first].alone {
		share = 1
	}
	chosen := 0
	for i := range f.groups {
		g := &f.groups[(first+i)%len(f.groups)]
		if chosen >= share || g.alone && i > 0 {
			g.picks = 0
		}
		g.picks = min(g.picks, limit-chosen)
		chosen += g.picks
	}
}
