package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/timing"
)

// LoadSeeds gives a cluster the spaces, other than default, that were restored
// into this member's folder. It waits for a majority, and goes on where an
// earlier start left off. No member opens such a space until all of it is there.
func LoadSeeds(ctx context.Context, s *store.Store) error {
	for _, space := range s.SpacesWith(store.SeedFile) {
		if space == store.DefaultSpace {
			continue // joining loads it
		}
		seed := seedOf(s.Folder, space)
		name, err := seed.name()
		if err != nil {
			return fmt.Errorf("read %s: %w", seed, err)
		}
		s.Logger().Info("loading a backup into the cluster", "space", space)
		for nextReport := time.Now().Add(10 * time.Second); ; {
			err := seed.read(func(backup *Backup) error { return loadSpace(ctx, s, space, name, backup) })
			if err == nil {
				break
			} else if _, refused := errors.AsType[refusal](err); refused || s.Err() != nil {
				return err
			} else if time.Now().After(nextReport) {
				s.Logger().Info("waiting to load a backup", "space", space, "reason", err)
				nextReport = time.Now().Add(10 * time.Second)
			}
			if !timing.Pause(ctx, retryPause) {
				return ctx.Err()
			}
		}
		if err := os.Remove(string(seed)); err != nil {
			return err
		}
	}
	return nil
}

func loadSpace(ctx context.Context, s *store.Store, space, seedName string, backup *Backup) error {
	js := s.JetStream()
	err := create(ctx, s, space, origin{
		first: backup.First, seedName: seedName, loadSnapshot: func(j *Journal) error { return j.loadBackupSnapshot(ctx, backup) },
	})
	if problem.Is(err, problem.LimitReached) {
		return refusal{fmt.Errorf("load the space %s from its backup: %w", space, err)}
	} else if err != nil && !errors.Is(err, ErrExists) {
		return err
	}
	stream, err := js.Stream(ctx, namesOf(space).stream)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	if info.Config.Metadata[seedKey] != seedName {
		return refusal{fmt.Errorf("%s was restored from a backup, but the cluster has another space %s already; "+
			"to restore, stop all members and start the others on empty folders; to join, empty this one", s.Dir(), space)}
	}
	return appendSeed(ctx, js, namesWithID(space, info.Config.Metadata[idKey]), backup, info.State.LastSeq)
}
