//go:build !purego

package index

import "github.com/tidings/tidings/internal/bytescan"

// keepLikely is the method of that name, for at least one hit.
//
//go:noescape
func keepLikely(hits []bytescan.Hit, tiers **tier, chunks **literalCell, text []byte, homes *uintptr) (kept int)
