//go:build linux

package isolation

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/testkit"
)

// cpuUsed returns the work that a process has done, or 0 once it has ended.
// Unlike time, that does not grow when the machine is busy.
func cpuUsed(pid int) (used time.Duration) {
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond // counted after the name
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0
	}
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	for _, field := range []int{userField, systemField} {
		ticks, _ := strconv.Atoi(fields[field]) // the kernel writes a number
		used += time.Duration(ticks) * tick
	}
	return used
}

// peakRSSBytes returns the most memory that a process has had, or 0 once it has ended.
func peakRSSBytes(pid int) int64 { return statusBytes(pid, "VmHWM:") }

func rssBytes(pid int) int64 { return statusBytes(pid, "VmRSS:") }

func statusBytes(pid int, field string) int64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // it may have ended
	_, rest, _ := strings.Cut(string(text), field)
	var kibibytes int64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes << 10
}

// wantWorkToStop waits for the broker to fall idle, and wants it to have done
// little on the way. Callers have just called off minutes of work.
func (b *broker) wantWorkToStop() {
	b.t.Helper()
	const window, idle, little = 250 * time.Millisecond, 20 * time.Millisecond, 10 * time.Second
	began := cpuUsed(b.PID())
	since, usedThen := time.Now(), began
	testkit.Eventually(b.t, "the broker to fall idle", func() bool {
		used := cpuUsed(b.PID())
		if used-began > little {
			b.t.Fatalf("the broker has used %v more of CPU, and goes on", used-began)
		}
		if used-usedThen > idle {
			since, usedThen = time.Now(), used
		}
		return time.Since(since) > window
	})
}
