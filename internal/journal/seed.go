package journal

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tidings/tidings/internal/store"
)

// seedKey holds a seed's name in the metadata of the journal that began with it.
const seedKey = "tidings.seed"

// A seed is the path of a backup that waits in a member's folder for a new
// cluster to load it.
type seed string

func seedOf(f *store.Folder, space string) seed { return seed(f.SpaceFile(space, store.SeedFile)) }

func (s seed) exists() bool {
	_, err := os.Stat(string(s))
	return err == nil
}

func (s seed) read(use func(*Backup) error) error {
	file, err := os.Open(string(s))
	if err != nil {
		return err
	}
	defer file.Close()
	backup, err := OpenBackup(file)
	if err != nil {
		return err
	}
	return use(backup)
}

// name checks the whole seed, and returns its last record's number and its
// checksum. It returns "" if there is no seed.
func (s seed) name() (name string, err error) {
	if !s.exists() {
		return "", nil
	}
	err = s.read(func(backup *Backup) error {
		sum, err := backup.checksum()
		name = fmt.Sprintf("%d %08x", backup.Last, sum)
		return err
	})
	return name, err
}

// Seed makes a member's folder, in one that is empty or absent, from a backup.
// A new cluster that has this member starts the space with the backup's journal.
// Of o.Cluster it reads only the Node.
func Seed(o store.Options, space string, backup *Backup) error {
	if err := store.CheckEmpty(o.Dir); err != nil {
		return err
	}
	f, err := store.OpenFolder(o.Dir, o.Cluster.Node, o.Logger)
	if err != nil {
		return err
	}
	// It is written in place, not renamed. If this process dies, a seed that is
	// cut short stops the node, whereas an absent one would let it start empty.
	s := seedOf(f, space)
	content, w := io.Pipe()
	defer content.Close()
	go func() { w.CloseWithError(backup.copyTo(w)) }()
	if err = store.WriteFile(string(s), content); err == nil {
		_, err = s.name()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, store.Empty(o.Dir))
	}
	return nil
}
