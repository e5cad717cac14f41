package placement

import (
	"context"
	"slices"
)

// Status is the cluster as one member finds it. Both lists are in the order of the names.
type Status struct {
	Members []Member
	Spaces  []Space
}

// A Member is one of the cluster's. If nobody that answers knows its name, Name is its id.
type Member struct {
	Name          string
	Live, Drained bool
	// Holds and Leads count spaces.
	Holds, Leads         int
	FreeBytes, DiskBytes int64
}

// A Space is where one is kept. Leader is empty while it has none.
type Space struct {
	Name, Leader string
	Moving       bool
	Bytes        int64
	Replicas     []Replica
}

// A Replica is one member's copy of a space.
type Replica struct {
	Member string
	Live   bool
	// Lag counts the records that it has yet to store, if it is live.
	Lag uint64
}

// Status asks every member how it stands.
func (c Cluster) Status(ctx context.Context) (status Status, err error) {
	v, err := c.survey(ctx)
	if err != nil {
		return status, err
	}
	holds := map[string]int{}
	for _, s := range v.spaces {
		shown := Space{Name: s.name, Leader: v.nameOf(s.records.leader), Moving: s.isMoving(), Bytes: s.records.Bytes}
		for _, id := range v.members() {
			if !slices.Contains(s.records.Members, id) {
				continue
			}
			holds[id]++
			replica := Replica{Member: v.names[id], Live: v.isLive(id)}
			if replica.Live {
				replica.Lag = s.records.Last - min(s.records.Last, v.reports[id].Copies[s.records.name].Last)
			}
			shown.Replicas = append(shown.Replicas, replica)
		}
		status.Spaces = append(status.Spaces, shown)
	}
	_, leads := v.counts()
	for _, id := range v.members() {
		status.Members = append(status.Members, Member{
			Name: v.names[id], Live: v.isLive(id), Drained: v.isDrained(id), Holds: holds[id], Leads: leads[id],
			FreeBytes: v.reports[id].Free, DiskBytes: v.reports[id].Total,
		})
	}
	return status, nil
}
