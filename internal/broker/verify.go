package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/store"
)

// Verified says what a sound space holds.
type Verified struct {
	Space   string
	Records uint64
	Stats
}

// Verify reads one space in o.Dir, or with "" all of them. No broker may be using
// the folder. It returns the sound ones, and its error names each damaged space
// and range. It needs o.CompileGuard, as Open does.
func Verify(ctx context.Context, o Options, only string) (sound []Verified, err error) {
	o.Logger = cmp.Or(o.Logger, slog.Default())
	folder, err := journal.Inspect(o.Dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	spaces := folder.Spaces
	if only != "" {
		if !slices.Contains(spaces, only) {
			return nil, fmt.Errorf("%s holds no space %q; it has %.500s", o.Dir, only, strings.Join(spaces, ", "))
		}
		spaces = []string{only}
	}
	var faults []error
	for _, space := range spaces {
		switch found, err := verifySpace(ctx, o, folder, space); {
		case ctx.Err() != nil:
			return sound, ctx.Err()
		case err == nil:
			sound = append(sound, found)
		case slices.Equal(folder.Spaces, []string{DefaultSpace}):
			return nil, err
		default:
			faults = append(faults, fmt.Errorf("the space %s: %w", space, err))
		}
	}
	return sound, errors.Join(faults...)
}

// verifySpace works through a temporary copy. Each space has its own, so that
// the room for one is enough, and none can spoil another's reading.
func verifySpace(ctx context.Context, o Options, folder *journal.Inspection, space string) (_ Verified, err error) {
	o.Cluster = nil
	if o.Dir, err = os.MkdirTemp("", "tidings-verify-"); err != nil {
		return Verified{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(o.Dir)) }()
	if err := folder.Copy(ctx, store.Options{Dir: o.Dir, Logger: o.Logger}, space); err != nil {
		return Verified{}, err
	}
	h, err := OpenHost(o)
	if err != nil {
		return Verified{}, err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	b, err := h.openJournal(ctx, space)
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
	return Verified{space, last + 1 - first, b.Stats()}, nil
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
