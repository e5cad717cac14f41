package feed

import (
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/engine"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
)

// The live path and scans both run a feed through this file, which is why they
// agree. Each method reports whether it got through; if not, the slice says why,
// and the feed goes on from its Position.
//
// What the clock decides is stamped with the time at which it fell due and the
// last publication before that, so it does not matter when ticks were written.
// A scan therefore passes the publications around that time. The live path,
// whose feed has seen them all, passes none.

// Offer gives a feed a publication that passes the filters numbered in terms.
// Those between its Position and this one pass none.
func (w *Worker) Offer(f *Feed, sl *Slice, event *publication.Event, terms []int, around []publication.Event) bool {
	if !w.Advance(f, sl, event.Time, around) {
		return false
	}
	return f.Ended || w.OfferNow(f, sl, event, terms)
}

// OfferNow is Offer for a feed that has not ended, and has nothing due by the
// publication's log time, as is so on the live path.
func (w *Worker) OfferNow(f *Feed, sl *Slice, event *publication.Event, terms []int) bool {
	f.Position = event.Position - 1
	if f.engine != nil && sl.MaxPoolBytes > 0 && sl.Allowance.Bytes > 0 && w.Pool.HeldBytes() > sl.MaxPoolBytes {
		return sl.halt(NeedsMemory)
	}
	if !sl.afford(f.work + (len(event.Data)+len(event.Origin))*f.quarterWorkPerByte/4) {
		return false
	}
	f.pass(Point{event.Position, event.Time})
	terms, guardWork := f.narrow(event, terms)
	switch sl.charge(guardWork); {
	case len(terms) == 0:
	case f.engine == nil:
		sl.add(PlainItem(event, f.Version))
	default:
		if w.inputAt != event.Position {
			w.input.Reset(*event)
			w.inputAt = event.Position
		}
		w.emit(f, sl, f.engine.Accept(&w.input, terms, w.outputs))
	}
	return w.Advance(f, sl, event.Time, nil)
}

// PlainItem returns the item for a publication that matches by itself.
func PlainItem(event *publication.Event, version uint32) Item {
	return Item{Position: event.Position, Version: version, Size: uint32(len(event.Data) + len(event.Origin))}
}

// narrow drops, in place, the terms that a range or a guard rules out. It also
// returns what the guards cost beyond their estimates.
func (p *program) narrow(event *publication.Event, terms []int) (_ []int, work int) {
	terms = slices.DeleteFunc(terms, func(term int) bool { return !p.spans[term].contains(event) })
	for i := 0; i < len(p.guards) && len(terms) > 0; i++ {
		passes, spent := p.guards[i].Passes(*event)
		if work += spent; !passes {
			return nil, work
		}
	}
	return terms, work
}

// Pass takes a feed through the publication at a point. Neither that nor those
// since its Position pass any of its filters.
func (w *Worker) Pass(f *Feed, sl *Slice, at Point, around []publication.Event) bool {
	if !w.Advance(f, sl, at.Time, around) {
		return false
	}
	if !f.Ended && f.Position < at.Position {
		f.pass(at)
	}
	return w.finishIfEnding(f, sl)
}

func (f *Feed) pass(at Point) {
	if f.Position = at.Position; f.end.Position == at.Position && f.end.Time < at.Time {
		f.ending = at
	}
}

// Advance moves a feed's clock to the moment before the entry at logTime.
func (w *Worker) Advance(f *Feed, sl *Slice, logTime int64, around []publication.Event) bool {
	if f.Ended || f.ending.Time != 0 {
		return w.finishIfEnding(f, sl)
	}
	if f.end.Time == 0 || f.end.Time >= logTime || f.lastBefore(f.end.Time+1, around) < f.end.Position {
		return w.doChores(f, sl, logTime, around)
	}
	if !w.doChores(f, sl, f.end.Time, around) {
		return false
	}
	f.Position = f.lastBefore(f.end.Time+1, around)
	f.ending = Point{f.Position, f.end.Time}
	return w.finishIfEnding(f, sl)
}

// CatchUp is Advance for a feed that has seen every publication. It also ends a
// range that ends at this very log time, as no later entry can be in it.
func (w *Worker) CatchUp(f *Feed, sl *Slice, now int64) bool {
	if !w.Advance(f, sl, now, nil) {
		return false
	}
	if !f.Ended && f.OverAt(Point{f.Position, now}) {
		if f.ending = (Point{f.Position, f.end.Time}); f.end.Time == 0 {
			f.ending.Time = now
		}
	}
	return w.finishIfEnding(f, sl)
}

