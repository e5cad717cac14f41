package journal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/tidings/tidings/internal/codec"
)

// A backup is a line that names its format, then frames that hold:
//
//	(first last snapshotNumber) snapshot record…
const backupMagic = "tidings backup 1\n"

// Backup writes the latest snapshot and the records up to now. Nothing may be
// purged meanwhile.
func (j *Journal) Backup(ctx context.Context, w io.Writer) error {
	snapshot, err := j.LoadSnapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	first, last, err := j.Extent(ctx)
	if err != nil {
		return err
	}
	if first > snapshot.Number+1 {
		return errors.New("the journal was trimmed as the backup began; try again")
	}
	out := bufio.NewWriterSize(w, 1<<16)
	if err := writeHeader(out, first, last, snapshot.Number); err != nil {
		return err
	}
	if err := copyFrame(out, snapshot, snapshot.StoredBytes); err != nil {
		return err
	}
	_ = snapshot.Close() // it cannot fail, and a newer snapshot may now replace this one
	if err := j.Read(ctx, first, last, func(_ uint64, record []byte) error { return writeFrame(out, record) }); err != nil {
		return err
	}
	return out.Flush()
}

func writeHeader(out *bufio.Writer, first, last, snapshotNumber uint64) error {
	var header codec.Writer
	header.Uint(first)
	header.Uint(last)
	header.Uint(snapshotNumber)
	_, _ = out.WriteString(backupMagic) // errors stick
	return writeFrame(out, header)
}

// A Backup is a backup that is being read.
type Backup struct {
	// First and Last number its records, and SnapshotNumber is 0 if it has no snapshot.
	First, Last, SnapshotNumber uint64
	// snapshot comes before the records, and can be read once.
	snapshot *frameReader
	in       *bufio.Reader
	// appended is the last record, if that is not in the file.
	appended []byte
}

// Append adds a record to those that will be read. It may be called once.
func (b *Backup) Append(record []byte) {
	b.First, b.Last, b.appended = max(b.First, 1), b.Last+1, record
}

// copyTo writes a backup of which nothing has been read, and fails unless it is whole.
func (b *Backup) copyTo(w io.Writer) error {
	out := bufio.NewWriterSize(w, 1<<16)
	if err := writeHeader(out, b.First, b.Last, b.SnapshotNumber); err != nil {
		return err
	}
	if err := copyFrame(out, b.snapshot, int64(b.snapshot.unreadBytes)); err != nil {
		return fmt.Errorf("the backup's snapshot: %w", err)
	}
	if err := b.Records(func(_ uint64, record []byte) error { return writeFrame(out, record) }); err != nil {
		return err
	}
	return out.Flush()
}

// OpenBackup reads a backup up to its snapshot.
func OpenBackup(r io.Reader) (*Backup, error) {
	b := &Backup{in: bufio.NewReaderSize(r, 1<<16)}
	magic := make([]byte, len(backupMagic))
	n, err := io.ReadFull(b.in, magic)
	if read := string(magic[:n]); err != nil && (strings.HasPrefix(backupMagic, read) || strings.HasPrefix(archiveMagic, read)) {
		return nil, asCutShort(err)
	} else if read != backupMagic {
		return nil, errors.New("this is not a tidings backup, or is one from a newer release")
	}
	frame, err := readFrame(b.in)
	if err != nil {
		return nil, fmt.Errorf("the backup's header: %w", err)
	}
	header := codec.NewReader(frame)
	b.First, b.Last, b.SnapshotNumber = header.Uint(), header.Uint(), header.Uint()
	if b.snapshot, err = openFrame(b.in); err != nil {
		return nil, fmt.Errorf("the backup's snapshot: %w", err)
	}
	return b, header.Close()
}

// copySnapshot writes what is unread of the snapshot, and fails unless it is intact.
func (b *Backup) copySnapshot(w io.Writer) error {
	if _, err := io.Copy(w, b.snapshot); err != nil {
		return fmt.Errorf("the backup's snapshot: %w", err)
	}
	return nil
}

// Records calls yield with each record in turn. It fails unless all of them,
// and the snapshot, are intact.
func (b *Backup) Records(yield func(number uint64, record []byte) error) error {
	if err := b.copySnapshot(io.Discard); err != nil {
		return err
	}
	last := b.Last
	if b.appended != nil {
		last--
	}
	for number := b.First; number <= last; number++ {
		record, err := readFrame(b.in)
		if err != nil {
			return fmt.Errorf("the backup's record %d of %d: %w", number, last, err)
		}
		if err := yield(number, record); err != nil {
			return err
		}
	}
	if _, err := b.in.ReadByte(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the backup does not end after its last record"), err)
	}
	if b.appended != nil {
		return yield(b.Last, b.appended)
	}
	return nil
}

// checksum reads the rest of the backup, and tells it from others. It leaves out
// the last record, which differs among members that restored the same backup.
func (b *Backup) checksum() (uint32, error) {
	sum := crc32.NewIEEE()
	if err := b.copySnapshot(sum); err != nil {
		return 0, err
	}
	err := b.Records(func(number uint64, record []byte) error {
		if number == b.Last {
			return nil
		}
		_, err := sum.Write(record)
		return err
	})
	return sum.Sum32(), err
}

func (j *Journal) load(ctx context.Context, backup *Backup) error {
	// With the mark raised first, a restore that is killed reads as damage.
	if err := errors.Join(j.mark.raise(backup.Last), j.mark.sync()); err != nil {
		return err
	}
	if err := j.loadBackupSnapshot(ctx, backup); err != nil {
		return err
	}
	return backup.Records(func(number uint64, record []byte) error {
		stored, err := j.Append(ctx, record)
		if err == nil && stored != number {
			err = fmt.Errorf("record %d was stored as %d", number, stored)
		}
		return err
	})
}

// loadBackupSnapshot leaves no room on the disk to spare: a journal that is
// still being made has nobody to serve.
func (j *Journal) loadBackupSnapshot(ctx context.Context, backup *Backup) error {
	if backup.SnapshotNumber == 0 {
		return nil
	}
	_, err := j.storeSnapshot(ctx, backup.SnapshotNumber, 0, backup.copySnapshot)
	return err
}
