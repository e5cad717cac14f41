package journal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/store"
)

func options(dir string) store.Options {
	return store.Options{Dir: dir, Logger: slog.New(slog.DiscardHandler)}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

func openStore(t *testing.T, o store.Options) *store.Store {
	t.Helper()
	s, err := store.Open(o)
	check(t, err)
	t.Cleanup(func() { _ = s.Close() }) // the test may have closed it
	return s
}

func mustOpen(t *testing.T, dir string) *Journal {
	t.Helper()
	j, err := Open(t.Context(), openStore(t, options(dir)), store.DefaultSpace)
	check(t, err)
	t.Cleanup(func() { _ = j.Close() }) // the test may have closed it
	return j
}

func shut(t *testing.T, j *Journal) {
	t.Helper()
	check(t, errors.Join(j.Close(), j.store.Close()))
}

func text(number uint64) []byte { return fmt.Appendf(nil, "record %d.", number) }

func fill(t *testing.T, j *Journal, first, last uint64) {
	t.Helper()
	for want := first; want <= last; want++ {
		number, err := j.Append(t.Context(), text(want))
		if check(t, err); number != want {
			t.Fatalf("record %d was stored as %d", want, number)
		}
		check(t, j.Applied(number, len(text(want))))
	}
}

func wantRecords(t *testing.T, j *Journal, first, last uint64) {
	t.Helper()
	gotFirst, gotLast, err := j.Extent(t.Context())
	if check(t, err); gotFirst != first || gotLast != last {
		t.Fatalf("the extent is %d to %d, not %d to %d", gotFirst, gotLast, first, last)
	}
	next := first
	check(t, j.Read(t.Context(), first, last, func(number uint64, record []byte) error {
		if number != next || !bytes.Equal(record, text(number)) {
			t.Errorf("in place of record %d came %d, %q", next, number, record)
		}
		next++
		return nil
	}))
	if next != last+1 {
		t.Fatalf("the read ended before record %d", next)
	}
}

func ignore(uint64, []byte) error { return nil }

func TestRecordsOutliveARestartAndAPurge(t *testing.T) {
	dir := t.TempDir()
	j := mustOpen(t, dir)
	wantRecords(t, j, 1, 0)
	fill(t, j, 1, 30)
	check(t, j.Purge(t.Context(), 0))
	wantRecords(t, j, 1, 30)
	check(t, j.Purge(t.Context(), 11))
	shut(t, j)

	j = mustOpen(t, dir)
	wantRecords(t, j, 11, 30)
	if damage, ok := errors.AsType[*Damage](j.Read(t.Context(), 5, 30, ignore)); !ok || !damage.Leading || damage.First != 5 || damage.Last != 10 {
		t.Fatalf("a read of purged records gave %+v", damage)
	}
	check(t, j.Purge(t.Context(), 31))
	shut(t, j)

	j = mustOpen(t, dir)
	fill(t, j, 31, 32)
	wantRecords(t, j, 31, 32)
}

func TestLargestRecord(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	record := bytes.Repeat([]byte("0123456789abcdef"), MaxRecordBytes/16)
	_, err := j.Append(t.Context(), record)
	check(t, err)
	var read []byte
	check(t, j.Read(t.Context(), 1, 1, func(_ uint64, found []byte) error {
		read = found
		return nil
	}))
	if !bytes.Equal(read, record) {
		t.Fatalf("%d bytes came back as %d others", len(record), len(read))
	}
}

func TestALostStoreIsDamage(t *testing.T) {
	dir := t.TempDir()
	j := mustOpen(t, dir)
	fill(t, j, 1, 3)
	shut(t, j)
	check(t, os.RemoveAll(filepath.Join(dir, "jetstream")))
	_, err := Open(t.Context(), openStore(t, options(dir)), store.DefaultSpace)
	wantError(t, err, "damaged at records 1 to 3")
}

func TestSpacesShareAStoreAndNothingElse(t *testing.T) {
	first := mustOpen(t, t.TempDir())
	check(t, Create(t.Context(), first.store, "eu", ""))
	second, err := Open(t.Context(), first.store, "eu")
	check(t, err)
	defer second.Close()
	fill(t, first, 1, 5)
	fill(t, second, 1, 2)
	save(t, first, 5, []byte("first"))
	save(t, second, 1, []byte("second"))
	check(t, first.Purge(t.Context(), 4))
	wantRecords(t, first, 4, 5)
	wantRecords(t, second, 1, 2)
	wantSnapshot(t, first, 5, []byte("first"))
	wantSnapshot(t, second, 1, []byte("second"))
}

func TestBackupAndRestore(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	fill(t, j, 1, 9)
	save(t, j, 6, []byte("the state"))
	check(t, j.Purge(t.Context(), 5))
	var file bytes.Buffer
	check(t, j.Backup(t.Context(), &file))
	restore := func(dir string, file []byte) error {
		backup, err := OpenBackup(bytes.NewReader(file))
		if err != nil {
			return err
		}
		return Restore(t.Context(), options(dir), store.DefaultSpace, backup)
	}
	seed := func(member store.Options, file string) error {
		backup, err := OpenBackup(strings.NewReader(file))
		if err != nil {
			return err
		}
		backup.Append([]byte("one more, which hides no damage"))
		return Restore(t.Context(), member, store.DefaultSpace, backup)
	}

	// Each failure must leave the folder fit for another try.
	dir, whole := t.TempDir(), file.Bytes()
	member := options(dir)
	member.Cluster = &store.Cluster{Node: "a"}
	for spoiled, words := range map[string]string{
		string(whole[:len(whole)-3]):                        "cut short",
		strings.Replace(string(whole), "d 7.", "d 8.", 1):   "record 7 of 9: the checksum is wrong",
		strings.Replace(string(whole), "state", "stale", 1): "snapshot: the checksum is wrong",
		string(whole) + "more":                              "does not end",
		"something else, and long enough":                   "not a tidings backup",
	} {
		wantError(t, restore(dir, []byte(spoiled)), words)
		wantError(t, seed(member, spoiled), words)
	}
	check(t, restore(dir, whole))
	wantError(t, restore(dir, whole), "not empty")

	restored := mustOpen(t, dir)
	fill(t, restored, 10, 10)
	wantRecords(t, restored, 5, 10)
	wantSnapshot(t, restored, 6, []byte("the state"))
}
