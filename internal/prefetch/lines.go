//go:build (amd64 || arm64) && !purego

package prefetch

import "unsafe"

// lines fetches the cache line at p, and any more that the size reaches into.
func lines(p, size uintptr)

//go:noescape
func twoLinesEach(pointers unsafe.Pointer, count int)
