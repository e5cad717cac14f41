// Package prefetch asks the processor to bring memory into its cache, and does not
// wait for it. Asking for many places before using any makes their delays overlap.
//
// It reads nothing that the program can see, so any pointer will do, even nil.
package prefetch

import "unsafe"

// Value fetches all of what p points to.
func Value[T any](p *T) { lines(uintptr(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

// Line fetches the one cache line at p.
func Line[T any](p *T) { lines(uintptr(unsafe.Pointer(p)), 1) }

// Successor is given a small object that has just been allocated. It fetches the one that is
// likely to be allocated a few later, which would otherwise have to wait for its first write.
func Successor[T any](p *T, size int) {
	const ahead, mostBytes = 4, 512
	if size <= mostBytes {
		lines(uintptr(unsafe.Pointer(p))+ahead*uintptr(size), uintptr(size))
	}
}

// Bytes fetches so many bytes from p on.
func Bytes[T any](p *T, size int) { lines(uintptr(unsafe.Pointer(p)), uintptr(size)) }

// Slice fetches the elements of s, up to maxBytes.
func Slice[T any](s []T, maxBytes int) {
	if len(s) > 0 {
		lines(uintptr(unsafe.Pointer(&s[0])), min(uintptr(len(s))*unsafe.Sizeof(s[0]), uintptr(maxBytes)))
	}
}

// Each fetches two cache lines from each of some pointers on.
func Each[T any](pointers []*T) {
	if len(pointers) > 0 {
		twoLinesEach(unsafe.Pointer(&pointers[0]), len(pointers))
	}
}

// Text fetches the start of a string.
func Text(s string) { lines(uintptr(unsafe.Pointer(unsafe.StringData(s))), 1) }
