package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"runtime"
	"slices"

	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/language"
)

// What is here feeds an index from other cores.

// parseAll parses filters in parallel, and passes them to add in order.
func parseAll(ctx context.Context, name string, lines []numberedLine, add func(*language.Pattern, int)) error {
	type parsedRun struct {
		lines    []numberedLine
		patterns []*language.Pattern
		err      error
	}
	parse := func(lines []numberedLine) parsedRun {
		run := parsedRun{lines: lines, patterns: make([]*language.Pattern, len(lines))}
		for i, line := range lines {
			var err error
			if run.patterns[i], err = language.Parse(line.text); err != nil {
				return parsedRun{err: filterMistake(name, line.number, err)}
			}
		}
		return run
	}
	var underWay []chan parsedRun
	for runs := slices.Collect(slices.Chunk(lines, 512)); len(runs) > 0 || len(underWay) > 0; underWay = underWay[1:] {
		for ; len(runs) > 0 && len(underWay) < 2*runtime.GOMAXPROCS(0); runs = runs[1:] {
			lines, done := runs[0], make(chan parsedRun, 1)
			underWay = append(underWay, done)
			go func() { done <- parse(lines) }()
		}
		run := <-underWay[0]
		if err := cmp.Or(run.err, ctx.Err()); err != nil {
			return err
		}
		for i, pattern := range run.patterns {
			add(pattern, run.lines[i].number)
		}
	}
	return nil
}

// filterMistake places a mistake in a file of filters, one a line.
func filterMistake(name string, line int, err error) error {
	if wrong, ok := errors.AsType[*language.Error](err); ok {
		return mistake("%s, line %d, column %d: %s\n%s", name, line, wrong.Column, wrong.Message, wrong.Excerpt)
	}
	return mistake("%s, line %d: %w", name, line, err)
}

// A block is a run of publications, and the error that came after them, if any.
type block struct {
	publications [][]byte
	err          error
	data         []byte // backs the publications
}

// readAhead reads and validates publications on a goroutine of its own. A block
// ends where the source might keep it waiting, and is reused after its turn.
func readAhead(records *input.Reader) iter.Seq[*block] {
	const blocks = 4
	return func(yield func(*block) bool) {
		empty, full := make(chan *block, blocks), make(chan *block, blocks)
		defer close(empty)
		for range blocks {
			empty <- new(block)
		}
		go func() {
			defer close(full)
			for b := range empty {
				more := b.fill(records)
				if full <- b; !more {
					return
				}
			}
		}()
		for b := range full {
			if !yield(b) {
				return
			}
			empty <- b
		}
	}
}

func (b *block) fill(records *input.Reader) (more bool) {
	const enough = 256 << 10
	b.data, b.publications = slices.Grow(b.data[:0], enough), b.publications[:0]
	for len(b.publications) == 0 || len(b.data) < enough && records.Buffered() {
		data, err := records.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				b.err = err
			}
			return false
		}
		b.data = append(b.data, data...)
		b.publications = append(b.publications, b.data[len(b.data)-len(data):])
	}
	return true
}
