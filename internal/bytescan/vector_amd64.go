//go:build !purego

package bytescan

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// nextLikely returns the first offset from at on where text has the first, middle
// and last bytes of a literal. If there is none up to last, it returns a greater one.
//
//go:noescape
func nextLikely(text *byte, at, last int, literal string) int

// sift is Sift for at least one pass. It needs room for eight groups more than they have.
//
//go:noescape
func sift(passes []pass, hashed *hashedGroup, marks *byte, hits *Hit) (count int)

// decode is AppendString. If it gives up, read is more than limit.
//
//go:noescape
func decode(dst, json *byte, limit int, c Case, keep *[256][8]byte) (read, written int)

// nextLikelyKey returns the first offset from one on where an object has the second and
// the last byte of a needle, or 0 if a brace or a backslash comes first. No block starts after last.
//
//go:noescape
func nextLikelyKey(object *byte, from, last int, needle string) int

// sampled is Sampled, for the offsets up to last and some beyond.
//
//go:noescape
func sampled(text *byte, last int, items *byte, count int) uint32
