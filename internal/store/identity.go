package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	folderFormat   = 1
	modeStandalone = "standalone"
	modeCluster    = "cluster"
)

// An identity says what a folder holds. Without it, JetStream would delete a
// standalone stream that is restarted as a member's.
type identity struct {
	Format int    `json:"format"`
	Mode   string `json:"mode"`
	Node   string `json:"node,omitempty"`
}

func identityOf(node string) identity {
	if node == "" {
		return identity{Format: folderFormat, Mode: modeStandalone}
	}
	return identity{Format: folderFormat, Mode: modeCluster, Node: node}
}

// A ModeError refuses a standalone folder to a member, or a member's folder to
// a standalone broker. A backup moves the data from one mode to the other.
type ModeError struct {
	Dir string
	// Node is the member that wanted the folder, or with HoldsMember, that has it.
	Node        string
	HoldsMember bool
}

func (e *ModeError) Error() string {
	if e.HoldsMember {
		return fmt.Sprintf("%s belongs to the member %q of a cluster", e.Dir, e.Node)
	}
	return e.Dir + " holds a standalone broker, which joining a cluster would erase"
}

func readIdentity(dir string) (found identity, err error) {
	path := filepath.Join(dir, identityFile)
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &found)
	}
	switch {
	case err != nil:
		return found, fmt.Errorf("read %s: %w", path, err)
	case found.Format != folderFormat:
		return found, fmt.Errorf("%s has format %d, and this release reads %d; use a newer one", dir, found.Format, folderFormat)
	}
	return found, nil
}

// ensureIdentity gives a new folder its identity, and checks any other's.
func ensureIdentity(dir string, wanted identity) error {
	switch found, err := readIdentity(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return writeIdentity(dir, wanted)
	case err != nil:
		return err
	case found.Mode == modeStandalone && wanted.Mode == modeCluster:
		return &ModeError{Dir: dir, Node: wanted.Node}
	case found.Mode == modeCluster && wanted.Mode == modeStandalone:
		return &ModeError{Dir: dir, Node: found.Node, HoldsMember: true}
	case found != wanted:
		return fmt.Errorf("%s belongs to the %s node %q, not to %q; a member keeps its name", dir, found.Mode, found.Node, wanted.Node)
	}
	return nil
}

func writeIdentity(dir string, id identity) error {
	if _, err := os.Stat(filepath.Join(dir, serverFolder)); err == nil {
		return fmt.Errorf("%s holds a store but no %s; it is not a tidings data folder, or is damaged", dir, identityFile)
	}
	path := filepath.Join(dir, identityFile)
	text, _ := json.Marshal(id) // text and numbers cannot fail
	return replaceFile(path, bytes.NewReader(append(text, '\n')))
}
