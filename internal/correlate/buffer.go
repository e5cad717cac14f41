package correlate

import "container/heap"

// A buffer is a heap of the publications that wait for the clock to reach
// their own time. Their values are not yet looked up.
type buffer []*entry

func (b buffer) Len() int           { return len(b) }
func (b buffer) Less(i, j int) bool { return byTime(b[i], b[j]) < 0 }
func (b buffer) Swap(i, j int)      { b[i], b[j] = b[j], b[i] }
func (b *buffer) Push(x any)        { *b = append(*b, x.(*entry)) }

func (b *buffer) Pop() any {
	last := len(*b) - 1
	x := (*b)[last]
	(*b)[last] = nil
	if *b = (*b)[:last]; last == 0 && cap(*b) > 64 {
		*b = nil
	}
	return x
}

func (b *buffer) push(x *entry) { heap.Push(b, x) }
func (b *buffer) pop() *entry   { return heap.Pop(b).(*entry) }

// buffer puts a publication in line by its own time, or says why it cannot.
func (e *Engine) buffer(in *Input, x *entry, dst []Output) []Output {
	instant, raw, ok := OwnTime(e.by.Path, e.pattern.Instants(), in.event.Data)
	switch x.time = instant; {
	case !ok:
		return e.leaveOut(unreadable, x, raw, dst)
	case IsAhead(instant, e.clock.setAt):
		return e.leaveOut(tooEarly, x, raw, dst)
	case instant < e.clock.floor:
		dst = e.leaveOut(tooLate, x, raw, dst)
	default:
		x.body, x.lent = e.retainOrBorrow(in, nil)
		e.addToBuffer(x)
	}
	// Even a late publication shows that its source is not idle, and so lets
	// the source catch up with a clock that moved on without it.
	e.clock.see(e.by, instant)
	return dst
}

func (e *Engine) addToBuffer(x *entry) {
	e.memory.hold(e.plan, x)
	e.buffered.push(x)
	e.waiting++
}

func (e *Engine) unbuffer() *entry {
	x := e.buffered.pop()
	e.waiting--
	e.memory.release(e.plan, x, x.terms)
	return x
}