// lastBefore returns the position of the last publication before a log time.
func (f *Feed) lastBefore(logTime int64, around []publication.Event) uint64 {
	earlier := sort.Search(len(around), func(i int) bool { return around[i].Time >= logTime })
	if earlier == 0 {
		return f.Position
	}
	return max(f.Position, around[earlier-1].Position)
}

// doChores does what the engine has due by a log time.
func (w *Worker) doChores(f *Feed, sl *Slice, logTime int64, around []publication.Event) bool {
	if f.engine == nil {
		return true
	}
	limit, waitAbove := f.limits(sl.Allowance)
	for f.engine.Limit(limit, 0); ; {
		if held := f.engine.HoldingBytes(); waitAbove > 0 && held > waitAbove && (limit == 0 || held <= limit) {
			return sl.halt(NeedsAllowance)
		}
		due, found := f.engine.Due()
		if !found {
			due = Never
		}
		if sl.engineDue = due; due > logTime || !found {
			return true
		}
		if f.Position = f.lastBefore(due, around); !sl.afford(engineWork + f.engine.StepsAhead()*stepWork) {
			return false
		}
		outputs, _ := f.engine.Step(logTime, w.outputs)
		w.emit(f, sl, outputs)
	}
}

// Limit makes Due count what an allowance has no room for. An engine forgets its
// limit at a mark and in a snapshot.
func (f *Feed) Limit(a Allowance) {
	if f.engine != nil {
		limit, _ := f.limits(a)
		f.engine.Limit(limit, 0)
	}
}

// limits returns the bytes past which the oldest are dropped, and those past
// which the feed waits for a decision; 0 is none. A feed that is ending has
// neither, since it takes in nothing more.
func (f *Feed) limits(a Allowance) (limit, waitAbove int64) {
	switch {
	case f.ending.Time != 0:
		return 0, 0
	case !a.Capped:
		return f.MaxHolding, a.Bytes
	case f.MaxHolding == 0 || a.Bytes != 0 && a.Bytes < f.MaxHolding:
		return a.Bytes, 0
	default:
		return f.MaxHolding, 0
	}
}

// emit adds what one operation of an engine produced, and charges for its steps.
func (w *Worker) emit(f *Feed, sl *Slice, outputs []engine.Output) {
	for i := range outputs {
		out := &outputs[i]
		n := &Notice{Queued: out.Time, Notification: notification.Notification{
			Kind: notification.Match, Version: f.Version, Position: f.Position, Time: out.Time,
			MatchTime: out.MatchTime, Events: out.Events, Variables: out.Variables, Values: out.Values,
		}}
		if out.Gap != "" {
			n.Kind, n.Reason = notification.Gap, out.Gap
			n.FirstPosition, n.LastPosition = out.FirstPosition, out.LastPosition
			n.Late, n.Unreadable, n.Future = out.Late, out.Unreadable, out.Future
		} else if out.Window > 0 {
			// Under "by", a window may have been open for longer in log time than it is wide.
			n.Unheard = w.Silences.Load().During(min(Later(out.Time, -out.Window), out.Events[0].Time), out.Time)
		}
		sl.add(n.Item())
	}
	work := len(outputs) * noticeWork
	if f.engine != nil { // a change to a plain filter leaves none
		work += f.engine.TakeSteps() * stepWork
	}
	sl.charge(work)
	clear(outputs)
	w.outputs = outputs[:0]
}

func (w *Worker) finishIfEnding(f *Feed, sl *Slice) bool {
	at := f.ending
	if at.Time == 0 {
		return true
	}
	if f.engine != nil {
		if !w.doChores(f, sl, at.Time, nil) {
			return false
		}
		if f.engine.EndInput(at.Time); !w.doChores(f, sl, at.Time, nil) {
			return false
		}
		if held := f.engine.Stats().Holding; held > 0 && !sl.afford(held*trimWork) {
			return false
		}
		w.emit(f, sl, f.engine.Finish(at.Time, w.outputs))
		f.leftOut = f.engine.Stats()
		f.leftOut.Holding, f.leftOut.HoldingBytes = 0, 0
		f.Close()
	}
	end := &Notice{Queued: Never, Notification: notification.Notification{
		Kind: notification.End, Version: f.Version, Position: at.Position, Time: at.Time,
		Late: f.leftOut.Late, Unreadable: f.leftOut.Unreadable, Future: f.leftOut.Future,
	}}
	sl.add(end.Item())
	f.Ended, f.ending = true, Point{}
	return true
}
