package journal

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidings/tidings/internal/store"
)

func smallBackup(t *testing.T) []byte {
	j := mustOpen(t, t.TempDir())
	fill(t, j, 1, 4)
	save(t, j, 2, []byte("the state"))
	var file bytes.Buffer
	check(t, j.Backup(t.Context(), &file))
	return file.Bytes()
}

func archiveOf(t *testing.T, backup []byte, failure error, spaces ...string) []byte {
	var file bytes.Buffer
	w := NewArchiveWriter(&file)
	for _, space := range spaces {
		check(t, w.Begin(space))
		for piece := range slices.Chunk(backup, 11) {
			_, err := w.Write(piece)
			check(t, err)
		}
	}
	if failure != nil {
		check(t, w.Fail(failure))
	} else {
		check(t, w.End())
	}
	return file.Bytes()
}

func readWhole(r io.Reader) (spaces []string, err error) {
	err = ReadBackups(r, func(space string, backup *Backup) error {
		spaces = append(spaces, space)
		return backup.Records(func(uint64, []byte) error { return nil })
	})
	return spaces, err
}

func TestNoSpoiledBackupPassesForWhole(t *testing.T) {
	one := smallBackup(t)
	for names, whole := range map[string][]byte{"": one, "default eu": archiveOf(t, one, nil, "default", "eu")} {
		spaces, err := readWhole(iotest.OneByteReader(bytes.NewReader(whole)))
		if check(t, err); strings.Join(spaces, " ") != names {
			t.Errorf("it has the spaces %q", spaces)
		}
		for i := range whole {
			if _, err := readWhole(bytes.NewReader(whole[:i])); !errors.Is(err, errCutShort) {
				t.Errorf("cut to %d of %d bytes: %v", i, len(whole), err)
			}
			changed := slices.Clone(whole)
			changed[i] ^= 4
			if _, err := readWhole(bytes.NewReader(changed)); err == nil {
				t.Errorf("a change to byte %d passed", i)
			}
		}
		_, err = readWhole(bytes.NewReader(append(whole, 0)))
		wantError(t, err, "does not end")
	}
	_, err := readWhole(bytes.NewReader(archiveOf(t, one, errors.New("us is damaged"), "eu")))
	wantError(t, err, "us is damaged")
	_, err = readWhole(bytes.NewReader(archiveOf(t, one, nil, "../eu")))
	wantError(t, err, "a space's name")
}

func TestAnInterruptedRestoreIsRefusedUntilItIsRepeated(t *testing.T) {
	file, dir := smallBackup(t), t.TempDir()
	backup := func(file []byte) *Backup {
		b, err := OpenBackup(bytes.NewReader(file))
		check(t, err)
		return b
	}
	wantSpaces := func(want string) {
		t.Helper()
		folder, err := Inspect(dir)
		check(t, err)
		if check(t, folder.Close()); strings.Join(folder.Spaces, " ") != want {
			t.Errorf("the folder has %q, and not %s", folder.Spaces, want)
		}
	}
	// The first fills the folder, and the second adds to it. Each dies with one space whole.
	for _, spaces := range [][2]string{{"default", "default"}, {"eu", "default eu"}} {
		killed := NewRestoration(options(dir))
		check(t, killed.Add(t.Context(), spaces[0], backup(file)))
		check(t, killed.close())
		_, err := Inspect(dir)
		wantError(t, err, "did not finish")
		wantError(t, store.CheckRestored(dir), "did not finish")
		check(t, Restore(t.Context(), options(dir), spaces[0], backup(file)))
		wantSpaces(spaces[1])
	}
	wantError(t, Restore(t.Context(), options(dir), "eu", backup(file)), "has a space eu already")
	wantError(t, Restore(t.Context(), options(dir), "us", backup(file[:len(file)-1])), "cut short")
	wantSpaces("default eu")
}
