package journal

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func noise(sizeBytes int) []byte {
	content := make([]byte, sizeBytes)
	_, _ = rand.NewChaCha8([32]byte{byte(sizeBytes)}).Read(content) // it cannot fail
	return content
}

func save(t *testing.T, j *Journal, number uint64, content []byte) {
	t.Helper()
	storedBytes, err := j.SaveSnapshot(t.Context(), number, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if check(t, err); storedBytes != int64(len(content)) {
		t.Fatalf("%d bytes were stored as %d", len(content), storedBytes)
	}
}

func wantSnapshot(t *testing.T, j *Journal, number uint64, content []byte) {
	t.Helper()
	snapshot, err := j.LoadSnapshot(t.Context())
	check(t, err)
	defer snapshot.Close()
	got, err := io.ReadAll(snapshot)
	if check(t, err); snapshot.Number != number || !bytes.Equal(got, content) {
		t.Fatalf("snapshot %d came back as %d, with %d bytes of %d", number, snapshot.Number, len(got), len(content))
	}
}

func mustOpenShelf(t *testing.T, j *Journal) shelf {
	t.Helper()
	s, err := j.openShelf(t.Context())
	check(t, err)
	return s
}

func TestASnapshotCanBeLoadedWhileLaterOnesReplaceIt(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	content := noise(100)
	save(t, j, 1, content)
	saving, saved := context.WithCancel(t.Context())
	var readers errgroup.Group
	for range 4 {
		readers.Go(func() error {
			for saving.Err() == nil {
				snapshot, err := j.LoadSnapshot(t.Context())
				if err != nil {
					return err
				}
				got, err := io.ReadAll(snapshot)
				if err = errors.Join(err, snapshot.Close()); err != nil || !bytes.Equal(got, content) {
					return fmt.Errorf("snapshot %d has %d bytes: %w", snapshot.Number, len(got), err)
				}
			}
			return nil
		})
	}
	for number := range uint64(100) {
		save(t, j, 2+number, content)
	}
	saved()
	check(t, readers.Wait())
}

func TestOnlyTheLatestSnapshotIsKept(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	wantSnapshot(t, j, 0, nil)
	var content []byte
	for i, number := range []uint64{9, 10, 10, 11} {
		content = noise(5*snapshotChunkBytes/2 + i)
		save(t, j, number, content)
		wantSnapshot(t, j, number, content)
	}
	save(t, j, 5, []byte("from a leader that was slow"))
	latest, err := j.IsLatestSnapshot(t.Context(), 11)
	if check(t, err); !latest {
		t.Fatal("an earlier snapshot replaced a later one")
	}
	s := mustOpenShelf(t, j)
	if len(s.snapshots) != 1 || s.state.Bytes > uint64(len(content))+4096 {
		t.Fatalf("%d snapshots are kept, in %d bytes", len(s.snapshots), s.state.Bytes)
	}

	check(t, s.stream.DeleteMsg(t.Context(), s.state.FirstSeq+1))
	snapshot, err := j.LoadSnapshot(t.Context())
	check(t, err)
	_, err = io.Copy(io.Discard, snapshot)
	wantError(t, err, "the snapshot after record 11 cannot be read")
}

// leaveOrphan stores chunks as a process does that dies before their description.
func leaveOrphan(t *testing.T, j *Journal, id string) {
	t.Helper()
	for range 3 {
		_, err := j.js.Publish(t.Context(), j.names.chunkPrefix+id, noise(snapshotChunkBytes))
		check(t, err)
	}
}

func wantMessages(t *testing.T, j *Journal, when string, want uint64) {
	t.Helper()
	if s := mustOpenShelf(t, j); s.state.Msgs != want {
		t.Fatalf("%s, the store has %d chunks and descriptions, not %d: %v", when, s.state.Msgs, want, s.state.Subjects)
	}
}

// The first release writes with the object store's client, and reads what that writes.
func TestSnapshotsAreObjects(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	objects, err := j.js.ObjectStore(t.Context(), "snapshots-default")
	check(t, err)
	content := noise(2 * snapshotChunkBytes)
	_, err = objects.PutBytes(t.Context(), "00000000000000000007", content)
	check(t, err)
	wantSnapshot(t, j, 7, content)

	save(t, j, 8, content)
	got, err := objects.GetBytes(t.Context(), "00000000000000000008")
	if check(t, err); !bytes.Equal(got, content) {
		t.Fatalf("the object has %d other bytes", len(got))
	}
}

func TestAFailedSnapshotIsFreedAtOnce(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	save(t, j, 1, []byte("kept"))
	for _, cancelled := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := j.SaveSnapshot(ctx, 2, func(w io.Writer) error {
			_, err := w.Write(noise(5 * snapshotChunkBytes / 2))
			check(t, err)
			wantMessages(t, j, "while it is written", 4)
			if cancelled {
				cancel()
				return nil
			}
			return errors.New("the state could not be written")
		})
		if cancel(); err == nil {
			t.Fatal("it succeeded")
		}
		wantMessages(t, j, "after the failure", 2)
	}
	wantSnapshot(t, j, 1, []byte("kept"))
}

