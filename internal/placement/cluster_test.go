package placement

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestAMemberThatDiesBeforeItsCopyArrivesCanBeRemoved(t *testing.T) {
	testkit.Long(t)
	peers := []string{process.FreeAddress(), process.FreeAddress(), process.FreeAddress(), process.FreeAddress()}
	var (
		stores []*store.Store
		ids    []string
	)
	for i, address := range peers {
		member := &store.Cluster{Node: fmt.Sprint("n", i), Listen: address, Peers: peers, Secret: "s"}
		s, err := store.Open(store.Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler), Cluster: member})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		stores, ids = append(stores, s), append(ids, store.MemberID(member.Node))
	}
	c, ctx := Of(stores[0]), access.AsOperator(t.Context())
	if _, err := c.Status(t.Context()); !problem.Is(err, problem.Forbidden) && !problem.Is(err, problem.Unauthorized) {
		t.Fatalf("with no principal: %v", err)
	}
	stores[0].Attend(store.DefaultStream)
	var v *survey
	testkit.Eventually(t, "a stream on the first three", func() bool {
		var err error
		if v, err = c.survey(ctx); err != nil || len(v.reports) < len(peers) {
			return false
		}
		_, err = stores[0].JetStream().CreateStream(ctx, jetstream.StreamConfig{Name: store.DefaultStream, Replicas: 3, Placement: v.pin(ids[:3])})
		return err == nil || len(v.spaces) > 0
	})
	if err := stores[3].Close(); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "a move to the dead member", func() bool {
		_ = c.update(ctx, store.DefaultStream, func(config *jetstream.StreamConfig) bool { // the survey tells
			config.Placement = v.pin(ids[1:])
			return true
		})
		now, err := c.survey(ctx)
		return err == nil && slices.Contains(now.spaces[0].records.Joining, ids[3])
	})
	testkit.Eventually(t, "its removal", func() bool {
		progress, err := c.Remove(ctx, "n3")
		return progress.Done || problem.Is(err, problem.NotFound)
	})
	if found, err := Locate(ctx, stores[0], store.DefaultStream); !slices.Equal(found.Members, []string{"n0", "n1", "n2"}) {
		t.Fatalf("the stream is on %v: %v", found.Members, err)
	}
}
