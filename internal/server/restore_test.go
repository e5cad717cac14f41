//go:build unix

package server_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// serveSpaces gives each space a subscription, with one notification that names the space.
func serveSpaces(t *testing.T, names ...string) *process.Broker {
	b := process.Serve(t, "")
	for _, space := range names {
		send := func(method, path, body string) {
			reply := must(http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), method, b.URL+path, strings.NewReader(body))))) //nolint:bodyclose // it is closed on the next line
			if must(0, reply.Body.Close()); reply.StatusCode >= http.StatusMultipleChoices {
				t.Fatalf("%s %s: %s", method, path, reply.Status)
			}
		}
		send(http.MethodPut, "/v1/spaces/"+space, "{}")
		send(http.MethodPut, "/spaces/"+space+"/v1/subscriptions/thing", `{"filter":"[a,isPresent]"}`)
		send(http.MethodPost, "/spaces/"+space+"/v1/publications", `{"a":"made-in-`+space+`"}`)
	}
	return b
}

func says(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in %.1000s", part, text)
		}
	}
}

func TestCommandsBackUpRestoreAndVerifySpaces(t *testing.T) {
	t.Parallel()
	b, scratch := serveSpaces(t, "eu", "us"), t.TempDir()
	all, one, dir := filepath.Join(scratch, "all"), filepath.Join(scratch, "one"), filepath.Join(scratch, "data")
	says(t, b.Run("", "backup", all), `"spaces":["default","eu","us"]`)
	process.Run(t, "", "backup", one, "--server", b.URL+"/spaces/us")

	fails(t, "it has default, eu, us", "restore", all, "--space", "asia", "--data", dir)
	fails(t, "say which", "restore", all, "--as", "asia", "--data", dir)
	process.Run(t, "", "restore", all, "--space", "eu", "--data", dir)
	fails(t, "not empty", "restore", all, "--data", dir)
	fails(t, "has a space eu already", "restore", one, "--as", "eu", "--data", dir)
	process.Run(t, "", "restore", one, "--as", "west", "--data", dir)
	says(t, process.Run(t, "", "verify", "--data", dir), `"name":"eu","position":1`, `"name":"west","position":1`)

	block := must(filepath.Glob(filepath.Join(dir, "jetstream", "*", "streams", "journal-eu", "msgs", "*.blk")))[0]
	must(0, os.Truncate(block, 10))
	fails(t, "the space eu: ", "verify", "--data", dir)
	process.Run(t, "", "verify", "--data", dir, "--space", "west")

	b = process.Serve(t, dir)
	says(t, process.Run(t, "", "pull", "thing", "--server", b.URL+"/spaces/west"), "made-in-us")
	whole := must(os.ReadFile(all))
	fails(t, "the space eu: ", "backup", all, "--server", b.URL)
	if string(must(os.ReadFile(all))) != string(whole) {
		t.Error("a backup that lacks a space replaced one that has it")
	}
}

func TestAKilledRestoreIsNotServed(t *testing.T) {
	t.Parallel()
	backup, dir := serveSpaces(t, "eu").Run("", "backup", "-"), t.TempDir()
	restore := process.Command("restore", "-", "--data", dir)
	stdin := must(restore.StdinPipe())
	must(0, restore.Start())
	must(fmt.Fprint(stdin, backup[:len(backup)-1]))
	testkit.Eventually(t, "the second space", func() bool { return len(must(filepath.Glob(filepath.Join(dir, "high-water.eu")))) > 0 })
	must(0, restore.Process.Kill())
	_ = restore.Wait() // it reports the kill
	fails(t, "did not finish", "serve", "--data", dir, "--listen", "127.0.0.1:0")
	fails(t, "did not finish", "verify", "--data", dir)
	process.Run(t, backup, "restore", "-", "--data", dir)
	says(t, process.Run(t, "", "verify", "--data", dir), `"name":"eu","position":1`)
}

func TestANewClusterStartsFromABackupOfAll(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	names := []string{"default", "eu", "us"}
	backup, dir := serveSpaces(t, names...).Run("", "backup", "-"), t.TempDir()
	for _, member := range []string{"b", "c"} { // one would do
		process.Run(t, backup, "restore", "-", "--data", filepath.Join(dir, member), "--node", member)
	}
	says(t, process.Run(t, "", "verify", "--data", filepath.Join(dir, "b")), `"name":"us","position":1`)
	members := process.Tested().ServeCluster(t, dir)
	for _, space := range names {
		says(t, process.Run(t, "", "pull", "thing", "--server", members[0].URL+"/spaces/"+space), "made-in-"+space)
	}
	says(t, members[0].Run("", "backup", filepath.Join(dir, "again")), `"spaces":["default","eu","us"]`)
	members[0].Stop()
	says(t, process.Run(t, "", "verify", "--data", members[0].Dir), `"name":"eu","position":1`, `"name":"us","position":1`)
}
