package correlate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
)

// Version 1 has its publications in place. Version 2 refers to them, and adds
// what an allowance needs.
const (
	inPlaceVersion = iota + 1
	byReferenceVersion
)

// AppendState appends all that Restore needs besides the pattern. In order:
// the version, the clock, the counts, the publications held and those
// buffered, the quiet periods, the fired sets and the losses.
func (e *Engine) AppendState(dst []byte, refs *bodies.References) []byte {
	w, stored := codec.Writer(dst), causes
	if refs == nil {
		w.Uint(inPlaceVersion)
		stored = tooManyBytes
	} else {
		w.Uint(byReferenceVersion)
		w.Int(e.doneAt)
	}
	e.clock.write(&w)
	w.Uint(e.late)
	w.Uint(e.unreadable)
	w.Uint(e.future)
	w.Count(e.held.count)
	for x := e.held.oldest; x != nil; x = x.newer {
		x.write(&w, refs)
	}
	codec.WriteList(&w, slices.SortedFunc(slices.Values(e.buffered), byTime), func(x *entry, w *codec.Writer) { x.write(w, refs) })
	codec.WriteList(&w, e.quiet.all(), func(p period, w *codec.Writer) {
		w.Text(p.key)
		w.Int(p.start)
	})
	e.fired.write(&w)
	e.losses.write(&w, stored)
	return w
}

// Restore returns the engine whose AppendState gave state, which it does not retain.
func Restore(p *language.Pattern, state []byte, pool *bodies.Pool, table *bodies.Table) (*Engine, error) {
	e, r, stored := New(p, pool), codec.NewReader(state), causes
	switch version := r.Uint(); version {
	case inPlaceVersion:
		stored = tooManyBytes
	case byReferenceVersion:
		e.doneAt = r.Int()
	default:
		r.Fail(fmt.Errorf("unknown version %d", version))
	}
	e.clock.read(r)
	e.late, e.unreadable, e.future = r.Uint(), r.Uint(), r.Uint()
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		if x := e.readEntry(r, table); r.Err() == nil {
			e.taken++
			x.seq = e.taken
			e.bindRetained(x)
			e.hold(x)
		}
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		e.addToBuffer(e.readEntry(r, table))
	}
	if all := codec.ReadList(r, e.readPeriod); r.Err() == nil {
		e.setPeriods(restorePeriods(all))
	}
	e.fired.read(r)
	e.losses = readLosses(r, stored)
	if err := r.Close(); err != nil {
		return nil, fmt.Errorf("restore correlation state: %w", err)
	}
	return e, nil
}

func (c *clock) write(w *codec.Writer) {
	w.Int(c.setAt)
	if w.Bool(c.started); c.started {
		w.Int(c.floor)
		w.Int(c.greatest)
		w.Int(c.greatestAt)
	}
}

func (c *clock) read(r *codec.Reader) {
	if c.setAt, c.started = r.Int(), r.Bool(); c.started {
		c.floor, c.greatest, c.greatestAt = r.Int(), r.Int(), r.Int()
	}
}

func (x *entry) write(w *codec.Writer, refs *bodies.References) {
	w.Uint(x.position)
	w.Int(x.logTime)
	w.Int(x.time - x.logTime)
	w.Bool(x.used)
	w.Text(x.terms)
	event := x.event()
	refs.Write(&event, w)
}

func (e *Engine) readEntry(r *codec.Reader, table *bodies.Table) *entry {
	e.prepare()
	x := &entry{position: r.Uint(), logTime: r.Int()}
	x.time, x.used, x.terms = x.logTime+r.Int(), r.Bool(), r.Text()
	body := table.Read(x.position, r)
	x.body, x.dataSize = body.Bytes, body.DataSize
	for i := range len(x.terms) {
		if int(x.terms[i]) >= len(e.plan.terms) || i > 0 && x.terms[i] <= x.terms[i-1] {
			r.Fail(codec.ErrMalformed)
		}
	}
	return x
}

func (e *Engine) readPeriod(r *codec.Reader) period {
	e.prepare()
	key := r.Bytes()
	if len(keyParts(key)) != len(e.plan.quietBy) {
		r.Fail(codec.ErrMalformed)
	}
	return period{string(key), r.Int()}
}

func (f firedSets) write(w *codec.Writer) {
	codec.WriteList(w, slices.Sorted(maps.Keys(f)), func(first uint64, w *codec.Writer) {
		w.Uint(first)
		codec.WriteList(w, slices.Sorted(maps.Keys(f[first])), func(key string, w *codec.Writer) { w.Text(key) })
	})
}

func (f *firedSets) read(r *codec.Reader) {
	for range r.Count() {
		first := r.Uint()
		for range r.Count() {
			f.add(first, r.Text())
		}
	}
}

func (all *losses) write(w *codec.Writer, stored cause) {
	if w.Bool(all != nil); all == nil {
		return
	}
	for _, l := range all[:stored] {
		w.Bool(l.unreported)
		w.Uint(l.first)
		w.Uint(l.last)
		w.Int(l.notBefore)
	}
}

func readLosses(r *codec.Reader, stored cause) *losses {
	if !r.Bool() {
		return nil
	}
	all := newLosses()
	for c := range stored {
		all[c] = loss{unreported: r.Bool(), first: r.Uint(), last: r.Uint(), notBefore: r.Int()}
	}
	return all
}
