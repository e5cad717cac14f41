package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/store"
)

// A Restoration puts spaces into a folder, all or none. Until it is finished the
// folder is marked, so that a restore that was killed cannot pass for whole.
//
// A folder that is empty or absent takes any space: with Options.Cluster, of
// which only the Node is read, as seeds for a new cluster. A standalone folder
// takes those that it lacks, other than default.
type Restoration struct {
	options store.Options
	// fresh means that the folder held nothing, and is marked.
	fresh bool
	// Once begun, it has a store, or for a member just the folder.
	store  *store.Store
	member *store.Folder
	added  []string
}

// NewRestoration touches nothing before the first Add.
func NewRestoration(o store.Options) *Restoration { return &Restoration{options: o} }

// Restore is a Restoration of one space.
func Restore(ctx context.Context, o store.Options, space string, backup *Backup) error {
	r := NewRestoration(o)
	return r.Finish(ctx, r.Add(ctx, space, backup))
}

// Add reads a backup to its end, and stores it as a space.
func (r *Restoration) Add(ctx context.Context, space string, backup *Backup) error {
	if err := CheckSpaceName(space); err != nil {
		return err
	}
	if r.store == nil && r.member == nil {
		if err := r.begin(ctx, space); err != nil {
			return err
		}
	}
	if r.member != nil {
		return seedOf(r.member, space).write(backup)
	}
	if !r.fresh {
		if slices.Contains(Held(r.store), space) {
			return fmt.Errorf("%s is not empty, and has a space %s already; restore into a new folder, or under another name", r.options.Dir, space)
		}
		if err := store.BeginRestore(r.options.Dir, append(r.added, space)); err != nil {
			return err
		}
		r.added = append(r.added, space)
	}
	j, err := open(ctx, r.store, space, backup.First)
	if err != nil {
		return err
	}
	return errors.Join(j.load(ctx, backup), j.Close())
}

// begin opens the folder, and first takes out what an interrupted restore left.
func (r *Restoration) begin(ctx context.Context, firstSpace string) (err error) {
	o := r.options
	leftOver, interrupted, err := store.UnfinishedRestore(o.Dir)
	if interrupted && len(leftOver) == 0 {
		err = store.UndoRestore(o.Dir)
	}
	if err != nil {
		return err
	}
	if err := store.CheckEmpty(o.Dir); err == nil {
		if err := store.BeginRestore(o.Dir, nil); err != nil {
			return err
		}
		r.fresh = true
	} else if o.Cluster != nil || firstSpace == store.DefaultSpace || !store.IsStandalone(o.Dir) {
		return err
	}
	if o.Cluster != nil {
		r.member, err = store.OpenFolder(o.Dir, o.Cluster.Node, o.Logger)
		return err
	}
	if r.store, err = store.Open(o); err != nil || r.fresh {
		return err
	}
	// It is read again under the lock, since that restore may have been at work.
	if leftOver, _, err = store.UnfinishedRestore(o.Dir); err != nil {
		return err
	}
	return r.remove(ctx, leftOver)
}

// remove takes out the spaces that a folder's mark names, and then the mark.
func (r *Restoration) remove(ctx context.Context, spaces []string) error {
	if len(spaces) == 0 {
		return nil
	}
	for _, space := range spaces {
		if err := Remove(ctx, r.store, space); err != nil && !errors.Is(err, ErrNoSpace) {
			return err
		}
	}
	return store.EndRestore(r.options.Dir)
}

// Finish keeps all that was added, or after a failure, which it returns, none of it.
func (r *Restoration) Finish(ctx context.Context, failure error) error {
	switch {
	case failure == nil && (r.fresh || len(r.added) > 0):
		failure = store.EndRestore(r.options.Dir)
		return errors.Join(failure, r.close())
	case r.fresh:
		return errors.Join(failure, r.close(), store.UndoRestore(r.options.Dir))
	}
	return errors.Join(failure, r.remove(context.WithoutCancel(ctx), r.added), r.close())
}

func (r *Restoration) close() error {
	if r.store != nil {
		return r.store.Close()
	} else if r.member != nil {
		return r.member.Close()
	}
	return nil
}
