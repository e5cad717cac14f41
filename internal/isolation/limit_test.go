//go:build linux

package isolation

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/testkit/process"
)

const memoryLimitBytes = 512 << 20

// serveUnderLimit starts a broker that dies if it passes the memory limit, in any of its runs.
func serveUnderLimit(t *testing.T, flags ...string) *broker {
	cgroup, err := newCgroup(t)
	p := process.Tested().NewBroker(t, "", flags...)
	if err == nil {
		t.Log("a cgroup enforces the memory limit")
		p.Prepare = func(command *exec.Cmd) {
			// It must be inside before it starts, which is when it reads its limit.
			command.Args = append([]string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, cgroup}, command.Args...)
			command.Path = "/bin/sh"
		}
	} else {
		t.Logf("GOMEMLIMIT and a watcher stand in for a cgroup: %v", err)
		p.Prepare = func(command *exec.Cmd) {
			// This is the share of a cgroup's limit that the broker would choose.
			command.Env = append(command.Env, fmt.Sprint("GOMEMLIMIT=", memoryLimitBytes*8/10))
		}
	}
	p.Started = func(run *os.Process) { watchMemory(t, run) }
	return start(t, p)
}

// newCgroup makes a child of the test's own cgroup, so that every limit on the test still holds.
func newCgroup(t *testing.T) (dir string, err error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	var parent, limitFile string
	for line := range strings.Lines(string(memberships)) {
		if _, path, isV1 := strings.Cut(strings.TrimSpace(line), ":memory:"); isV1 {
			parent, limitFile = filepath.Join("/sys/fs/cgroup/memory", path), "memory.limit_in_bytes"
			break
		} else if path, isV2 := strings.CutPrefix(strings.TrimSpace(line), "0::"); isV2 {
			parent, limitFile = filepath.Join("/sys/fs/cgroup", path), "memory.max"
		}
	}
	if parent == "" {
		return "", errors.New("the test is in no memory cgroup")
	}
	if dir, err = os.MkdirTemp(parent, "tidings-test-"); err != nil {
		return "", err
	}
	t.Cleanup(func() {
		if err := os.Remove(dir); err != nil {
			t.Error(err)
		}
	})
	limit, err := os.OpenFile(filepath.Join(dir, limitFile), os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	defer limit.Close()
	_, err = limit.WriteString(strconv.Itoa(memoryLimitBytes))
	return dir, err
}

// watchMemory kills a run that passes the limit, and logs its peak.
func watchMemory(t *testing.T, run *os.Process) {
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		var peak int64
		for poll := time.Tick(5 * time.Millisecond); t.Context().Err() == nil; <-poll {
			now := peakRSSBytes(run.Pid)
			if now == 0 {
				break
			}
			if peak = now; peak > memoryLimitBytes {
				t.Errorf("the broker has passed its limit of %d MiB", memoryLimitBytes>>20)
				_ = run.Kill() // its cgroup may have done so
				break
			}
		}
		t.Logf("the peak RSS of a run: %d MiB", peak>>20)
	})
}
