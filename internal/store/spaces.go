package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Streams names the streams that have a copy in the folder, sound or not.
func (f *Folder) Streams() (names []string) {
	entries, _ := os.ReadDir(filepath.Join(f.dir, streamsFolder)) // a new folder has none
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") { // it is being deleted
			names = append(names, entry.Name())
		}
	}
	return names
}

// ClaimedSpaces names the spaces for which ClaimSpaceFiles has been called, and
// RemoveSpaceFiles not since. Default is never among them.
func (f *Folder) ClaimedSpaces() []string { return f.SpacesWith(spaceIDFile) }

// HasClaim reports whether ClaimedSpaces would name a space.
func (f *Folder) HasClaim(space string) bool {
	_, err := os.Stat(f.SpaceFile(space, spaceIDFile))
	return err == nil
}

// ClaimSpaceFiles gives a space's files to the journal with an id. Those that
// an earlier space of the same name left are deleted.
func (f *Folder) ClaimSpaceFiles(space, id string) error {
	path := f.SpaceFile(space, spaceIDFile)
	switch found, err := os.ReadFile(path); {
	case err == nil && string(found) == id:
		return nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := f.RemoveSpaceFiles(space); err != nil {
		return err
	}
	return WriteFile(path, strings.NewReader(id))
}

// RemoveSpaceFiles deletes what the folder keeps of a space beside its streams.
func (f *Folder) RemoveSpaceFiles(space string) error {
	for _, name := range []string{HighWaterFile, SummariesFolder, spaceIDFile} {
		if err := os.RemoveAll(f.SpaceFile(space, name)); err != nil {
			return err
		}
	}
	return syncFolder(f.dir)
}

// SpacesWith names the spaces for which SpaceFile exists under a name.
func (f *Folder) SpacesWith(name string) (spaces []string) {
	entries, _ := os.ReadDir(f.dir) // it has been opened, and so exists
	for _, entry := range entries {
		if entry.Name() == name {
			spaces = append(spaces, DefaultSpace)
		} else if space, ok := strings.CutPrefix(entry.Name(), name+"."); ok {
			spaces = append(spaces, space)
		}
	}
	return spaces
}

// HasStream reports whether the folder holds a copy of a stream.
func (f *Folder) HasStream(name string) bool {
	_, err := os.Stat(filepath.Join(f.dir, streamsFolder, name))
	return err == nil
}
