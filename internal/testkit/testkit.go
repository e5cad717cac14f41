// Package testkit holds what the tests of several packages share.
package testkit

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"
)

// Seed returns the seed of a property test, and logs it. TIDINGS_TEST_SEED
// chooses another, or a fresh one with "random".
func Seed(t testing.TB) uint64 {
	t.Helper()
	seed := uint64(1)
	switch text := os.Getenv("TIDINGS_TEST_SEED"); text {
	case "":
	case "random":
		seed = rand.Uint64()
	default:
		var err error
		if seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("TIDINGS_TEST_SEED: %v", err)
		}
	}
	t.Logf("TIDINGS_TEST_SEED=%d", seed)
	return seed
}

// Rand returns a generator started from Seed.
func Rand(t testing.TB) *rand.Rand {
	t.Helper()
	return rand.New(rand.NewPCG(Seed(t), 0))
}

// Patience is how long a test waits for anything before it fails.
var Patience = 90 * time.Second

// Eventually waits for a condition, and fails the test if it never holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(Patience); !holds(); <-poll.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// LiveBytes returns the size of the heap without its garbage.
func LiveBytes() int {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go only in the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// Root returns the folder of the repository.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "tidings")); err == nil {
			return dir
		}
		if filepath.Dir(dir) == dir {
			t.Fatal("the test does not run inside the repository")
		}
		dir = filepath.Dir(dir)
	}
}

// Shared returns the path of a file in the folder of third-party test
// material that lies beside the repository.
func Shared(t testing.TB, path string) string {
	t.Helper()
	full := filepath.Join(Root(t), "..", "shared", filepath.FromSlash(path))
	if _, err := os.Stat(full); err != nil {
		Missing(t, full)
	}
	return full
}

// Program returns the path of another program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Long skips a test that takes tens of seconds, unless TIDINGS_TEST_LONG or CI is set. -short always skips it.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() || os.Getenv("TIDINGS_TEST_LONG")+os.Getenv("CI") == "" {
		t.Skip("is long, and runs with TIDINGS_TEST_LONG=1")
	}
}

// Missing skips the test for want of something, or fails it in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must provide %s", what)
	}
	t.Skipf("needs %s", what)
}
