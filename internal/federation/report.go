package federation

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tidings/tidings/internal/interest"
)

// standing is the part of a Report that is not a difference.
type standing struct {
	Admitted, Ready, Everything bool
	Serial                      uint64
	Waves                       [waveKinds]Echo
}

// peerState is the sum of the peer's reports. However many come, one entry brings the Ledger up to it.
type peerState struct {
	standing
	sites    []Member
	interest interest.Set
	// kept is interest as far as the space has room for it, unless keptIsOld.
	kept      interest.Set
	keptIsOld bool
	// reported says that there has been one. The flags say what the Ledger may lack.
	reported, sitesChanged, interestChanged bool
	// interestLearnt says that the complete interest has been proposed at least once.
	interestLearnt bool
}

// toldState is the sum of this end's reports, and what the next is made from.
type toldState struct {
	last     standing
	reported bool
	sites    []Member
	interest interest.Set
	// grewAt is the serial at which the interest last gained a filter.
	grewAt uint64

	// side is the Ledger's as of treeVersion.
	side         []Member
	treeVersion  uint64
	sitesChanged bool
	// parts are what interest covers. If loose, it may be wider than their union, which is made again at nextUnion.
	parts     []part
	loose     bool
	nextUnion int64

	pendingSince int64
}

func (s *Session) receiveReport(m *Report) (err error) {
	p := &s.peer
	if !m.Sites.empty() {
		p.sites, p.sitesChanged = m.Sites.applyTo(p.sites), true
		if len(p.sites) > 2*MaxSites || !hasAdmitted(p.sites, s.hello.Site.Name) {
			return errors.New("a report has too many sites, or not its own")
		}
	}
	if !m.Interest.Empty() {
		if p.interest, err = p.interest.Apply(m.Interest); err != nil {
			return fmt.Errorf("a change of interest: %w", err)
		}
		p.keptIsOld, s.out.matcherIsOld = true, true
	}
	p.interestChanged = p.interestChanged || !m.Interest.Empty() || !p.Admitted
	p.standing, p.reported = standing{m.Admitted, m.Ready, m.Everything, m.Serial, m.Waves}, true
	return nil
}

// learn proposes what the Ledger lacks of the peer's reports.
func (s *Session) learn(l *Ledger, k *Link, out *Output) {
	p := &s.peer
	if !p.reported {
		return
	}
	e := &Learn{Fence: s.fence, Waves: p.Waves}
	if p.sitesChanged {
		e.Sites, p.sitesChanged = changesBetween(k.Behind, p.sites), false
	}
	// A count of widenings is journaled only along with the interest that it stands for.
	if k.State != Admitted || !p.Admitted || !s.direction.Sends() {
		e.Waves[widenings].Count = k.waves[widenings].Count
	} else if p.interestChanged {
		e.Interest, p.interestChanged, p.interestLearnt = interest.Diff(k.Interest, p.keptInterest(l, k)), false, true
	}
	if !e.Sites.empty() || !e.Interest.Empty() || e.Waves != [waveKinds]Echo{k.waves[widenings].Echo, k.waves[probes].Echo} {
		out.Propose = append(out.Propose, e)
	}
}

// judge admits or refuses a pending link, once the Ledger has all that the peer reported.
func (s *Session) judge(l *Ledger, k *Link, now int64, out *Output) {
	if k.State != Pending || len(out.Propose) > 0 {
		return
	}
	s.told.pendingSince = cmp.Or(s.told.pendingSince, now)
	overdue := now-s.told.pendingSince >= probeTimeout
	acked, _, _ := l.lowestAcked(probes)
	switch reason, contested := clash(k, s.told.side); {
	case reason != "":
		s.end(Refused, reason, false)
	case contested && overdue:
		s.end(Refused, "the link would close a cycle, or give two sites one name, together with another that is being made", false)
	case !contested && (acked >= k.probe || overdue && s.peer.reported):
		out.Propose = append(out.Propose, &Admit{s.fence})
	}
}

func (t *toldState) lookAtTree(l *Ledger, k *Link) {
	if t.side == nil || t.treeVersion != l.treeVersion {
		t.side, t.treeVersion, t.sitesChanged = l.Side(k.ID), l.treeVersion, true
	}
}

// report tells the peer what has changed. It runs before batches are judged or chosen, so the
// interest and the sites that the peer was told are then those of the View.
func (s *Session) report(v *View, k *Link, now int64, out *Output) {
	t, l := &s.told, &v.Ledger
	m := Report{Admitted: k.State == Admitted, Everything: s.in.everything, Serial: t.last.Serial}
	if t.sitesChanged {
		m.Sites, t.sites, t.sitesChanged = changesBetween(t.sites, t.side), t.side, false
	}
	if m.Admitted && s.direction.Receives() {
		m.Interest = s.changeOfInterest(v, k, now, out)
		m.Waves[widenings].Count = l.told(widenings, k.ID)
	}
	if !m.Interest.Empty() || m.Everything != t.last.Everything {
		m.Serial++
	}
	if m.Interest.Added.Len() > 0 {
		t.grewAt = m.Serial
	}
	journaled := s.peer.interestLearnt && len(s.proposed)+len(out.Propose) == 0
	m.Ready = t.last.Ready || m.Admitted && s.peer.Admitted && (journaled || !s.direction.Sends())
	m.Waves[widenings].Acked = k.waves[widenings].answered
	m.Waves[probes] = Echo{l.told(probes, k.ID), k.waves[probes].answered}
	if next := (standing{m.Admitted, m.Ready, m.Everything, m.Serial, m.Waves}); next != t.last || !m.Sites.empty() || !t.reported {
		t.last, t.reported = next, true
		out.Send = append(out.Send, &m)
	}
}
