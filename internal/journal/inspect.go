package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/store"
)

// An Inspection is a folder of either mode that is locked, and only read.
type Inspection struct {
	folder *store.Folder
	// Spaces names those of which the folder has, or should have, a copy: default first.
	Spaces []string
}

// Inspect locks a folder until Close.
func Inspect(dir string) (*Inspection, error) {
	f, err := store.InspectFolder(dir)
	if err != nil {
		return nil, errors.Join(store.CheckRestored(dir), err)
	}
	spaces := append(spacesOf(f.Streams()), f.SpacesWith(store.SeedFile)...)
	if f.Node() == "" {
		spaces = append(append(spaces, store.DefaultSpace), f.ClaimedSpaces()...)
	}
	if err = store.CheckRestored(dir); err == nil && len(spaces) == 0 {
		err = fmt.Errorf("%s holds no copy of the cluster's journal", dir)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Inspection{f, DefaultFirst(spaces)}, nil
}

// DefaultFirst sorts names, drops repeats, and puts default before the rest.
func DefaultFirst(spaces []string) []string {
	spaces = sorted(spaces)
	if i := slices.Index(spaces, store.DefaultSpace); i > 0 {
		spaces = slices.Insert(slices.Delete(spaces, i, i+1), 0, store.DefaultSpace)
	}
	return spaces
}

// Close unlocks the folder, after which no copy may be used.
func (i *Inspection) Close() error { return i.folder.Close() }

// Copy fills an empty folder so that it opens as a standalone store, with one space's journal.
func (i *Inspection) Copy(ctx context.Context, to store.Options, space string) error {
	if seed := seedOf(i.folder, space); seed.exists() {
		return seed.read(func(backup *Backup) error { return Restore(ctx, to, space, backup) })
	}
	n := namesOf(space)
	err := i.folder.CopyStreams(to.Dir, func(stream string) bool {
		return stream == n.stream || stream == n.snapshotStream || strings.HasPrefix(stream, n.snapshotStream+store.IDSeparator)
	})
	if err != nil {
		return err
	} else if i.folder.Node() == "" {
		return i.folder.CopySpaceFiles(to.Dir, space)
	}
	// A member's high-water mark is left behind: after a crash, its last records
	// may be in its Raft log alone.
	metadata, err := i.folder.StreamMetadata(n.stream)
	if err != nil {
		return err
	}
	// A standalone store passes over replicated streams, and warns of it. Made
	// again under the same names, they take up the blocks that are there.
	to.Logger = slog.New(slog.DiscardHandler)
	s, err := store.Open(to)
	if err != nil {
		return err
	}
	return errors.Join(createStreams(ctx, s, namesWithID(space, metadata[idKey]), origin{first: 1}), s.Close())
}
