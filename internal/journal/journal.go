// Package journal is one space's ordered, durable log of records, with its
// snapshots and backups. It keeps them in two streams of the process's store.
package journal

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/store"
	"github.com/tidings/tidings/internal/timing"
)

// MaxRecordBytes bounds one record.
const MaxRecordBytes = store.MaxMessageBytes - 1<<20

// A Journal numbers its records 1, 2, 3, … It is safe for concurrent use.
type Journal struct {
	store *store.Store
	js    jetstream.JetStream
	names names
	note  string
	// working ends, with the reason as its cause, when this space can no longer write.
	working context.Context
	fail    context.CancelCauseFunc
	mark    *highWater
	bytes   atomic.Int64
	inUse   snapshotsInUse
	// replica is nil in a standalone store.
	replica *Replica
}

// Open opens a space's journal, and makes it if it is default's. On a member of
// a cluster it waits for a majority. A store can have each space open once.
func Open(ctx context.Context, s *store.Store, space string) (_ *Journal, err error) {
	j := &Journal{store: s, js: s.JetStream()}
	if err = j.claim(ctx, space); err != nil {
		return nil, err
	}
	if j.mark, err = openHighWater(s.SpaceFile(space, store.HighWaterFile)); err != nil {
		return nil, err
	}
	j.working, j.fail = context.WithCancelCause(s.Working())
	if s.Node() == "" {
		err = j.openStreams(ctx)
	} else if err = j.startReplica(); err == nil {
		err = j.replica.join(ctx)
	}
	if err != nil {
		err = cmp.Or(j.Err(), err)
		_ = j.Close() // the first error is the one to report
		return nil, fmt.Errorf("open the journal in %s: %w", s.Dir(), err)
	}
	s.Watch(j.names.stream, j.fail)
	s.Watch(j.names.snapshotStream, j.fail)
	return j, nil
}

// open makes a standalone journal that starts at the record numbered first, and opens it.
func open(ctx context.Context, s *store.Store, space string, first uint64) (_ *Journal, err error) {
	if space == store.DefaultSpace {
		err = createStreams(ctx, s, namesOf(space), origin{first: first})
	} else {
		err = create(ctx, s, space, origin{first: first})
	}
	if err != nil {
		return nil, err
	}
	return Open(ctx, s, space)
}

// claim finds a space's names, and sees that the files under them are its own.
func (j *Journal) claim(ctx context.Context, space string) error {
	s := j.store
	if j.names = namesOf(space); space == store.DefaultSpace {
		return nil
	}
	if !spaceName.MatchString(space) || !isHeld(s, space) {
		return ErrNoSpace
	}
	metadata, err := localMetadata(ctx, s, j.names.stream)
	if err != nil {
		return fmt.Errorf("open the space %s in %s: %w", space, s.Dir(), err)
	}
	j.names, j.note = namesWithID(space, metadata[idKey]), metadata[noteKey]
	return s.ClaimSpaceFiles(space, j.names.id)
}

// localMetadata waits for a member's copy to start.
func localMetadata(ctx context.Context, s *store.Store, name string) (map[string]string, error) {
	if s.Node() == "" {
		stream, err := s.JetStream().Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, errors.New("the store has lost its journal; restore a backup, or delete the space")
		} else if err != nil {
			return nil, err
		}
		return stream.CachedInfo().Config.Metadata, nil
	}
	for s.HasStream(name) {
		if local := s.Replica(name); local.Exists {
			return local.Metadata, nil
		}
		if !timing.Pause(ctx, retryPause) {
			return nil, ctx.Err()
		}
	}
	return nil, ErrGone
}

func (j *Journal) openStreams(ctx context.Context) error {
	_, err := j.js.Stream(ctx, j.names.stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if mark := j.mark.get(); mark > 0 {
			return &Damage{First: 1, Last: mark, What: "the store has lost them all"}
		}
		return createStreams(ctx, j.store, j.names, origin{first: 1})
	} else if err != nil {
		return err
	}
	_, err = j.js.Stream(ctx, j.names.snapshotStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = j.js.CreateStream(ctx, snapshotConfig(j.names))
	}
	return err
}

// Close leaves the store open.
func (j *Journal) Close() error {
	j.store.Unwatch(j.names.stream)
	j.store.Unwatch(j.names.snapshotStream)
	if j.replica != nil {
		j.replica.close()
	}
	j.fail(errClosed)
	return j.mark.close()
}

var errClosed = errors.New("the journal is closed")

// Working ends, with Err as its cause, when the journal can no longer write.
func (j *Journal) Working() context.Context { return cmp.Or(j.working, j.store.Working()) }

