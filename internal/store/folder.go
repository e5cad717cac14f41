package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// DefaultSpace is the space that every folder has.
const DefaultSpace = "default"

// All that a data folder holds.
const (
	lockFile     = "lock"
	identityFile = "tidings.json"
	serverFolder = "jetstream"
	// These two are empty. See AllowGrowth and ErrRemoved.
	mayGrowFile = "may-grow"
	removedFile = "removed"

	// Each space has its own of these; see SpaceFile.
	HighWaterFile   = "high-water"
	SeedFile        = "seed.backup"
	SummariesFolder = "summaries"
	spaceIDFile     = "space-id"
)

// isOwnEntry tells the names above from whatever else is in a folder.
func isOwnEntry(name string) bool {
	return slices.ContainsFunc([]string{lockFile, identityFile, serverFolder, mayGrowFile, removedFile, HighWaterFile, SeedFile, SummariesFolder, spaceIDFile}, func(own string) bool {
		return name == own || strings.HasPrefix(name, own+".")
	})
}

// A Folder is a locked data folder.
type Folder struct {
	dir, node string
	// Either of these may be nil in a folder that is only inspected.
	lock             *flock.Flock
	stopKeepingOwner func()
}

// OpenFolder locks a folder, making it if need be. node is the member that it
// must belong to, or empty for a standalone store.
func OpenFolder(dir, node string, logger *slog.Logger) (*Folder, error) {
	if node != "" {
		if err := checkNodeName(node); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	if err := checkUsable(dir); err != nil {
		return nil, err
	}
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{dir: dir, node: node, lock: lock, stopKeepingOwner: keepOwner(dir, logger)}
	if err := ensureIdentity(dir, identityOf(node)); err != nil {
		_ = f.Close() // the first error is the one to report
		return nil, err
	}
	return f, nil
}

func lockFolder(dir string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another tidings process", dir)
	}
	return lock, nil
}

// Close unlocks the folder.
func (f *Folder) Close() error {
	if f.stopKeepingOwner != nil {
		f.stopKeepingOwner()
	}
	if f.lock == nil {
		return nil
	}
	return f.lock.Unlock()
}

// Dir returns the folder's path.
func (f *Folder) Dir() string { return f.dir }

// Node returns the name of the member that the folder belongs to, or "".
func (f *Folder) Node() string { return f.node }

// SpaceFile returns the path of a file that each space has one of.
func (f *Folder) SpaceFile(space, name string) string {
	if space != DefaultSpace {
		name += "." + space
	}
	return filepath.Join(f.dir, name)
}

// Disk returns the free and total bytes of the disk that holds the folder.
func (f *Folder) Disk() (free, total int64, err error) { return diskOf(f.dir) }

// CheckEmpty fails unless a folder is empty or absent.
func CheckEmpty(dir string) error {
	names, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(names) > 1 || len(names) == 1 && names[0].Name() != "lost+found" {
		return fmt.Errorf("%s is not empty; restore into a new folder", dir)
	}
	return nil
}

// Empty deletes all that a store has put in a folder. It undoes a restore that failed.
func Empty(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if isOwnEntry(entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// WriteFile returns once the file and its name are durable.
func WriteFile(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close(), syncFolder(filepath.Dir(path)))
}

// replaceFile is WriteFile for a file that no crash may leave half written.
func replaceFile(path string, content io.Reader) error {
	if err := WriteFile(path+".new", content); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func (f *Folder) has(name string) bool {
	_, err := os.Stat(filepath.Join(f.dir, name))
	return err == nil
}
