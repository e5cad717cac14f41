// Package placement decides which members of a cluster hold each space, and
// which leads it. It only chooses: JetStream stores the choice, copies the
// streams and changes their Raft groups. Nothing is remembered between calls,
// so any member can go on with what another began.
package placement

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/store"
)

// drainedKey holds the ids of the drained members, in the metadata of default's stream.
const drainedKey = "tidings.drained"

// A survey is the cluster as its members reported it at one moment. Members go by their ids.
type survey struct {
	names   map[string]string
	reports map[string]store.Report
	drained []string
	spaces  []*space
}

type space struct {
	name    string
	records stream
	// snapshots has one stream, and any that a deletion cut short has left.
	snapshots []stream
}

// A stream is as its leader sees it, or else its furthest copy. With no copy
// answering, it has only a name.
type stream struct {
	name, leader string
	store.Copy
}

func (s *stream) isMoving() bool { return len(s.Target) > 0 || len(s.Members) > store.ClusterSize }

// destination returns the members that will hold the stream.
func (s *stream) destination() []string {
	if len(s.Target) > 0 {
		return s.Target
	}
	return s.Members
}

func takeSurvey(ctx context.Context, s *store.Store) (*survey, error) {
	streams, err := s.AllStreams(ctx)
	if err != nil {
		return nil, err
	}
	reports, err := s.Census(ctx)
	if err != nil {
		return nil, err
	}
	v := &survey{names: s.Members(), reports: map[string]store.Report{}}
	for _, report := range reports {
		if id := store.MemberID(report.Node); v.names[id] != "" {
			v.names[id], v.reports[id] = report.Node, report
		}
	}
	snapshots := map[string][]stream{}
	for _, name := range slices.Sorted(slices.Values(streams)) { // snapshots sort first
		if rest, ok := strings.CutPrefix(name, store.SnapshotPrefix); ok {
			owner, _, _ := strings.Cut(rest, store.IDSeparator)
			snapshots[owner] = append(snapshots[owner], v.stream(name))
		} else if owner, ok := strings.CutPrefix(name, store.JournalPrefix); ok {
			v.spaces = append(v.spaces, &space{name: owner, records: v.stream(name), snapshots: snapshots[owner]})
		}
	}
	v.drained = strings.Fields(v.stream(store.DefaultStream).Metadata[drainedKey])
	return v, nil
}

func (v *survey) stream(name string) stream {
	found := stream{name: name}
	for id, report := range v.reports {
		c, held := report.Copies[name]
		if held && (found.Members == nil || c.Leads && !found.Leads || c.Leads == found.Leads && c.Last > found.Last) {
			if found.Copy = c; c.Leads {
				found.leader = id
			}
		}
	}
	return found
}

func (v *survey) isLive(id string) bool    { return v.reports[id].Node != "" }
func (v *survey) isDrained(id string) bool { return slices.Contains(v.drained, id) }
func (v *survey) nameOf(id string) string  { return cmp.Or(v.names[id], id) }

// members returns the ids in the order of the names.
func (v *survey) members() []string {
	return slices.SortedFunc(maps.Keys(v.names), func(a, b string) int { return strings.Compare(v.names[a], v.names[b]) })
}

// counts returns how many spaces each member holds or is about to, and how many it leads.
func (v *survey) counts() (holds, leads map[string]int) {
	holds, leads = map[string]int{}, map[string]int{}
	for _, s := range v.spaces {
		for _, id := range s.records.destination() {
			holds[id]++
		}
		leads[s.records.leader]++
	}
	return holds, leads
}

// takers returns the live members that are not drained, those that hold least first.
func (v *survey) takers() []string {
	holds, leads := v.counts()
	takers := slices.DeleteFunc(v.members(), func(id string) bool { return !v.isLive(id) || v.isDrained(id) })
	slices.SortStableFunc(takers, func(a, b string) int { return cmp.Or(holds[a]-holds[b], leads[a]-leads[b]) })
	return takers
}
