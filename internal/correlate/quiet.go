package correlate

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/publication"
)

// maxPeriods bounds the quiet periods of a subscription. Past it the oldest
// ends early, which loses nothing.
const maxPeriods = 1_000_000

// A period silences the matches that have its key. A key has one part for each
// variable after "per": a length, then the value. An empty part stands for any
// value, and arises when a change of filter brings a new variable.
type period struct {
	key   string
	start int64
}

// periods holds the running quiet periods. A nil one is empty.
type periods struct {
	queue  []period // by start
	starts map[string]int64
	blanks []variableSet // each combination of empty parts that some key has
}

func appendKeyPart(key []byte, v publication.Value) []byte {
	var buffer [64]byte
	part := v.AppendKey(buffer[:0])
	return append(binary.AppendUvarint(key, uint64(len(part))), part...)
}

func keyParts(key []byte) (parts [][]byte) {
	for r := codec.NewReader(key); r.More(); {
		parts = append(parts, r.Bytes())
	}
	return parts
}

// restorePeriods indexes periods given in any order. Of two with one key, the later stays.
func restorePeriods(all []period) *periods {
	if len(all) == 0 {
		return nil
	}
	p := &periods{starts: make(map[string]int64, len(all))}
	slices.SortStableFunc(all, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	for _, each := range slices.Backward(all) {
		if _, superseded := p.starts[each.key]; superseded {
			continue
		}
		p.queue, p.starts[each.key] = append(p.queue, each), each.start
		var blank variableSet
		for i, part := range keyParts([]byte(each.key)) {
			if part == nil {
				blank.add(i)
			}
		}
		if blank != (variableSet{}) {
			p.blanks = appendNew(p.blanks, blank)
		}
	}
	slices.Reverse(p.queue)
	return p
}

func (p *periods) all() []period {
	if p == nil {
		return nil
	}
	return p.queue
}

// silences reports whether a period that began after since covers a key.
func (p *periods) silences(key []byte, since int64) bool {
	if p == nil {
		return false
	}
	if start, ok := p.starts[string(key)]; ok && start > since {
		return true
	}
	for _, blank := range p.blanks {
		var wider codec.Writer
		for i, part := range keyParts(key) {
			if blank.has(i) {
				part = nil
			}
			wider.Bytes(part)
		}
		if start, ok := p.starts[string(wider)]; ok && start > since {
			return true
		}
	}
	return false
}

func (e *Engine) silenced(key []byte, at int64) bool {
	return e.quiet.silences(key, subtract(at, int64(e.pattern.Quiet)))
}

// outsideQuietPeriod reports whether a match is delivered, and if so starts its quiet period.
func (e *Engine) outsideQuietPeriod(m *match, at int64) bool {
	if !e.sparing || e.pattern.Quiet == 0 {
		return true
	}
	var buffer [128]byte
	key := buffer[:0]
	for _, v := range e.plan.quietBy {
		key = appendKeyPart(key, m.value(e.plan, v))
	}
	return e.startPeriod(key, at)
}

// startPeriod starts a key's quiet period, unless one is running.
func (e *Engine) startPeriod(key []byte, at int64) (started bool) {
	if e.silenced(key, at) {
		return false
	}
	if e.quiet == nil {
		e.quiet = &periods{starts: map[string]int64{}}
	}
	p := period{string(key), at}
	e.quiet.queue, e.quiet.starts[p.key] = append(e.quiet.queue, p), at
	e.memory.chargeQuiet(p.bytes())
	if len(e.quiet.queue) > maxPeriods {
		e.endPeriod()
	}
	return true
}

// endPeriod ends the oldest quiet period.
func (e *Engine) endPeriod() {
	p := e.quiet
	e.memory.chargeQuiet(-p.queue[0].bytes())
	delete(p.starts, p.queue[0].key)
	p.queue[0] = period{}
	if p.queue = p.queue[1:]; len(p.queue) == 0 {
		e.quiet = nil
	}
}

// appendSoleKey appends the quiet key of every match that x can complete, if x
// alone decides it. Then at most one of those matches is delivered.
func (pl *plan) appendSoleKey(dst []byte, x *entry) ([]byte, bool) {
	size := -1
	for i := range len(x.terms) {
		t := &pl.terms[x.terms[i]]
		if !canEnd(t) {
			continue
		}
		values, _ := x.valuesFor(pl, int(x.terms[i]))
		for _, v := range pl.quietBy {
			if !t.bound.has(v) {
				return nil, false
			}
			dst = appendKeyPart(dst, values[t.column(v)])
		}
		if size < 0 {
			size = len(dst)
		} else if !slices.Equal(dst[:size], dst[size:]) {
			return nil, false
		}
		dst = dst[:size]
	}
	return dst, true
}
