//go:build !(amd64 || arm64) || purego

package prefetch

import "unsafe"

func lines(unsafe.Pointer, uintptr) {}

func twoLinesEach(unsafe.Pointer, int) {}
