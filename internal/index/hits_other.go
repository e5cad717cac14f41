//go:build !amd64 || purego

package index

import "github.com/tidings/tidings/internal/bytescan"

func keepLikely([]bytescan.Hit, **tier, **literalCell, []byte, *uintptr) int {
	panic("index: no vector instructions")
}
