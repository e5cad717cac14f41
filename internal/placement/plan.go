package placement

import (
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/store"
)

// maxMoving bounds the spaces that are copied at once, which compete with those that serve.
const maxMoving = 4

// A move sends a stream to three members.
type move struct {
	stream string
	to     []string
}

// A plan is what can be started now, and what is left besides.
type plan struct {
	moves []move
	// stuck names the streams that would wait for ever to be copied to a member that is down.
	stuck []string
	// left counts the spaces that are not yet where they belong, and obstacle says why one cannot move.
	left     int
	obstacle string
}

func (s *space) streams() []stream { return append([]stream{s.records}, s.snapshots...) }

func (s *space) isMoving() bool {
	return slices.ContainsFunc(s.streams(), func(st stream) bool { return st.isMoving() })
}

// mayBeOn is also true of a space about which nobody has told.
func (s *space) mayBeOn(id string) bool {
	return slices.ContainsFunc(s.streams(), func(st stream) bool {
		return st.Members == nil || slices.Contains(st.Members, id) || slices.Contains(st.Target, id)
	})
}

// plan empties one member, or with none named, all that are drained, and evens
// out the rest. It records its moves in the survey.
func (v *survey) plan(only string) (p plan) {
	moving := 0
	for _, s := range v.spaces {
		if s.isMoving() {
			moving++
		}
		for _, st := range s.streams() {
			if st.leader != "" && slices.ContainsFunc(st.Joining, func(id string) bool { return !v.isLive(id) }) {
				p.stuck = append(p.stuck, st.name)
			}
		}
	}
	for _, s := range v.spaces {
		if only != "" && !s.mayBeOn(only) {
			continue
		}
		if s.isMoving() {
			p.left++
			continue
		}
		to, obstacle := v.destinationOf(s, only)
		if obstacle != "" {
			p.left, p.obstacle = p.left+1, obstacle
			continue
		}
		var moves []move
		for _, st := range s.streams() {
			if !slices.Equal(st.Members, to) {
				moves = append(moves, move{st.name, to})
			}
		}
		if len(moves) == 0 {
			continue
		}
		p.left++
		if s.records.Target = to; moving < maxMoving {
			p.moves, moving = append(p.moves, moves...), moving+1
		}
	}
	return p
}

// destinationOf replaces at most one of a space's members.
func (v *survey) destinationOf(s *space, only string) (to []string, obstacle string) {
	if s.records.leader == "" {
		return nil, fmt.Sprintf("the space %s has no leader", s.name)
	}
	to = slices.Clone(s.records.Members)
	takers := slices.DeleteFunc(v.takers(), func(id string) bool { return slices.Contains(to, id) })
	leaving := slices.IndexFunc(to, func(id string) bool { return id == only || only == "" && v.isDrained(id) })
	switch {
	case (leaving >= 0 || len(to) < store.ClusterSize) && len(takers) == 0:
		return nil, fmt.Sprintf("no member that answers can take the space %s", s.name)
	case len(to) < store.ClusterSize:
		to = append(to, takers[0])
	case leaving >= 0:
		to[leaving] = takers[0]
	case only == "" && len(takers) > 0:
		holds, _ := v.counts()
		fullest := slices.MaxFunc(to, func(a, b string) int { return holds[a] - holds[b] })
		if holds[fullest] > holds[takers[0]]+1 && !slices.ContainsFunc(to, func(id string) bool { return !v.isLive(id) }) {
			to[slices.Index(to, fullest)] = takers[0]
		}
	}
	slices.Sort(to)
	return to, ""
}

// planLeaders returns the new leader of each stream that should have one.
func (v *survey) planLeaders() map[string]string {
	changes := map[string]string{}
	_, leads := v.counts()
	for improved := true; improved; {
		improved = false
		for _, s := range v.spaces {
			st := &s.records
			for _, id := range st.Members {
				if st.leader != "" && v.isLive(id) && leads[st.leader] > leads[id]+1 {
					leads[st.leader]--
					leads[id]++
					st.leader, changes[st.name], improved = id, id, true
				}
			}
		}
	}
	return changes
}
