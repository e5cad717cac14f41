package packet

import (
	"errors"
	"io"
	"slices"
)

// A Frame is the bytes of one whole packet:
//
//	type (4 bits) | flags (4 bits) | length of the rest (1 to 4 bytes) | the rest
type Frame []byte

// Type returns the frame's type.
func (f Frame) Type() Type {
	if len(f) == 0 {
		return 0
	}
	return Type(f[0] >> 4)
}

// FrameSize returns the size of the frame with which buf begins, or 0 if its header is
// not all there yet. A frame of over maxBytes is an error as soon as its header is.
func FrameSize(buf []byte, maxBytes int) (int, error) {
	if len(buf) == 0 {
		return 0, nil
	}
	t := Frame(buf).Type()
	if t == 0 {
		return 0, Errorf(MalformedPacket, "there is no packet type 0")
	}
	if t != TypePublish && buf[0] != t.firstByte() {
		return 0, Errorf(MalformedPacket, "%v has the wrong flags", t)
	}
	length, n := cutVarint(buf[1:])
	switch size := 1 + n + length; {
	case n == 0:
		return 0, nil
	case n < 0:
		return 0, Errorf(MalformedPacket, "%v has a length of over four bytes", t)
	case size > maxBytes:
		return 0, Errorf(PacketTooLarge, "%v has %d bytes, and the limit is %d", t, size, maxBytes)
	default:
		return size, nil
	}
}

// ReadFrame reads one frame into memory of its own, and not a byte more, so that the rest
// of the stream can be passed on. A Reader is quicker for many.
func ReadFrame(r io.Reader, maxBytes int) (Frame, error) {
	var f Frame
	for size := 0; size == 0 || len(f) < size; {
		// Memory grows with what has come, and not with what the header promises.
		step := max(1, min(size-len(f), max(len(f), idleBytes)))
		f = slices.Grow(f, step)
		_, err := io.ReadFull(r, f[len(f):len(f)+step])
		if errors.Is(err, io.EOF) && len(f) > 0 {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, err
		}
		f = f[:len(f)+step]
		if size, err = FrameSize(f, maxBytes); err != nil {
			return nil, err
		}
	}
	return f, nil
}
