package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/store"
)

// cluster has live members named by letters, and a space on each of some threes, led by the first.
func cluster(members string, spaces ...string) *survey {
	v := &survey{names: map[string]string{}, reports: map[string]store.Report{}}
	for id := range strings.SplitSeq(members, "") {
		v.names[id], v.reports[id] = id, store.Report{Node: id}
	}
	for i, on := range spaces {
		held := store.Copy{Members: slices.Sorted(strings.SplitSeq(on, ""))}
		v.spaces = append(v.spaces, &space{
			name: fmt.Sprint(i), records: stream{fmt.Sprint("r", i), on[:1], held}, snapshots: []stream{{fmt.Sprint("s", i), on[:1], held}},
		})
	}
	return v
}

// carryOut does what JetStream would, until nothing is left or nothing can move.
func carryOut(t *testing.T, v *survey, only string) plan {
	t.Helper()
	for range 1000 {
		p := v.plan(only)
		if len(p.moves) == 0 {
			return p
		} else if len(p.moves) > 2*maxMoving {
			t.Fatalf("%d streams move at once", len(p.moves))
		}
		for _, s := range v.spaces {
			for _, st := range []*stream{&s.records, &s.snapshots[0]} {
				st.Target = nil
				if i := slices.IndexFunc(p.moves, func(m move) bool { return m.stream == st.name }); i >= 0 {
					st.Members, st.leader = p.moves[i].to, p.moves[i].to[0]
				}
			}
		}
	}
	t.Fatal("the moves do not end")
	return plan{}
}

func TestRebalancingEndsEvenAndDrainingEndsEmpty(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		members := "abcdefgh"[:4+random.IntN(5)]
		var spaces []string
		for range 1 + random.IntN(30) {
			first := random.Perm(3 + random.IntN(len(members)-2))
			spaces = append(spaces, string([]byte{members[first[0]], members[first[1]], members[first[2]]}))
		}
		v := cluster(members, spaces...)
		spread := func() int {
			holds, _ := v.counts()
			takers := v.takers()
			return holds[takers[len(takers)-1]] - holds[takers[0]]
		}
		if p := carryOut(t, v, ""); p.left > 0 || spread() > 1 {
			t.Fatalf("seed %d: %+v, and the loads differ by %d", seed, p, spread())
		}
		v.drained = []string{"a"}
		p := carryOut(t, v, "a")
		for _, s := range v.spaces {
			if p.left > 0 || s.mayBeOn("a") || !slices.Equal(s.records.Members, s.snapshots[0].Members) || len(slices.Compact(s.records.Members)) != 3 {
				t.Fatalf("seed %d: after a drain, %+v and %+v", seed, p, s)
			}
		}
	}
}

func TestADrainWaitsRatherThanLoseACopy(t *testing.T) {
	for words, harm := range map[string]func(*survey){
		"no member that answers can take": func(v *survey) { delete(v.reports, "d") },
		"has no leader":                   func(v *survey) { v.spaces[0].records = stream{name: "r0"} },
	} {
		v := cluster("abcd", "abc")
		v.drained = []string{"a"}
		harm(v)
		if p := v.plan("a"); p.left != 1 || len(p.moves) > 0 || !strings.Contains(p.obstacle, words) {
			t.Errorf("got %+v, want %q", p, words)
		}
	}
}

func TestLeadersAreSpread(t *testing.T) {
	v := cluster("abc", "abc", "abc", "abc", "abc", "abc", "abc")
	changes := v.planLeaders()
	if _, leads := v.counts(); len(changes) != 4 || !maps.Equal(leads, map[string]int{"a": 2, "b": 2, "c": 2}) {
		t.Errorf("after %v, the members lead %v", changes, leads)
	}
}
