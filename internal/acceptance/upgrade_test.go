package acceptance

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/tidings/tidings/internal/testkit/process"
)

func previousRelease(t *testing.T) process.Binary {
	if testing.Short() {
		t.Skip("builds the previous release")
	}
	return process.PreviousRelease(t)
}

// Unlike an archive's, these leases, waits and keys have not run out.
func TestUpgradingFromThePreviousRelease(t *testing.T) {
	t.Parallel()
	old := previousRelease(t).Serve(t, "", forEver...)
	left := leaveJobs(t, old)
	backup := filepath.Join(t.TempDir(), "backup")
	old.Run("", "backup", backup)
	old.Kill()

	t.Run("a folder", func(t *testing.T) {
		process.Run(t, "", "verify", "--data", old.Dir)
		finishJobs(t, left, process.Serve(t, old.Dir, forEver...))
	})
	t.Run("a backup, and then a snapshot of this release", func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "data")
		process.Run(t, "", "restore", backup, "--data", dir)
		n := node{process.Serve(t, dir, forEver...), t}
		for range 3 { // enough to leave a snapshot as it stops
			n.publish(`{"padding":"%0900000d"}`, 0)
		}
		n.Stop()
		n.Start()
		finishJobs(t, left, n.Broker)
		n.Kill()
		process.Run(t, "", "verify", "--data", dir)
	})
}

func TestCommandsAndBrokersOfBothReleasesWorkTogether(t *testing.T) {
	t.Parallel()
	previous := previousRelease(t)
	t.Run("old commands", func(t *testing.T) { useEveryCommand(t, previous, process.Tested()) })
	t.Run("old broker", func(t *testing.T) { useEveryCommand(t, process.Tested(), previous) })
}

func useEveryCommand(t *testing.T, commands, broker process.Binary) {
	b, scratch := broker.Serve(t, ""), t.TempDir()
	run := func(stdin, want string, args ...string) {
		t.Helper()
		if got := commands.Run(t, stdin, append(args, "--server", b.URL)...); !regexp.MustCompile(want).MatchString(got) {
			t.Fatalf("tidings %q printed %q, which does not match %s", args, got, want)
		}
	}
	const nothing = `\A\z`
	run("", `"version":1`, "sub", "create", "pairs", "[a,eq,$X] -> [b,eq,$X]", "--max-attempts", "3")
	run("", `"first":1,"last":1`, "pub", "[a, 1]")
	run(`{"b":1} {"a":2} {"b":2}`, `"first":2,"last":4`, "pub")
	run(`{"b":1} {"a":2} {"b":2}`, `"first":5,"last":7`, "pub")
	run("", `"name":"pairs"`, "sub", "list")
	run("", `"backlog":5`, "sub", "show", "pairs")
	run("", `\A.*"seq":1,.*\{"a":1\}.*\{"b":1\}.*\n\z`, "pull", "pairs", "--limit", "1")
	run("", `"version":2,"position":7`, "sub", "update", "pairs", "--filter", "[c,isPresent]")
	run("", `"state":"paused"`, "sub", "pause", "pairs")
	run("", nothing, "pull", "pairs")
	run("", `"state":"active"`, "sub", "resume", "pairs")
	run("", `\A.*"seq":2,.*\n.*"seq":3,.*\n.*"seq":4,.*\n.*"seq":5,.*\n\z`, "pull", "pairs")
	run("", nothing, "sub", "dead-letters", "pairs")
	run("", `"count":0`, "sub", "redrive", "pairs")
	run("", `\A3\n\z`, "query", "[a,isPresent]", "--count")
	run("", `\A.*"position":2,.*\n.*"position":4,.*\n\z`, "watch", "[b,isPresent]", "--from", "earliest", "--limit", "2")
	run("", ``, "sub", "delete", "pairs")
	run("", nothing, "sub", "list")

	// A backup is restored by its broker's release, whichever command fetched it.
	backup, restored := filepath.Join(scratch, "backup"), filepath.Join(scratch, "restored")
	run("", ``, "backup", backup)
	broker.Run(t, "", "restore", backup, "--data", restored)
	equal(t, "restored publications", broker.Serve(t, restored).Run("", "query", "[b,isPresent]", "--count"), "4\n")
}
