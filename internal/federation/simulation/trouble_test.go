package simulation

import (
	"slices"

	"github.com/tidings/tidings/internal/federation"
)

// outage is as often shorter than the time after which a link is marked as it is longer.
func (w *world) outage() int64 { return w.upTo(pick(w, second, 6*second, 25*second)) }

func (w *world) cutOne() {
	k := pick(w, w.links...)
	w.note("cut", k)
	w.cut(k, w.outage())
}

func (w *world) stallOne() {
	k := pick(w, w.links...)
	w.note("stall", k)
	k.stalledUntil = w.now + w.outage()
	if w.chance(10) {
		w.note("backlog") // of more than a window
		s, c := pick(w, k.from, k.to), w.randomContent()
		for range 24 {
			s.publish(c, 200<<10)
		}
	}
}

// stop takes a site down for a time, unless it is down.
func (w *world) stop(s *site, what string) (strays []federation.Entry, ok bool) {
	if s.down {
		return nil, false
	}
	w.note(what, s)
	strays = s.crash()
	w.after(w.outage()/2, s.start)
	return strays, true
}

// crashOne prefers a site that is writing. As in a failover, its entries may reach the journal after the next leader's.
func (w *world) crashOne() {
	s := pick(w, w.sites...)
	for i := 0; i < 20 && len(s.writes) == 0; i++ {
		w.run(w.latency)
	}
	if strays, ok := w.stop(s, "crash"); ok && len(strays) > 0 && w.chance(60) {
		s.strays = strays
	}
}

func (w *world) churn() {
	s := pick(w, w.sites...)
	for i := 0; i < 12 && len(s.subs) > 0; i++ {
		w.change(pick(w, s.subs...))
		w.run(w.upTo(w.latency + w.jitter))
	}
}

func (w *world) trimOne() {
	s := pick(w, w.sites...)
	s.journal(write{apply: func() {
		if through := s.head() - min(s.head(), uint64(w.upTo(3))); through > s.trimmed {
			w.note("retention", s, through)
			s.trimmed, w.model.of(s).trimmed = through, w.now
		}
	}})
}

func (w *world) restoreOne() {
	s := pick(w, w.sites...)
	if len(s.backups) == 0 {
		return
	}
	if _, ok := w.stop(s, "restore"); ok {
		w.restore(s, pick(w, s.backups...))
	}
}

func (w *world) restore(s *site, backup stored) {
	s.stored = backup.copyFor(s)
	s.ledger.Restore(w.newID(), s.head())
	s.takeSnapshot()
	w.model.of(s).restored = w.now
	w.model.rewound(s)
}

// emptyOne gives a site a new journal. Its admin then makes again the links that it dialled.
func (w *world) emptyOne() {
	s := pick(w, w.sites...)
	if s.down || w.chance(50) {
		return
	}
	w.note("emptying", s)
	links := s.ledger.Links()
	s.crash()
	s.format()
	s.start()
	w.model.of(s).emptied = w.now
	w.model.rewound(s)
	for _, own := range links {
		if old := w.byID[own.ID]; own.Dials {
			w.put(&link{from: s, to: old.to, direction: old.direction, send: old.send, always: old.always, token: old.token})
		}
	}
}

func (w *world) rearrange() {
	live := slices.DeleteFunc(slices.Clone(w.links), func(k *link) bool { return stateAt(k.from, k) == federation.Ended })
	switch n := w.rand.IntN(10); {
	case len(live) > 0 && (n < 4 || len(live) > len(w.sites)+1):
		k := pick(w, live...)
		s := pick(w, k.from, k.to)
		if own := s.ledger.Link(k.id); own != nil {
			w.note("deletion", k, s)
			s.propose(&federation.Delete{Name: own.Name}, nil)
		}
	case n < 6 && len(w.sites) < 8:
		// A newcomer, often with a name that is taken, makes two links that cannot both stay.
		a, b := pick(w, w.sites...), pick(w, w.sites...)
		s := w.addSite(pick(w, pick(w, w.sites...).name, "new"))
		s.subscribe(nil, w.randomFilter())
		w.note("links made at once", s, a, b)
		w.linkUp(s, a)
		w.linkUp(s, b)
	default:
		for range 1 + w.rand.IntN(3) {
			if a, b := pick(w, w.sites...), pick(w, w.sites...); a != b {
				w.linkUp(a, b)
			}
		}
	}
}
