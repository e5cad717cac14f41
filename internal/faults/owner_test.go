//go:build linux

package faults

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

const serviceUser = 65534

// newServiceNode returns a node that runs as an unprivileged user, on an empty folder of that user's.
func newServiceNode(t *testing.T) *node {
	if os.Geteuid() != 0 {
		t.Skip("needs the privilege to act as another user")
	}
	n := newNode(t, "alone")
	scratch := filepath.Dir(n.dir)
	// The test binary is in a folder that only its own user may enter.
	n.binary = process.Binary(filepath.Join(scratch, "tidings"))
	must(0, os.WriteFile(string(n.binary), must(os.ReadFile(process.Command().Path)), 0o755))
	must(0, os.Chmod(scratch, 0o755))
	must(0, os.Chmod(filepath.Dir(scratch), 0o755))
	must(0, os.Mkdir(n.dir, 0o700))
	must(0, os.Chown(n.dir, serviceUser, serviceUser))
	n.user = &syscall.Credential{Uid: serviceUser, Gid: serviceUser}
	return n
}

type fileState struct {
	owner   uint32
	changed syscall.Timespec
	sum     [sha256.Size]byte
}

// survey passes over files that are deleted meanwhile.
func survey(dir string) map[string]fileState {
	files := map[string]fileState{}
	must(0, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			content, _ := os.ReadFile(path) // a folder has none
			files[path] = fileState{stat.Uid, stat.Ctim, sha256.Sum256(content)}
		}
		return nil
	}))
	return files
}

func rootsFiles(dir string) (paths []string) {
	for path, file := range survey(dir) {
		if file.owner == 0 {
			paths = append(paths, path)
		}
	}
	return paths
}

// These tests are not parallel: a process that starts while the binary is being
// copied inherits the descriptor, and the copy then cannot be run.

func TestRootLeavesAFolderToItsOwner(t *testing.T) {
	n := newServiceNode(t)
	service := n.user
	n.start()
	n.awaitReady()
	items := publish(t, n.Client, 1, 20)
	backup := filepath.Join(t.TempDir(), "backup")
	process.Run(t, "", "backup", backup, "--server", n.address)
	n.end(syscall.SIGKILL)
	wantUsable := func(after string) {
		t.Helper()
		if paths := rootsFiles(n.dir); len(paths) > 0 {
			t.Fatalf("after %s, root owns %q", after, paths)
		}
		n.user = service
		n.start()
		n.awaitReady()
		n.wantItems(items)
		n.stop()
	}

	before := survey(n.dir)
	wantWords(t, process.Run(t, "", "verify", "--data", n.dir), `"position":20`)
	if !maps.Equal(survey(n.dir), before) {
		t.Error("verify changed the folder")
	}
	wantUsable("verify")

	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		must(0, os.Remove(filepath.Join(n.dir, "high-water"))) // so that root surely makes a file
		n.user = nil
		n.start()
		n.awaitReady()
		if signal == syscall.SIGKILL {
			testkit.Eventually(t, "the files to be handed over", func() bool { return len(rootsFiles(n.dir)) == 0 })
		}
		n.end(signal)
		wantUsable(fmt.Sprint("serve and ", signal))
	}

	for _, flags := range [][]string{{"--node", "a"}, nil} {
		for _, entry := range must(os.ReadDir(n.dir)) {
			must(0, os.RemoveAll(filepath.Join(n.dir, entry.Name())))
		}
		process.Run(t, "", append([]string{"restore", backup, "--data", n.dir}, flags...)...)
		if paths := rootsFiles(n.dir); len(paths) > 0 {
			t.Fatalf("after restore %q, root owns %q", flags, paths)
		}
	}
	wantUsable("restore")

	// An earlier release's verify left such files.
	must(0, os.Chown(must(filepath.Glob(filepath.Join(n.dir, "jetstream", "*", "streams", "journal-default", "meta.inf")))[0], 0, 0))
	n.start()
	n.awaitFailure("meta.inf belongs to user 0", fmt.Sprint("chown -R ", serviceUser))
}

// The store answers this by disabling JetStream, and goes on running.
func TestLostPermissionStopsTheBroker(t *testing.T) {
	n := newServiceNode(t)
	n.start()
	n.awaitReady()
	blocks := must(filepath.Glob(filepath.Join(n.dir, "jetstream", "*", "streams", "journal-default", "msgs")))[0]
	must(0, os.Chmod(blocks, 0o500))
	items, _ := n.publishUntilRefused()
	if n.isReady() {
		t.Error("the broker is ready")
	}
	n.awaitFailure("the store cannot write", "permission denied")

	must(0, os.Chmod(blocks, 0o700))
	n.start()
	n.awaitReady()
	n.wantItems(append(items, publish(t, n.Client, 5000, 5001)...))
}
