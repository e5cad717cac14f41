package federation

import (
	"errors"
	"slices"
)

func (s *Session) receiveHello(m *Hello) error {
	if s.hello != nil || m.Link != s.fence.Link || s.guest == nil && !s.greeted {
		return errors.New("a greeting is out of place")
	}
	if self, _ := memberNamed(m.Sites, m.Site.Name); self != (Member{Site: m.Site}) {
		return errors.New("a greeting does not list its own site")
	}
	s.hello, s.peer.sites = m, m.Sites
	if err := parseFilter(m.Offer, &s.filters.offer); err != nil {
		return err
	}
	if s.guest != nil {
		return parseFilter(s.guest.Filter, &s.filters.bound)
	}
	s.filters.bound = s.filters.offer
	return nil
}

// greet takes a Session as far as its Meet.
func (s *Session) greet(v *View, now int64, out *Output) {
	l := &v.Ledger
	if s.guest == nil && !s.greeted {
		s.greetFirst(l, now, out)
	}
	if len(s.proposed) > 0 || s.guest == nil && s.current(l) == nil || s.hello == nil {
		return
	}
	if l.site.ID == 0 {
		s.end(Idle, "the site that was dialled has no name yet", true)
		return
	}
	meet := &Meet{Fence: s.fence, Peer: s.hello.Site, Incarnation: s.hello.Incarnation, Behind: s.hello.Sites}
	if s.guest != nil {
		meet.Accepts, meet.Owner, meet.Direction, meet.Start = true, s.guest.Owner, s.direction, s.guest.Start
		meet.Replaces = s.predecessor(l)
	}
	// A trial on a copy lets a refused link try again and again at no cost in writes.
	trial := *l
	effects := trial.Apply(meet, v.Head, now)
	before, after := l.Link(meet.Link), trial.Link(meet.Link)
	switch {
	case errors.Is(effects.Err, errEnded):
		s.end(Ended, effects.Err.Error(), true)
	case effects.Err != nil:
		s.end(Refused, effects.Err.Error(), true)
	case after.State == Refused && before != nil && before.State == Refused && before.Reason == after.Reason:
		s.end(Refused, after.Reason, true)
	default:
		out.Propose = append(out.Propose, meet)
	}
}

func (s *Session) greetFirst(l *Ledger, now int64, out *Output) {
	k := l.Link(s.fence.Link)
	if k == nil {
		return
	}
	s.fence.Session, s.direction = k.Session, k.Direction
	if err := errors.Join(parseFilter(k.Send, &s.filters.send), parseFilter(k.Always, &s.filters.always)); err != nil {
		s.end(Refused, err.Error(), false)
		return
	}
	s.told.lookAtTree(l, k)
	out.Send = append(out.Send, s.makeHello(l, k, now))
}

func (s *Session) makeHello(l *Ledger, k *Link, now int64) *Hello {
	s.greeted, s.told.sites, s.told.sitesChanged = true, s.told.side, false
	hello := &Hello{Link: k.ID, Site: l.site, Incarnation: l.Incarnation(), Sites: s.told.sites}
	if s.guest != nil {
		hello.Offer = s.guest.Filter
		return hello
	}
	hello.Offer, hello.Direction, hello.Age = k.Send, k.Direction, max(0, now-k.Created)
	for _, other := range l.links {
		if other.Dials && other != k && other.State != Ended {
			hello.Others = append(hello.Others, rankOf(other.ID))
		}
	}
	return hello
}

// predecessor returns the link that the dialler's replaces, or 0: one that it deleted while cut
// off, or lost when it was restored or emptied. A token cannot replace another's link in the tree.
func (s *Session) predecessor(l *Ledger) uint64 {
	old := l.acceptedFrom(s.hello.Site.Name)
	switch {
	case old == nil:
	case !old.counts():
		return old.ID
	case old.Owner != s.guest.Owner:
	case old.Peer == s.hello.Site && !slices.Contains(s.hello.Others, rankOf(old.ID)):
		return old.ID
	case old.Peer != s.hello.Site && !slices.Contains(s.guest.Connected, old.ID):
		return old.ID
	}
	return 0
}

func (l *Ledger) wasEnded(link uint64) bool { return slices.Contains(l.ended, link) }
