package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The server tidies a folder as it opens it, so one that must stay as it is
// gets read through a copy.

// streamsFolder has a folder for each stream, whose messages are in msgs/N.blk.
var streamsFolder = filepath.Join(serverFolder, account, "streams")

// maxCopiedBytes bounds the copy of a standalone stream, which may be far larger
// than the temporary directory.
const maxCopiedBytes = 256 << 20

// InspectFolder locks a data folder of either mode, and writes nothing in it.
func InspectFolder(dir string) (*Folder, error) {
	found, err := readIdentity(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a tidings data folder", dir)
	} else if err != nil {
		return nil, err
	}
	f := &Folder{dir: dir, node: found.Node}
	if _, err := os.Stat(filepath.Join(dir, lockFile)); errors.Is(err, fs.ErrNotExist) {
		return f, nil // no process has the folder open, and locking it would make the file
	}
	f.lock, err = lockFolder(dir)
	return f, err
}

// CopyStreams makes dir a standalone folder with the wanted streams of this one.
// It is usable only while this one stays locked.
//
// Of a large standalone stream, the older blocks are linked to and not copied.
// The server writes to such a block only to cut off damage that it finds there.
func (f *Folder) CopyStreams(dir string, wanted func(stream string) bool) error {
	if err := writeIdentity(dir, identityOf("")); err != nil {
		return err
	}
	free, _, err := diskOf(dir)
	if err != nil || free == 0 { // some file systems do not say
		free = 4 * maxCopiedBytes
	}
	source := filepath.Join(f.dir, streamsFolder)
	linked := map[string]bool{}
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if path == source && errors.Is(err, fs.ErrNotExist) {
			return nil // opening the copy tells whether there should have been streams
		} else if err != nil {
			return err
		}
		target := filepath.Join(dir, streamsFolder, strings.TrimPrefix(path, source))
		switch {
		case entry.IsDir() && filepath.Dir(path) == source && !wanted(entry.Name()):
			return filepath.SkipDir
		case entry.IsDir():
			if f.node == "" {
				for _, block := range olderBlocks(path, min(maxCopiedBytes, free/4)) {
					linked[block] = true
				}
			}
			return os.MkdirAll(target, 0o700)
		case f.node != "" && (entry.Name() == "meta.inf" || entry.Name() == "meta.sum"):
			return nil // a standalone store refuses a replicated stream's settings, and would not replace them
		case linked[path] && link(path, target) == nil: // Windows may refuse
			return nil
		}
		return CopyFile(path, target)
	})
}

// StreamMetadata reads what a stream in the folder was made with.
func (f *Folder) StreamMetadata(name string) (map[string]string, error) {
	var config struct{ Metadata map[string]string }
	text, err := os.ReadFile(filepath.Join(f.dir, streamsFolder, name, "meta.inf"))
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err != nil {
		return nil, fmt.Errorf("read the description of %s: %w", name, err)
	}
	return config.Metadata, nil
}

// CopySpaceFiles gives dir the files by which a loss of a space's records is seen.
func (f *Folder) CopySpaceFiles(dir, space string) error {
	for _, name := range []string{HighWaterFile, spaceIDFile} {
		path := f.SpaceFile(space, name)
		if err := CopyFile(path, filepath.Join(dir, filepath.Base(path))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// olderBlocks returns the paths of a folder's blocks, but for the newest that
// fit a size. The last two, which the server may append to, always count as fitting.
func olderBlocks(dir string, fitBytes int64) (paths []string) {
	var numbers []int
	entries, _ := os.ReadDir(dir) // the walk reports the error
	for _, entry := range entries {
		if number, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk")); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	for i, number := range slices.Backward(numbers) {
		path := filepath.Join(dir, strconv.Itoa(number)+".blk")
		if info, err := os.Stat(path); err == nil {
			fitBytes -= info.Size()
		}
		if fitBytes < 0 && i < len(numbers)-2 {
			paths = append(paths, path)
		}
	}
	return paths
}

func link(path, target string) error {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	return os.Symlink(absolute, target)
}

// CopyFile makes a copy that need not outlive a crash.
func CopyFile(path, target string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
