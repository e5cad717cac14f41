package simulation

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/federation"
)

// A debt is a publication that a site must get.
type debt struct {
	*published
	route
	to *site
	// sub is nil for what a link always sends. version is the index of that in force at the time.
	sub     *subscription
	version int
	// kind names the promise.
	kind string
}

func (d *debt) String() string {
	return fmt.Sprintf("%v, owed to %v (%s) by way of %v", d.published, d.to, d.kind, d.sites)
}

// incur finds all who are promised a publication that has just been accepted.
func (m *model) incur(p *published) {
	for _, r := range m.routes(p.site, nil)[1:] {
		if !r.permits(p.content) {
			continue
		}
		if len(r.links) == 1 && r.links[0].insistsOn(p.site, p.content) {
			m.debts = append(m.debts, &debt{published: p, route: r, to: r.end(), kind: "always"})
		}
		for _, sub := range r.end().subs {
			if kind := m.promise(sub, r, p.content); kind != "" {
				m.debts = append(m.debts, &debt{p, r, r.end(), sub, len(sub.versions) - 1, kind})
			}
		}
	}
}

// promise names the promise, if any, by which a subscription must get a content from the start of a route.
func (m *model) promise(sub *subscription, r route, c content) string {
	if v := sub.current(); len(r.links) == 1 && v.selects(c) {
		if k := r.links[0]; !v.propagated && m.w.now < k.cutUntil {
			return "new to a neighbour that is cut off"
		}
		return "neighbour"
	}
	for _, v := range slices.Backward(sub.versions) {
		switch {
		case !v.selects(c):
			return ""
		case !v.propagated || v.asOf < r.formed():
		case v == sub.current():
			return "propagated"
		default:
			return "continuity"
		}
	}
	return ""
}

// lapsed reports whether the subscription has, at some time since, not wanted it.
func (d *debt) lapsed() bool {
	return d.sub != nil && (!slices.Contains(d.to.subs, d.sub) ||
		slices.ContainsFunc(d.sub.versions[d.version:], func(v *version) bool { return !v.selects(d.content) }))
}

// excusedSince returns the earliest time at which a gap can stand for the debt, or 0 if nothing
// has happened on its way that could lose it.
func (m *model) excusedSince(d *debt, calm int64) (since int64) {
	accepted := d.source.Time
	if d.formed() > accepted {
		since = accepted
	}
	for i, s := range d.sites[:len(d.links)] {
		r := m.of(s)
		if i > 0 && r.restored > calm {
			return min(accepted, calm) // it may have asked by an old interest, since before the publication
		}
		if max(r.trimmed, r.restored) > accepted {
			since = accepted
		}
	}
	return since
}

// review drops the debts that are paid or have lapsed, and checks that a site which is kept
// waiting has been told that the origin is unheard.
func (m *model) review(calm int64) {
	m.debts = slices.DeleteFunc(m.debts, func(d *debt) bool {
		if m.of(d.to).has[d.published] {
			m.w.seen["paid: "+d.kind]++
			return true
		}
		return d.lapsed()
	})
	for _, d := range m.debts {
		// A site that starts gives its links the whole time again, and so does a heartbeat, however old.
		waitingSince := d.source.Time
		for i, s := range d.sites[1:] {
			waitingSince = max(waitingSince, s.startedAt, d.links[i].releasedAt)
		}
		switch {
		case d.to.down || m.excusedSince(d, calm) != 0:
		case m.w.now-waitingSince < int64(len(d.links))*(federation.UnheardAfter+2*second):
		case m.of(d.to).unheardUntil[d.site.name] < d.source.Time:
			m.w.failf("%v is late, and its site was not listed as unheard", d)
		default:
			m.w.seen[fmt.Sprint("late and unheard, links: ", min(len(d.links), 2))]++
		}
	}
}

// unpaid complains of a debt for which there is neither the publication nor a rightful gap.
func (m *model) unpaid(calm int64) error {
	m.review(calm)
	for _, d := range m.debts {
		since := m.excusedSince(d, calm)
		if since == 0 {
			return fmt.Errorf("%v has not arrived", d)
		}
		now := m.routes(d.site, nil)
		i := slices.IndexFunc(now, func(r route) bool { return r.end() == d.to })
		if i < 0 || !now[i].permits(d.content) {
			continue // there is no path any more
		}
		onTheWay := slices.Concat(d.sites, now[i].sites)
		if !slices.ContainsFunc(m.of(d.to).gaps, func(g gap) bool {
			return g.at > since && slices.ContainsFunc(onTheWay, func(s *site) bool { return s.name == g.Site })
		}) {
			return fmt.Errorf("%v is lost, with no gap", d)
		}
	}
	return nil
}
