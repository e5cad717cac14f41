package cli

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// memoryLimit returns the least of the cgroup's limit, GOMEMLIMIT and the
// machine's memory, or 0 if none is known.
func memoryLimit() int64 {
	least := uint64(math.MaxInt64)
	if os.Getenv("GOMEMLIMIT") != "" {
		least = uint64(debug.SetMemoryLimit(-1))
	}
	for _, source := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if bytes, err := source(); err == nil && bytes > 0 {
			least = min(least, bytes)
		}
	}
	if least == math.MaxInt64 {
		return 0
	}
	return int64(least)
}
