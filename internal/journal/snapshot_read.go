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

// A Snapshot is an io.ReadCloser of a stored snapshot, which fetches each chunk while
// the one before is read. The checksum is tested before the last chunk is given out, so nothing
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

	unread     []byte
	coming     <-chan fetchedChunk // nil before the first
	readChunks uint32
	readBytes  int64
	digest     hash.Hash
	err        error
}

// LoadSnapshot opens the latest snapshot, which is not deleted until it is
// closed. ctx bounds the reads as well.
func (j *Journal) LoadSnapshot(ctx context.Context) (*Snapshot, error) {
	s, release, err := j.holdLatest(ctx)
	if err != nil {
		return nil, j.asNoMajority(err)
	}
	latest := s.latest()
	if latest == nil {
		return &Snapshot{err: io.EOF, release: release}, nil
	}
	number, err := strconv.ParseUint(latest.Name, 10, 64)
	if err != nil {
		release()
		return nil, fmt.Errorf("a snapshot has the name %q", latest.Name)
	}
	return &Snapshot{
		Number: number, StoredBytes: int64(latest.Size),
		ctx: ctx, journal: j, stream: s.stream, description: latest, release: release,
		digest: sha256.New(),
	}, nil
}

// holdLatest returns a shelf whose latest snapshot no sweep will delete until the function is called. A sweep
// that has missed the hold had seen a later snapshot before, so a second look shows that one too.
func (j *Journal) holdLatest(ctx context.Context) (s shelf, _ func(), err error) {
	for held, release := "", func() {}; ; {
		if s, err = j.openShelf(ctx); err != nil {
			release()
			return s, nil, err
		}
		latest := s.latest()
		if latest == nil || latest.NUID == held {
			return s, release, nil
		}
		release()
		held, release = latest.NUID, j.inUse.hold(latest.NUID)
	}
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

type fetchedChunk struct {
	message *jetstream.RawStreamMsg
	err     error
}

// fetch asks for the first chunk from a sequence on. Nobody need wait for the answer.
func (s *Snapshot) fetch(sequence uint64) <-chan fetchedChunk {
	coming := make(chan fetchedChunk, 1)
	go func() {
		message, err := s.stream.GetMsg(s.ctx, sequence, jetstream.WithGetMsgSubject(s.journal.names.chunkPrefix+s.description.NUID))
		coming <- fetchedChunk{message, err}
	}()
	return coming
}

// nextChunk returns io.EOF along with the last chunk.
func (s *Snapshot) nextChunk() (chunk []byte, err error) {
	d := s.description
	if s.readChunks < d.Chunks {
		if s.coming == nil {
			s.coming = s.fetch(1)
		}
		got := <-s.coming
		if got.err != nil {
			return nil, s.unreadable(s.journal.asNoMajority(got.err))
		}
		chunk = got.message.Data
		if s.readChunks, s.readBytes = s.readChunks+1, s.readBytes+int64(len(chunk)); s.readChunks < d.Chunks {
			s.coming = s.fetch(got.message.Sequence + 1)
		}
		s.digest.Write(chunk)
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
