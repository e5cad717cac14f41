package broker

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/state"
)

// A snapshot is its format, as a varint, and an S2 stream of the history's table
// and the state. Format 1 is that of level.First, and has the length of the
// stream's content in between. In format 2 the table has its own length instead.
const (
	firstSnapshotFormat    = 1
	streamedSnapshotFormat = 2
)

const (
	// A snapshot is due when the tail is several times the size of the last one,
	// which bounds the share of work that goes into them. With a large state it
	// is due sooner, lest the tail take nearly as long to replay as the state to load.
	minTailBytes    = 16 << 20
	tailPerSnapshot = 8
	longTailBytes   = 96 << 20
	// Each record has a fixed cost to read, so however small it counts for this much.
	minRecordBytes = 1 << 10
	// On a clean stop, a shorter tail is not worth one.
	minClosingTailBytes = 1 << 20
	// The state is locked for one piece at a time.
	snapshotPieceBytes = 128 << 10
)

// snapshots describes the latest snapshot.
type snapshots struct {
	// number is the last record that it covers.
	number uint64
	bytes  int
	// firstNeeded is the first record that it relies on.
	firstNeeded uint64
	// tailBytes measures what a restart would replay after it.
	tailBytes int
}

func (s *snapshots) due() bool {
	return s.tailBytes >= max(minTailBytes, min(tailPerSnapshot*s.bytes, longTailBytes+s.bytes/2))
}

// takeSnapshot is called by one goroutine at a time.
func (b *Broker) takeSnapshot(ctx context.Context) error {
	if !acquire(ctx, b.host.budgets.snapshots) {
		return ctx.Err()
	}
	defer func() { <-b.host.budgets.snapshots }()
	taken, table, at, err := b.beginSnapshot(ctx)
	if err != nil {
		return err
	}
	defer b.locked((*state.State).AbandonSnapshot)
	writeContent := func(w io.Writer) (err error) {
		taken.bytes, err = b.writeSnapshot(ctx, w, table, taken.firstNeeded)
		return err
	}
	storedBytes, err := b.journal.SaveSnapshot(ctx, taken.number, func(w io.Writer) error {
		if at >= level.Isolation {
			table = append(binary.AppendUvarint(nil, uint64(len(table))), table...)
			_, err := w.Write([]byte{streamedSnapshotFormat})
			return cmp.Or(err, writeContent(w))
		}
		var content bytes.Buffer // it has to be complete first, for its length
		if err := writeContent(&content); err != nil {
			return err
		}
		header := binary.AppendUvarint([]byte{firstSnapshotFormat}, uint64(taken.bytes))
		_, err := io.Copy(w, io.MultiReader(bytes.NewReader(header), &content))
		return err
	})
	if err != nil {
		return err
	}
	b.room.snapshotBytes.Store(storedBytes)
	b.locked(func(*state.State) {
		taken.tailBytes = b.snapshots.tailBytes - taken.tailBytes
		b.snapshots = taken
	})
	return nil
}

// beginSnapshot waits until no lane has feeds out. The costly one goes first, so
// that the other is not held up meanwhile.
func (b *Broker) beginSnapshot(ctx context.Context) (taken snapshots, table codec.Writer, at level.Level, err error) {
	for _, l := range slices.Backward(b.lanes[:]) {
		if !acquire(ctx, l.stepping) {
			return taken, nil, 0, ctx.Err()
		}
		defer func() { <-l.stepping }()
	}
	b.locked(func(s *state.State) {
		taken.number, taken.firstNeeded, taken.tailBytes, at = b.applied, b.firstNeeded(), b.snapshots.tailBytes, s.Level()
		b.history.Write(&table)
		s.BeginSnapshot()
	})
	return taken, table, at, nil
}

// writeSnapshot compresses the snapshot that has begun, and returns its size before that.
func (b *Broker) writeSnapshot(ctx context.Context, w io.Writer, table []byte, firstNeeded uint64) (int, error) {
	compressor := s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterBlockSize(256<<10))
	size, err := compressor.Write(table)
	for done := false; !done && err == nil && ctx.Err() == nil; {
		var piece state.Piece
		b.locked(func(s *state.State) { piece, done = s.ContinueSnapshot(snapshotPieceBytes) })
		var written int64
		written, err = piece.WriteTo(compressor)
		size += int(written)
	}
	if err := cmp.Or(err, ctx.Err(), b.Err(), compressor.Close()); err != nil {
		return 0, err
	}
	// If records that it needs are gone, it would replace a snapshot that works with one that does not.
	if first, _, err := b.journal.Extent(ctx); err != nil || first > firstNeeded {
		return 0, cmp.Or(err, errors.New("another member has purged records that a snapshot of this one would need"))
	}
	return size, nil
}

