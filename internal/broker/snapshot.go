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

	"github.com/klauspost/compress/s2"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/history"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/state"
)

// A snapshot is its format and its length before compression, as varints, and
// then an S2 stream of the history's table and the state.
const snapshotFormat = 1

const (
	// A snapshot is due when the tail is several times the size of the last one,
	// which bounds the share of work that goes into them. With a large state it
	// is due sooner, lest the tail take longer to replay than the state to load.
	minTailBytes    = 16 << 20
	tailPerSnapshot = 8
	longTailBytes   = 96 << 20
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
	return s.tailBytes >= max(minTailBytes, min(tailPerSnapshot*s.bytes, longTailBytes+s.bytes))
}

// takeSnapshot is called by one goroutine at a time.
func (b *Broker) takeSnapshot(ctx context.Context) error {
	var (
		taken snapshots
		table codec.Writer
	)
	b.locked(func(s *state.State) {
		taken.number, taken.firstNeeded, taken.tailBytes = b.applied, b.firstNeeded(), b.snapshots.tailBytes
		b.history.Write(&table)
		s.BeginSnapshot()
	})

	var content bytes.Buffer
	compressor := s2.NewWriter(&content, s2.WriterConcurrency(1), s2.WriterBlockSize(256<<10))
	taken.bytes, _ = compressor.Write(table) // Close reports any error
	for done := false; !done; {
		var piece []byte
		b.locked(func(s *state.State) {
			if done = ctx.Err() != nil; done {
				s.AbandonSnapshot()
			} else {
				piece, done = s.ContinueSnapshot(snapshotPieceBytes)
			}
		})
		written, _ := compressor.Write(piece)
		taken.bytes += written
	}
	if err := errors.Join(ctx.Err(), b.Err(), compressor.Close()); err != nil {
		return err
	}
	// If records that it needs are gone, it would replace a snapshot that works with one that does not.
	if first, _, err := b.journal.Extent(ctx); err != nil || first > taken.firstNeeded {
		return cmp.Or(err, errors.New("another member has purged records that a snapshot of this one would need"))
	}
	storedBytes, err := b.journal.SaveSnapshot(ctx, taken.number, func(w io.Writer) error {
		// Format 1 starts with its length, so the content has to be complete first.
		_, err := io.Copy(w, io.MultiReader(bytes.NewReader(binary.AppendUvarint([]byte{snapshotFormat}, uint64(taken.bytes))), &content))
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

func (b *Broker) snapshotOnClose() error {
	var worthwhile bool
	b.locked(func(*state.State) {
		worthwhile = b.snapshots.tailBytes >= max(minClosingTailBytes, b.snapshots.bytes/4)
	})
	if !worthwhile || !b.log.IsLeader() || b.Err() != nil || !b.hasRoomForSnapshot() {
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
	content, err := expandSnapshot(bufio.NewReader(stored), stored.StoredBytes)
	if err != nil {
		return fmt.Errorf("load the snapshot after record %d: %w", number, err)
	}
	r := codec.NewReader(content)
	table := history.ReadTable(r)
	restored, err := state.Restore(b.stateOptions(), r.Rest())
	if err = errors.Join(r.Err(), err); err == nil {
		err = b.history.Restore(ctx, table)
	}
	if err != nil {
		return fmt.Errorf("the snapshot after record %d: %w", number, err)
	}
	b.room.snapshotBytes.Store(stored.StoredBytes)
	b.mu.Lock()
	defer b.unlockAndWake()
	b.state, b.applied = restored, number
	b.snapshots = snapshots{number: number, bytes: len(content), firstNeeded: b.firstNeeded()}
	return nil
}

func expandSnapshot(stored *bufio.Reader, storedBytes int64) ([]byte, error) {
	format, err := binary.ReadUvarint(stored)
	if err != nil {
		return nil, err
	}
	if format != snapshotFormat {
		return nil, fmt.Errorf("it has format %d, and this release reads %d", format, snapshotFormat)
	}
	size, err := binary.ReadUvarint(stored)
	if err != nil {
		return nil, err
	}
	const plausibleRatio = 64 // beyond it, memory is taken only as the content proves to be there
	var content bytes.Buffer
	content.Grow(int(min(size, uint64(storedBytes)*plausibleRatio)) + bytes.MinRead)
	if _, err := content.ReadFrom(s2.NewReader(stored)); err != nil {
		return nil, err
	}
	if uint64(content.Len()) != size {
		return nil, fmt.Errorf("it holds %d bytes, not %d", content.Len(), size)
	}
	return content.Bytes(), nil
}
