package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/nats-io/nats.go/jetstream"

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

// write stores a backup of which nothing has been read, and checks what it stored.
func (s seed) write(backup *Backup) error {
	content, w := io.Pipe()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		w.CloseWithError(backup.copyTo(w))
	}()
	err := store.WriteFile(string(s), content)
	_ = content.Close() // it cannot fail
	if <-copied; err == nil {
		_, err = s.name()
	}
	return err
}

// appendSeed gives a cluster a backup's records after a number. A repeat would renumber
// the rest, so after an error the caller starts over from the journal's end.
func appendSeed(ctx context.Context, js jetstream.JetStream, n names, backup *Backup, after uint64) error {
	return backup.Records(func(number uint64, record []byte) error {
		if number <= after {
			return nil
		}
		switch ack, err := js.Publish(ctx, n.records, seal(record), jetstream.WithMsgID(fmt.Sprint("seed.", number))); {
		case err != nil:
			return err
		case ack.Sequence != number:
			return refusal{fmt.Errorf("record %d of the space %s was stored as %d; empty all the folders, and restore again", number, n.space, ack.Sequence)}
		case ack.Duplicate:
			// To follow behind another member would be to repeat a record once the store has forgotten its id.
			return errors.New("another member is loading the same backup")
		}
		return nil
	})
}
