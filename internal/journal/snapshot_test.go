package journal

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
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
