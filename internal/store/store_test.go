package store

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
)

var quiet = slog.New(slog.DiscardHandler)

func options(dir string) Options { return Options{Dir: dir, Logger: quiet} }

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

func mustOpen(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(options(dir))
	check(t, err)
	t.Cleanup(func() { _ = s.Close() }) // the test may have closed it
	return s
}

func TestFolderIsGuarded(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	_, err := Open(options(dir))
	wantError(t, err, "in use")
	_, err = InspectFolder(dir)
	wantError(t, err, "in use")
	check(t, s.Close())

	_, err = OpenFolder(dir, "a", quiet)
	if mode, ok := errors.AsType[*ModeError](err); !ok || *mode != (ModeError{Dir: dir, Node: "a"}) {
		t.Fatalf("a member on a standalone folder got %v", err)
	}

	member, err := OpenFolder(t.TempDir(), "a", quiet)
	check(t, err)
	check(t, member.Close())
	_, err = OpenFolder(member.dir, "b", quiet)
	wantError(t, err, "a member keeps its name")
	_, err = Open(options(member.dir))
	wantError(t, err, `belongs to the member "a"`)
}

func TestClusterSettings(t *testing.T) {
	good := Cluster{Node: "a", Listen: ":7471", Peers: []string{"a:7471", "b:7471", "[::1]:7471"}, Secret: "s"}
	check(t, good.Check())
	for words, spoil := range map[string]func(*Cluster){
		"Secret is missing": func(c *Cluster) { c.Secret = "" },
		"Node takes":        func(c *Cluster) { c.Node = "a b" },
		"fixed port":        func(c *Cluster) { c.Listen = "127.0.0.1:0" },
		"hosts with ports":  func(c *Cluster) { c.Peers[1] = "http://b:7471" },
		"twice":             func(c *Cluster) { c.Peers[1] = c.Peers[0] },
		"this one":          func(c *Cluster) { c.Peers = c.Peers[1:] },
	} {
		c := good
		c.Peers = slices.Clone(good.Peers)
		spoil(&c)
		wantError(t, c.Check(), words)
	}
}
