package state

import (
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
)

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
	free, before := len(f.picks), len(o.Briefs)
	f.choose(first, min((free+others)/(others+1), max(leastShare, (free+workers-1)/workers)), limit)
	held := reservation{sub: sub, dispatch: d, firstRun: len(o.Runs)}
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
			o.startJobRun(sub, p)
		}
		if o.addJob(sub, p); o.bytes >= maxBytes {
			break
		}
	}
	d.position = o.Briefs[before].Position
	o.hold(held)
	return len(o.Briefs)-before < free, closed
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
		o.startJobRun(sub, p)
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

func (o *Offer) startJobRun(sub *sub, p pick) {
	o.subs = append(o.subs, sub)
	o.Runs = append(o.Runs, entry.Run{Number: sub.number, Epoch: sub.epoch, First: p.first, Key: p.key})
}

// addJob adds a notification to the last run.
func (o *Offer) addJob(sub *sub, p pick) {
	b := o.next()
	o.bytes += sub.describe(b, p.first-1)
	if sub.isGap(p.first) {
		setRest(b, new(sub.gapOf(p.first, p.last)))
		b.Seq = b.Rest.Seq
		sub.label(b)
	}
	o.endRunWith(len(o.Runs)-1, b)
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
