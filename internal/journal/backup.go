package journal

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/tidings/tidings/internal/codec"
)

// A backup is a line that names its format, then frames:
//
//	frame    = length content checksum
//	contents = (first last snapshotNumber) snapshot record…
const backupMagic = "tidings backup 1\n"

// Backup writes the latest snapshot and the records up to now. Nothing may be
// purged meanwhile.
func (j *Journal) Backup(ctx context.Context, w io.Writer) error {
	snapshotNumber, snapshot, err := j.LoadSnapshot(ctx)
	if err != nil {
		return err
	}
	first, last, err := j.Extent(ctx)
	if err != nil {
		return err
	}
	if first > snapshotNumber+1 {
		return errors.New("the journal was trimmed as the backup began; try again")
	}
	out := bufio.NewWriterSize(w, 1<<16)
	writeFrame := func(_ uint64, content []byte) error {
		sealed := seal(content)
		_, _ = out.Write(binary.AppendUvarint(out.AvailableBuffer(), uint64(len(sealed)))) // errors stick
		_, err := out.Write(sealed)
		return err
	}
	var header codec.Writer
	header.Uint(first)
	header.Uint(last)
	header.Uint(snapshotNumber)
	_, err = out.WriteString(backupMagic)
	if err := errors.Join(err, writeFrame(0, header), writeFrame(0, snapshot)); err != nil {
		return err
	}
	if err := j.Read(ctx, first, last, writeFrame); err != nil {
		return err
	}
	return out.Flush()
}

// A Backup is a backup that is being read.
type Backup struct {
	// First and Last number its records, and SnapshotNumber is 0 if it has no snapshot.
	First, Last, SnapshotNumber uint64
	Snapshot                    []byte
	in                          *bufio.Reader
}

// OpenBackup reads a backup up to its records.
func OpenBackup(r io.Reader) (*Backup, error) {
	b := &Backup{in: bufio.NewReaderSize(r, 1<<16)}
	magic := make([]byte, len(backupMagic))
	if _, err := io.ReadFull(b.in, magic); err != nil || string(magic) != backupMagic {
		return nil, errors.New("this is not a tidings backup, or is one from a newer release")
	}
	frame, err := b.frame()
	if err != nil {
		return nil, fmt.Errorf("the backup's header: %w", err)
	}
	header := codec.NewReader(frame)
	b.First, b.Last, b.SnapshotNumber = header.Uint(), header.Uint(), header.Uint()
	if b.Snapshot, err = b.frame(); err != nil {
		return nil, fmt.Errorf("the backup's snapshot: %w", err)
	}
	return b, header.Close()
}

// Records calls yield with each record in turn, and fails unless all are intact.
func (b *Backup) Records(yield func(number uint64, record []byte) error) error {
	for number := b.First; number <= b.Last; number++ {
		record, err := b.frame()
		if err != nil {
			return fmt.Errorf("the backup's record %d of %d: %w", number, b.Last, err)
		}
		if err := yield(number, record); err != nil {
			return err
		}
	}
	if _, err := b.in.ReadByte(); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the backup does not end after its last record"), err)
	}
	return nil
}

// checksum reads the rest of the backup, and tells it from others.
func (b *Backup) checksum() (uint32, error) {
	sum := crc32.ChecksumIEEE(b.Snapshot)
	err := b.Records(func(_ uint64, record []byte) error {
		sum = crc32.Update(sum, crc32.IEEETable, record)
		return nil
	})
	return sum, err
}

func (b *Backup) frame() ([]byte, error) {
	length, err := binary.ReadUvarint(b.in)
	var sealed bytes.Buffer // grows with what is there, not with what the length claims
	if err == nil {
		_, err = io.CopyN(&sealed, b.in, int64(min(length, 1<<62)))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the file is cut short")
	} else if err != nil {
		return nil, err
	}
	content, intact := unseal(sealed.Bytes())
	if !intact {
		return nil, errors.New("the checksum is wrong")
	}
	return content, nil
}

// Restore makes a journal from a backup, in a folder that is empty or absent.
// The folder cannot be opened until that is complete, and a failure empties it.
func Restore(ctx context.Context, o Options, backup *Backup) error {
	if err := checkEmpty(o.Dir); err != nil {
		return err
	}
	j, err := open(ctx, o, backup.First)
	if err != nil {
		return err
	}
	// With the mark raised first, a restore that is killed reads as damage.
	err = errors.Join(j.folder.raiseHighWater(backup.Last), j.folder.markFile.Sync())
	if err == nil {
		err = j.load(ctx, backup)
	}
	if err = errors.Join(err, j.Close()); err != nil {
		return errors.Join(err, empty(o.Dir))
	}
	return nil
}

func (j *Journal) load(ctx context.Context, backup *Backup) error {
	if backup.SnapshotNumber > 0 {
		if err := j.SaveSnapshot(ctx, backup.SnapshotNumber, backup.Snapshot); err != nil {
			return err
		}
	}
	return backup.Records(func(number uint64, record []byte) error {
		stored, err := j.Append(ctx, record)
		if err == nil && stored != number {
			err = fmt.Errorf("record %d was stored as %d", number, stored)
		}
		return err
	})
}
