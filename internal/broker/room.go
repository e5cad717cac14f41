package broker

import (
	"math"
	"sync/atomic"

	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/problem"
)

// With less than this to spare, every request asks the disk afresh.
const ampleBytes = 64 << 20

// room tracks how much more may be stored, on disk and in memory.
type room struct {
	// spare is the free bytes beyond the reserve, less those promised since.
	spare         atomic.Int64
	snapshotBytes atomic.Int64
	// refused tells upkeep to free what it can.
	refused    atomic.Bool
	heap       heapGauge
	publishers publishersShare
	// latestValues counts those that watches with "latest" have reserved.
	latestValues atomic.Int64
}

func (b *Broker) measureDisk() {
	free, total, err := b.journal.Disk()
	if err != nil || total == 0 { // some file systems do not say
		b.room.spare.Store(math.MaxInt64)
		return
	}
	b.room.spare.Store(free - journal.ReserveBytes(total) - 2*b.room.snapshotBytes.Load())
}

// reserveDisk refuses an entry that would eat into the reserve.
func (b *Broker) reserveDisk(sizeBytes int) error {
	if b.room.spare.Add(-int64(sizeBytes)) >= ampleBytes {
		return nil
	}
	if b.measureDisk(); b.room.spare.Add(-int64(sizeBytes)) >= 0 {
		return nil
	}
	b.room.refused.Store(true)
	return problem.New(problem.StorageFull, "the broker's disk is nearly full; it will store more when space is freed or retention has trimmed")
}

// reservePublishBytes finds disk for publications, to which Options.MaxBytes applies too.
func (b *Broker) reservePublishBytes(sizeBytes int) error {
	if limit := b.options.MaxBytes; limit > 0 && max(b.journal.Bytes(), int64(sizeBytes)) >= limit {
		b.room.refused.Store(true)
		return problem.New(problem.StorageFull,
			"the journal has no room under its limit of %d bytes (--max-bytes); it will take more when retention has trimmed", limit)
	}
	return b.reserve(growth{diskBytes: sizeBytes})
}

func (b *Broker) hasRoomForSnapshot() bool {
	free, total, err := b.journal.Disk()
	return err != nil || total == 0 || free > b.room.snapshotBytes.Load()*3/2+journal.ReserveBytes(total)/4
}
