package packet

import (
	"encoding/binary"
	"fmt"
)

// A decoder reads the fields of one packet. After its first failure it has no bytes
// left and returns zeros, so only finish needs checking.
type decoder struct {
	rest    []byte
	first   byte
	version Version
	err     error
}

func newDecoder(f Frame, v Version) decoder {
	size, err := FrameSize(f, MaxBytes)
	if err == nil && (size == 0 || size != len(f)) {
		err = Errorf(MalformedPacket, "the packet's length is not that in its header")
	}
	if err != nil {
		return decoder{err: err}
	}
	d := decoder{rest: f[1:], first: f[0], version: v}
	d.varint()
	return d
}

func (d *decoder) kind() Type { return Type(d.first >> 4) }

// fail records a fault, in words that follow the name of the packet's type.
func (d *decoder) fail(code Code, format string, args ...any) {
	if d.rest = nil; d.err == nil {
		d.err = &Error{code, d.kind().String() + " " + fmt.Sprintf(format, args...)}
	}
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) finish() error {
	if d.more() {
		d.fail(MalformedPacket, "has bytes after its last field")
	}
	return d.err
}

func (d *decoder) cut(n int) []byte {
	if n > len(d.rest) {
		d.fail(MalformedPacket, "ends in the middle of a field")
		return nil
	}
	field := d.rest[:n:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) uint8() uint8 {
	if b := d.cut(1); b != nil {
		return b[0]
	}
	return 0
}

func (d *decoder) uint16() uint16 {
	if b := d.cut(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (d *decoder) uint32() uint32 { return uint32(d.uint16())<<16 | uint32(d.uint16()) }

// cutVarint returns the number with which buf begins, and its size: 0 if buf ends first, and -1 if it is too long.
func cutVarint(buf []byte) (value, size int) {
	for i, b := range buf {
		if value |= int(b&0x7F) << (7 * i); b < 0x80 {
			return value, i + 1
		}
		if i == 3 {
			return 0, -1
		}
	}
	return 0, 0
}

func (d *decoder) varint() int {
	value, n := cutVarint(d.rest)
	// Only MQTT 5 demands the shortest form.
	if n <= 0 || d.version == V5 && n != varintSize(value) {
		d.fail(MalformedPacket, "has a malformed variable-length number")
		return 0
	}
	d.rest = d.rest[n:]
	return value
}

func (d *decoder) binary() []byte { return d.cut(int(d.uint16())) }

func (d *decoder) packetID() uint16 { return nonzero(d, d.uint16(), "packet identifier") }

func nonzero[T uint16 | uint32](d *decoder, value T, name string) T {
	if value == 0 {
		d.fail(ProtocolError, "has 0 as its %s", name)
	}
	return value
}

// flag reads a byte that must be 0 or 1.
func (d *decoder) flag() bool {
	b := d.uint8()
	if b > 1 {
		d.fail(ProtocolError, "has %d where only 0 or 1 may be", b)
	}
	return b == 1
}

func (d *decoder) code() Code {
	c := Code(d.uint8())
	if c.in(d.kind()) != c {
		d.fail(ProtocolError, "cannot have the reason code %v", c)
	}
	return c
}
