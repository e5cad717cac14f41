package federation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Member is a site, as it is seen from elsewhere in the tree.
type Member struct {
	Site
	// Claim is the highest rank among the pending links on the way to it, or 0 if all are admitted.
	Claim uint64
	// Mute says that a link on the way carries nothing from it, and Unheard that one is so marked.
	Mute, Unheard bool
}

// SiteChanges turn one list of members into another. Both parts are in order of name.
type SiteChanges struct {
	Put  []Member
	Drop []string
}

func (c SiteChanges) empty() bool { return len(c.Put)+len(c.Drop) == 0 }

func memberNamed(members []Member, name string) (Member, bool) {
	i, found := slices.BinarySearchFunc(members, name, func(m Member, name string) int { return strings.Compare(m.Name, name) })
	if !found {
		return Member{}, false
	}
	return members[i], true
}

// hasAdmitted reports whether a site is among members, by admitted links alone.
func hasAdmitted(members []Member, name string) bool {
	m, found := memberNamed(members, name)
	return found && m.Claim == 0
}

// pairUp visits the names of two lists in order. A list that lacks the name gives nil.
func pairUp(a, b []Member, visit func(a, b *Member)) {
	for len(a)+len(b) > 0 {
		switch {
		case len(a) > 0 && len(b) > 0 && a[0].Name == b[0].Name:
			visit(&a[0], &b[0])
			a, b = a[1:], b[1:]
		case len(b) == 0 || len(a) > 0 && a[0].Name < b[0].Name:
			visit(&a[0], nil)
			a = a[1:]
		default:
			visit(nil, &b[0])
			b = b[1:]
		}
	}
}

func changesBetween(from, to []Member) (c SiteChanges) {
	pairUp(from, to, func(old, now *Member) {
		if now == nil {
			c.Drop = append(c.Drop, old.Name)
		} else if old == nil || *old != *now {
			c.Put = append(c.Put, *now)
		}
	})
	return c
}

func (c SiteChanges) applyTo(members []Member) []Member {
	if c.empty() {
		return members
	}
	changed := make([]Member, 0, len(members)+len(c.Put))
	pairUp(members, c.Put, func(old, put *Member) {
		if put != nil {
			changed = append(changed, *put)
		} else if _, dropped := slices.BinarySearch(c.Drop, old.Name); !dropped {
			changed = append(changed, *old)
		}
	})
	return changed
}

// Side returns this site and those behind its links other than one, in order of name. Of two with
// one name it keeps that with the lower claim.
func (l *Ledger) Side(except uint64) []Member {
	lists := [][]Member{{{Site: l.site}}}
	for _, k := range l.links {
		if k.ID != except && k.inTree() {
			lists = append(lists, k.SeenFromHere())
		}
	}
	// Merging in turns keeps a hub's cost near the number of sites, whatever its number of links.
	for ; len(lists) > 1; lists = lists[2:] {
		merged := make([]Member, 0, len(lists[0])+len(lists[1]))
		pairUp(lists[0], lists[1], func(a, b *Member) {
			if a == nil || b != nil && b.Claim < a.Claim {
				a = b
			}
			merged = append(merged, *a)
		})
		lists = append(lists, merged)
	}
	return lists[0]
}

// SeenFromHere returns the sites behind the link, with its own marks added. The caller must change none.
func (k *Link) SeenFromHere() []Member {
	mute := !k.Direction.Receives()
	if k.State == Admitted && !mute && !k.Unheard {
		return k.Behind
	}
	var claim uint64
	if k.State == Pending {
		claim = rankOf(k.ID)
	}
	members := slices.Clone(k.Behind)
	for i, m := range members {
		members[i] = Member{m.Site, max(m.Claim, claim), m.Mute || mute, m.Unheard || k.Unheard}
	}
	return members
}

// Unheard returns, in order, the sites whose publications would come by a link that is marked
// unheard, here or further away, or by one that has yet to be admitted again after a restore.
func (l *Ledger) Unheard() (names []string) {
	for _, k := range l.links {
		if !k.joined || !k.Direction.Receives() {
			continue
		}
		unheard := k.Unheard || k.State != Admitted
		if unheard {
			names = append(names, k.Peer.Name) // Behind is empty after a restore
		}
		for _, m := range k.Behind {
			if (unheard || m.Unheard) && !m.Mute && m.Claim == 0 {
				names = append(names, m.Name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// clash compares the two sides of a link. It gives a reason if the link must be refused, and
// otherwise reports whether a name is on both sides, so that another link must be.
func clash(k *Link, here []Member) (reason string, contested bool) {
	rank, sites := rankOf(k.ID), 0
	pairUp(here, k.Behind, func(ours, theirs *Member) {
		if sites++; ours == nil || theirs == nil {
			return
		}
		claim := max(ours.Claim, theirs.Claim)
		switch {
		case claim > rank, claim > 0 && k.State == Admitted:
			contested = true
		case ours.ID != theirs.ID:
			reason = cmp.Or(reason, nameTaken(ours.Name))
		case reason == "" || ours.Name == k.Peer.Name:
			reason = closesCycle(ours.Name)
		}
	})
	if reason == "" && sites > MaxSites {
		reason = fmt.Sprintf("the link would make a tree of more than %d sites", MaxSites)
	}
	return reason, contested
}

func nameTaken(name string) string {
	return fmt.Sprintf("the link would give two sites the name %q", name)
}

func closesCycle(name string) string {
	return fmt.Sprintf("the link would close a cycle: the site %q is on both sides of it", name)
}

// setBehind changes the sites behind a link, or refuses the link for them.
func (a *applying) setBehind(k *Link, members []Member) {
	before := k.Behind
	k.Behind = members
	a.treeVersion++
	switch reason, _ := clash(k, a.Side(k.ID)); {
	case reason != "":
		k.leave(Refused, reason)
	case a.crowdedBy(k):
		k.leave(Refused, "too many sites are waiting to join the tree at once")
	case k.State == Admitted:
		a.welcome(k, before)
	}
}

// crowdedBy reports whether a link has more than its share of too many sites. MaxSites does not bound
// them, since a name that is not yet admitted may be behind every link at once.
func (l *Ledger) crowdedBy(k *Link) bool {
	total, waiting := 0, 0
	for _, other := range l.links {
		total += len(other.Behind)
	}
	for _, m := range k.Behind {
		if k.State == Pending || m.Claim != 0 {
			waiting++
		}
	}
	return total > maxBehind && waiting > maxBehind/MaxLinks
}
