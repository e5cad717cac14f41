package placement

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/timing"
)

// A Site is where a new space is to be.
type Site struct {
	// Placement is for the configuration of its streams.
	Placement *jetstream.Placement
	leader    string
}

// Choose picks the members that hold least. The default space is also on the
// member that makes it, which may have a backup to load.
func Choose(ctx context.Context, s *store.Store, name string) (Site, error) {
	if name == store.DefaultSpace && s.ExpectedMembers() == store.ClusterSize {
		return Site{}, nil
	}
	v, err := takeSurvey(ctx, s)
	if err != nil {
		return Site{}, err
	}
	chosen := v.takers()
	if name == store.DefaultSpace {
		// A member that is not known yet could not be excluded, and an earlier try must not be contradicted.
		if len(chosen) < s.ExpectedMembers() {
			return Site{}, fmt.Errorf("%d of the %d members have joined", len(chosen), s.ExpectedMembers())
		}
		self := store.MemberID(s.Node())
		chosen = slices.Insert(slices.DeleteFunc(chosen, func(id string) bool { return id == self }), 0, self)
		return Site{Placement: v.pin(chosen[:store.ClusterSize])}, nil
	}
	if len(chosen) <= store.ClusterSize/2 {
		return Site{}, fmt.Errorf("only %d of the members that take spaces answer", len(chosen))
	}
	chosen = chosen[:min(len(chosen), store.ClusterSize)]
	_, leads := v.counts()
	leader := slices.MinFunc(chosen, func(a, b string) int { return leads[a] - leads[b] })
	for _, id := range v.members() { // one that is down gets its copy when it is back
		if len(chosen) < store.ClusterSize && !v.isLive(id) && !v.isDrained(id) {
			chosen = append(chosen, id)
		}
	}
	return Site{Placement: v.pin(chosen), leader: v.names[leader]}, nil
}

// pin leaves JetStream no choice. A server must have all of a stream's tags, so
// the only way to name several is to exclude the rest. The last tag excludes
// nobody, and makes any placement differ from the previous, which starts a move.
func (v *survey) pin(chosen []string) *jetstream.Placement {
	var tags []string
	for _, id := range v.members() {
		if !slices.Contains(chosen, id) {
			tags = append(tags, "!"+store.MemberTag(id))
		}
	}
	return &jetstream.Placement{Tags: append(tags, "!move:"+rand.Text())}
}

// SeatLeader hands a new stream to the member that leads fewest. If that fails,
// the leaders are only less even.
func (site Site) SeatLeader(ctx context.Context, s *store.Store, stream string) {
	if site.leader != "" {
		handOver(ctx, s, stream, site.leader)
	}
}

// handOver tries for a while, since a member that is a moment behind is passed over.
func handOver(ctx context.Context, s *store.Store, stream, node string) {
	ctx, cancel := context.WithTimeout(ctx, store.Patience/2)
	defer cancel()
	for pause := 20 * time.Millisecond; ; pause *= 2 {
		// While there is no leader, there is no answer.
		probe, cancel := context.WithTimeout(ctx, 5*pause)
		found, err := Locate(probe, s, stream)
		cancel()
		if found.Leader == node {
			return
		} else if err == nil {
			_ = s.HandOver(ctx, stream, node) // the next look tells
		}
		if !timing.Pause(ctx, pause) {
			return
		}
	}
}

// A Location names the members that hold a stream, in order, and the one that leads it, if any.
type Location struct {
	Members []string
	Leader  string
}

// Locate asks a stream's leader.
func Locate(ctx context.Context, s *store.Store, name string) (found Location, err error) {
	ctx, cancel := context.WithTimeout(ctx, store.Patience)
	defer cancel()
	stream, err := s.JetStream().Stream(ctx, name)
	if err != nil || stream.CachedInfo().Cluster == nil {
		return found, err
	}
	cluster, names := stream.CachedInfo().Cluster, s.Members()
	if found.Leader = cluster.Leader; found.Leader != "" {
		found.Members = []string{found.Leader}
	}
	for _, peer := range cluster.Replicas {
		if names[store.MemberID(peer.Name)] != "" { // or else it is a sentence saying that the name is unknown
			found.Members = append(found.Members, peer.Name)
		}
	}
	slices.Sort(found.Members)
	return found, nil
}
