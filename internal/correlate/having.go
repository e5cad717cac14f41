package correlate

import (
	"math"
	"slices"

	"github.com/tidings/tidings/internal/aggregate"
	"github.com/tidings/tidings/internal/bodies"
	"github.com/tidings/tidings/internal/publication"
)

// An aggregate holds every publication of its one filter until its window
// closes, as a pattern does, but in its source's windows and not in its store.
// Whether a key's condition holds follows from its window, so nothing more is stored.

// shownOfWindow is how many of a window's publications a match has.
const shownOfWindow = 10

// acceptInWindow takes a publication on log time. With advance it does what is due before, as Offer must.
// The key comes first, so that its window is fetched during the rest.
func (e *Engine) acceptInWindow(in *Input, advance bool, dst []Output) []Output {
	var (
		room [4]publication.Value
		key  aggregate.Key
	)
	variables, ok := in.appendValues(room[:0], &e.plan.terms[0])
	if ok {
		e.judge.layout.SetKey(&key, variables)
		e.ensureWindows().FetchWindow(&key)
	}
	if advance {
		dst = e.advanceWindows(in.event.Time, dst)
	}
	now := max(e.only.clock.setAt, in.event.Time)
	if e.only.clock.setAt, e.doneAt = now, max(e.doneAt, now); !ok {
		return dst
	}
	body, lent := e.retainOrBorrow(in, variables)
	item, w := e.windows.Add(&key, now, variables)
	e.fillItem(item, w, in.event.Position, in.event.Time, bodies.Body{Bytes: body, DataSize: uint32(len(in.event.Data))}, lent)
	return e.judgeWindow(w, now, now, dst)
}

func (e *Engine) ensureWindows() *aggregate.Windows {
	if e.windows == nil {
		e.windows = aggregate.New(e.judge.layout)
	}
	return e.windows
}

// addToWindow copies in an entry whose values are looked up.
func (e *Engine) addToWindow(x *entry) *aggregate.Window {
	var key aggregate.Key
	e.judge.layout.SetKey(&key, x.values)
	item, w := e.ensureWindows().Add(&key, x.time, x.values)
	e.fillItem(item, w, x.position, x.logTime, bodies.Body{Bytes: x.body, DataSize: x.dataSize}, x.lent)
	return w
}

// fillItem completes an item that has just been added, and counts it.
func (e *Engine) fillItem(item *aggregate.Item, w *aggregate.Window, position uint64, logTime int64, body bodies.Body, lent bool) {
	item.Position, item.LogTime, item.Lent = position, logTime, lent
	item.SetBody(body)
	if e.memory.holdBody(position, body); w.Count() == 1 {
		w.Holds = e.judge.ifEmpty
		e.memory.chargeKeys(e.windowBytes(w))
	}
}

func (e *Engine) windowBytes(w *aggregate.Window) int64 {
	return int64(e.windows.KeyBytes(w) + windowBytes + stateBytes*len(e.judge.names))
}

// takeIntoWindow is for a publication whose own time has come. It frees the entry.
func (e *Engine) takeIntoWindow(x *entry, now int64, dst []Output) []Output {
	if e.windows != nil {
		e.windows.FetchLeaving(math.MaxInt64) // about one leaves for each that comes
	}
	if e.bindRetained(x); x.terms != "" {
		dst = e.judgeWindow(e.addToWindow(x), now, x.time, dst)
	}
	e.memory.release(e.plan, x, x.terms)
	x.free()
	return dst
}

// standFor makes x a copy of an item, with no values.
func (x *entry) standFor(item *aggregate.Item) *entry {
	body := item.Body()
	x.seq, x.time, x.position, x.logTime = 1, item.Time, item.Position, item.LogTime
	x.body, x.dataSize, x.terms = body.Bytes, body.DataSize, "\x00"
	return x
}

// appendVariablesOf appends an item's variables. Unless they are kept it reads them again, and charges for that.
func (e *Engine) appendVariablesOf(dst []publication.Value, n aggregate.Number) []publication.Value {
	if e.judge.layout.KeepsVariables() {
		return append(dst, e.windows.Variables(n)...)
	}
	const stepNanoseconds = 25
	data, _ := e.windows.Item(n).Body().Split()
	e.held.steps += len(data) * e.judge.byteWork / stepNanoseconds
	for i := range e.plan.terms[0].binds {
		dst = append(dst, e.plan.terms[0].binds[i].single(data))
	}
	return dst
}

