package packet

import (
	"encoding/binary"
	"slices"
)

func varintSize(value int) (size int) {
	for size = 1; value > 0x7F; value >>= 7 {
		size++
	}
	return size
}

func appendVarint(dst []byte, value int) []byte { return binary.AppendUvarint(dst, uint64(value)) }

func appendUint16(dst []byte, value uint16) []byte { return binary.BigEndian.AppendUint16(dst, value) }

func appendString[T string | []byte](dst []byte, s T) []byte {
	return append(appendUint16(dst, uint16(len(s))), s...)
}

// beginLength leaves room for the length of what follows, which endLength fills in.
func beginLength(dst []byte) (_ []byte, start int) { return append(dst, 0), len(dst) + 1 }

func endLength(dst []byte, start int) []byte { return setLength(dst, start, len(dst)-start) }

func setLength(dst []byte, start, length int) []byte {
	if length <= 0x7F {
		dst[start-1] = byte(length)
		return dst
	}
	var room [maxHeaderBytes]byte
	return slices.Replace(dst, start-1, start, appendVarint(room[:0], length)...)
}

// begin starts a packet, which endLength ends.
func begin(dst []byte, t Type) (_ []byte, start int) { return beginLength(append(dst, t.firstByte())) }

// bit returns mask if set is true.
func bit(set bool, mask byte) byte {
	if set {
		return mask
	}
	return 0
}
