package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Snapshots are written through the object store, and read from its stream a
// message at a time. Its own reads go through a consumer, which may be placed
// on a member that is behind or dead, and waits for ever for a lost chunk.
const (
	// Each chunk costs an fsync.
	snapshotChunkBytes = 1 << 20
	snapshotStream     = "OBJ_" + bucketName
	chunkPrefix        = "$O." + bucketName + ".C."
	descriptionPrefix  = "$O." + bucketName + ".M."
	// Chunks with no snapshot are from a crash, or from a node still writing.
	orphanAge = 10 * time.Minute
)

// A snapshot is named after the last record that it covers.
func snapshotName(number uint64) string { return fmt.Sprintf("%020d", number) }

// SaveSnapshot stores the state after the record with the given number, and
// then deletes earlier snapshots.
func (j *Journal) SaveSnapshot(ctx context.Context, number uint64, content []byte) error {
	name := snapshotName(number)
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: snapshotChunkBytes}}
	writing, cancel := context.WithTimeout(ctx, j.js.Options().DefaultTimeout+timeToWrite(content))
	defer cancel()
	if _, err := j.snapshots.Put(writing, meta, bytes.NewReader(content)); err != nil {
		return fmt.Errorf("store a snapshot: %w", err)
	}
	if err := j.dropSnapshotsBefore(ctx, name); err != nil {
		return fmt.Errorf("delete earlier snapshots: %w", err)
	}
	return nil
}

// timeToWrite is what a slow disk or link would need.
func timeToWrite(data []byte) time.Duration {
	const slowBytesPerSecond = 4 << 20
	return time.Duration(len(data)>>10) * time.Second / (slowBytesPerSecond >> 10)
}

// A shelf is the stream of snapshots, as it was at one moment.
type shelf struct {
	stream jetstream.Stream
	state  jetstream.StreamState
	// snapshots are the complete ones, oldest first.
	snapshots []jetstream.ObjectInfo
}

func (j *Journal) openShelf(ctx context.Context) (s shelf, err error) {
	if s.stream, err = j.js.Stream(ctx, snapshotStream); err != nil {
		return s, err
	}
	info, err := s.stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return s, err
	}
	s.state = info.State
	for subject := range s.state.Subjects {
		if !strings.HasPrefix(subject, descriptionPrefix) {
			continue
		}
		var description jetstream.ObjectInfo
		message, err := s.stream.GetLastMsgForSubject(ctx, subject)
		if err == nil {
			err = json.Unmarshal(message.Data, &description)
		}
		if err != nil {
			return s, fmt.Errorf("read the description of a snapshot: %w", err)
		}
		s.snapshots = append(s.snapshots, description)
	}
	slices.SortFunc(s.snapshots, func(a, b jetstream.ObjectInfo) int { return strings.Compare(a.Name, b.Name) })
	return s, nil
}

// dropSnapshotsBefore purges the bucket's stream directly, because the object
// store's own Delete leaves a marker for good.
func (j *Journal) dropSnapshotsBefore(ctx context.Context, name string) error {
	s, err := j.openShelf(ctx)
	if err != nil {
		return err
	}
	// Chunks go before their description, so nothing later than the first
	// chunk of a snapshot that stays is lost.
	keepFrom := s.state.LastSeq
	for chunks := range s.state.Subjects {
		if !strings.HasPrefix(chunks, chunkPrefix) {
			continue
		}
		first, err := s.stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(chunks))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(s.snapshots, func(o jetstream.ObjectInfo) bool { return chunkPrefix+o.NUID == chunks })
		if i >= 0 && s.snapshots[i].Name >= name || i < 0 && time.Since(first.Time) < orphanAge {
			keepFrom = min(keepFrom, first.Sequence)
		}
	}
	if keepFrom <= 1 {
		return nil
	}
	return s.stream.Purge(ctx, jetstream.WithPurgeSequence(keepFrom))
}

// IsLatestSnapshot reports whether the snapshot after a record is the one that a restart would load.
func (j *Journal) IsLatestSnapshot(ctx context.Context, number uint64) (bool, error) {
	s, err := j.openShelf(ctx)
	return len(s.snapshots) > 0 && s.snapshots[len(s.snapshots)-1].Name == snapshotName(number), err
}

// LoadSnapshot returns the latest snapshot and the number of the last record
// that it covers, which is 0 if there is none.
func (j *Journal) LoadSnapshot(ctx context.Context) (number uint64, content []byte, err error) {
	s, err := j.openShelf(ctx)
	if err != nil || len(s.snapshots) == 0 {
		return 0, nil, err
	}
	latest := &s.snapshots[len(s.snapshots)-1]
	if number, err = strconv.ParseUint(latest.Name, 10, 64); err != nil {
		return 0, nil, fmt.Errorf("a snapshot has the name %q", latest.Name)
	}
	if content, err = s.read(ctx, latest); err != nil {
		return number, nil, fmt.Errorf("the snapshot after record %d cannot be read: %w", number, err)
	}
	return number, content, nil
}

func (s *shelf) read(ctx context.Context, snapshot *jetstream.ObjectInfo) ([]byte, error) {
	content, digest := make([]byte, 0, min(snapshot.Size, s.state.Bytes)), sha256.New()
	next := uint64(1)
	for range snapshot.Chunks {
		chunk, err := s.stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(chunkPrefix+snapshot.NUID))
		if err != nil {
			return nil, err
		}
		content, next = append(content, chunk.Data...), chunk.Sequence+1
	}
	if digest.Write(content); jetstream.GetObjectDigestValue(digest) != snapshot.Digest {
		return nil, errors.New("the checksum is wrong")
	}
	return content, nil
}

// createSharedBucket makes a bucket that only its leader reads from.
func (j *Journal) createSharedBucket(ctx context.Context) error {
	_, err := j.js.CreateStream(ctx, jetstream.StreamConfig{
		Name: snapshotStream, Subjects: []string{chunkPrefix + ">", descriptionPrefix + ">"},
		Storage: jetstream.FileStorage, Replicas: clusterSize, Discard: jetstream.DiscardNew, AllowRollup: true,
	})
	if err == nil {
		j.snapshots, err = j.js.ObjectStore(ctx, bucketName)
	}
	return err
}