// Err returns why the journal can no longer write, or nil. It is cheap.
func (j *Journal) Err() error { return cmp.Or(j.store.Err(), context.Cause(j.Working())) }

// Note returns what Create was given.
func (j *Journal) Note() string { return j.note }

// ReachedLevel is told the level of each state that the journal has led to.
func (j *Journal) ReachedLevel(reached level.Level) error {
	if reached < level.Rules {
		return nil
	}
	return j.store.AllowGrowth()
}

// Store returns the store that holds the journal.
func (j *Journal) Store() *store.Store { return j.store }

// Disk returns the free and total bytes of the disk that holds the journal: in
// a cluster, of the live member's that has least free.
func (j *Journal) Disk() (free, total int64, err error) {
	if free, total, err = j.store.Disk(); err != nil || j.replica == nil {
		return free, total, err
	}
	for _, member := range j.replica.roll.Live() {
		if member.Total > 0 && member.Free < free {
			free, total = member.Free, member.Total
		}
	}
	return free, total, nil
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// seal appends a checksum, so that no damage depends on the store to be seen.
func seal(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func unseal(sealed []byte) (data []byte, intact bool) {
	end := len(sealed) - crc32.Size
	if end < 0 {
		return nil, false
	}
	return sealed[:end:end], binary.LittleEndian.Uint32(sealed[end:]) == crc32.Checksum(sealed[:end], castagnoli)
}

// Append returns a record's number once it is fsynced. After an error the
// record may be stored or not. Append may use the spare capacity of record.
func (j *Journal) Append(ctx context.Context, record []byte) (uint64, error) {
	// After a failed write the store never answers.
	ctx, cancel := context.WithTimeout(ctx, store.RequestTimeout)
	defer cancel()
	defer context.AfterFunc(j.Working(), cancel)()
	ack, err := j.js.Publish(ctx, j.names.records, seal(record))
	if err != nil {
		return 0, fmt.Errorf("append to the journal: %w", cmp.Or(j.Err(), err))
	}
	return ack.Sequence, nil
}

// messageOverheadBytes is what the store adds to a record, besides its subject.
const messageOverheadBytes = 34

// Applied raises the high-water mark to a record, and counts its size.
func (j *Journal) Applied(number uint64, sizeBytes int) error {
	if j.replica == nil { // a member has the size from its leader
		j.bytes.Add(int64(sizeBytes + messageOverheadBytes + len(j.names.records)))
	}
	return j.mark.raise(number)
}

// Bytes returns the size of the records, as of the last Extent and what has
// been applied since.
func (j *Journal) Bytes() int64 { return j.bytes.Load() }

// Extent returns the numbers of the first and last records. In an empty
// journal, first is last+1. If the store has lost any, the error is a *Damage.
func (j *Journal) Extent(ctx context.Context) (first, last uint64, err error) {
	if j.replica != nil {
		return j.replica.extent(ctx)
	}
	mark := j.mark.get()
	stream, err := j.js.Stream(ctx, j.names.stream)
	if err != nil {
		return 0, 0, fmt.Errorf("ask about the journal: %w", err)
	}
	state := stream.CachedInfo().State
	first, last = max(state.FirstSeq, 1), state.LastSeq
	j.bytes.Store(int64(state.Bytes))
	if last < mark {
		return first, last, &Damage{First: last + 1, Last: mark, What: "they were written, and the journal now ends before them"}
	}
	if state.Msgs != last+1-first {
		return first, last, j.findHole(ctx, first, last)
	}
	return first, last, nil
}

func (j *Journal) findHole(ctx context.Context, first, last uint64) error {
	if err := j.Read(ctx, first, last, func(uint64, []byte) error { return nil }); err != nil {
		return err
	}
	return &Damage{First: first, Last: last, What: "the store's count of them is wrong"}
}

// Purge deletes the records before a number.
func (j *Journal) Purge(ctx context.Context, before uint64) error {
	if before <= 1 { // to the store, 0 means everything
		return nil
	}
	stream, err := j.js.Stream(ctx, j.names.stream)
	if err == nil && stream.CachedInfo().Config.Metadata[idKey] != j.names.id {
		err = ErrGone
	} else if err == nil {
		err = stream.Purge(ctx, jetstream.WithPurgeSequence(before))
	}
	if err != nil {
		return fmt.Errorf("purge the journal: %w", err)
	}
	_, _, err = j.Extent(ctx)
	return err
}

// A Damage is a range of records that cannot be read.
type Damage struct {
	First, Last uint64
	What        string
	// Leading means that the journal starts after them, as it would after a purge.
	Leading bool
}

func (d *Damage) Error() string {
	return fmt.Sprintf("the journal is damaged at records %d to %d: %s", d.First, d.Last, d.What)
}
