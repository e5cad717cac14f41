// Package codec holds the primitives of every stored format: varints and
// length-prefixed bytes.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that no Writer produced.
var ErrMalformed = errors.New("malformed or truncated data")

// A Writer appends values to itself.
type Writer []byte

// Uint appends v.
func (w *Writer) Uint(v uint64) { *w = binary.AppendUvarint(*w, v) }

// Uints appends each of values.
func (w *Writer) Uints(values ...uint64) {
	out := *w
	for _, v := range values {
		out = binary.AppendUvarint(out, v)
	}
	*w = out
}

// Int appends v.
func (w *Writer) Int(v int64) { *w = binary.AppendVarint(*w, v) }

// Count appends a length or another number that is never negative.
func (w *Writer) Count(n int) { w.Uint(uint64(n)) }

// Bool appends v.
func (w *Writer) Bool(v bool) {
	if v {
		w.Uint(1)
	} else {
		w.Uint(0)
	}
}

// Bytes appends b after its length.
func (w *Writer) Bytes(b []byte) {
	w.Count(len(b))
	*w = append(*w, b...)
}

// Text appends s after its length.
func (w *Writer) Text(s string) {
	w.Count(len(s))
	*w = append(*w, s...)
}

// A Reader takes values in the order in which a Writer appended them. After
// its first failure it returns zeros, so callers check Err once, at the end.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads from data, which it does not copy.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Len returns how many bytes are left.
func (r *Reader) Len() int { return len(r.rest) }

// Fail records err, unless it is nil or an earlier failure stands.
func (r *Reader) Fail(err error) {
	if err != nil && r.err == nil {
		r.rest, r.err = nil, err
	}
}

// Close returns the first failure, and counts unread bytes as one.
func (r *Reader) Close() error {
	if r.More() {
		r.Fail(ErrMalformed)
	}
	return r.err
}

// Uint reads what Writer.Uint or Writer.Count wrote.
func (r *Reader) Uint() uint64 {
	if rest := r.rest; len(rest) > 0 && rest[0] < 0x80 { // as most are
		r.rest = rest[1:]
		return uint64(rest[0])
	}
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail(ErrMalformed)
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads what Writer.Int wrote.
func (r *Reader) Int() int64 {
	zigzag := r.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Count reads the length of a list whose items take a byte or more each, so
// damaged input cannot ask for a huge allocation.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail(ErrMalformed)
		return 0
	}
	return int(n)
}

// Bool reads what Writer.Bool wrote.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Bytes returns a part of the input, or nil for an empty one.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	if n == 0 {
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Text reads what Writer.Text wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Rest returns all that is unread.
func (r *Reader) Rest() []byte {
	rest := r.rest
	r.rest = nil
	return rest
}

// WriteList appends the length of items, then each of them.
func WriteList[T any](w *Writer, items []T, write func(T, *Writer)) {
	w.Count(len(items))
	for _, item := range items {
		write(item, w)
	}
}

// ReadList reads what WriteList wrote. An empty list is nil.
func ReadList[T any](r *Reader, read func(*Reader) T) []T {
	n := r.Count()
	if n == 0 {
		return nil
	}
	items := make([]T, 0, min(n, 1<<14))
	for ; n > 0 && r.err == nil; n-- {
		items = append(items, read(r))
	}
	return items
}
