package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Each chunk costs an fsync.
	snapshotChunkBytes = 1 << 20
	snapshotStream     = "OBJ_" + bucketName
	chunkPrefix        = "$O." + bucketName + ".C."
	// Chunks with no snapshot are from a crash, or from a node still writing.
	orphanAge = 10 * time.Minute
)

// A snapshot is named after the last record that it covers.
func snapshotName(number uint64) string { return fmt.Sprintf("%020d", number) }

// SaveSnapshot stores the state after the record with the given number, and
// then deletes earlier snapshots.
func (j *Journal) SaveSnapshot(ctx context.Context, number uint64, content io.Reader) error {
	name := snapshotName(number)
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: snapshotChunkBytes}}
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	if _, err := j.snapshots.Put(ctx, meta, content); err != nil {
		return fmt.Errorf("store a snapshot: %w", err)
	}
	if err := j.dropSnapshotsBefore(ctx, name); err != nil {
		return fmt.Errorf("delete earlier snapshots: %w", err)
	}
	return nil
}

// dropSnapshotsBefore purges the bucket's stream directly, because the object
// store's own Delete leaves a marker for good.
func (j *Journal) dropSnapshotsBefore(ctx context.Context, name string) error {
	objects, err := j.listSnapshots(ctx)
	if err != nil {
		return err
	}
	stream, err := j.js.Stream(ctx, snapshotStream)
	if err != nil {
		return err
	}
	// Chunks go before their description, so nothing later than the first
	// chunk of a snapshot that stays is lost.
	keepFrom := stream.CachedInfo().State.LastSeq
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(chunkPrefix+">"))
	if err != nil {
		return err
	}
	for chunks := range info.State.Subjects {
		first, err := stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(chunks))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(objects, func(o *jetstream.ObjectInfo) bool { return chunkPrefix+o.NUID == chunks })
		if i >= 0 && objects[i].Name >= name || i < 0 && time.Since(first.Time) < orphanAge {
			keepFrom = min(keepFrom, first.Sequence)
		}
	}
	if keepFrom <= 1 {
		return nil
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(keepFrom))
}

// listSnapshots returns them oldest first.
func (j *Journal) listSnapshots(ctx context.Context) ([]*jetstream.ObjectInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, j.js.Options().DefaultTimeout)
	defer cancel()
	objects, err := j.snapshots.List(ctx)
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, nil
	}
	slices.SortFunc(objects, func(a, b *jetstream.ObjectInfo) int { return strings.Compare(a.Name, b.Name) })
	return objects, err
}

// IsLatestSnapshot reports whether the snapshot after a record is the one that a restart would load.
func (j *Journal) IsLatestSnapshot(ctx context.Context, number uint64) (bool, error) {
	objects, err := j.listSnapshots(ctx)
	return len(objects) > 0 && objects[len(objects)-1].Name == snapshotName(number), err
}

// LoadSnapshot returns the latest snapshot and the number of the last record
// that it covers, which is 0 if there is none.
func (j *Journal) LoadSnapshot(ctx context.Context) (number uint64, content []byte, err error) {
	objects, err := j.listSnapshots(ctx)
	if err != nil || len(objects) == 0 {
		return 0, nil, err
	}
	latest := objects[len(objects)-1]
	if number, err = strconv.ParseUint(latest.Name, 10, 64); err != nil {
		return 0, nil, fmt.Errorf("a snapshot has the name %q", latest.Name)
	}
	// The store would wait for ever for a chunk that it has lost.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second+time.Duration(latest.Chunks)*time.Second/4)
	defer cancel()
	if content, err = j.snapshots.GetBytes(ctx, latest.Name); err != nil {
		return number, nil, fmt.Errorf("the snapshot after record %d cannot be read: %w", number, err)
	}
	return number, content, nil
}
