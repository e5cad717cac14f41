package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/tidings/tidings/internal/store"
)

// Inspect returns a temporary folder that opens as a standalone store, with the
// journal that a space has in o.Dir. Until release is called, o.Dir stays locked.
func Inspect(ctx context.Context, o store.Options, space string) (dir string, release func() error, err error) {
	original, err := store.InspectFolder(o.Dir)
	if err != nil {
		return "", nil, err
	}
	if o.Dir, err = os.MkdirTemp("", "tidings-verify-"); err != nil {
		return "", nil, errors.Join(err, original.Close())
	}
	release = func() error { return errors.Join(os.RemoveAll(o.Dir), original.Close()) }
	if err := copyJournal(ctx, original, o, space); err != nil {
		return "", nil, errors.Join(err, release())
	}
	return o.Dir, release, nil
}

func copyJournal(ctx context.Context, original *store.Folder, to store.Options, space string) error {
	if original.Node() == "" {
		return copyStandalone(original, to.Dir, space)
	}
	if seed := seedOf(original, space); seed.exists() {
		return seed.read(func(backup *Backup) error { return Restore(ctx, to, space, backup) })
	}
	if !original.HasStream(namesOf(space).stream) {
		return fmt.Errorf("%s holds no copy of the cluster's journal", original.Dir())
	}
	// A member's high-water mark is left behind: after a crash, its last records
	// may be in its Raft log alone.
	return original.CopyStreams(to.Dir)
}

func copyStandalone(original *store.Folder, dir, space string) error {
	if err := original.CopyStreams(dir); err != nil {
		return err
	}
	copied, err := store.InspectFolder(dir)
	if err != nil {
		return err
	}
	err = store.CopyFile(original.SpaceFile(space, store.HighWaterFile), copied.SpaceFile(space, store.HighWaterFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, copied.Close())
}
