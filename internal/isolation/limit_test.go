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

	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

const memoryLimitBytes = 512 << 20

// serveUnderLimit starts a broker that dies if it passes the memory limit, in any of its runs.
func serveUnderLimit(t *testing.T, flags ...string) *broker {
	if *throughOutsider {
		return serveOutsiderUnderLimit(t, flags...)
	}
	if *inCluster {
		follower, _, _ := serveClusterUnderLimit(t, flags...)
		return follower
	}
	limit := newMemoryLimit(t)
	p := process.Tested().NewBroker(t, "", flags...)
	limit(p)
	return start(t, p)
}

// serveClusterUnderLimit starts three members with a limit each. The follower alone has the flags.
func serveClusterUnderLimit(t *testing.T, flags ...string) (follower, leader, third *broker) {
	limits := []func(*process.Broker){newMemoryLimit(t), newMemoryLimit(t), newMemoryLimit(t)}
	members := process.Tested().NewCluster(t, t.TempDir())
	for i, p := range members {
		limits[i](p)
		endWithTest(p)
	}
	members[0].Flags = append(members[0].Flags, flags...)
	process.StartCluster(members)
	follower, leader, third = attachMember(t, members[0]), attachMember(t, members[1]), attachMember(t, members[2])
	testkit.Eventually(t, "another member to lead", func() bool {
		if follower.leads() {
			follower.Stop()
			follower.Start()
		}
		leader, third = third, leader
		return leader.leads()
	})
	return follower, leader, third
}

// serveOutsiderUnderLimit returns a fourth member, which passes the default space's requests on to the other three.
func serveOutsiderUnderLimit(t *testing.T, flags ...string) *broker {
	holder, _, _ := serveClusterUnderLimit(t)
	limit := newMemoryLimit(t)
	p := holder.NewFourth(flags...)
	limit(p)
	endWithTest(p)
	process.StartCluster([]*process.Broker{p})
	return attachMember(t, p)
}

func (b *broker) leads() bool { return b.metric("cluster_leader") == 1 }

// newMemoryLimit returns what puts a broker under the limit. It must come before that broker, which then ends first.
func newMemoryLimit(t *testing.T) func(*process.Broker) {
	cgroup, err := newCgroup(t)
	prepare := func(command *exec.Cmd) {
		// It must be inside before it starts, which is when it reads its limit.
		command.Args = append([]string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, cgroup}, command.Args...)
		command.Path = "/bin/sh"
	}
	if err == nil {
		t.Log("a cgroup enforces the memory limit")
	} else {
		t.Logf("GOMEMLIMIT and a watcher stand in for a cgroup: %v", err)
		prepare = func(command *exec.Cmd) {
			// This is the share of a cgroup's limit that the broker would choose.
			command.Env = append(command.Env, fmt.Sprint("GOMEMLIMIT=", memoryLimitBytes*8/10))
		}
	}
	return func(p *process.Broker) {
		p.Prepare, p.Started = prepare, func(run *os.Process) { watchMemory(t, run) }
	}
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
