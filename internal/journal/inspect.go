package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"
)

// Inspect returns a folder that opens as a standalone journal with the content
// of o.Dir, until release is called. For a member, whose store would wait for
// the others, that is a temporary copy.
func Inspect(ctx context.Context, o Options) (dir string, release func() error, err error) {
	found, err := readIdentity(o.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, fmt.Errorf("%s is not a tidings data folder", o.Dir)
	}
	if found.Mode != modeCluster { // Open reports any other error
		return o.Dir, func() error { return nil }, nil
	}
	member, err := openFolder(o.Dir, identityOf(&Cluster{Node: found.Node}))
	if err != nil {
		return "", nil, err
	}
	defer member.close()
	if o.Dir, err = os.MkdirTemp("", "tidings-verify-"); err != nil {
		return "", nil, err
	}
	release = func() error { return os.RemoveAll(o.Dir) }
	if member.hasSeed() {
		err = member.withSeed(func(backup *Backup) error { return Restore(ctx, o, backup) })
	} else {
		err = member.copyReplicas(o.Dir)
	}
	if err != nil {
		return "", nil, errors.Join(err, release())
	}
	return o.Dir, release, nil
}

// copyReplicas leaves the high-water mark behind: after a crash, a replica's
// last records may be in its Raft log alone.
func (f *folder) copyReplicas(dir string) error {
	streams := filepath.Join(storeFolder, server.DEFAULT_GLOBAL_ACCOUNT, "streams")
	if _, err := os.Stat(filepath.Join(f.dir, streams, streamName)); err != nil {
		return fmt.Errorf("%s holds no copy of the cluster's journal: %w", f.dir, err)
	}
	copied, err := openFolder(dir, identityOf(nil))
	if err != nil {
		return err
	}
	return errors.Join(os.CopyFS(filepath.Join(dir, streams), os.DirFS(filepath.Join(f.dir, streams))), copied.close())
}
