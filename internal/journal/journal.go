// Package journal is the broker's ordered, durable log of records, with its
// snapshots. It runs on an embedded NATS JetStream, and no other package knows.
package journal

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Everything is named after a space, so that a store can one day hold several
// journals.
const (
	space       = "default"
	streamName  = "journal-" + space
	subject     = "tidings." + space + ".journal"
	bucketName  = "snapshots-" + space
	storeFolder = "jetstream"
)

// MaxRecordBytes bounds one record.
const MaxRecordBytes = 30 << 20

// Options say where a journal lives.
type Options struct {
	Dir    string
	Logger *slog.Logger
	// Cluster is nil for a standalone journal.
	Cluster *Cluster
}

// A Journal numbers its records 1, 2, 3, … It is safe for concurrent use.
type Journal struct {
	folder    *folder
	server    *server.Server
	conn      *nats.Conn
	js        jetstream.JetStream
	snapshots jetstream.ObjectStore
	bytes     atomic.Int64
	member    *Member
	// writable ends, with the store's complaint as its cause, when a write to disk fails.
	writable context.Context
}

// Open locks a folder, making it if need be, and opens the journal in it. A
// member waits for a majority of its cluster.
func Open(ctx context.Context, o Options) (*Journal, error) {
	return open(ctx, o, 1)
}

// open starts a new journal at the record numbered first.
func open(ctx context.Context, o Options, first uint64) (_ *Journal, err error) {
	j := &Journal{}
	defer func() {
		if err != nil {
			_ = j.Close() // the first error is the one to report
		}
	}()
	if o.Cluster != nil {
		if err := o.Cluster.Check(); err != nil {
			return nil, err
		}
	}
	if j.folder, err = openFolder(o.Dir, identityOf(o.Cluster)); err != nil {
		return nil, err
	}
	if err := j.startServer(o); err != nil {
		return nil, err
	}
	if o.Cluster == nil {
		err = j.openStreams(ctx, first)
	} else if err = j.startMember(o); err == nil {
		err = j.member.join(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("open the journal in %s: %w", o.Dir, err)
	}
	return j, nil
}

func streamConfig(first uint64) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: streamName, Subjects: []string{subject}, Storage: jetstream.FileStorage,
		FirstSeq: first, AllowDirect: true, DenyDelete: true,
	}
}

func (j *Journal) openStreams(ctx context.Context, first uint64) (err error) {
	_, err = j.js.Stream(ctx, streamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if mark := j.folder.highWater(); mark > 0 {
			return &Damage{First: 1, Last: mark, What: "the store has lost them all"}
		}
		_, err = j.js.CreateStream(ctx, streamConfig(first))
	}
	if err != nil {
		return err
	}
	j.snapshots, err = j.js.ObjectStore(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		j.snapshots, err = j.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucketName})
	}
	return err
}

// Close stops the store and unlocks the folder.
func (j *Journal) Close() error {
	if j.member != nil {
		j.member.close()
	}
	if j.conn != nil {
		j.conn.Close()
	}
	if j.server != nil {
		j.server.Shutdown()
		j.server.WaitForShutdown()
	}
	if j.folder == nil {
		return nil
	}
	return j.folder.close()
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
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(j.writable, cancel)()
	ack, err := j.js.Publish(ctx, subject, seal(record))
	if err != nil {
		return 0, fmt.Errorf("append to the journal: %w", cmp.Or(context.Cause(j.writable), err))
	}
	return ack.Sequence, nil
}

// recordOverheadBytes is what the store adds to a record.
const recordOverheadBytes = 34 + len(subject)

// Applied notes that a record has been seen, outside the store, which would
// hand out its number again if it lost it.
func (j *Journal) Applied(number uint64, sizeBytes int) error {
	if j.member == nil { // a member has the size from its leader
		j.bytes.Add(int64(sizeBytes + recordOverheadBytes))
	}
	return j.folder.raiseHighWater(number)
}

// Bytes returns the size of the records, as of the last Extent and what has
// been applied since.
func (j *Journal) Bytes() int64 { return j.bytes.Load() }

// Extent returns the numbers of the first and last records. In an empty
// journal, first is last+1. If the store has lost any, the error is a *Damage.
func (j *Journal) Extent(ctx context.Context) (first, last uint64, err error) {
	if j.member != nil {
		return j.member.extent(ctx)
	}
	mark := j.folder.highWater()
	stream, err := j.js.Stream(ctx, streamName)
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
	stream, err := j.js.Stream(ctx, streamName)
	if err == nil {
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
	// Leading: the journal starts after them, as it would after a purge.
	Leading bool
}

func (d *Damage) Error() string {
	return fmt.Sprintf("the journal is damaged at records %d to %d: %s", d.First, d.Last, d.What)
}
