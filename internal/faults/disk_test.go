//go:build linux

package faults

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func mountDisk(t *testing.T, size string) (dir string) {
	dir = t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		t.Skipf("needs the privilege to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { must(0, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

func freeBytes(dir string) int64 {
	var stat unix.Statfs_t
	must(0, unix.Statfs(dir, &stat))
	return int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // Bsize has 32 bits on some systems.
}

// startOnSmallDisk returns a node on a tmpfs of its own, and a file on that for taking up room.
func startOnSmallDisk(t *testing.T) (n *node, ballast string) {
	disk := mountDisk(t, "16m")
	n = newNode(t, "alone")
	n.dir = filepath.Join(disk, "data")
	n.start()
	n.awaitReady()
	return n, filepath.Join(disk, "ballast")
}

// noise returns text that does not compress.
func noise(sizeBytes int) string {
	var text strings.Builder
	for text.Len() < sizeBytes {
		text.WriteString(rand.Text())
	}
	return text.String()
}

// publishUntilRefused returns the items that were acknowledged, and the error for the next.
func (n *node) publishUntilRefused() (items []item, err error) {
	for id := 1; id < 2000; id++ {
		if _, err := n.Publish(n.t.Context(), fmt.Appendf(nil, `{"id":%d,"value":0,"noise":%q}`, id, noise(32<<10))); err != nil {
			return items, err
		}
		items = append(items, item{ID: id})
	}
	return items, errors.New("nothing was refused")
}

func TestFullDiskRefusesPublications(t *testing.T) {
	t.Parallel()
	n, ballast := startOnSmallDisk(t)
	must(0, os.WriteFile(ballast, make([]byte, 10<<20), 0o600))
	create(t, n.Client, client.Definition{Name: "all", Filter: everything})
	items, err := n.publishUntilRefused()
	if !hasStatus(err, http.StatusInsufficientStorage) || len(items) == 0 {
		t.Fatalf("after %d publications: %v", len(items), err)
	}
	drain(t, n.Client, "all", uint64(len(items)))

	must(0, os.Remove(ballast))
	items = append(items, publish(t, n.Client, 5000, 5001)...)
	n.end(syscall.SIGKILL)
	n.start()
	n.awaitReady()
	n.wantItems(items)
}

// Another program takes even the reserve, so that an acknowledgement cannot be stored.
func TestDiskFilledByAnother(t *testing.T) {
	t.Parallel()
	n, ballast := startOnSmallDisk(t)
	create(t, n.Client, client.Definition{Name: "all", Filter: everything})
	items := publish(t, n.Client, 1, 20)
	if err := os.WriteFile(ballast, make([]byte, 16<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	testkit.Eventually(t, "the last page to fill", func() bool {
		_, err := n.Pause(t.Context(), "all")
		return err != nil
	})
	n.awaitFailure("no space left on device")

	must(0, os.Remove(ballast))
	n.start()
	n.awaitReady()
	n.wantItems(append(items, publish(t, n.Client, 21, 22)...))
	n.stop()
	wantWords(t, process.Run(t, "", "verify", "--data", n.dir), `"position":22`)
}

// A limit on the size of files fails a write halfway, and needs no privilege.
func TestFailedWrite(t *testing.T) {
	t.Parallel()
	n := newNode(t, "alone")
	n.start()
	n.awaitReady()
	must(0, unix.Prlimit(n.command.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1 << 20, Max: 1 << 20}, nil))
	items, _ := n.publishUntilRefused()
	n.awaitFailure("file too large")

	n.start()
	n.awaitReady()
	n.wantItems(append(items, publish(t, n.Client, 5000, 5001)...))
	n.stop()
	process.Run(t, "", "verify", "--data", n.dir)
}

func TestASnapshotStopsShortOfFillingTheDisk(t *testing.T) {
	t.Parallel()
	const diskBytes = 100 << 20
	disk := mountDisk(t, fmt.Sprint(diskBytes))
	s := must(store.Open(store.Options{Dir: filepath.Join(disk, "data"), Logger: slog.New(slog.DiscardHandler)}))
	defer s.Close()
	j := must(journal.Open(t.Context(), s, store.DefaultSpace))
	defer j.Close()
	// save returns the least that was free meanwhile.
	save := func(number uint64, mebibytes int) (leastBytes int64, err error) {
		leastBytes = diskBytes
		_, err = j.SaveSnapshot(t.Context(), number, func(w io.Writer) (err error) {
			for chunk := make([]byte, 1<<20); mebibytes > 0 && err == nil; mebibytes-- {
				_, err = w.Write(chunk)
				leastBytes = min(leastBytes, freeBytes(disk))
			}
			return err
		})
		return leastBytes, err
	}
	reserve := journal.ReserveBytes(diskBytes)
	const slackBytes = 64 << 10
	wantStopped := func(leaveBytes int64) {
		t.Helper()
		before := freeBytes(disk)
		if least, err := save(2, 200); !errors.Is(err, journal.ErrNoRoom) || least < leaveBytes {
			t.Fatalf("it left %d bytes free, and ended with %v", least, err)
		}
		testkit.Eventually(t, "its room to be freed", func() bool { return freeBytes(disk) > before-slackBytes })
	}
	wantStopped(reserve)
	wantStopped(reserve)
	must(save(1, 1))
	wantStopped(reserve)

	// Publications have filled the disk, and only a snapshot lets any be purged.
	must(0, os.WriteFile(filepath.Join(disk, "ballast"), make([]byte, freeBytes(disk)-reserve), 0o600))
	wantStopped(reserve/4 - slackBytes)
	must(save(3, 4))
}

// makeHugeSnapshotDue leaves 1,000 matches unpulled, all with the same 200 KB
// publication. It returns an error if the broker stops or refuses meanwhile.
func (n *node) makeHugeSnapshotDue() error {
	create(n.t, n.Client, client.Definition{Name: "join", Filter: "{[class,eq,order][k,eq,$K]} -> {[class,eq,price][k,eq,$K]} within 1h"})
	orders := slices.Repeat([]json.RawMessage{[]byte(`{"class":"order","k":1}`)}, 1000)
	must(n.Publish(n.t.Context(), orders...))
	must(n.Publish(n.t.Context(), fmt.Appendf(nil, `{"class":"price","k":1,"list":%q}`, noise(200<<10))))
	for range 20 {
		if _, err := n.Publish(n.t.Context(), fmt.Appendf(nil, `{"padding":%q}`, strings.Repeat("x", 900<<10))); err != nil {
			return err
		}
	}
	return nil
}

func TestADiskThatThePreviousReleaseFilledIsFreed(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the previous release")
	}
	t.Parallel()
	disk := mountDisk(t, "100m")
	n := newNode(t, "alone")
	n.dir, n.binary = filepath.Join(disk, "data"), process.PreviousRelease(t)
	n.start()
	n.awaitReady()
	items := publish(t, n.Client, 1, 3)
	_ = n.makeHugeSnapshotDue() // the disk may fill before the last publication
	testkit.Eventually(t, "the disk to fill", func() bool { return strings.Contains(n.log(), "no space left on device") })
	n.end(syscall.SIGKILL)
	// A start cuts off the chunk that was half written, and something else takes that room too.
	must(0, must(store.Open(store.Options{Dir: n.dir, Logger: slog.New(slog.DiscardHandler)})).Close())
	if err := os.WriteFile(filepath.Join(disk, "ballast"), make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}

	n.binary = process.Tested()
	n.start()
	n.awaitReady()
	items = append(items, publish(t, n.Client, 4, 4)...)
	testkit.Eventually(t, "a snapshot to be stored or given up", func() bool {
		return strings.Contains(n.log(), "the disk has no room") || process.LatestSnapshot(n.dir) > 0
	})
	n.wantItems(append(items, publish(t, n.Client, 5, 5)...))
	n.stop()
}

func TestVerifyNeedsNoRoomForAWholeCopy(t *testing.T) {
	t.Parallel()
	scratch := mountDisk(t, "24m")
	n := newNode(t, "alone")
	n.start()
	n.awaitReady()
	publication := fmt.Appendf(nil, `{"noise":%q}`, noise(900<<10))
	for range 40 {
		must(n.Publish(t.Context(), publication))
	}
	n.end(syscall.SIGKILL)

	before := survey(n.dir)
	verify := process.Command("verify", "--data", n.dir)
	verify.Env = append(verify.Env, "TMPDIR="+scratch)
	output, _ := verify.CombinedOutput() // it is checked below
	wantWords(t, string(output), `"position":40`)
	if !maps.Equal(survey(n.dir), before) || len(must(os.ReadDir(scratch))) > 0 {
		t.Error("verify changed the folder, or left its copy behind")
	}
}
