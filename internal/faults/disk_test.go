//go:build linux

package faults

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// startOnSmallDisk returns a node on a tmpfs of its own, and a file on that for taking up room.
func startOnSmallDisk(t *testing.T) (n *node, ballast string) {
	disk := t.TempDir()
	if err := unix.Mount("tmpfs", disk, "tmpfs", 0, "size=16m"); err != nil {
		t.Skipf("needs the privilege to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { must(0, unix.Unmount(disk, unix.MNT_DETACH)) })
	n = newNode(t, "alone")
	n.dir = filepath.Join(disk, "data")
	n.start()
	n.awaitReady()
	return n, filepath.Join(disk, "ballast")
}

// publishUntilRefused returns the items that were acknowledged, and the error for the next.
func (n *node) publishUntilRefused() (items []item, err error) {
	for id := 1; id < 2000; id++ {
		var noise strings.Builder // it does not compress
		for noise.Len() < 32<<10 {
			noise.WriteString(rand.Text())
		}
		if _, err := n.Publish(n.t.Context(), fmt.Appendf(nil, `{"id":%d,"value":0,"noise":%q}`, id, &noise)); err != nil {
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
