//go:build !purego

package publication

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

// listQuotes reads text[from:], which is from 1 to stretchBlocks whole blocks. Those
// that source has, which is whole blocks too, it first copies from there. It
// writes the offset of each quote that closes a string to quotes, which needs room
// for one a byte and listSlack more. For each block it sets a mask of what is
// unusual in strings: control characters, bytes outside ASCII, and escaped bytes
// other than quotes and backslashes. There is no backslash from from up to plainEnd.
//
//go:noescape
func listQuotes(text, source []byte, from int, c *carries, quotes *uint32, unusual *[stretchBlocks]uint64) (count, plainEnd int, anyUnusual bool)

// closeBrackets reads text, which is one or more whole blocks, until a closing
// bracket brings depth to 0. It returns how far it read, and the depth there.
//
//go:noescape
func closeBrackets(text []byte, depth int, c *carries) (end, left int)
