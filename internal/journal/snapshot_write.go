package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/store"
)

// Each chunk costs an fsync, and one is in flight at a time.
const snapshotChunkBytes = 1 << 20

// ErrNoRoom stops a snapshot that would leave too little of the disk.
var ErrNoRoom = errors.New("the disk has no room for it")

// ReserveBytes returns how much of a disk is kept from publications, for
// acknowledgements, trims and snapshots. The store hangs on a disk that is really full.
func ReserveBytes(diskBytes int64) int64 { return min(diskBytes/8, 256<<20) }

// SaveSnapshot stores what write produces as the state after the record with
// the given number, and then deletes earlier snapshots. It holds one chunk in
// memory. If it fails, or ctx ends, it frees what it had stored.
//
// A snapshot leaves a quarter of what was free when it began, so that on a disk
// with room it does not make publications fail. On a nearly full one it may use
// three quarters of the reserve, since nothing can be purged without a snapshot.
// Past that, the error is ErrNoRoom.
func (j *Journal) SaveSnapshot(ctx context.Context, number uint64, write func(io.Writer) error) (storedBytes int64, err error) {
	var leaveBytes int64
	if free, total, err := j.Disk(); err == nil { // some file systems do not say
		reserve := ReserveBytes(total)
		leaveBytes = min(max(free, reserve)/4, 2*reserve)
	}
	if storedBytes, err = j.storeSnapshot(ctx, number, leaveBytes, write); err != nil {
		return 0, err
	}
	if err := j.SweepSnapshots(ctx); err != nil && ctx.Err() == nil {
		j.store.Logger().Warn("earlier snapshots stay until the next sweep", "error", err)
	}
	return storedBytes, nil
}

// storeSnapshot does not look at the disk if leaveBytes is 0.
func (j *Journal) storeSnapshot(ctx context.Context, number uint64, leaveBytes int64, write func(io.Writer) error) (storedBytes int64, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(j.Working(), cancel)() // after a failed write the store never answers

	w := &chunkWriter{ctx: ctx, journal: j, id: rand.Text(), leaveBytes: leaveBytes, digest: sha256.New()}
	defer j.inUse.hold(w.id)()
	if err = write(w); err == nil {
		err = w.finish()
	}
	if err != nil {
		w.discard()
	} else {
		// After an error here the description may yet be stored, so the chunks are left to a sweep.
		err = w.describe(snapshotName(number))
	}
	if err != nil {
		return 0, fmt.Errorf("store a snapshot: %w", cmp.Or(j.Err(), w.err, err))
	}
	return w.sentBytes, nil
}

// A chunkWriter sends a snapshot to the store.
type chunkWriter struct {
	ctx        context.Context
	journal    *Journal
	id         string
	leaveBytes int64

	chunk      []byte
	digest     hash.Hash
	sentChunks uint32
	sentBytes  int64
	// err is the first failure, after which nothing more is sent.
	err error
}

func (w *chunkWriter) subject() string { return w.journal.names.chunkPrefix + w.id }

func (w *chunkWriter) Write(p []byte) (written int, err error) {
	for w.err == nil && written < len(p) {
		n := min(len(p)-written, snapshotChunkBytes-len(w.chunk))
		w.chunk, written = append(w.chunk, p[written:written+n]...), written+n
		if len(w.chunk) == snapshotChunkBytes {
			w.err = w.sendChunk()
		}
	}
	return written, w.err
}

func (w *chunkWriter) sendChunk() error {
	if err := cmp.Or(w.ctx.Err(), w.checkRoom()); err != nil {
		return err
	}
	if err := w.send(&nats.Msg{Subject: w.subject(), Data: w.chunk}); err != nil {
		return err
	}
	w.digest.Write(w.chunk)
	w.sentChunks, w.sentBytes, w.chunk = w.sentChunks+1, w.sentBytes+int64(len(w.chunk)), w.chunk[:0]
	return nil
}

func (w *chunkWriter) send(message *nats.Msg) error {
	js := w.journal.js
	ctx, cancel := context.WithTimeout(w.ctx, js.Options().DefaultTimeout+timeToWrite(len(message.Data)))
	defer cancel()
	_, err := js.PublishMsg(ctx, message)
	return err
}

func (w *chunkWriter) checkRoom() error {
	if w.leaveBytes == 0 {
		return nil
	}
	neededBytes := int64(len(w.chunk))
	if replica := w.journal.replica; replica != nil {
		// A member writes the chunk to its Raft log as well, and tells of its disk in roll calls.
		neededBytes *= 2
		if _, err := replica.roll.Confirm(w.ctx); err != nil {
			return err
		}
	}
	if free, _, err := w.journal.Disk(); err == nil && free-neededBytes < w.leaveBytes {
		return fmt.Errorf("%w: it was stopped after %d bytes, with %d left free", ErrNoRoom, w.sentBytes, free)
	}
	return nil
}

// finish sends the last chunk, and checks that the store has them all: a member
// that was frozen for long may find that the others have swept the first ones.
func (w *chunkWriter) finish() error {
	if w.err == nil && len(w.chunk) > 0 {
		w.err = w.sendChunk()
	}
	if w.err != nil {
		return w.err
	}
	stream, err := w.journal.js.Stream(w.ctx, w.journal.names.snapshotStream)
	if err != nil {
		return err
	}
	info, err := stream.Info(w.ctx, jetstream.WithSubjectFilter(w.subject()))
	if err != nil {
		return err
	}
	if stored := info.State.Subjects[w.subject()]; stored != uint64(w.sentChunks) {
		return fmt.Errorf("the store has %d of its %d chunks", stored, w.sentChunks)
	}
	return nil
}

// describe completes the snapshot, and replaces any other of the same name.
func (w *chunkWriter) describe(name string) error {
	names := &w.journal.names
	message := nats.NewMsg(names.descriptionPrefix + base64.URLEncoding.EncodeToString([]byte(name)))
	message.Header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	message.Data, _ = json.Marshal(jetstream.ObjectInfo{ // text and numbers cannot fail
		ObjectMeta: jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: snapshotChunkBytes}},
		Bucket:     names.bucket, NUID: w.id, Size: uint64(w.sentBytes), Chunks: w.sentChunks,
		Digest: jetstream.GetObjectDigestValue(w.digest),
	})
	return w.send(message)
}

// discard frees the chunks, even if the snapshot's context has ended. What it
// cannot free, a later sweep does.
func (w *chunkWriter) discard() {
	j := w.journal
	ctx, cancel := context.WithTimeout(j.Working(), store.Patience)
	defer cancel()
	s, err := j.openShelf(ctx)
	if err == nil {
		err = s.delete(ctx, []string{w.id})
	}
	if err != nil {
		j.store.Logger().Debug("a failed snapshot stays until the next sweep", "error", err)
	}
}
