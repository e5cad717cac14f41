package index

import (
	"regexp"
	"strings"

	"github.com/tidings/tidings/internal/language"
)

// outside holds, by number, the operands that cannot lie flat in a record.
type outside struct {
	operands    []*operand
	idle        []uint64
	expressions map[string]uint64
}

// An operand is a predicate, or a regular expression that filters share.
type operand struct {
	predicate *language.Predicate
	source    string
	// compiled takes kilobytes, so it waits until a publication has passed all
	// the other tests of a filter, the expression's literal parts among them.
	compiled *regexp.Regexp
	tests    int
}

func (o *operand) matches(text string) bool {
	if o.compiled == nil {
		o.compiled = regexp.MustCompile(o.source) // the parser has compiled it before
	}
	return o.compiled.MatchString(text)
}

func (o *outside) acquirePredicate(p language.Predicate) uint64 {
	return o.add(&operand{predicate: &p, tests: 1})
}

func (o *outside) acquireExpression(source string) uint64 {
	number, known := o.expressions[source]
	if !known {
		if o.expressions == nil {
			o.expressions = map[string]uint64{}
		}
		source = strings.Clone(source)
		number = o.add(&operand{source: source})
		o.expressions[source] = number
	}
	o.operands[number].tests++
	return number
}

func (o *outside) add(added *operand) uint64 {
	if len(o.idle) == 0 {
		o.operands = append(o.operands, added)
		return uint64(len(o.operands) - 1)
	}
	number := pop(&o.idle)
	o.operands[number] = added
	return number
}

func (o *outside) release(number uint64) {
	released := o.operands[number]
	if released.tests--; released.tests > 0 {
		return
	}
	if released.predicate == nil {
		delete(o.expressions, released.source)
	}
	o.operands[number] = nil
	o.idle = append(o.idle, number)
}
