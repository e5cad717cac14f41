// Package entry defines what the journal holds: entries, which are the
// commands of the state machine, and records, which group the entries that
// share one fsync.
//
//	record = format writer counter time { kind compressed length payload }
//
// Every field but the payload is a varint.
package entry

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/tidings/tidings/internal/codec"
)

const (
	recordFormat = 1
	// Smaller payloads gain too little from compression.
	compressAboveBytes = 512
	maxPayloadBytes    = 64 << 20
)

// A Header says who wrote a record, and when.
type Header struct {
	// Writer is drawn at random by each run of a broker, and Counter numbers
	// its records from 1. They expose a repeated record, and a missing one.
	Writer, Counter uint64
	// Time is the writer's wall clock, in Unix nanoseconds.
	Time int64
}

// After returns the log time of the record's entry that follows one at
// previous. It always grows, so a log time names one entry.
func (h Header) After(previous int64) int64 { return max(previous+1, h.Time) }

// Start returns the beginning of a record. Encoded entries follow it.
func (h Header) Start(dst []byte) []byte {
	w := codec.Writer(dst)
	w.Uint(recordFormat)
	w.Uint(h.Writer)
	w.Uint(h.Counter)
	w.Int(h.Time)
	return w
}

// Encode returns e as it stands in a record.
func Encode(e Entry) []byte {
	buffers := spareBuffers.Get().(*encodeBuffers)
	buffers.plain = buffers.plain[:0]
	e.write(&buffers.plain)
	payload := []byte(buffers.plain)
	// A claim is mostly numbers, which hardly compress.
	compressed := len(payload) > compressAboveBytes && e.kind() != kindClaim
	if compressed {
		buffers.packed = s2.Encode(buffers.packed[:cap(buffers.packed)], payload) //nolint:staticcheck // Superseded, but it is the stored format.
		payload = buffers.packed
	}
	head := make(codec.Writer, 0, 16)
	head.Uint(uint64(e.kind()))
	head.Bool(compressed)
	head.Count(len(payload))
	encoded := bytes.Join([][]byte{head, payload}, nil) // which does not clear its memory first
	if cap(buffers.plain) <= maxSpareBytes {
		spareBuffers.Put(buffers)
	}
	return encoded
}

type encodeBuffers struct {
	plain  codec.Writer
	packed []byte
}

const maxSpareBytes = 1 << 20

var spareBuffers = sync.Pool{New: func() any { return new(encodeBuffers) }}

// A Sealed entry is one that has not been decoded.
type Sealed struct {
	kind       kind
	compressed bool
	payload    []byte
}

// Split takes a record apart. The entries refer to its memory.
func Split(record []byte) (Header, []Sealed, error) {
	r := codec.NewReader(record)
	if format := r.Uint(); format != recordFormat {
		return Header{}, nil, fmt.Errorf("the record has format %d, and this release reads %d", format, recordFormat)
	}
	header := Header{Writer: r.Uint(), Counter: r.Uint(), Time: r.Int()}
	var entries []Sealed
	for r.More() {
		entries = append(entries, Sealed{kind(r.Uint()), r.Bool(), r.Bytes()})
	}
	return header, entries, r.Err()
}

// Publishes reports whether PublicationsOf would find any in what Open returns.
func (s Sealed) Publishes() bool {
	return s.kind == kindPublish || s.kind == kindPublishFrom || s.kind == kindChain || s.kind == kindLink || s.kind == kindSession
}

// OpenBytes returns the size of the entry without compression.
func (s Sealed) OpenBytes() int {
	if !s.compressed {
		return len(s.payload)
	}
	size, _ := s2.DecodedLen(s.payload) // Open reports it
	return size
}

// Open decodes the entry.
func (s Sealed) Open() (Entry, error) {
	read, known := readers[s.kind]
	if !known {
		return nil, fmt.Errorf("entries of kind %d are unknown to this release", s.kind)
	}
	payload := s.payload
	if s.compressed {
		size, err := s2.DecodedLen(payload)
		if err != nil || size > maxPayloadBytes {
			return nil, fmt.Errorf("decompress an entry: %w", codec.ErrMalformed)
		}
		if payload, err = s2.Decode(nil, payload); err != nil {
			return nil, fmt.Errorf("decompress an entry: %w", err)
		}
	}
	r := codec.NewReader(payload)
	e := read(r)
	if err := r.Close(); err != nil {
		return nil, fmt.Errorf("decode an entry of kind %d: %w", s.kind, err)
	}
	return e, nil
}
