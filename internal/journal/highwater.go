package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
)

// A highWater is the highest record number seen, kept in a file of its own: a
// store that lost its last records would silently give out their numbers again.
// It is written after the record's fsync and not synced itself, so it may be
// low but never high.
type highWater struct {
	file   *os.File
	number atomic.Uint64
}

func openHighWater(path string) (*highWater, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	sealed, err := io.ReadAll(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	h := &highWater{file: file}
	// A power cut may leave it torn, which says nothing about the journal.
	if number, intact := unseal(sealed); intact && len(number) == 8 {
		h.number.Store(binary.LittleEndian.Uint64(number))
	}
	return h, nil
}

func (h *highWater) get() uint64 { return h.number.Load() }

// raise is called from one goroutine at a time.
func (h *highWater) raise(number uint64) error {
	if number <= h.number.Load() {
		return nil
	}
	h.number.Store(number)
	var buffer [12]byte
	if _, err := h.file.WriteAt(seal(binary.LittleEndian.AppendUint64(buffer[:0], number)), 0); err != nil {
		return fmt.Errorf("write the high-water mark: %w", err)
	}
	return nil
}

func (h *highWater) sync() error  { return h.file.Sync() }
func (h *highWater) close() error { return h.file.Close() }
