package journal

import (
	"errors"
	"os"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/placement"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testkit"
)

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func TestASpaceExistsFromCreateToRemove(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), openStore(t, options(t.TempDir()))
	_, err := Open(ctx, s, "eu")
	wantIs(t, err, ErrNoSpace)
	wantError(t, Create(ctx, s, "../eu", ""), "a space's name")
	wantIs(t, Create(ctx, s, store.DefaultSpace, ""), ErrExists)
	check(t, Create(ctx, s, "eu", "first"))
	check(t, Create(ctx, s, "eu-2", ""))
	wantIs(t, Create(ctx, s, "eu", ""), ErrExists)
	j, err := Open(ctx, s, "eu")
	check(t, err)
	if held := Held(s); !slices.Equal(held, []string{"default", "eu", "eu-2"}) || j.Note() != "first" {
		t.Fatalf("the spaces are %v, and the note is %q", held, j.Note())
	}
	fill(t, j, 1, 3)
	check(t, j.Close())

	check(t, Remove(ctx, s, "eu"))
	wantIs(t, Remove(ctx, s, "eu"), ErrNoSpace)
	if streams := s.Streams(); len(streams) != 2 || s.HasClaim("eu") {
		t.Fatalf("the streams are %v", streams)
	}

	// A space whose stream is lost does not just vanish.
	j, err = Open(ctx, s, "eu-2")
	check(t, err)
	check(t, j.Close())
	check(t, s.JetStream().DeleteStream(ctx, j.names.stream))
	_, err = Open(ctx, s, "eu-2")
	wantError(t, err, "has lost its journal")
	check(t, Remove(ctx, s, "eu-2"))
	if held := Held(s); len(held) != 1 {
		t.Fatalf("the spaces are %v", held)
	}
}

// openOnAll opens a space once each member has its copy.
func openOnAll(t *testing.T, members []*Journal, space string) []*Journal {
	opened := make([]*Journal, len(members))
	var opening errgroup.Group
	for i, member := range members {
		testkit.Eventually(t, "a copy", func() bool { return slices.Contains(Held(member.store), space) })
		opening.Go(func() (err error) {
			if opened[i], err = Open(t.Context(), member.store, space); err == nil {
				t.Cleanup(func() { _ = opened[i].Close() }) // the test may have closed it
			}
			return err
		})
	}
	check(t, opening.Wait())
	return opened
}

func TestASpaceMadeAgainSharesNothingWithTheOld(t *testing.T) {
	t.Parallel()
	ctx, members := t.Context(), openCluster(t)
	maker, holder := members[0].store, members[1].store
	wantIs(t, Create(ctx, maker, "eu", ""), placement.ErrUpgradePending)
	check(t, members[0].ReachedLevel(level.Rules))
	check(t, Create(ctx, maker, "eu", ""))
	old := openOnAll(t, members, "eu")
	number, err := old[1].replica.Append(ctx, "id", text(1))
	check(t, errors.Join(err, old[1].Applied(number, 1)))
	summaries := holder.SpaceFile("eu", store.SummariesFolder)
	check(t, os.Mkdir(summaries, 0o700))

	check(t, Remove(ctx, maker, "eu"))
	check(t, Create(ctx, maker, "eu", ""))
	if _, err := maker.JetStream().Publish(ctx, old[1].names.records, seal(text(2))); err == nil {
		t.Fatal("a record for the old space was stored")
	}
	for _, j := range old {
		testkit.Eventually(t, "the old journal to stop", func() bool { return errors.Is(j.Err(), ErrGone) })
		check(t, j.Close())
	}
	again := openOnAll(t, members, "eu")
	if _, last, err := again[1].Extent(ctx); last != 0 || err != nil {
		t.Fatalf("the new space ends at %d: %v", last, err)
	}
	_, err = os.Stat(summaries)
	wantIs(t, err, os.ErrNotExist)

	// A space that stops on its leader goes on at the others.
	leader, err := again[0].replica.roll.Confirm(ctx)
	check(t, err)
	stopped := slices.IndexFunc(again, func(j *Journal) bool { return j.store.Node() == leader.Node })
	check(t, again[stopped].Close())
	testkit.Eventually(t, "another leader", func() bool {
		_, _, err := again[(stopped+1)%len(again)].Extent(ctx)
		return err == nil
	})
	check(t, holder.Err())
}
