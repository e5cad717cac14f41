package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"strings"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/state"
	"github.com/tidings/tidings/internal/store"
)

// maxBackups of one space are written at once, as each has some records in memory. Others wait.
const maxBackups = 2

// Backup writes all that the broker holds at this moment, while it goes on serving.
func (b *Broker) Backup(ctx context.Context, w io.Writer) error {
	if _, err := access.Require(ctx, access.Admin); err != nil {
		return err
	}
	if !acquire(ctx, b.backupTurns) {
		return errGaveUp(ctx)
	}
	defer func() { <-b.backupTurns }()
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

// An ArchiveWriter joins the backups of several spaces into one.
type ArchiveWriter = journal.ArchiveWriter

// NewArchiveWriter returns a writer that must be ended, with End or Fail.
func NewArchiveWriter(w io.Writer) *ArchiveWriter { return journal.NewArchiveWriter(w) }

// SpacesOfBackup reads a backup to its end, fails unless it is whole, and names its
// spaces. A backup of one names none.
func SpacesOfBackup(r io.Reader) (spaces []string, err error) {
	err = journal.ReadBackups(r, func(space string, backup *journal.Backup) error {
		if space != "" {
			spaces = append(spaces, space)
		}
		return backup.Records(func(uint64, []byte) error { return nil })
	})
	return spaces, err
}

// A Choice says what to take from a backup. The zero value takes all of it.
type Choice struct {
	// Space picks one from a backup of several. A backup of one does not hold its
	// name, and is taken to be this space, or else default.
	Space string
	// As is the name that it gets, if that is another.
	As string
}

// nameFor returns the name under which to restore a space, or "" to leave it out.
func (c Choice) nameFor(space string) (string, error) {
	switch {
	case space == "" || space == c.Space:
		return cmp.Or(c.As, c.Space, DefaultSpace), nil
	case c.Space != "":
		return "", nil
	case c.As != "":
		return "", errors.New("the backup holds several spaces, so say which of them is to get the name")
	}
	return space, nil
}

// Restore puts the chosen spaces of a backup into o.Dir, all or none, and names
// them. The folder is empty or absent, or a standalone broker's that lacks them.
// With o.Cluster it makes the folder of a member, from which a new cluster starts.
// Either way, each journal goes on as a new incarnation.
func Restore(ctx context.Context, o Options, r io.Reader, choice Choice) (restored []string, err error) {
	target := journal.NewRestoration(store.Options{Dir: o.Dir, Logger: cmp.Or(o.Logger, slog.Default()), Cluster: o.Cluster})
	var passed []string
	err = journal.ReadBackups(r, func(space string, backup *journal.Backup) error {
		name, err := choice.nameFor(space)
		if name == "" {
			passed = append(passed, space)
			return err
		}
		restored = append(restored, name)
		backup.Append(newIncarnation())
		return target.Add(ctx, name, backup)
	})
	if err == nil && len(restored) == 0 {
		err = fmt.Errorf("the backup has no space %q; it has %.500s", choice.Space, strings.Join(passed, ", "))
	}
	if err := target.Finish(ctx, err); err != nil {
		return nil, err
	}
	return restored, nil
}

// newIncarnation returns the record that follows those of a backup. It has no
// time, so its log time is just after theirs and before all that is still to come.
func newIncarnation() []byte {
	header := entry.Header{Writer: rand.Uint64(), Counter: 1}
	return append(header.Start(nil), entry.Encode(state.BeginIncarnation(rand.Uint64()|1))...)
}
