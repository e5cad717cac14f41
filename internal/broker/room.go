package broker

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/state"
)

// With less than this to spare, every request asks the disk afresh.
const ampleBytes = 64 << 20

// room tracks how much more a space may store.
type room struct {
	// retain and maxBytes start as the Options of those names.
	retain, maxBytes atomic.Int64
	// diskCeiling is how far the host's promisedDisk may go, as measured at the time measuredAt.
	diskCeiling, measuredAt atomic.Int64
	snapshotBytes           atomic.Int64
	// refused tells upkeep to free what it can.
	refused atomic.Bool
}

// SetLimits replaces Options.Retain and Options.MaxBytes.
func (b *Broker) SetLimits(retain time.Duration, maxBytes int64) {
	b.room.retain.Store(int64(retain))
	b.room.maxBytes.Store(maxBytes)
	b.waiters.upkeep.Ring()
}

func (b *Broker) retain() time.Duration { return time.Duration(b.room.retain.Load()) }

func (b *Broker) measureDisk() {
	promised := b.host.budgets.promisedDisk.Load()
	b.room.measuredAt.Store(time.Now().UnixNano())
	free, total, err := b.journal.Disk()
	if err != nil || total == 0 { // some file systems do not say
		b.room.diskCeiling.Store(math.MaxInt64)
		return
	}
	reserve := journal.ReserveBytes(total)
	if disk := b.shares.disk; !disk.Alone() {
		// The largest space leaves as much again, and each other one in proportion to its size.
		reserve += int64(float64(reserve) * disk.Weight())
	}
	b.room.diskCeiling.Store(promised + free - reserve - 2*b.room.snapshotBytes.Load())
}

// spareDisk returns the free bytes beyond the reserve, less those that any space has been promised since they were measured.
func (b *Broker) spareDisk() int64 {
	if age := time.Duration(time.Now().UnixNano() - b.room.measuredAt.Load()); age.Abs() > upkeepInterval {
		b.measureDisk()
	}
	return b.room.diskCeiling.Load() - b.host.budgets.promisedDisk.Load()
}

// reserveDisk refuses an entry that would eat into the reserve.
func (b *Broker) reserveDisk(sizeBytes int) error {
	size := int64(sizeBytes)
	if b.spareDisk()-size < ampleBytes {
		b.measureDisk()
	}
	if b.room.diskCeiling.Load()-b.host.budgets.promisedDisk.Load() >= size {
		b.host.budgets.promisedDisk.Add(size)
		return nil
	}
	b.askForRoom()
	return problem.New(problem.StorageFull, "the broker's disk is nearly full; it will store more when space is freed or retention has trimmed")
}

// reservePublishBytes finds disk for publications, to which Options.MaxBytes applies too.
func (b *Broker) reservePublishBytes(sizeBytes int) error {
	if limit := b.room.maxBytes.Load(); limit > 0 && max(b.journal.Bytes(), int64(sizeBytes)) >= limit {
		b.askForRoom()
		return problem.New(problem.StorageFull,
			"the journal has no room under its limit of %d bytes (--max-bytes, or the space's max_bytes); it will take more when retention has trimmed", limit)
	}
	return b.reserve(growth{diskBytes: sizeBytes})
}

func (b *Broker) hasRoomForSnapshot() bool {
	free, total, err := b.journal.Disk()
	return err != nil || total == 0 || free > b.room.snapshotBytes.Load()*3/2+journal.ReserveBytes(total)/4
}

// askForRoom has upkeep free what it can, in its next round.
func (b *Broker) askForRoom() {
	if !b.room.refused.Swap(true) {
		b.locked(func(*state.State) { b.waiters.wakeUpkeep() })
	}
}
