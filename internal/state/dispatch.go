package state

import (
	"slices"
)

// A dispatch is what this node knows of a work queue beyond its ledger: which jobs
// share a key, and which are in its offers. It can be dropped and learned again.
type dispatch struct {
	// slots[0] is that of the seq after+1. With order_by they reach as far as keys are known.
	after uint64
	slots []slot
	lines map[uint64]*line
	// pass counts the searches for free jobs, and offers those that are out.
	pass   uint64
	offers int
	// position is where the latest offer began. It stands for the subscription in its
	// inbox's ready queue, where a job that is stuck would otherwise keep it first for good.
	position uint64
	// unkeyed: it is in its inbox's list of those with keys to learn.
	unkeyed bool
	// burying: an offer of its dead letters is out.
	burying bool
}

type slot struct {
	line     *line // nil without order_by, and for what was no match any more when keys were read
	reserved bool
}

// slotBytes is a slot's memory if it has a line to itself.
const slotBytes = 80

// A line is the jobs of one key.
type line struct {
	key   uint64
	slots int
	// In the search numbered pass, its next job would join that group, or is blocked.
	pass  uint64
	group int
}

const blocked = -1

func (d *dispatch) end() uint64 { return d.after + uint64(len(d.slots)) }

func (d *dispatch) reserve(first, last uint64, reserved bool) {
	for seq := max(first, d.after+1); seq <= min(last, d.end()); seq++ {
		d.slots[seq-d.after-1].reserved = reserved
	}
}

// keyed reports whether order is kept by a key that has to be read from each match.
func (p *profile) keyed() bool { return p.workQueue && !p.policy.Unordered }

// horizon returns the last seq that this node could hand out.
func (sub *sub) horizon() uint64 { return min(sub.seq, sub.acked+1+MaxSettledAhead) }

// dispatchOf returns a subscription's dispatch, less what has been acknowledged.
func (s *State) dispatchOf(sub *sub) *dispatch {
	d := s.dispatches[sub]
	if d == nil {
		d = &dispatch{after: sub.acked}
		s.dispatches[sub] = d
	}
	passed := int(min(sub.acked, d.end()) - d.after)
	for _, slot := range d.slots[:passed] {
		if l := slot.line; l != nil {
			if l.slots--; l.slots == 0 {
				delete(d.lines, l.key)
			}
		}
	}
	d.after, d.slots = sub.acked, d.slots[passed:]
	s.queueOverheadBytes -= passed * slotBytes
	return d
}

func (s *State) dropDispatch(sub *sub) {
	if d := s.dispatches[sub]; d != nil {
		s.queueOverheadBytes -= len(d.slots) * slotBytes
		delete(s.dispatches, sub)
	}
}

// addSlot gives the next seq a slot, in the line of a key unless that is 0.
func (s *State) addSlot(d *dispatch, key uint64) {
	l := d.lines[key]
	if l == nil && key != 0 {
		if d.lines == nil {
			d.lines = map[uint64]*line{}
		}
		l = &line{key: key}
		d.lines[key] = l
	}
	if l != nil {
		l.slots++
	}
	d.slots = append(d.slots, slot{line: l})
	s.queueOverheadBytes += slotBytes
}

// markJobsReady is markReady for a subscription that uses jobs. Whether any is free
// takes a search, so that is left to whoever comes for them.
func (s *State) markJobsReady(sub *sub) {
	if len(sub.items) == 0 && sub.hole == nil {
		s.dropDispatch(sub)
		return
	}
	d := s.dispatchOf(sub)
	if !s.deliverable(sub, sub.acked) {
		return
	}
	if t := sub.jobTable(); t != nil && len(t.doomed) > 0 {
		s.exhausted, s.wakeups.Exhausted = append(s.exhausted, sub), true
	}
	if !sub.mayHandOutJobs() {
		return
	}
	box := sub.inbox
	if sub.keyed() && !d.unkeyed && d.end() < sub.horizon() {
		if len(box.unkeyed) > 2*box.members+64 { // nobody has come to look
			box.unkeyed = slices.DeleteFunc(box.unkeyed, func(u unkeyed) bool { return s.dispatches[u.sub] != u.dispatch })
		}
		d.unkeyed, box.unkeyed = true, append(box.unkeyed, unkeyed{sub, d})
		s.wakeInbox(box)
	}
	if !sub.listed {
		s.list(sub, max(d.position, sub.positionAfter(sub.acked)))
	}
}
