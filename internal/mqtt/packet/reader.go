package packet

import (
	"errors"
	"io"
	"sync"
)

const (
	idleBytes = 512
	busyBytes = 32 << 10
)

var busyBuffers = sync.Pool{New: func() any { return new([busyBytes]byte) }}

// A Reader cuts a stream into frames. It waits on a small buffer of its own, and borrows
// a large one only while bytes come faster than that holds, so idle connections are cheap.
type Reader struct {
	// Reserve, if set, is given the size of a frame before that outgrows the borrowed buffer, and can refuse it.
	Reserve func(size int) error

	from     io.Reader
	maxBytes int
	// unread has what has come and was not yet returned, and its spare capacity is the room for more.
	unread   []byte
	borrowed *[busyBytes]byte
	// filled says that the last read was cut short by its buffer, so more is likely to be waiting.
	filled bool
	err    error
	idle   [idleBytes]byte
}

// NewReader returns a Reader that refuses frames of over maxBytes.
func NewReader(from io.Reader, maxBytes int) *Reader {
	return &Reader{from: from, maxBytes: maxBytes}
}

// Ready reports whether Next would return without reading.
func (r *Reader) Ready() bool {
	size, err := FrameSize(r.unread, r.maxBytes)
	return err != nil || r.err != nil || size > 0 && size <= len(r.unread)
}

// Next returns the next frame. It is valid until Next is called while the Reader is not Ready.
// The error is an *Error if the bytes are at fault, and otherwise the stream's.
func (r *Reader) Next() (Frame, error) {
	for {
		size, err := FrameSize(r.unread, r.maxBytes)
		switch {
		case err != nil:
			return nil, err
		case size > 0 && size <= len(r.unread):
			f := r.unread[:size:size]
			r.unread = r.unread[size:]
			return f, nil
		case errors.Is(r.err, io.EOF) && len(r.unread) > 0:
			return nil, io.ErrUnexpectedEOF
		case r.err != nil:
			return nil, r.err
		}
		if len(r.unread) == busyBytes && r.Reserve != nil {
			if err := r.Reserve(size); err != nil {
				return nil, err
			}
		}
		r.makeRoom(size)
		var n int
		n, r.err = r.from.Read(r.unread[len(r.unread):cap(r.unread)])
		r.unread = r.unread[:len(r.unread)+n]
		r.filled = len(r.unread) == cap(r.unread) && len(r.unread) <= busyBytes
	}
}

// makeRoom moves the start of a frame of the given size, 0 if unknown, to where more of it fits.
func (r *Reader) makeRoom(size int) {
	have := len(r.unread)
	switch {
	case have == 0 && !r.filled:
		r.moveTo(r.idle[:0])
	case have < cap(r.unread) && cap(r.unread) >= min(size, busyBytes):
	case have < busyBytes:
		if r.borrowed == nil {
			r.borrowed = busyBuffers.Get().(*[busyBytes]byte)
		}
		r.unread = append(r.borrowed[:0], r.unread...)
	default:
		// Memory grows with what has come, and not with what the header promises.
		r.moveTo(make([]byte, 0, min(size, 4*have)))
	}
}

func (r *Reader) moveTo(buf []byte) {
	r.unread = append(buf, r.unread...)
	if r.borrowed != nil {
		busyBuffers.Put(r.borrowed)
		r.borrowed = nil
	}
}
