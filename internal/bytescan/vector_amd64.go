//go:build !purego

package bytescan

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// nextLikely returns the first offset from at on where text has the first, middle
// and last bytes of a literal. If there is none up to last, it returns a greater one.
//
//go:noescape
func nextLikely(text *byte, at, last int, literal string) int

// sift makes as many passes as hashed is sure to have room for. It, marks and hits need slackGroups more.
//
//go:noescape
func sift(text *byte, passes []Pass, hashed []hashedGroup, marks *byte, hits *Hit) (found, made int)

// frame is Frame for a string that must end before an offset, and a dst with room.
//
//go:noescape
func frame(dst *[]byte, json *byte, at, limit int, c Case) (end int)

// nextLikelyKey returns the first offset from one on where an object has the second and
// the last byte of a needle, or 0 if a brace or a backslash comes first. No block starts after last.
//
//go:noescape
func nextLikelyKey(object *byte, from, last int, needle string) int

// sampled is Sampled, for text of a length.
//
//go:noescape
func sampled(text *byte, length int, items *Item, count int) uint32
