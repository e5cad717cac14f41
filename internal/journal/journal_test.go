package journal

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

func options(dir string) Options { return Options{Dir: dir, Logger: slog.New(slog.DiscardHandler)} }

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

func mustOpen(t *testing.T, dir string) *Journal {
	t.Helper()
	j, err := Open(t.Context(), options(dir))
	check(t, err)
	t.Cleanup(func() { _ = j.Close() }) // the test may have closed it
	return j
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
	check(t, j.Close())

	j = mustOpen(t, dir)
	wantRecords(t, j, 11, 30)
	if damage, ok := errors.AsType[*Damage](j.Read(t.Context(), 5, 30, ignore)); !ok || !damage.Leading || damage.First != 5 || damage.Last != 10 {
		t.Fatalf("a read of purged records gave %+v", damage)
	}
	check(t, j.Purge(t.Context(), 31))
	check(t, j.Close())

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

func TestFolderIsGuarded(t *testing.T) {
	dir := t.TempDir()
	j := mustOpen(t, dir)
	fill(t, j, 1, 3)
	_, err := Open(t.Context(), options(dir))
	wantError(t, err, "in use")
	check(t, j.Close())

	_, err = openFolder(dir, identityOf(&Cluster{Node: "a"}))
	wantError(t, err, "tidings restore FILE --data NEW --node a")

	check(t, os.RemoveAll(filepath.Join(dir, storeFolder)))
	_, err = Open(t.Context(), options(dir))
	wantError(t, err, "damaged at records 1 to 3")

	member, err := openFolder(t.TempDir(), identityOf(&Cluster{Node: "a"}))
	check(t, err)
	check(t, member.close())
	_, err = openFolder(member.dir, identityOf(&Cluster{Node: "b"}))
	wantError(t, err, "a member keeps its name")
}

func TestOnlyTheLatestSnapshotIsKept(t *testing.T) {
	dir, random := t.TempDir(), testkit.Rand(t)
	j := mustOpen(t, dir)
	content := make([]byte, 5*snapshotChunkBytes/2)
	for _, number := range []uint64{9, 10, 10, 11} {
		for i := range content {
			content[i] = byte(random.Uint32())
		}
		check(t, j.SaveSnapshot(t.Context(), number, content))
		gotNumber, got, err := j.LoadSnapshot(t.Context())
		if check(t, err); gotNumber != number || !bytes.Equal(got, content) {
			t.Fatalf("snapshot %d came back as %d, with %d bytes", number, gotNumber, len(got))
		}
	}
	s, err := j.openShelf(t.Context())
	if check(t, err); len(s.snapshots) != 1 || s.state.Bytes > uint64(len(content))+4096 {
		t.Fatalf("%d snapshots are kept, in %d bytes", len(s.snapshots), s.state.Bytes)
	}

	check(t, j.SaveSnapshot(t.Context(), 5, []byte("from a leader that was slow")))
	latest, err := j.IsLatestSnapshot(t.Context(), 11)
	if check(t, err); !latest {
		t.Fatal("an earlier snapshot replaced a later one")
	}

	check(t, s.stream.DeleteMsg(t.Context(), s.state.FirstSeq+1))
	_, _, err = j.LoadSnapshot(t.Context())
	wantError(t, err, "the snapshot after record 11 cannot be read")
}

func TestBackupAndRestore(t *testing.T) {
	j := mustOpen(t, t.TempDir())
	fill(t, j, 1, 9)
	check(t, j.SaveSnapshot(t.Context(), 6, []byte("the state")))
	check(t, j.Purge(t.Context(), 5))
	var file bytes.Buffer
	check(t, j.Backup(t.Context(), &file))
	restore := func(dir string, file []byte) error {
		backup, err := OpenBackup(bytes.NewReader(file))
		if err != nil {
			return err
		}
		return Restore(t.Context(), options(dir), backup)
	}

	// Each failure must leave the folder fit for another try.
	dir, whole := t.TempDir(), file.Bytes()
	for spoiled, words := range map[string]string{
		string(whole[:len(whole)-3]):                        "cut short",
		strings.Replace(string(whole), "d 7.", "d 8.", 1):   "record 7 of 9: the checksum is wrong",
		strings.Replace(string(whole), "state", "stale", 1): "snapshot: the checksum is wrong",
		string(whole) + "more":                              "does not end",
		"something else, and long enough":                   "not a tidings backup",
	} {
		wantError(t, restore(dir, []byte(spoiled)), words)
		wantError(t, Seed(dir, "a", strings.NewReader(spoiled)), words)
	}
	check(t, restore(dir, whole))
	wantError(t, restore(dir, whole), "not empty")

	restored := mustOpen(t, dir)
	fill(t, restored, 10, 10)
	wantRecords(t, restored, 5, 10)
	number, content, err := restored.LoadSnapshot(t.Context())
	if check(t, err); number != 6 || string(content) != "the state" {
		t.Fatalf("the snapshot is %d, %q", number, content)
	}
}

func TestClusterSettings(t *testing.T) {
	good := Cluster{Node: "a", Listen: ":7471", Peers: []string{"a:7471", "b:7471", "[::1]:7471"}, Secret: "s"}
	check(t, good.Check())
	for words, spoil := range map[string]func(*Cluster){
		"needs all of":     func(c *Cluster) { c.Secret = "" },
		"--node takes":     func(c *Cluster) { c.Node = "a b" },
		"fixed port":       func(c *Cluster) { c.Listen = "127.0.0.1:0" },
		"hosts with ports": func(c *Cluster) { c.Peers[1] = "http://b:7471" },
		"twice":            func(c *Cluster) { c.Peers[1] = c.Peers[0] },
		"this one":         func(c *Cluster) { c.Peers = c.Peers[1:] },
	} {
		c := good
		c.Peers = slices.Clone(good.Peers)
		spoil(&c)
		wantError(t, c.Check(), words)
	}
}

func TestALeaderNeedsASecondInItsTerm(t *testing.T) {
	leader := answer{Node: "a", Call: 20, replica: replica{Group: "g", Term: 3, Leads: true, Last: 7}}
	for name, test := range map[string]struct {
		other answer
		call  int
	}{
		"a follower":                {answer{Call: 30, replica: replica{Group: "g", Term: 3}}, 20},
		"one that was asked before": {answer{Call: 10, replica: replica{Group: "g", Term: 3}}, 10},
		"one in a later term":       {answer{Call: 30, replica: replica{Group: "g", Term: 4}}, 0},
		"a later leader":            {answer{Call: 30, replica: replica{Group: "g", Term: 4, Leads: true}}, 0},
		"one with an empty folder":  {answer{Call: 30}, 0},
		"one with another journal":  {answer{Call: 30, replica: replica{Group: "h", Term: 3}}, 0},
	} {
		test.other.Node = "b"
		got, found := confirmedLeader(map[string]answer{"a": leader, "b": test.other})
		if found != (test.call > 0) || int(got.Call) != test.call {
			t.Errorf("with %s: %+v, %v", name, got, found)
		}
	}
}
