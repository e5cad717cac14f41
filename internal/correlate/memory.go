package correlate

import "github.com/tidings/tidings/internal/bodies"

// What an engine is taken to spend beyond the bytes of a publication or of a
// key. They decide what an allowance drops, so changing one needs a new level.
const (
	entryBytes  = 256
	periodBytes = 96
)

// An account counts the bytes that one engine holds, as if it shared none.
type account struct {
	pool           *bodies.Pool
	entries, quiet int64
	// limit is 0 for none.
	limit int64
}

func (a *account) total() int64 { return a.entries + a.quiet }

func (a *account) overLimit() bool { return a.limit > 0 && a.total() > a.limit }

func (a *account) hold(x *entry) {
	a.entries += int64(len(x.body)) + entryBytes
	a.pool.Hold(x.position, bodies.Body{Bytes: x.body, DataSize: x.dataSize}, entryBytes)
}

func (a *account) release(x *entry) {
	a.entries -= int64(len(x.body)) + entryBytes
	a.pool.Release(x.position, entryBytes)
}

func (a *account) chargeQuiet(bytes int64) {
	a.quiet += bytes
	a.pool.Charge(bytes)
}

func (p period) bytes() int64 { return int64(len(p.key)) + periodBytes }

// setPeriods replaces all the quiet periods.
func (e *Engine) setPeriods(p *periods) {
	var bytes int64
	for _, each := range p.all() {
		bytes += each.bytes()
	}
	e.quiet = p
	e.memory.chargeQuiet(bytes - e.memory.quiet)
}

// Limit makes the engine drop its oldest publications, from the log time now
// on, while it holds more than maxBytes; 0 is no limit. It is not stored.
func (e *Engine) Limit(maxBytes, now int64) {
	e.memory.limit, e.doneAt = maxBytes, max(e.doneAt, now)
}

// shrink frees the oldest quiet period if those take most, which loses nothing,
// and otherwise the oldest publication.
func (e *Engine) shrink(dst []Output) []Output {
	if e.memory.quiet > e.memory.entries {
		e.endPeriod()
		return dst
	}
	return e.lose(tooManyBytes, e.evict().position, e.doneAt, dst)
}

func (e *Engine) evict() *entry {
	x := e.held.oldest
	if x == nil {
		return e.unbuffer()
	}
	e.drop(x)
	return x
}

// Close gives back all that the engine has in its pool. It must not be used again.
func (e *Engine) Close() {
	if e.memory.pool == nil {
		return
	}
	for x := e.held.oldest; x != nil; x = x.newer {
		e.memory.release(x)
	}
	for _, x := range e.buffered {
		e.memory.release(x)
	}
	e.setPeriods(nil)
	e.held, e.buffered = store{}, nil
}
