package federation

import (
	"slices"

	"github.com/tidings/tidings/internal/interest"
)

// A part is the interest of one link, or with link 0, the space's own.
type part struct {
	link uint64
	set  interest.Set
}

func (p part) equal(other part) bool { return p.link == other.link && p.set.Equal(other.set) }

// changeOfInterest brings what the peer was told up to the interest of this space and its other links.
//
// A union parses every filter, and any neighbour can change its interest at any rate. So for a while
// after a large union, new filters are only added, which is too wide at worst.
func (s *Session) changeOfInterest(v *View, k *Link, now int64, out *Output) (change interest.Difference) {
	t, parts := &s.told, []part{{0, v.Own}}
	for _, other := range v.Ledger.links {
		if other != k && other.Interest.Len() > 0 {
			parts = append(parts, part{other.ID, other.Interest})
		}
	}
	resting := now < t.nextUnion
	if !slices.EqualFunc(parts, t.parts, part.equal) || t.loose && !resting {
		var wanted interest.Set
		if t.loose = resting; resting {
			wanted, t.loose = s.withNewFilters(parts)
		}
		if !t.loose {
			wanted = s.unite(parts, now)
		}
		change, t.parts, t.interest = interest.Diff(t.interest, wanted), parts, wanted
	}
	if t.loose {
		out.wakeBy(t.nextUnion)
	}
	return change
}

// withNewFilters returns what the peer was told, with the filters that parts have gained, if they fit.
func (s *Session) withNewFilters(parts []part) (wanted interest.Set, fits bool) {
	wanted = s.told.interest
	for _, p := range parts {
		var before interest.Set
		if i := slices.IndexFunc(s.told.parts, func(old part) bool { return old.link == p.link }); i >= 0 {
			before = s.told.parts[i].set
		}
		gained := s.shown(interest.Diff(before, p.set).Added)
		if gained.Len() == 0 {
			continue
		}
		var err error
		if wanted, err = wanted.Apply(interest.Difference{Added: interest.Diff(wanted, gained).Added}); err != nil {
			return wanted, false
		}
	}
	return wanted, true
}

// unite leaves out what the peer may not see first, so that none of it is merged into what it does see.
func (s *Session) unite(parts []part, now int64) interest.Set {
	sets, bytes := make([]interest.Set, len(parts)), 0
	for i, p := range parts {
		sets[i], bytes = s.shown(p.set), bytes+p.set.Bytes()
	}
	if s.told.nextUnion = 0; bytes > smallInterestBytes {
		s.told.nextUnion = now + min(int64(bytes)*unionRestPerByte, longestUnionRest)
	}
	return interest.Union(sets...)
}

// shown leaves out the filters that cannot overlap the peer's offer, or its token's filter.
func (s *Session) shown(set interest.Set) interest.Set {
	if set = set.Overlapping(s.filters.offer); s.guest != nil {
		return set.Overlapping(s.filters.bound)
	}
	return set
}

// keptInterest returns the peer's interest as it is journaled and matched.
func (p *peerState) keptInterest(l *Ledger, k *Link) interest.Set {
	if p.keptIsOld {
		p.kept, p.keptIsOld = l.fitted(k, p.interest), false
	}
	return p.kept
}

// fitted merges a link's interest down to its share, if all together take too much.
func (l *Ledger) fitted(k *Link, set interest.Set) interest.Set {
	const shareBytes = allInterestBytes / MaxLinks
	bytes := set.Bytes()
	if bytes <= shareBytes {
		return set
	}
	for _, other := range l.links {
		if other != k {
			bytes += other.Interest.Bytes()
		}
	}
	if bytes <= allInterestBytes {
		return set
	}
	b := interest.Builder{MaxBytes: shareBytes}
	b.AddSet(set)
	return b.Set()
}
