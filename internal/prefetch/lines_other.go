//go:build !(amd64 || arm64) || purego

package prefetch

import "unsafe"

func lines(_, _ uintptr) {}

func twoLinesEach(unsafe.Pointer, int) {}
