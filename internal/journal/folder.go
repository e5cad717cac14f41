package journal

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/gofrs/flock"
)

const (
	folderFormat  = 1
	lockFile      = "lock"
	identityFile  = "tidings.json"
	highWaterFile = "high-water"

	modeStandalone = "standalone"
	modeCluster    = "cluster"
)

// An identity says what a folder holds.
type identity struct {
	Format int    `json:"format"`
	Mode   string `json:"mode"`
	Node   string `json:"node,omitempty"`
}

func identityOf(c *Cluster) identity {
	if c == nil {
		return identity{Format: folderFormat, Mode: modeStandalone}
	}
	return identity{Format: folderFormat, Mode: modeCluster, Node: c.Node}
}

// A folder is a locked data directory.
type folder struct {
	dir  string
	lock *flock.Flock
	// markFile holds mark, the highest record number seen. It is written after
	// the record's fsync and not synced itself, so it may be low but never high.
	markFile *os.File
	mark     atomic.Uint64
}

func openFolder(dir string, wanted identity) (_ *folder, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	f := &folder{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another tidings process", dir)
	}
	defer func() {
		if err != nil {
			_ = f.close() // the first error is the one to report
		}
	}()
	if err := f.checkIdentity(wanted); err != nil {
		return nil, err
	}
	return f, f.openMark()
}

func readIdentity(dir string) (found identity, err error) {
	text, err := os.ReadFile(filepath.Join(dir, identityFile))
	if err == nil {
		err = json.Unmarshal(text, &found)
	}
	return found, err
}

func (f *folder) checkIdentity(wanted identity) error {
	path := filepath.Join(f.dir, identityFile)
	found, err := readIdentity(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(f.dir, storeFolder)); err == nil {
			return fmt.Errorf("%s holds a store but no %s; it is not a tidings data folder, or is damaged", f.dir, identityFile)
		}
		text, _ := json.Marshal(wanted) // text and numbers cannot fail
		return writeAtomically(path, append(text, '\n'))
	}
	switch {
	case err != nil:
		return fmt.Errorf("read %s: %w", path, err)
	case found.Format != folderFormat:
		return fmt.Errorf("%s has format %d, and this release reads %d; use a newer one", f.dir, found.Format, folderFormat)
	case found.Mode == modeStandalone && wanted.Mode == modeCluster:
		return fmt.Errorf(`%[1]s holds a standalone broker, which joining a cluster would erase. To move it into one:
  1. start it as it was:  tidings serve --data %[1]s
  2. save it:             tidings backup FILE, and then stop it
  3. seed one member:     tidings restore FILE --data NEW --node %[2]s
  4. start that member on NEW, and the other two on empty folders`, f.dir, wanted.Node)
	case found.Mode == modeCluster && wanted.Mode == modeStandalone:
		return fmt.Errorf(`%s belongs to the member %q of a cluster; give --node, --cluster-listen, --peers and --cluster-secret. To make a standalone broker of it:
  1. with the cluster running:  tidings backup FILE
  2. make a new folder:         tidings restore FILE --data NEW
  3. start on that:             tidings serve --data NEW`, f.dir, found.Node)
	case found != wanted:
		return fmt.Errorf("%s belongs to the %s node %q, not to %q; a member keeps its name", f.dir, found.Mode, found.Node, wanted.Node)
	}
	return nil
}

func checkEmpty(dir string) error {
	names, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(names) > 1 || len(names) == 1 && names[0].Name() != "lost+found" {
		return fmt.Errorf("%s is not empty; restore into a new folder", dir)
	}
	return nil
}

// empty undoes a restore that failed.
func empty(dir string) (err error) {
	for _, name := range []string{storeFolder, seedFile, highWaterFile, identityFile, lockFile} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}

func writeSynced(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

func writeAtomically(path string, content []byte) error {
	if err := writeSynced(path+".new", bytes.NewReader(content)); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func (f *folder) openMark() (err error) {
	if f.markFile, err = os.OpenFile(filepath.Join(f.dir, highWaterFile), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return err
	}
	sealed, err := io.ReadAll(f.markFile)
	// A power cut may leave it torn, which says nothing about the journal.
	if mark, intact := unseal(sealed); intact && len(mark) == 8 {
		f.mark.Store(binary.LittleEndian.Uint64(mark))
	}
	return err
}

func (f *folder) highWater() uint64 { return f.mark.Load() }

// raiseHighWater is called from one goroutine at a time.
func (f *folder) raiseHighWater(number uint64) error {
	if number <= f.mark.Load() {
		return nil
	}
	f.mark.Store(number)
	var buffer [12]byte
	if _, err := f.markFile.WriteAt(seal(binary.LittleEndian.AppendUint64(buffer[:0], number)), 0); err != nil {
		return fmt.Errorf("write the high-water mark: %w", err)
	}
	return nil
}

func (f *folder) close() error {
	var err error
	if f.markFile != nil {
		err = f.markFile.Close()
	}
	return errors.Join(err, f.lock.Unlock())
}
