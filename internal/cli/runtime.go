package cli

import (
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Go lets a heap double between collections. A small heap is then collected
// needlessly often, and one of a million subscriptions wastes as much as it
// holds. So the commands that hold much aim at a fixed headroom, within bounds.
const (
	headroomBytes              = 144 << 20
	minGCPercent, maxGCPercent = 33, 400
)

// tuneRuntime leaves alone what GOMAXPROCS, GOGC and GOMEMLIMIT have set.
func tuneRuntime(logger *slog.Logger) {
	// A busy broker nearly always has a thread in fsync, which keeps its turn on
	// a core for a while without using it.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
	// Told of its cgroup's limit, the collector works harder instead of being killed.
	if _, err := memlimit.Set(memlimit.WithRatio(0.8)); err != nil {
		logger.Debug("no memory limit", "error", err)
	}
	tuneCollector()
}

var tuneCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		keepHeadroom(struct{}{})
	}
})

// keepHeadroom runs again after every collection.
func keepHeadroom(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*headroomBytes/(live[0].Value.Uint64()+1), minGCPercent), maxGCPercent)))
	runtime.AddCleanup(new(*int), keepHeadroom, struct{}{})
}