func TestASweepFreesOrphansAndNothingInUse(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	leaveOrphan(t, j, "alone")
	check(t, j.SweepSnapshots(t.Context()))
	wantMessages(t, j, "with no snapshot", 0)

	first := noise(3 * snapshotChunkBytes)
	save(t, j, 1, first)
	reading, err := j.LoadSnapshot(t.Context())
	check(t, err)
	_, err = j.SaveSnapshot(t.Context(), 2, func(w io.Writer) error {
		_, err := w.Write(noise(snapshotChunkBytes))
		leaveOrphan(t, j, "between")
		return errors.Join(err, j.SweepSnapshots(t.Context()))
	})
	check(t, err)
	wantMessages(t, j, "with one being read and one just written", 4+2)
	got, err := io.ReadAll(reading)
	if check(t, errors.Join(err, reading.Close())); !bytes.Equal(got, first) {
		t.Fatal("the snapshot changed under its reader")
	}
	check(t, j.SweepSnapshots(t.Context()))
	wantMessages(t, j, "once it is closed", 2)
	wantSnapshot(t, j, 2, noise(snapshotChunkBytes))
}

func TestASnapshotWhoseChunksWereSweptReplacesNothing(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	save(t, j, 1, []byte("kept"))
	_, err := j.SaveSnapshot(t.Context(), 2, func(w io.Writer) error {
		_, err := w.Write(noise(3 * snapshotChunkBytes / 2))
		w.(*chunkWriter).discard()
		return err
	})
	wantError(t, err, "the store has 1 of its 2 chunks")

	late := &chunkWriter{ctx: t.Context(), journal: j, id: "late", digest: sha256.New(), sentChunks: 2}
	check(t, late.describe(snapshotName(2)))
	wantSnapshot(t, j, 1, []byte("kept"))
	check(t, j.SweepSnapshots(t.Context()))
	wantMessages(t, j, "after a sweep", 2)
}

// A heapWatcher discards what it is given, and notes how far live memory rose meanwhile. It counts from
// the lowest point so far, since the stores of earlier tests may still be letting memory go.
type heapWatcher struct {
	untilLook   int
	lowestBytes uint64
	grownBytes  uint64
}

func watchHeap() *heapWatcher {
	h := &heapWatcher{lowestBytes: math.MaxUint64}
	h.look()
	return h
}

func (h *heapWatcher) look() {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	h.lowestBytes = min(h.lowestBytes, stats.HeapAlloc)
	h.grownBytes = max(h.grownBytes, stats.HeapAlloc-h.lowestBytes)
}

func (h *heapWatcher) Write(p []byte) (int, error) {
	if h.untilLook -= len(p); h.untilLook < 0 {
		h.untilLook = 8 << 20
		h.look()
	}
	return len(p), nil
}

func TestSnapshotsAndBackupsAreStreamed(t *testing.T) {
	const sizeBytes = 96 << 20
	j := mustOpen(t, t.TempDir())
	fill(t, j, 1, 1)
	heap := watchHeap()
	_, err := j.SaveSnapshot(t.Context(), 1, func(w io.Writer) error {
		_, err := io.CopyN(io.MultiWriter(w, heap), rand.NewChaCha8([32]byte{}), sizeBytes)
		return err
	})
	check(t, err)

	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(j.Backup(t.Context(), w)) }()
	backup, err := OpenBackup(io.TeeReader(r, heap))
	check(t, err)
	check(t, Restore(t.Context(), options(t.TempDir()), store.DefaultSpace, backup))
	// Each of the two stores may be holding a block of 8 MiB, and buffers for the next.
	if heap.grownBytes > 2*sizeBytes/3 {
		t.Errorf("a snapshot of %d MiB took %d MiB of memory", sizeBytes>>20, heap.grownBytes>>20)
	} else {
		t.Logf("the heap grew by %d MiB", heap.grownBytes>>20)
	}
}

func openCluster(t *testing.T) []*Journal {
	var peers []string
	for range store.ClusterSize {
		peers = append(peers, process.FreeAddress())
	}
	members := make([]*Journal, len(peers))
	var joining errgroup.Group
	for i, address := range peers {
		o := options(t.TempDir())
		o.Cluster = &store.Cluster{Node: fmt.Sprint("n", i), Listen: address, Peers: peers, Secret: "s"}
		s := openStore(t, o)
		joining.Go(func() (err error) {
			if members[i], err = Open(t.Context(), s, store.DefaultSpace); err == nil {
				t.Cleanup(func() { _ = members[i].Close() }) // the test may have closed it
			}
			return err
		})
	}
	check(t, joining.Wait())
	return members
}

func TestASweepSparesWhatOtherMembersMayBeWriting(t *testing.T) {
	t.Parallel()
	members := openCluster(t)
	sweeper, writer := members[0], members[1]
	_, err := writer.SaveSnapshot(t.Context(), 1, func(w io.Writer) error {
		_, err := w.Write(noise(2 * snapshotChunkBytes))
		leaveOrphan(t, writer, "dead")
		testkit.Eventually(t, "the orphan to be freed", func() bool {
			check(t, sweeper.SweepSnapshots(t.Context()))
			s := mustOpenShelf(t, sweeper)
			return s.chunkCount("dead") == 0
		})
		return err
	})
	check(t, err)
	wantSnapshot(t, sweeper, 1, noise(2*snapshotChunkBytes))

	leaveOrphan(t, writer, "perhaps-alive")
	check(t, writer.Close())
	check(t, sweeper.SweepSnapshots(t.Context()))
	wantMessages(t, sweeper, "with a member silent", 3+3)
}
