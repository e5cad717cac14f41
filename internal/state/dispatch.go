package state

import (
	"slices"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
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
	// inbox's heap, where a job that is stuck would otherwise keep it first for good.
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

// A Share says how a pull is to keep out of other workers' way.
type Share struct {
	// Others counts the pulls that are waiting, for which work is to be left.
	Others int
	// Skip is how many free keys to pass over. Every node offers the oldest first, so
	// a pull that has lost them to another node does better to look elsewhere.
	Skip int
}

// leastShare is the smallest batch that a pull is cut down to for the sake of
// workers who are busy, and may not be back soon.
const leastShare = 16

// offerJobs adds a subscription's free jobs to an offer, up to limit, and leaves some for
// the others who are waiting. It reports whether any is left, and whether the offer
// must end here, as one of them is to come alone.
func (s *State) offerJobs(o *Offer, sub *sub, limit, maxBytes int, share Share) (more, closed bool) {
	d, others := s.dispatchOf(sub), share.Others
	workers := others + 1
	if t := sub.jobTable(); sub.webhook == nil {
		if workers += d.offers; t != nil {
			workers += t.claims
		}
	}
	enough := limit*workers + 1 + share.Skip
	if limit == 1 {
		enough = 2 + share.Skip
	} else if sub.keyed() {
		enough = MaxSettledAhead + 1
	}
	f := s.findFreeJobs(sub, enough)
	if len(f.picks) == 0 {
		return false, false
	}
	first := share.Skip % len(f.groups)
	if closed = f.groups[first].alone; closed && len(o.Runs) > 0 {
		return true, true
	}
	free, before := len(f.picks), len(o.Notifications)
	f.choose(first, min((free+others)/(others+1), max(leastShare, (free+workers-1)/workers)), limit)
	held, id := reservation{sub: sub, dispatch: d, firstRun: len(o.Runs)}, o.idMaker.of(sub)
	for _, p := range f.picks {
		g := &f.groups[p.group]
		if g.picks == 0 {
			continue
		}
		g.picks--
		if !o.extendsRun(sub, p) {
			if sub.webhook.Chained() && len(o.Runs) > 0 { // it settles one run
				break
			}
			o.startJobRun(sub, id, p)
		}
		if o.addJob(sub, p); o.bytes >= maxBytes {
			break
		}
	}
	d.position = o.Notifications[before].Position
	o.hold(held)
	return len(o.Notifications)-before < free, closed
}

// offerDoomedJobs adds the jobs that are to be dead letters, each in a run of its own.
func (s *State) offerDoomedJobs(o *Offer, sub *sub, maxBytes int) {
	t := sub.jobTable()
	if t == nil || len(t.doomed) == 0 || !s.deliverable(sub, sub.acked) {
		return
	}
	held := reservation{sub: sub, dispatch: s.dispatchOf(sub), firstRun: len(o.Runs)}
	if held.dispatch.burying {
		return
	}
	last := min(sub.seq, sub.acked+uint64(len(t.jobs)))
	for seq := sub.acked + 1; seq <= last && o.bytes < maxBytes; seq++ {
		if !t.isDoomed(seq) {
			continue
		}
		p := pick{first: seq, key: freeKey}
		for seq < last && t.isDoomed(seq+1) && sub.continuesGap(seq+1) {
			seq++
		}
		p.last = seq
		o.startJobRun(sub, o.idMaker.of(sub), p)
		o.addJob(sub, p)
	}
	if len(o.Runs) > held.firstRun {
		held.burying, held.dispatch.burying = true, true
		o.reservations = append(o.reservations, held)
	}
}

// A reservation is the runs that an offer has of one subscription's jobs.
type reservation struct {
	sub              *sub
	dispatch         *dispatch
	firstRun, endRun int
	burying          bool
}

// hold reserves the runs from r.firstRun on.
func (o *Offer) hold(r reservation) {
	r.endRun = len(o.Runs)
	for _, run := range o.Runs[r.firstRun:] {
		r.dispatch.reserve(run.First, run.Last, true)
	}
	r.dispatch.offers++
	o.reservations = append(o.reservations, r)
}

func (s *State) withdrawJobs(o *Offer) {
	for _, r := range o.reservations {
		if r.burying {
			r.dispatch.burying = false
		} else {
			r.dispatch.offers--
			for _, run := range o.Runs[r.firstRun:r.endRun] {
				r.dispatch.reserve(run.First, run.Last, false)
			}
		}
		if !r.sub.deleted {
			s.markReady(r.sub)
		}
	}
	clear(o.reservations)
	o.reservations = o.reservations[:0]
}

func (o *Offer) extendsRun(sub *sub, p pick) bool {
	if len(o.Runs) == 0 || p.first < p.last {
		return false
	}
	r := &o.Runs[len(o.Runs)-1]
	return r.Number == sub.number && r.Key == p.key && r.Last+1 == p.first
}

func (o *Offer) startJobRun(sub *sub, id string, p pick) {
	o.subs, o.ids = append(o.subs, sub), append(o.ids, id)
	o.Runs = append(o.Runs, entry.Run{Number: sub.number, Epoch: sub.epoch, First: p.first, Key: p.key})
}

// addJob adds a notification to the last run.
func (o *Offer) addJob(sub *sub, p pick) {
	n := o.next(sub)
	o.bytes += sub.describe(n, p.first-1, &o.spare)
	if sub.isGap(p.first) {
		gap := sub.gapOf(p.first, p.last)
		gap.Subscription, gap.Attempt = n.Subscription, n.Attempt
		if sub.notes != nil {
			gap.Labels = string(sub.notes.LabelsOf(gap.Version))
		}
		*n = gap
	}
	o.endRunWith(len(o.Runs)-1, n)
}

// gapOf returns the notice for some jobs that are all in the hole, or all skipped.
func (sub *sub) gapOf(first, last uint64) notification.Notification {
	var h hole
	if sub.inHole(first - 1) {
		h = *sub.hole
	} else {
		h.time = sub.delivery.table.skippedAt
		for seq := first; seq <= last; seq++ {
			h.cover(sub.itemAt(seq))
		}
	}
	h.through, h.skipped = last, h.skipped || sub.isSkipped(first)
	return h.gap(first)
}
