// Package history reads publications back from the journal, by position.
//
// It keeps a sparse table of blocks, each a run of records, and a bounded cache
// of decoded ones. A summary of each block lets a scan pass over it unread.
package history

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sort"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/timing"
)

// ErrTrimmed is returned for a position that retention has taken.
var ErrTrimmed = errors.New("the publications have been trimmed")

// A Source is the journal.
type Source interface {
	Read(ctx context.Context, first, last uint64, yield func(number uint64, record []byte) error) error
}

// A block closes at the first of these bounds. Its cost to read, and how long
// it can outlast retention, are therefore bounded too.
const (
	blockBytes   = 256 << 10
	blockRecords = 512
	blockSpan    = time.Minute
)

// A Block is the publications of consecutive records. Blocks depend on the
// records alone, so all nodes have the same.
type Block struct {
	// First and Last are positions.
	First, Last         uint64
	FirstTime, LastTime int64

	firstRecord, lastRecord uint64
	// before is log time before the first record.
	before int64
	bytes  int
	// ignored lists what the state machine did not accept, which a later read
	// could not tell.
	ignored []Ignored
}

// Ignored is a Publish entry that stored nothing, or a repeated record.
type Ignored struct {
	Record uint64
	// Entry counts from 1. It is 0 for the whole record.
	Entry int
}

// A History is safe for concurrent use.
type History struct {
	source    Source
	summaries *summaries
	// loading has room for the blocks that this history is reading from its journal.
	loading *semaphore.Weighted

	mu     sync.Mutex
	blocks []Block
	// If open, the last block is still growing, and recent holds its publications.
	open   bool
	recent contents
	cache  *cachePart
	// closed rings when a block closes.
	closed timing.Bell
}

// New returns an empty history, whose summaries live in dir.
func New(source Source, dir string, cache *Cache) *History {
	return &History{
		source: source, summaries: newSummaries(dir), closed: timing.NewBell(), loading: semaphore.NewWeighted(maxLoadingBytes),
		cache: &cachePart{Cache: cache, byFirst: map[uint64]*list.Element{}},
	}
}

// A Record is what applying a record of the journal did.
type Record struct {
	Number uint64
	// Before is log time before it.
	Before int64
	// Bytes is its size in the journal.
	Bytes int
	// Batches has no empty one.
	Batches []Batch
	Ignored []Ignored
	// Trims closes the open block, so that it can be dropped.
	Trims bool
}

// Append must see every record, in order. It keeps the publications' bytes.
func (h *History) Append(r *Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(r.Batches) > 0 {
		h.extend(r)
	}
	if !h.open {
		return
	}
	block := &h.blocks[len(h.blocks)-1]
	block.ignored = append(block.ignored, r.Ignored...)
	if len(r.Batches) == 0 {
		block.bytes += r.Bytes / 4 // read along, but never decoded
	}
	if r.Trims || block.bytes >= blockBytes || r.Number-block.firstRecord >= blockRecords {
		h.close()
	}
}

func (h *History) extend(r *Record) {
	first, last := &r.Batches[0], &r.Batches[len(r.Batches)-1]
	if h.open && last.Time-h.blocks[len(h.blocks)-1].FirstTime > int64(blockSpan) {
		h.close()
	}
	if !h.open {
		if len(h.blocks) > 0 { // it is likely to be as long as the last
			previous := &h.blocks[len(h.blocks)-1]
			h.recent.events = make([]publication.Event, 0, min(previous.Last+1-previous.First, 4096))
		}
		h.blocks = append(h.blocks, Block{First: first.First, FirstTime: first.Time, firstRecord: r.Number, before: r.Before})
		h.open = true
	}
	block := &h.blocks[len(h.blocks)-1]
	block.Last, block.LastTime, block.lastRecord = last.last(), last.Time, r.Number
	for i := range r.Batches {
		h.recent.add(&r.Batches[i])
		block.bytes += r.Batches[i].dataBytes()
	}
}

func (h *History) close() {
	h.cache.add(h.blocks[len(h.blocks)-1].First, new(h.recent))
	h.open, h.recent = false, contents{}
	h.closed.Ring()
}

// find returns the index of the first block that ends at or after a position.
func (h *History) find(position uint64) int {
	return sort.Search(len(h.blocks), func(i int) bool { return h.blocks[i].Last >= position })
}

// BlockAt returns the block that holds a position, or failing that the next.
func (h *History) BlockAt(position uint64) (block Block, closed, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := h.find(position)
	if i == len(h.blocks) {
		return Block{}, false, false
	}
	return h.blocks[i], !h.open || i < len(h.blocks)-1, true
}

// LastBefore returns the last block that ends before a log time.
func (h *History) LastBefore(logTime int64) (Block, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := sort.Search(len(h.blocks), func(i int) bool { return h.blocks[i].LastTime >= logTime })
	if i == 0 {
		return Block{}, false
	}
	return h.blocks[i-1], true
}

// DropThrough forgets the closed blocks that end by a position.
func (h *History) DropThrough(position uint64) {
	h.mu.Lock()
	count := h.find(position + 1)
	if h.open {
		count = min(count, len(h.blocks)-1)
	}
	h.blocks = slices.Delete(h.blocks, 0, count)
	h.mu.Unlock()
	if count > 0 {
		h.summaries.dropThrough(position)
	}
}

// FirstRecord returns the first record that any block needs.
func (h *History) FirstRecord() (uint64, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.blocks) == 0 {
		return 0, false
	}
	return h.blocks[0].firstRecord, true
}
