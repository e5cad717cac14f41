package index

import (
	"encoding/binary"
	"unsafe"
)

// Most records that hold are nothing but equalities, and an event can match hundreds. So they
// have a loop of their own. It makes no call, and takes no branch on the exact length of
// a text, which could not be predicted from one filter to the next.

// maxQuickText is what five words cover.
const maxQuickText = 40

// passEqualities returns the rest of some tests, after those at their start that
// it can see to be equalities that hold.
func (e *event) passEqualities(ts tests) tests {
	columns, values := e.columns, e.values
	for i := uint(0); i < uint(len(ts)); i++ {
		t := &ts[i]
		c := &columns[t.column]
		if c.count != 1 || t.negated {
			return ts[i:]
		}
		v := &values[c.start]
		text, operand := unsafe.Pointer(unsafe.StringData(v.text)), unsafe.Pointer(t)
		switch n := uint(uint32(t.order)); {
		case t.op == opText && v.order == t.order && n <= maxQuickText:
			operand = unsafe.Add(operand, cellBytes)
			last := n - 8 // a shorter text would be an opShortText
			if xor64(text, operand, 0)|xor64(text, operand, last/4)|xor64(text, operand, last/2)|
				xor64(text, operand, 3*last/4)|xor64(text, operand, last) != 0 {
				return ts[i:]
			}
			i += (n + uint(cellBytes) - 1) / uint(cellBytes)
		case t.op == opShortText && len(v.text) == len(t.shortText()):
			if n = uint(len(v.text)); n >= 4 && xor32(text, operand, 0)|xor32(text, operand, (n-4)/2)|xor32(text, operand, n-4) != 0 ||
				n > 0 && n < 4 && xor8(text, operand, 0)|xor8(text, operand, n/2)|xor8(text, operand, n-1) != 0 {
				return ts[i:]
			}
		case t.op != opNumber || v.order != t.order || v.rest != t.rest:
			return ts[i:]
		}
	}
	return nil
}

func xor64(a, b unsafe.Pointer, at uint) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(a, at))[:]) ^ binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(b, at))[:])
}

func xor32(a, b unsafe.Pointer, at uint) uint32 {
	return binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(a, at))[:]) ^ binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(b, at))[:])
}

func xor8(a, b unsafe.Pointer, at uint) byte {
	return *(*byte)(unsafe.Add(a, at)) ^ *(*byte)(unsafe.Add(b, at))
}
