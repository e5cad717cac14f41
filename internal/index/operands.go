package index

import (
	"strings"
	"sync/atomic"

	"github.com/tidings/tidings/internal/dfa"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/regex"
)

// An operandTable holds the operands that contain pointers, which a record
// cannot. A test names its operand by its number here.
type operandTable struct {
	byNumber    []*operand
	vacant      []uint64
	expressions map[expression]uint64 // numbers, so that filters share one
	automata    dfa.Budget
}

// An expression is the operand of "matches", or of "like".
type expression struct {
	source string
	like   bool
}

// An operand is a predicate, or an expression that filters share.
type operand struct {
	predicate *language.Predicate
	expression
	// compiled takes kilobytes, so it waits until a publication has passed all
	// the other tests of a filter, the expression's literal parts among them.
	compiled atomic.Pointer[dfa.Regexp]
	floor
	stub        regex.Stub // of "matches"
	workPerByte int
	tests       int // how many use it
}

func (o *operandTable) acquirePredicate(p language.Predicate) uint64 {
	return o.add(&operand{predicate: &p, workPerByte: p.WorkPerByte(), tests: 1})
}

func (o *operandTable) acquireExpression(p language.Predicate, s sketch) uint64 {
	e := expression{p.Operand.Text(), p.Op == language.OpLike}
	number, known := o.expressions[e]
	if !known {
		if o.expressions == nil {
			o.expressions = map[expression]uint64{}
		}
		added := &operand{floor: s.floor, workPerByte: p.WorkPerByte()}
		if e.like {
			e.source = strings.Clone(e.source)
		} else {
			added.stub = p.Regexp().Stub()
			e.source = added.stub.Source
		}
		added.expression, number = e, o.add(added)
		o.expressions[e] = number
	}
	o.byNumber[number].tests++
	return number
}

func (o *operandTable) add(added *operand) uint64 {
	if len(o.vacant) == 0 {
		o.byNumber = append(o.byNumber, added)
		return uint64(len(o.byNumber) - 1)
	}
	number := pop(&o.vacant)
	o.byNumber[number] = added
	return number
}

func (o *operandTable) release(number uint64) {
	released := o.byNumber[number]
	if released.tests--; released.tests > 0 {
		return
	}
	if released.predicate == nil {
		delete(o.expressions, released.expression)
	}
	if compiled := released.compiled.Load(); compiled != nil {
		compiled.Release()
	}
	o.byNumber[number] = nil
	o.vacant = append(o.vacant, number)
}
