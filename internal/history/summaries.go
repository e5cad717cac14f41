package history

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/language"
)

const (
	summaryFormat = 1
	// Reading a smaller block costs no more than reading a summary.
	minSummarizedBytes   = 4 << 10
	minSummarizedRecords = 8
	positionsPerFolder   = 1 << 22
)

// summaries keeps one file for each block. They are derived: one that is
// missing or damaged costs a read of its block, and is built again on a restart.
type summaries struct{ dir string }

func (s *summaries) path(b Block) string {
	return filepath.Join(s.dir, fmt.Sprint(b.Last/positionsPerFolder), fmt.Sprintf("%d-%d", b.First, b.Last))
}

// checksum ties a summary to its format, and to its block in this very journal.
func checksum(b Block, content []byte) uint64 {
	return xxh3.HashSeed(content, mix(mix(b.First, summaryFormat)+b.Last, uint64(b.LastTime)))
}

func (s *summaries) read(b Block) (summary, bool) {
	data, err := os.ReadFile(s.path(b))
	if err != nil || len(data) < 8 || binary.LittleEndian.Uint64(data) != checksum(b, data[8:]) {
		return summary{}, false
	}
	return parseSummary(data[8:])
}

func (s *summaries) write(b Block, content []byte) error {
	path := s.path(b)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, append(binary.LittleEndian.AppendUint64(nil, checksum(b, content)), content...), 0o600)
}

// dropThrough ignores errors: what it leaves, it meets again at the next trim.
func (s *summaries) dropThrough(position uint64) {
	folders, _ := os.ReadDir(s.dir)
	for _, folder := range folders {
		var number, first, last uint64
		if _, err := fmt.Sscan(folder.Name(), &number); err != nil || number > position/positionsPerFolder {
			continue
		}
		dir := filepath.Join(s.dir, folder.Name())
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			if _, err := fmt.Sscanf(file.Name(), "%d-%d", &first, &last); err == nil && last <= position {
				_ = os.Remove(filepath.Join(dir, file.Name()))
			}
		}
		if number < position/positionsPerFolder {
			_ = os.Remove(dir)
		}
	}
}

func (b Block) worthSummarizing() bool {
	return b.bytes >= minSummarizedBytes || b.lastRecord-b.firstRecord >= minSummarizedRecords
}

// Excludes reports whether a closed block surely has nothing for any of the filters.
func (h *History) Excludes(b Block, filters []*language.Filter) bool {
	if !b.worthSummarizing() {
		return false
	}
	s, found := h.summaries.read(b)
	return found && !slices.ContainsFunc(filters, func(f *language.Filter) bool { return s.mayHold(f.Predicates) })
}

// Summarize builds the summaries that are missing, and then each block's as it
// closes, until ctx ends. It tells failed about a block that it has to leave out.
func (h *History) Summarize(ctx context.Context, failed func(error)) {
	var z summarizer
	for next := uint64(1); ctx.Err() == nil; {
		block, closed, _ := h.BlockAt(next)
		if !closed {
			select {
			case <-h.closed:
			case <-ctx.Done():
			}
			continue
		}
		if err := h.summarizeBlock(ctx, &z, block); err != nil && !errors.Is(err, ErrTrimmed) && ctx.Err() == nil {
			failed(err)
		}
		next = block.Last + 1
	}
}

func (h *History) summarizeBlock(ctx context.Context, z *summarizer, block Block) error {
	if !block.worthSummarizing() {
		return nil
	}
	if _, found := h.summaries.read(block); found {
		return nil
	}
	events, err := h.From(ctx, block.First)
	if err != nil {
		return err
	}
	return h.summaries.write(block, z.summarize(events))
}
