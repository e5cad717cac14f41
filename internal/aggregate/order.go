package aggregate

import "github.com/tidings/tidings/internal/publication"

// oldest is the first of the numbers.
type oldest struct{ numbers fifo[publication.Value] }

func (o *oldest) add(v publication.Value)  { o.numbers.push(v) }
func (o *oldest) remove(publication.Value) { o.numbers.pop() }

func (o *oldest) value() publication.Value {
	if len(o.numbers.items()) == 0 {
		return publication.Value{}
	}
	return o.numbers.items()[0]
}

// An extreme keeps only the numbers that no later one beats, since the others
// leave first. The oldest of those is the least, or the greatest.
type extreme struct {
	oldest
	// better is what publication.Compare gives for a number that beats another.
	better int
}

func (e *extreme) add(v publication.Value) {
	for kept := e.numbers.items(); len(kept) > 0 && publication.Compare(v, kept[len(kept)-1]) == e.better; kept = e.numbers.items() {
		e.numbers.popNewest()
	}
	e.numbers.push(v)
}

func (e *extreme) remove(v publication.Value) {
	if e.numbers.items()[0] == v {
		e.numbers.pop()
	}
}
