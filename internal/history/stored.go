package history

import (
	"context"

	"github.com/tidings/tidings/internal/codec"
)

// Write appends the table of blocks, for a snapshot.
func (h *History) Write(w *codec.Writer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	w.Bool(h.open)
	codec.WriteList(w, h.blocks, func(b Block, w *codec.Writer) {
		w.Uint(b.First)
		w.Uint(b.Last)
		w.Int(b.FirstTime)
		w.Int(b.LastTime)
		w.Uint(b.firstRecord)
		w.Uint(b.lastRecord)
		w.Int(b.before)
		w.Count(b.bytes)
		codec.WriteList(w, b.ignored, func(i Ignored, w *codec.Writer) {
			w.Uint(i.Record)
			w.Count(i.Entry)
		})
	})
}

// A Table is the blocks that a snapshot lists.
type Table struct {
	open   bool
	blocks []Block
}

// ReadTable reads what History.Write wrote.
func ReadTable(r *codec.Reader) Table {
	t := Table{r.Bool(), codec.ReadList(r, func(r *codec.Reader) Block {
		return Block{
			First: r.Uint(), Last: r.Uint(), FirstTime: r.Int(), LastTime: r.Int(),
			firstRecord: r.Uint(), lastRecord: r.Uint(), before: r.Int(), bytes: int(r.Uint()),
			ignored: codec.ReadList(r, func(r *codec.Reader) Ignored { return Ignored{r.Uint(), int(r.Uint())} }),
		}
	})}
	if t.open && len(t.blocks) == 0 {
		r.Fail(codec.ErrMalformed)
	}
	return t
}

// Restore replaces the blocks with a snapshot's, and reads the open one back.
func (h *History) Restore(ctx context.Context, t Table) (err error) {
	recent := new(contents)
	if t.open {
		if recent, err = h.load(ctx, t.blocks[len(t.blocks)-1]); err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.blocks, h.open, h.recent = t.blocks, t.open, *recent
	return nil
}
