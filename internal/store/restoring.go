package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// restoreFile is made before a restore changes anything, and deleted when all is
// durable. It is empty if the folder was, and otherwise names the spaces that
// are being added, one a line.
const restoreFile = "unfinished-restore"

// BeginRestore marks a folder as not whole. With no spaces, that is all of it.
func BeginRestore(dir string, adding []string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	path := filepath.Join(dir, restoreFile)
	if len(adding) == 0 {
		return WriteFile(path, strings.NewReader(""))
	}
	// It is renamed into place, since an empty one would have all of the folder deleted.
	return replaceFile(path, strings.NewReader(strings.Join(adding, "\n")+"\n"))
}

// EndRestore takes BeginRestore's mark away.
func EndRestore(dir string) error {
	if err := os.Remove(filepath.Join(dir, restoreFile)); err != nil {
		return err
	}
	return syncFolder(dir)
}

// UnfinishedRestore returns what BeginRestore was given, if EndRestore has not followed.
func UnfinishedRestore(dir string) (adding []string, found bool, err error) {
	text, err := os.ReadFile(filepath.Join(dir, restoreFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return strings.Fields(string(text)), err == nil, err
}

// CheckRestored fails if a restore into a folder was cut short.
func CheckRestored(dir string) error {
	adding, found, err := UnfinishedRestore(dir)
	if !found {
		return err
	} else if len(adding) == 0 {
		return fmt.Errorf("a restore into %s did not finish; run it again", dir)
	}
	return fmt.Errorf("a restore of the space %s into %s did not finish; run it again", strings.Join(adding, ", "), dir)
}

// UndoRestore empties a folder that a restore had begun to fill, unless that is still at work.
func UndoRestore(dir string) error {
	lock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	if err := errors.Join(lock.Unlock(), Empty(dir)); err != nil { // Windows deletes no file that is locked
		return err
	}
	return EndRestore(dir)
}

// IsStandalone reports whether a folder is that of a standalone store.
func IsStandalone(dir string) bool {
	found, err := readIdentity(dir)
	return err == nil && found.Mode == modeStandalone
}
