package journal

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// A Snapshot is an io.ReadCloser of a stored snapshot, which holds one chunk in
// memory. The checksum is tested before the last chunk is given out, so nothing
// that was read may be trusted until all of it has been.
type Snapshot struct {
	// Number is the last record that it covers. If that is 0 there is no
	// snapshot, and nothing to read.
	Number      uint64
	StoredBytes int64

	ctx         context.Context
	journal     *Journal
	stream      jetstream.Stream
	description *description
	release     func()

	unread       []byte
	nextSequence uint64
	readChunks   uint32
	readBytes    int64
	digest       hash.Hash
	err          error
}

// LoadSnapshot opens the latest snapshot, which is not deleted until it is
// closed. ctx bounds the reads as well.
func (j *Journal) LoadSnapshot(ctx context.Context) (*Snapshot, error) {
	s, err := j.openShelf(ctx)
	if err != nil {
		return nil, j.asNoMajority(err)
	}
	latest := s.latest()
	if latest == nil {
		return &Snapshot{err: io.EOF, release: func() {}}, nil
	}
	number, err := strconv.ParseUint(latest.Name, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("a snapshot has the name %q", latest.Name)
	}
	return &Snapshot{
		Number: number, StoredBytes: int64(latest.Size),
		ctx: ctx, journal: j, stream: s.stream, description: latest, release: j.inUse.hold(latest.NUID),
		nextSequence: 1, digest: sha256.New(),
	}, nil
}

func (s *Snapshot) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.unread, s.err = s.nextChunk()
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// nextChunk returns io.EOF along with the last chunk.
func (s *Snapshot) nextChunk() (chunk []byte, err error) {
	d := s.description
	if s.readChunks < d.Chunks {
		message, err := s.stream.GetMsg(s.ctx, s.nextSequence, jetstream.WithGetMsgSubject(s.journal.names.chunkPrefix+d.NUID))
		if err != nil {
			return nil, s.unreadable(s.journal.asNoMajority(err))
		}
		chunk = message.Data
		s.digest.Write(chunk)
		s.nextSequence, s.readChunks, s.readBytes = message.Sequence+1, s.readChunks+1, s.readBytes+int64(len(chunk))
	}
	switch {
	case s.readChunks < d.Chunks:
		return chunk, nil
	case s.readBytes != s.StoredBytes || jetstream.GetObjectDigestValue(s.digest) != d.Digest:
		return nil, s.unreadable(errChecksum)
	}
	return chunk, io.EOF
}

func (s *Snapshot) unreadable(err error) error {
	return fmt.Errorf("the snapshot after record %d cannot be read: %w", s.Number, err)
}

// Close lets a newer snapshot replace this one. It may be called again.
func (s *Snapshot) Close() error {
	s.release()
	return nil
}