// leave takes the oldest of a window out of it. The windows must then be tidied.
func (e *Engine) leave(n aggregate.Number, w *aggregate.Window) {
	item := e.windows.Item(n)
	if e.memory.releaseBody(item.Position, len(item.Body().Bytes)); item.Lent {
		e.room.spares.Return(item.Body())
	}
	if e.windows.Leave(n, w); w.Count() == 0 {
		e.memory.chargeKeys(-e.windowBytes(w))
	}
}

// depart takes the oldest publication out of its window, with all there of the same instant.
func (e *Engine) depart(now int64, dst []Output) []Output {
	n := e.windows.Oldest()
	w, deadline := e.windows.WindowOf(n), add(e.windows.Item(n).Time, e.within)
	for more := true; more; n, more = e.windows.Twin(n) {
		e.leave(n, w)
	}
	before := len(dst)
	if dst = e.judgeWindow(w, now, deadline, dst); len(dst) > before {
		dst[before].Window = e.within
	}
	e.windows.Tidy()
	return dst
}

// leavingNext counts what depart would take out.
func (s *source) leavingNext() (count int) {
	for n, more := s.windows.Oldest(), true; more; n, more = s.windows.Twin(n) {
		count++
	}
	return count
}

// evictFromWindow drops the oldest publication with no match, as it has not really left.
func (e *Engine) evictFromWindow() {
	n := e.windows.Oldest()
	w := e.windows.WindowOf(n)
	e.leave(n, w)
	e.rejudge(w)
	e.windows.Tidy()
}

// judgeWindow delivers a match if a window's condition has turned true.
func (e *Engine) judgeWindow(w *aggregate.Window, now, matchTime int64, dst []Output) []Output {
	if e.observe != nil {
		e.show(w, matchTime)
	}
	if !e.rejudge(w) {
		return dst
	}
	return e.deliverWindow(w, now, matchTime, dst)
}

// deliverWindow shows an empty window by the last publication to leave it.
func (e *Engine) deliverWindow(w *aggregate.Window, now, matchTime int64, dst []Output) []Output {
	var (
		values, measures [4]publication.Value
		text             [192]byte
		numbers          [shownOfWindow]aggregate.Number
	)
	newest := e.appendVariablesOf(values[:0], w.Newest())
	if e.sparing && e.pattern.Quiet > 0 {
		key := make([]byte, 0, 64)
		for _, v := range e.plan.quietBy {
			key = appendKeyPart(key, newest[v])
		}
		if !e.startPeriod(key, matchTime) {
			return dst
		}
	}
	variables := text[:0]
	data, _ := e.windows.Item(w.Newest()).Body().Split()
	for i, name := range e.plan.variables {
		variables = appendVariable(appendPlainName(variables, name), newest[i], &e.plan.terms[0].binds[i], data)
	}
	variables = closeObject(variables)
	written := e.judge.appendJSON(variables, e.windows.AppendMeasures(w, measures[:0]))
	shown := numbers[:min(max(w.Count(), 1), shownOfWindow)]
	events, both := e.room.take(len(shown), len(written))
	both = append(both, written...)
	out := Output{Events: events, Values: slices.Clip(both[len(variables):]), Time: now, MatchTime: matchTime}
	if len(variables) > 0 {
		out.Variables = slices.Clip(both[:len(variables)])
	}
	e.windows.Newest(w, shown)
	for i, n := range shown {
		item := e.windows.Item(n)
		body := item.Body()
		fillEvent(&out.Events[i], item.Position, item.LogTime, body.Bytes, body.DataSize)
	}
	return append(dst, out)
}

// inheritWindows is the handover to an aggregate. A key fires if its condition
// holds now, and did not under the old version. Keys fire in the order of their newest.
func (h *handover) inheritWindows(reading int64, dst []Output) []Output {
	n := h.next
	for x, before := range h.old.allHeld(h.old.plan) {
		y := h.copyOf(x)
		if n.bindRetained(y); y.terms == "" {
			continue
		}
		if w := n.addToWindow(y); before != nil {
			w.Holds = before.Holds || w.Count() > 1 && w.Holds
		}
	}
	ws := n.windows
	for ws.Len() > 0 {
		number := ws.Oldest()
		w, time := ws.WindowOf(number), ws.Item(number).Time
		if add(time, n.within) >= reading {
			break
		}
		if n.leave(number, w); w.Count() == 0 {
			dst = n.judgeWindow(w, h.now, max(reading, time), dst)
		}
		ws.Tidy()
	}
	for number := range ws.All() {
		if w := ws.WindowOf(number); w.Newest() == number {
			dst = n.judgeWindow(w, h.now, max(reading, ws.Item(number).Time), dst)
		}
	}
	return dst
}
