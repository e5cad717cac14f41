package correlate

import (
	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/language"
)

// What an engine is taken to spend beyond the bytes of a publication or of a
// key. They decide what an allowance drops, so changing one needs a new level.
const (
	entryBytes  = 256
	periodBytes = 96
	sourceBytes = 384
	firedBytes  = 96
	// A window takes this, and stateBytes for each aggregate. So does each of its
	// publications, for an aggregate that keeps its value.
	windowBytes = 144
	stateBytes  = 64
	// From level.Rules on, a publication also takes these for each term that it passes, each
	// value that it keeps and each list that it joins, as far as they come to more than usualBytes.
	termBytes, valueBytes, listBytes = 24, 64, 96
	usualBytes                       = 384
	// An aggregate's values are in a ring, which may be only a third full.
	ringValueBytes = 96
)

// An account counts the bytes that one engine holds, as if it shared none.
type account struct {
	pool *bodies.Pool
	// entries is for publications, and keys for windows, sources and fired sets.
	entries, quiet, keys int64
	count                int
	// An entry takes eachBytes, and its body's size again for each of copies: a
	// variable that comes from a reading cannot share the body's memory.
	eachBytes, copies int32
	// limit is 0 for none.
	limit int64
}

func (a *account) total() int64 { return a.entries + a.quiet + a.keys }

func (a *account) overLimit() bool { return a.limit > 0 && a.total() > a.limit }

func newAccount(p *language.Pattern, pool *bodies.Pool) account {
	a := account{pool: pool, eachBytes: entryBytes}
	for _, f := range p.Filters {
		copies := int32(0)
		for i := range f.Predicates {
			if q := &f.Predicates[i]; q.Variable != nil && q.Path.Reading != nil {
				copies++
			}
		}
		a.copies = max(a.copies, copies)
	}
	if p.Having != nil {
		for _, m := range p.Having.Measures {
			if m.Kind != language.ExprCount && m.Kind != language.ExprSum && m.Kind != language.ExprAvg {
				a.eachBytes += stateBytes
			}
		}
		a.eachBytes += int32(max(0, ringValueBytes*len(p.Variables)-usualBytes))
	}
	return a
}

// weigh follows the setting of keys.
func (pl *plan) weigh() {
	total := 0
	for i := range pl.terms {
		t := &pl.terms[i]
		t.bytes = termBytes + valueBytes*(len(t.binds)+len(t.tests)) + listBytes*len(t.keys)
		total += t.bytes
	}
	pl.heavy = total > usualBytes
}

// extraBytes is what a publication takes for passing many terms, or those with many variables.
func (pl *plan) extraBytes(terms string) int64 {
	if !pl.heavy {
		return 0
	}
	total := 0
	for i := range len(terms) {
		total += pl.terms[terms[i]].bytes
	}
	return int64(max(0, total-usualBytes))
}

func (a *account) overhead(bodyBytes int) int64 {
	return int64(a.eachBytes) + int64(a.copies)*int64(bodyBytes)
}

func (a *account) hold(pl *plan, x *entry) {
	a.holdBody(x.position, bodies.Body{Bytes: x.body, DataSize: x.dataSize})
	a.chargeExtra(pl.extraBytes(x.terms))
}

// release is given the terms that x had when it was counted.
func (a *account) release(pl *plan, x *entry, terms string) {
	a.releaseBody(x.position, len(x.body))
	a.chargeExtra(-pl.extraBytes(terms))
}

func (a *account) holdBody(position uint64, b bodies.Body) {
	overhead := a.overhead(len(b.Bytes))
	if a.entries, a.count = a.entries+int64(len(b.Bytes))+overhead, a.count+1; a.pool != nil {
		a.pool.Hold(position, b, overhead)
	}
}

func (a *account) releaseBody(position uint64, bodyBytes int) {
	overhead := a.overhead(bodyBytes)
	if a.entries, a.count = a.entries-int64(bodyBytes)-overhead, a.count-1; a.pool != nil {
		a.pool.Release(position, overhead)
	}
}

func (a *account) chargeExtra(bytes int64) {
	if bytes != 0 {
		a.entries += bytes
		a.pool.Charge(bytes)
	}
}

func (a *account) chargeKeys(bytes int64) {
	a.keys += bytes
	a.pool.Charge(bytes)
}

func (a *account) chargeQuiet(bytes int64) {
	a.quiet += bytes
	a.pool.Charge(bytes)
}

func (p period) bytes() int64 { return int64(len(p.key)) + periodBytes }

// setPeriods replaces all the current source's quiet periods.
func (e *Engine) setPeriods(p *periods) {
	var bytes int64
	for _, each := range p.all() {
		bytes += each.bytes()
	}
	for _, each := range e.quiet.all() {
		bytes -= each.bytes()
	}
	e.quiet = p
	e.memory.chargeQuiet(bytes)
}

// Limit makes the engine drop its oldest publications, from the log time now
// on, while it holds more than maxBytes; 0 is no limit. It is not stored.
func (e *Engine) Limit(maxBytes, now int64) {
	e.memory.limit, e.doneAt = maxBytes, max(e.doneAt, now)
}

// shrink frees one thing of the source that has been silent longest: its oldest
// quiet period if those take most, which loses nothing, and otherwise its oldest
// publication. A source that has neither is forgotten.
func (e *Engine) shrink(why cause, now int64, dst []Output) []Output {
	if e.sources != nil {
		e.source = e.sources.byHeard.Front().Value.(*source)
	}
	holds := e.countTaken() > 0 || !e.buffered.empty()
	switch {
	case e.empty():
		e.forgetSource()
	case !holds || e.quiet != nil && why == tooManyBytes && e.memory.quiet > e.memory.entries:
		e.endPeriod()
	default:
		dst = e.lose(why, e.evict(), now, dst)
	}
	return dst
}

func (e *Engine) evict() (position uint64) {
	_, position, found := e.oldest()
	switch {
	case !found:
		return e.unbuffer().position
	case e.judge != nil:
		e.evictFromWindow()
	case e.held.oldest == nil:
		e.dequeue()
	default:
		e.drop(e.held.oldest)
	}
	return position
}

// Close gives back all that the engine has in its pool. It must not be used again.
func (e *Engine) Close() {
	if e.memory.pool == nil {
		return
	}
	e.eachSource(func() {
		for x := range e.allHeld(e.plan) {
			e.memory.release(e.plan, x, x.terms)
		}
		for x := range e.buffered.all {
			e.memory.release(e.plan, x, x.terms)
		}
		e.setPeriods(nil)
		e.held, e.queue, e.windows, e.buffered = store{}, nil, nil, buffer{}
	})
	e.waiting = 0
	e.memory.chargeKeys(-e.memory.keys)
}
