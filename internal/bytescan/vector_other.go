//go:build !amd64 || purego

package bytescan

var hasVectors = false

func nextLikely(*byte, int, int, string) int { panic("bytescan: no vector instructions") }

func sift([]pass, *hashedGroup, *byte, *Hit) int { panic("bytescan: no vector instructions") }

func decode(_, _ *byte, _ int, _ Case, _ *[256][8]byte) (read, written int) {
	panic("bytescan: no vector instructions")
}

func nextLikelyKey(*byte, int, int, string) int { panic("bytescan: no vector instructions") }

func sampled(*byte, int, *byte, int) uint32 { panic("bytescan: no vector instructions") }
