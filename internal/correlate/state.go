package correlate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
)

// Version 1 has its publications in place. Version 2 refers to them, and adds
// what an allowance needs.
const (
	inPlaceVersion = iota + 1
	byReferenceVersion
)

// AppendState appends all that Restore needs besides the pattern. In order:
// the version, the clock, the counts, the publications held and those
// buffered, the quiet periods, the fired sets and the losses. From level.Rules
// on there follow what "by" has left out, and each keyed source.
func (e *Engine) AppendState(dst []byte, refs *bodies.References) []byte {
	w, stored := codec.Writer(dst), causes
	if refs == nil {
		w.Uint(inPlaceVersion)
		stored = tooManyBytes
	} else {
		w.Uint(byReferenceVersion)
		w.Int(e.doneAt)
	}
	e.only.clock.write(&w)
	for _, count := range e.leftOutEver {
		w.Uint(count)
	}
	e.only.write(e.plan, &w, refs)
	e.fired.write(&w)
	if e.losses.write(&w, stored); e.pattern.Level < level.Rules {
		return w
	}
	w.Int(e.doneAt)
	if e.leftOut.write(&w); e.sources != nil {
		w.Count(len(e.sources.byKey))
		for element := e.sources.byHeard.Front(); element != nil; element = element.Next() {
			s := element.Value.(*source)
			w.Text(s.key)
			w.Uint(s.heard)
			s.clock.write(&w)
			s.write(e.plan, &w, refs)
		}
	}
	return w
}

func (s *source) write(pl *plan, w *codec.Writer, refs *bodies.References) {
	w.Count(s.countTaken())
	for x := range s.allHeld(pl) {
		x.write(w, refs)
	}
	codec.WriteList(w, s.buffered.sorted(), func(x *entry, w *codec.Writer) { x.write(w, refs) })
	codec.WriteList(w, s.quiet.all(), func(p period, w *codec.Writer) {
		w.Text(p.key)
		w.Int(p.start)
	})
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
	e.leftOutEver = [flaws]uint64{r.Uint(), r.Uint(), r.Uint()}
	e.readSource(r, table)
	var fired firedSets
	fired.read(r)
	if e.losses = readLosses(r, stored); p.Level >= level.Rules {
		e.doneAt, e.leftOut = r.Int(), readLeftOut(r)
	}
	if e.leftOut != nil && p.By == nil || e.sources != nil && !e.empty() {
		r.Fail(codec.ErrMalformed)
	}
	if e.sources != nil {
		for n := r.Count(); n > 0 && r.Err() == nil; n-- {
			e.attendTo(r.Bytes(), r.Uint())
			e.clock.read(r)
			e.readSource(r, table)
			e.reschedule()
		}
	}
	if err := r.Close(); err != nil {
		return nil, fmt.Errorf("restore correlation state: %w", err)
	}
	if len(fired) > 0 {
		e.restoreFired(fired)
	}
	return e, nil
}

// restoreFired leaves out any mark that no held publication would free.
func (e *Engine) restoreFired(fired firedSets) {
	e.eachSource(func() {
		for x := e.held.oldest; x != nil; x = x.newer {
			for key := range fired[x.position] {
				e.markFired(x.position, key)
			}
		}
	})
}

// readSource fills the current source.
func (e *Engine) readSource(r *codec.Reader, table *bodies.Table) {
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		x := e.readEntry(r, table)
		if r.Err() != nil {
			return
		}
		e.taken++
		x.seq = e.taken
		switch e.bindRetained(x); {
		case e.judge == nil:
			e.hold(x)
		case x.terms == "":
			r.Fail(codec.ErrMalformed)
			return
		default:
			e.addToWindow(x)
		}
	}
	for n := range e.windows.All() {
		if w := e.windows.WindowOf(n); w.Newest() == n {
			e.rejudge(w)
		}
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		if x := e.readEntry(r, table); r.Err() == nil {
			e.addToBuffer(x)
		}
	}
	if all := codec.ReadList(r, e.readPeriod); r.Err() == nil {
		e.setPeriods(restorePeriods(all))
	}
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
		l.write(w)
	}
}

func (l loss) write(w *codec.Writer) {
	w.Bool(l.unreported)
	w.Uint(l.first)
	w.Uint(l.last)
	w.Int(l.notBefore)
}

func readLoss(r *codec.Reader) loss {
	return loss{unreported: r.Bool(), first: r.Uint(), last: r.Uint(), notBefore: r.Int()}
}

func readLosses(r *codec.Reader, stored cause) *losses {
	if !r.Bool() {
		return nil
	}
	all := newLosses()
	for c := range stored {
		all[c] = readLoss(r)
	}
	return all
}
