//go:build unix

package limit

import (
	"math"
	"syscall"
)

// spareFiles is how many connections leave the journal and the webhooks enough
// of the files that the process may open.
func spareFiles() int {
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return math.MaxInt32
	}
	const forOthers = 6000
	all := int(min(files.Cur, math.MaxInt32))
	return max(all-forOthers, all/2)
}
