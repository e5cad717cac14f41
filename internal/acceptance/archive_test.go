package acceptance

import (
	"archive/zip"
	"encoding/json"
	"flag"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

var writeRelease = flag.String("write-release", "", "store what the tested binary leaves when it is killed, as testdata/releases/`NAME`-*.zip")

// forEver keeps retention from taking what an archive holds.
var forEver = []string{"--retain", "0"}

// leaveJobs begins every job twice: before a snapshot, and in the tail after it.
func leaveJobs(t *testing.T, brokers ...*process.Broker) (left []work) {
	n := node{brokers[0], t}
	leave := func(stage string) {
		for _, name := range slices.Sorted(maps.Keys(jobs)) {
			w := work{Name: stage + "-" + name, Job: name, Left: time.Now(), n: n}
			jobs[name].leave(&w)
			left = append(left, w)
		}
	}
	leave("snapshot")
	for _, b := range brokers {
		testkit.Eventually(t, "a snapshot", func() bool {
			if process.LatestSnapshot(b.Dir) > 0 {
				return true
			}
			n.publish(`{"padding":%q}`, strings.Repeat("x", 1_000_000))
			return false
		})
	}
	leave("tail")
	return left
}

// finishJobs spreads the jobs over the brokers, which serve one journal.
func finishJobs(t *testing.T, left []work, brokers ...*process.Broker) {
	for i, w := range left {
		t.Run(w.Name, func(t *testing.T) {
			w.n = node{brokers[i%len(brokers)], t}
			jobs[w.Job].finish(&w)
		})
	}
	for _, b := range brokers {
		if strings.Contains(b.Log(), "snapshot is unusable") {
			t.Error("the snapshot was not read")
		}
		testkit.Eventually(t, "the latest level", func() bool { return levelOf(b) == level.Latest })
	}
}

func levelOf(b *process.Broker) level.Level {
	var offered struct {
		Level level.Level `json:"level"`
	}
	reply := must(http.Get(b.URL + "/v1/capabilities")) //nolint:bodyclose // it is closed on the next line
	defer reply.Body.Close()
	must(0, json.NewDecoder(reply.Body).Decode(&offered))
	return offered.Level
}

// A layout starts the brokers whose folders lie under dir.
type layout func(t *testing.T, dir string) []*process.Broker

var layouts = map[string]layout{
	"standalone": func(t *testing.T, dir string) []*process.Broker {
		return []*process.Broker{process.Serve(t, filepath.Join(dir, "data"), forEver...)}
	},
	"cluster": func(t *testing.T, dir string) []*process.Broker {
		return process.Tested().ServeCluster(t, dir, forEver...)
	},
}

func TestWorkThatAKilledReleaseLeftIsFinished(t *testing.T) {
	t.Parallel()
	for kind, serve := range layouts {
		if *writeRelease != "" {
			t.Run("writing "+kind, func(t *testing.T) {
				writeArchive(t, filepath.Join("testdata", "releases", *writeRelease+"-"+kind+".zip"), serve)
			})
		}
		archives := must(filepath.Glob("testdata/releases/*-" + kind + ".zip"))
		if len(archives) == 0 {
			t.Fatalf("there is no archive of a %s", kind)
		}
		for _, path := range archives {
			t.Run(filepath.Base(path), func(t *testing.T) {
				t.Parallel()
				dir := unzip(t, path)
				var left []work
				must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "work.json"))), &left))
				finishJobs(t, left, serve(t, dir)...)
			})
		}
	}
}

func writeArchive(t *testing.T, path string, serve layout) {
	dir := t.TempDir()
	brokers := serve(t, dir)
	left := leaveJobs(t, brokers...)
	for _, b := range brokers {
		b.Kill()
	}
	must(0, os.WriteFile(filepath.Join(dir, "work.json"), must(json.MarshalIndent(left, "", "\t")), 0o600))
	zipFolder(dir, path)
}

func zipFolder(dir, path string) {
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)) // an archive is never replaced
	archive := zip.NewWriter(file)
	must(0, archive.AddFS(os.DirFS(dir)))
	must(0, archive.Close())
	must(0, file.Close())
}

func unzip(t *testing.T, path string) (dir string) {
	archive, dir := must(zip.OpenReader(path)), t.TempDir()
	must(0, os.CopyFS(dir, archive))
	must(0, archive.Close())
	return dir
}
