//go:build unix

package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// otherOwner returns the user that a folder belongs to, if this process is root
// and that user is not. It is whoever made the identity file, or else the folder.
func otherOwner(dir string) (o owner, found bool) {
	if os.Geteuid() != 0 {
		return o, false
	}
	for _, path := range []string{filepath.Join(dir, identityFile), dir} {
		if info, err := os.Stat(path); err == nil {
			if stat := info.Sys().(*syscall.Stat_t); stat.Uid != 0 {
				return owner{int(stat.Uid), int(stat.Gid)}, true
			}
		}
	}
	return o, false
}

// handOver gives the owner whatever of the store's belongs to root. The owner
// controls the folder, so no link that it may have planted there is followed.
func (o owner) handOver(dir string) error {
	return walkOwnEntries(dir, func(root *os.Root, path string, entry fs.DirEntry) error {
		if !entry.IsDir() && !entry.Type().IsRegular() {
			return nil
		}
		if info, err := entry.Info(); err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
			return err
		}
		// From here on it is known by its descriptor, in case its name is given to another.
		file, err := root.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil || !info.IsDir() && info.Sys().(*syscall.Stat_t).Nlink > 1 {
			return err
		}
		return file.Chown(o.user, o.group)
	})
}

// checkUsable names a file of another user's that the server would fail on. It
// might not fail at once, and would take a stream that it cannot read for lost.
func checkUsable(dir string) error {
	user := os.Geteuid()
	if user == 0 {
		return nil
	}
	return walkOwnEntries(dir, func(_ *os.Root, path string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		path = filepath.Join(dir, path)
		needed := uint32(unix.R_OK | unix.W_OK)
		if name := entry.Name(); name == lockFile || name == identityFile {
			needed = unix.R_OK
		}
		if uid := int(info.Sys().(*syscall.Stat_t).Uid); uid != user && errors.Is(unix.Access(path, needed), fs.ErrPermission) {
			return fmt.Errorf("%s belongs to user %d, and user %d cannot use it; as root, run: chown -R %d %s", path, uid, user, user, dir)
		}
		return nil
	})
}

// walkOwnEntries visits all that the store has in a folder, and passes over
// what is deleted meanwhile.
func walkOwnEntries(dir string, visit func(root *os.Root, path string, entry fs.DirEntry) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == "." || err != nil:
		case filepath.Dir(path) != "." || isOwnEntry(path):
			err = visit(root, path, entry)
		case entry.IsDir():
			return fs.SkipDir
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
