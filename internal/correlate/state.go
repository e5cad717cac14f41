package correlate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
)

const stateVersion = 1

// AppendState appends all that Restore needs besides the pattern. In order:
// the version, the clock, the counts, the publications held and those
// buffered, the quiet periods, the fired sets and the losses.
func (e *Engine) AppendState(dst []byte) []byte {
	w := codec.Writer(dst)
	w.Uint(stateVersion)
	e.clock.write(&w)
	w.Uint(e.late)
	w.Uint(e.unreadable)
	w.Uint(e.future)
	w.Count(e.held.count)
	for x := e.held.oldest; x != nil; x = x.newer {
		x.write(&w)
	}
	codec.WriteList(&w, slices.SortedFunc(slices.Values(e.buffered), byTime), (*entry).write)
	codec.WriteList(&w, e.quiet.all(), func(p period, w *codec.Writer) {
		w.Text(p.key)
		w.Int(p.start)
	})
	e.fired.write(&w)
	e.losses.write(&w)
	return w
}

// Restore returns the engine whose AppendState gave state, which it does not retain.
func Restore(p *language.Pattern, state []byte) (*Engine, error) {
	r := codec.NewReader(state)
	if version := r.Uint(); version != stateVersion {
		r.Fail(fmt.Errorf("unknown version %d", version))
	}
	e := New(p)
	e.clock.read(r)
	e.late, e.unreadable, e.future = r.Uint(), r.Uint(), r.Uint()
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		if x := e.readEntry(r); r.Err() == nil {
			e.taken++
			x.seq = e.taken
			e.bindRetained(x)
			e.held.add(e.plan, x)
		}
	}
	e.buffered = codec.ReadList(r, e.readEntry)
	if all := codec.ReadList(r, e.readPeriod); r.Err() == nil {
		e.quiet = restorePeriods(all)
	}
	e.fired.read(r)
	e.losses = readLosses(r)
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

func (x *entry) write(w *codec.Writer) {
	w.Uint(x.position)
	w.Int(x.logTime)
	w.Int(x.time - x.logTime)
	w.Bool(x.used)
	w.Text(x.terms)
	w.Bytes(x.data())
	w.Bytes(x.body[x.dataSize:])
}

func (e *Engine) readEntry(r *codec.Reader) *entry {
	e.prepare()
	x := &entry{position: r.Uint(), logTime: r.Int()}
	x.time, x.used, x.terms = x.logTime+r.Int(), r.Bool(), r.Text()
	// Lookups trust their JSON, so it is checked as it is copied.
	data, origin := r.Bytes(), r.Bytes()
	body, err := publication.AppendJSON(make([]byte, 0, len(data)+len(origin)), data)
	r.Fail(err)
	x.body, x.dataSize = append(body, origin...), uint32(len(body))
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

func (all *losses) write(w *codec.Writer) {
	if w.Bool(all != nil); all == nil {
		return
	}
	for _, l := range all {
		w.Bool(l.unreported)
		w.Uint(l.first)
		w.Uint(l.last)
		w.Int(l.notBefore)
	}
}

func readLosses(r *codec.Reader) *losses {
	if !r.Bool() {
		return nil
	}
	var all losses
	for c := range all {
		all[c] = loss{unreported: r.Bool(), first: r.Uint(), last: r.Uint(), notBefore: r.Int()}
	}
	return &all
}
