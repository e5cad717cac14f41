package process

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/tidings/tidings/internal/testkit"
)

// previousRelease is the commit from which upgrades are tested.
const previousRelease = "3dace97fb391a42025a314ab90b7b71e5ad7ab89"

// PreviousRelease returns the binary of the last release, built from the
// repository's history. It is kept in the user's cache, so that the tests of
// all packages share one build.
func PreviousRelease(t testing.TB) Binary {
	t.Helper()
	git := testkit.Program(t, "git")
	source, err := exec.Command(git, "-C", testkit.Root(t), "archive", "--format=zip", previousRelease).Output()
	if err != nil {
		testkit.Missing(t, "commit "+previousRelease+" in the repository's history")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	// Windows needs the extension, and no other system minds it.
	path := filepath.Join(cache, "tidings-tests", previousRelease, "tidings.exe")
	if err := buildOnce(source, t.TempDir(), path); err != nil {
		t.Fatalf("build commit %s: %v", previousRelease, err)
	}
	return Binary(path)
}

func buildOnce(zipped []byte, scratch, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	source, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		return err
	}
	if err := os.CopyFS(scratch, source); err != nil {
		return err
	}
	// The rename keeps an interrupted build from being taken for a whole one.
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path+".part", "./cmd/tidings")
	build.Dir = scratch
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return os.Rename(path+".part", path)
}
