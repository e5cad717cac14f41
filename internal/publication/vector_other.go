//go:build !amd64 || purego

package publication

const hasVectors = false

func listQuotes([]byte, []byte, int, *carries, *uint32, *[stretchBlocks]uint64) (count, plainEnd int, anyUnusual bool) {
	panic("publication: no vector instructions")
}

func closeBrackets([]byte, int, *carries) (end, left int) {
	panic("publication: no vector instructions")
}
