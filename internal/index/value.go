package index

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
	"strings"
	"unsafe"

	"github.com/tidings/tidings/internal/publication"
)

// A value is a number or text in one column of a publication.
type value struct {
	// order is, for a number, the nearest float64 as bits that sort as numbers
	// do. For text it is a hash in the upper half, and the length in the lower,
	// or zero if no equality could want it.
	order  uint64
	column uint32
	// rest is what an integer beyond 2^53 loses as a float64. So (order, rest)
	// compares exactly.
	rest int16
	text string
}

func (v *value) compare(order uint64, rest int16) int {
	if v.order != order {
		return cmp.Compare(v.order, order)
	}
	return int(v.rest) - int(rest)
}

const signBit = 1 << 63

func numberOrder(v publication.Value) (order uint64, rest int16) {
	f := v.Float()
	if n, exact := v.Int(); exact && n > 1<<53 {
		rest = int16(uint64(n) - uint64(f)) // f may be 2^63, which is no int64
	} else if exact {
		rest = int16(n - int64(f))
	}
	return floatOrder(f), rest
}

func floatOrder(f float64) uint64 {
	raw := math.Float64bits(f)
	return raw ^ (uint64(int64(raw)>>63) | signBit)
}

// floatOf undoes floatOrder.
func floatOf(order uint64) float64 {
	return math.Float64frombits(order ^ (uint64(int64(^order)>>63) | signBit))
}

func textOrder(text string) uint64 { return digestOrder(digestOf(text), len(text)) }

// digestOrder leaves the top bit clear, which prefilters rely on.
func digestOrder(digest uint64, length int) uint64 { return mix(digest)>>33<<32 | uint64(length) }

// Hashes have no random seed, since the core must be deterministic. A collision
// only makes two keys share a child.
const (
	oddA = 0x9e3779b97f4a7c15
	oddB = 0xd6e8feb86659fd93
)

func mix(x uint64) uint64 {
	high, low := bits.Mul64(x^oddB, oddA)
	return high ^ low
}

func hashNumber(x uint64) uint32 { return uint32(mix(x) * oddB >> 32) }

// equalKey is the key of a value in a byValue branch.
func equalKey(order uint64, rest int16) uint32 { return hashNumber(order + uint64(rest)*oddA) }

func hashText(text string) uint32 { return hashNumber(digestOf(text)) }

// digestOf takes eight bytes at a time, as digestToQuote does, and the two must
// agree. Shorter text is its own digest.
func digestOf(text string) uint64 {
	b, h := unsafe.Slice(unsafe.StringData(text), len(text)), uint64(0)
	for ; len(b) >= 8; b = b[8:] {
		h = mix(h ^ binary.LittleEndian.Uint64(b))
	}
	// Reads that overlap cover any shorter length without a loop.
	switch n := len(b); {
	case n >= 4:
		h ^= uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint32(b[n-4:]))<<(8*(n-4)&63)
	case n > 0:
		h ^= uint64(b[0]) | uint64(b[n/2])<<(8*(n/2)&63) | uint64(b[n-1])<<(8*(n-1)&63)
	}
	return h
}

// appendAddress spells the family and leading bits of an address with one byte
// each, so that a network is a prefix of its addresses.
func appendAddress(dst []byte, address netip.Addr, length int) []byte {
	octets, first := address.As16(), 128-address.BitLen()
	dst = append(dst, byte(address.BitLen()))
	for i := first; i < first+length; i++ {
		dst = append(dst, octets[i/8]>>(7-i%8)&1)
	}
	return dst
}

// parseAddress turns most other text away before netip allocates an error for it.
func parseAddress(text string) (netip.Addr, bool) {
	bare, _, _ := strings.Cut(text, "%")
	if strings.Count(bare, ".") != 3 && strings.Count(bare, ":") < 2 ||
		strings.Trim(bare, "0123456789abcdefABCDEF.:") != "" {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(text)
	return address, err == nil
}

// asText returns b as a string without copying it.
func asText(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
