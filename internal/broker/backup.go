package broker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/store"
)

// Backup writes all that the broker holds at this moment, while it goes on serving.
func (b *Broker) Backup(ctx context.Context, w io.Writer) error {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return err
	}
	if err := b.barrier(ctx); err != nil {
		return err
	}
	b.backups.RLock()
	defer b.backups.RUnlock()
	b.log.Need(0)
	err := b.log.AsLeftBehind(b.journal.Backup(ctx, w)) // a purge that was under way spoils only the backup
	b.failIfDamaged(err)
	return err
}

// CheckBackup reads a backup to its end, and fails unless it is whole.
func CheckBackup(r io.Reader) error {
	backup, err := journal.OpenBackup(r)
	if err != nil {
		return err
	}
	return backup.Records(func(uint64, []byte) error { return nil })
}

// Restore fills o.Dir, which must be empty or absent, from a backup. With
// o.Cluster it makes the folder of a member, from which a new cluster starts.
// Either way, the journal goes on as a new incarnation.
func Restore(ctx context.Context, o Options, r io.Reader) error {
	target := store.Options{Dir: o.Dir, Logger: cmp.Or(o.Logger, slog.Default()), Cluster: o.Cluster}
	backup, err := journal.OpenBackup(r)
	if err != nil {
		return err
	}
	backup.Append(newIncarnation())
	if o.Cluster != nil {
		return journal.Seed(target, store.DefaultSpace, backup)
	}
	return journal.Restore(ctx, target, store.DefaultSpace, backup)
}

// newIncarnation returns the record that follows those of a backup. It has no
// time, so its log time is just after theirs and before all that is still to come.
func newIncarnation() []byte {
	header := entry.Header{Writer: rand.Uint64(), Counter: 1}
	return append(header.Start(nil), entry.Encode(state.BeginIncarnation(rand.Uint64()|1))...)
}

// Verified says what a sound folder holds.
type Verified struct {
	Records uint64
	Stats
}

// Verify reads everything in o.Dir, which no broker may be using, through a
// temporary copy. Its error names each damaged range. It needs o.CompileGuard, as Open does.
func Verify(ctx context.Context, o Options) (_ Verified, err error) {
	standalone, release, err := journal.Inspect(ctx, store.Options{Dir: o.Dir, Logger: cmp.Or(o.Logger, slog.Default())}, store.DefaultSpace)
	if err != nil {
		return Verified{}, err
	}
	defer func() { err = errors.Join(err, release()) }()
	o.Dir, o.Cluster = standalone, nil
	h, err := OpenHost(o)
	if err != nil {
		return Verified{}, err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	b, err := h.openJournal(ctx, DefaultSpace)
	if err != nil {
		return Verified{}, err
	}
	defer func() { err = errors.Join(err, b.closeJournal()) }()

	first, last, extentErr := b.journal.Extent(ctx)
	faults := b.checkRecords(ctx, first, last)
	// A hole inside the extent has just been named, with any others.
	if damage, ok := errors.AsType[*journal.Damage](extentErr); !ok || damage.First > last || len(faults) == 0 {
		faults = append(faults, extentErr)
	}
	if err := errors.Join(faults...); err != nil {
		return Verified{}, err
	}
	if err := b.loadSnapshot(ctx); err != nil {
		return Verified{}, err
	}
	if err := b.replay(ctx, first, last); err != nil {
		return Verified{}, err
	}
	return Verified{last + 1 - first, b.Stats()}, nil
}

// checkRecords decodes every record, and goes on after damage.
func (b *Broker) checkRecords(ctx context.Context, first, last uint64) (faults []error) {
	for first > 0 && first <= last {
		err := b.journal.Read(ctx, first, last, func(number uint64, record []byte) error {
			_, sealed, err := entry.Split(record)
			if err == nil {
				_, err = decodeEntries(sealed)
			}
			if err != nil {
				return unreadable(number, err)
			}
			return nil
		})
		if err != nil {
			faults = append(faults, err)
		}
		damage, damaged := errors.AsType[*journal.Damage](err)
		if !damaged {
			break
		}
		first = damage.Last + 1
	}
	return faults
}
