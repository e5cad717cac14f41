//go:build !amd64 || purego

package bytescan

var hasVectors = false

func nextLikely(*byte, int, int, string) int { panic("bytescan: no vector instructions") }

func sift(*byte, []Pass, []hashedGroup, *byte, *Hit) (found, made int) {
	panic("bytescan: no vector instructions")
}

func frame(*[]byte, *byte, int, int, Case) int { panic("bytescan: no vector instructions") }

func nextLikelyKey(*byte, int, int, string) int { panic("bytescan: no vector instructions") }

func sampled(*byte, int, *Item, int) uint32 { panic("bytescan: no vector instructions") }
