package history

import (
	"context"
	"errors"
	"slices"

	"github.com/tidings/tidings/internal/language"
)

const (
	// Reading a smaller block costs no more than reading a summary.
	minSummarizedBytes   = 4 << 10
	minSummarizedRecords = 8
)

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
	for next := uint64(1); ctx.Err() == nil; {
		block, closed, _ := h.BlockAt(next)
		if !closed {
			h.closed.Wait(ctx)
			continue
		}
		if err := h.summarizeBlock(ctx, block); err != nil && !errors.Is(err, ErrTrimmed) && ctx.Err() == nil {
			failed(err)
		}
		next = block.Last + 1
	}
}

func (h *History) summarizeBlock(ctx context.Context, block Block) error {
	if !block.worthSummarizing() {
		return nil
	}
	if _, found := h.summaries.read(block); found {
		return nil
	}
	held, err := h.read(ctx, block.First)
	if err != nil {
		return err
	}
	z := h.cache.summarizers.Get().(*summarizer)
	defer h.cache.summarizers.Put(z)
	return h.summaries.write(block, z.summarize(held.data))
}
