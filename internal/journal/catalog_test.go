package journal

import (
	"errors"
	"os"
	"slices"
	"testing"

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
	wantError(t, Create(ctx, s, "../eu"), "a space's name")
	wantIs(t, Create(ctx, s, store.DefaultSpace), ErrExists)
	check(t, CreateWithNote(ctx, s, "eu", "first"))
	check(t, Create(ctx, s, "eu-2"))
	wantIs(t, Create(ctx, s, "eu"), ErrExists)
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

func TestASpaceMadeAgainSharesNothingWithTheOld(t *testing.T) {
	t.Parallel()
	ctx, members := t.Context(), openCluster(t)
	maker, holder := members[0].store, members[1].store
	wantIs(t, Create(ctx, maker, "eu"), placement.ErrUpgradePending)
	check(t, members[0].ReachedLevel(level.Rules))
	var journals []*Journal
	for range 2 {
		check(t, Create(ctx, maker, "eu"))
		defer func() { _ = journals[len(journals)-1].Close() }()
		if len(journals) > 0 {
			old := journals[0]
			testkit.Eventually(t, "the old journal to stop", func() bool { return errors.Is(old.Err(), ErrGone) })
			check(t, old.Close())
		}
		var j *Journal
		testkit.Eventually(t, "a copy", func() bool {
			j, _ = Open(ctx, holder, "eu") // it fails until there is one
			return j != nil
		})
		journals = append(journals, j)
		summaries := holder.SpaceFile("eu", store.SummariesFolder)
		check(t, os.Mkdir(summaries, 0o700))
		if _, last, err := j.Extent(ctx); last != 0 || err != nil {
			t.Fatalf("a new space ends at %d: %v", last, err)
		}
		number, err := j.replica.Append(ctx, "id", text(1))
		check(t, errors.Join(err, j.Applied(number, 1)))
		check(t, Remove(ctx, maker, "eu"))
	}
	check(t, holder.Err())
}
