//go:build !amd64 || purego

package bytescan

var hasVectors = false

func nextLikely(*byte, int, int, string) int { panic("bytescan: no vector instructions") }

func sift(*Sieve, *byte, int, uint64, *uint64) int { panic("bytescan: no vector instructions") }

func decode(_, _ *byte, _ int, _ Case, _ *[256][8]byte) (read, written int) {
	panic("bytescan: no vector instructions")
}

func nextLikelyKey(*byte, int, int, string) int { panic("bytescan: no vector instructions") }
