package federation

import (
	"slices"
	"strings"
)

// A knownSite is one from which publications could come, now or earlier.
type knownSite struct {
	Site
	// marks has the highest position had from each of its latest incarnations, oldest first.
	marks []mark
}

type mark struct{ incarnation, position uint64 }

func (l *Ledger) findKnown(name string) (int, bool) {
	return slices.BinarySearchFunc(l.known, name, func(s knownSite, name string) int { return strings.Compare(s.Name, name) })
}

// highest returns the highest position had from an origin, or 0.
func (l *Ledger) highest(site string, incarnation uint64) uint64 {
	if i, found := l.findKnown(site); found {
		for _, m := range l.known[i].marks {
			if m.incarnation == incarnation {
				return m.position
			}
		}
	}
	return 0
}

// setHighest needs known to be unshared.
func (l *Ledger) setHighest(site string, to mark) {
	i, found := l.findKnown(site)
	if !found {
		l.known = slices.Insert(l.known, i, knownSite{Site: Site{Name: site}})
	}
	others := slices.DeleteFunc(slices.Clone(l.known[i].marks), func(m mark) bool { return m.incarnation == to.incarnation })
	l.known[i].marks = appendBounded(others, to, maxMarks)
}

// welcome notes the sites that can newly send by an admitted link. One that is known has come by
// another path, or was away, so some of its publications may never arrive.
func (a *applying) welcome(k *Link, before []Member) {
	if !k.Direction.Receives() {
		return
	}
	speaks := func(m *Member) bool { return m != nil && m.Claim == 0 && !m.Mute }
	var arrived []Site
	pairUp(before, k.Behind, func(old, now *Member) {
		if speaks(now) && (!speaks(old) || old.ID != now.ID) {
			arrived = append(arrived, now.Site)
		}
	})
	if len(arrived) == 0 {
		return
	}
	a.known = slices.Clone(a.known)
	for _, site := range arrived {
		i, found := a.findKnown(site.Name)
		if !found {
			a.known = slices.Insert(a.known, i, knownSite{Site: site})
			continue
		}
		loss := Loss{site.Name, NewPath}
		if was := a.known[i].ID; was != site.ID && was != 0 {
			loss.Cause = Emptied
		}
		a.known[i].ID = site.ID
		if len(a.effects.Gaps) < maxBatchLosses || site == k.Peer {
			a.lose(k, loss)
		}
	}
	a.forgetSites()
}

// forgetSites keeps known within its bound, at the cost of sites that have left. It needs known to be unshared.
func (l *Ledger) forgetSites() {
	excess := len(l.known) - maxKnown
	if excess <= 0 {
		return
	}
	present := l.Side(0)
	l.known = slices.DeleteFunc(l.known, func(s knownSite) bool {
		if _, found := memberNamed(present, s.Name); found {
			return false
		}
		excess--
		return excess >= 0
	})
}