func (b *Broker) snapshotOnClose() error {
	var worthwhile bool
	b.locked(func(*state.State) {
		worthwhile = b.snapshots.tailBytes >= max(minClosingTailBytes, b.snapshots.bytes/4)
	})
	abandoned := len(b.lanes[state.CostlyLane].stepping) > 0
	if !worthwhile || abandoned || !b.log.IsLeader() || b.Err() != nil || !b.hasRoomForSnapshot() {
		return nil
	}
	if err := b.takeSnapshot(context.Background()); !errors.Is(err, journal.ErrNoRoom) {
		return err
	}
	return nil // the next start replays a longer tail
}

// sweepSnapshots frees the room of snapshots that are unfinished or replaced.
func (b *Broker) sweepSnapshots(ctx context.Context) {
	if !b.log.IsLeader() {
		return
	}
	if err := b.journal.SweepSnapshots(ctx); err != nil && ctx.Err() == nil {
		b.options.Logger.Warn("a sweep failed, and will be tried again", "error", err)
	}
}

// loadSnapshot replaces the state with the latest snapshot's, if there is one.
// After an error nothing has changed.
func (b *Broker) loadSnapshot(ctx context.Context) error {
	stored, err := b.journal.LoadSnapshot(ctx)
	if err != nil {
		return err
	}
	defer stored.Close()
	number := stored.Number
	if number == 0 {
		return nil
	}
	table, restored, size, err := readSnapshot(bufio.NewReader(stored), stored.StoredBytes, b.stateOptions())
	if err == nil {
		err = b.history.Restore(ctx, table)
	}
	if err != nil {
		return fmt.Errorf("the snapshot after record %d: %w", number, err)
	}
	b.room.snapshotBytes.Store(stored.StoredBytes)
	b.mu.Lock()
	defer b.unlockAndWake()
	b.state, b.applied = restored, number
	b.snapshots = snapshots{number: number, bytes: size, firstNeeded: b.firstNeeded()}
	return nil
}

// readSnapshot also returns the snapshot's size before compression.
func readSnapshot(stored *bufio.Reader, storedBytes int64, options state.Options) (history.Table, *state.State, int, error) {
	switch format, err := binary.ReadUvarint(stored); {
	case err != nil:
		return history.Table{}, nil, 0, err
	case format == firstSnapshotFormat:
		return readFirstSnapshot(stored, storedBytes, options)
	case format == streamedSnapshotFormat:
		return readStreamedSnapshot(stored, options)
	default:
		return history.Table{}, nil, 0, fmt.Errorf("it has format %d, and this release reads up to %d", format, streamedSnapshotFormat)
	}
}

func readStreamedSnapshot(stored io.Reader, options state.Options) (table history.Table, _ *state.State, size int, err error) {
	counted := &io.LimitedReader{R: s2.NewReader(stored), N: math.MaxInt64}
	content := bufio.NewReader(counted)
	length, err := binary.ReadUvarint(content)
	var encoded bytes.Buffer
	if err == nil {
		_, err = io.CopyN(&encoded, content, int64(min(length, math.MaxInt64)))
	}
	r := codec.NewReader(encoded.Bytes())
	if table = history.ReadTable(r); cmp.Or(err, r.Close()) != nil {
		return table, nil, 0, cmp.Or(err, r.Err())
	}
	restored, err := state.Restore(options, content)
	if err == nil {
		_, err = io.Copy(io.Discard, content) // the store's checksum comes at the end
	}
	return table, restored, int(math.MaxInt64 - counted.N), err
}

func readFirstSnapshot(stored *bufio.Reader, storedBytes int64, options state.Options) (table history.Table, _ *state.State, _ int, err error) {
	size, err := binary.ReadUvarint(stored)
	if err != nil {
		return table, nil, 0, err
	}
	const plausibleRatio = 64 // beyond it, memory is taken only as the content proves to be there
	var content bytes.Buffer
	content.Grow(int(min(size, uint64(storedBytes)*plausibleRatio)) + bytes.MinRead)
	if _, err := content.ReadFrom(s2.NewReader(stored)); err != nil {
		return table, nil, 0, err
	}
	if uint64(content.Len()) != size {
		return table, nil, 0, fmt.Errorf("it holds %d bytes, not %d", content.Len(), size)
	}
	r := codec.NewReader(content.Bytes())
	table = history.ReadTable(r)
	restored, err := state.RestoreFirst(options, r.Rest())
	return table, restored, content.Len(), errors.Join(r.Err(), err)
}
