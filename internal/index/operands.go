package index

import (
	"regexp"
	"strings"

	"github.com/tidings/tidings/internal/language"
)

// An operandTable holds the operands that contain pointers, which a record
// cannot. A test names its operand by its number here.
type operandTable struct {
	byNumber    []*operand
	vacant      []uint64
	expressions map[string]uint64 // numbers by source, so that filters share one
}

// An operand is a predicate, or a regular expression that filters share.
type operand struct {
	predicate *language.Predicate
	source    string
	// compiled takes kilobytes, so it waits until a publication has passed all
	// the other tests of a filter, the expression's literal parts among them.
	compiled    *regexp.Regexp
	workPerByte int
	tests       int // how many use it
}

func (o *operand) matches(text string) bool {
	if o.compiled == nil {
		o.compiled = regexp.MustCompile(o.source) // the parser has compiled it before
	}
	return o.compiled.MatchString(text)
}

func (o *operandTable) acquirePredicate(p language.Predicate) uint64 {
	return o.add(&operand{predicate: &p, workPerByte: p.WorkPerByte(), tests: 1})
}

func (o *operandTable) acquireExpression(source string, workPerByte int) uint64 {
	number, known := o.expressions[source]
	if !known {
		if o.expressions == nil {
			o.expressions = map[string]uint64{}
		}
		source = strings.Clone(source)
		number = o.add(&operand{source: source, workPerByte: workPerByte})
		o.expressions[source] = number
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
		delete(o.expressions, released.source)
	}
	o.byNumber[number] = nil
	o.vacant = append(o.vacant, number)
}
