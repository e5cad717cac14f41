package language

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/topic"
)

// Matches reports whether the constant predicates of f hold for a publication.
// Those with variables are ignored.
func (f *Filter) Matches(data []byte) bool { return allHold(f.Predicates, data) }

// Selects reports whether a publication satisfies a plain pattern.
func (p *Pattern) Selects(data []byte) bool {
	return slices.ContainsFunc(p.Filters, func(f *Filter) bool { return f.Matches(data) })
}

func allHold(predicates []Predicate, object []byte) bool {
	for i := range predicates {
		if p := &predicates[i]; p.Variable == nil && !p.Holds(object) {
			return false
		}
	}
	return true
}

// Holds evaluates a constant predicate on a publication.
func (p *Predicate) Holds(data []byte) bool {
	if p.Op == OpGroup {
		return slices.ContainsFunc(p.Branches(), func(row []Predicate) bool { return allHold(row, data) }) != p.Negated
	}
	if p.Op == OpPresent || p.Op == OpAbsent {
		return isPresent(p.Path, data) == (p.Op == OpPresent)
	}
	return p.holdsAgainst(data, p.Operand)
}

// HoldsWith evaluates a predicate on a publication, given its OperandWith.
func (p *Predicate) HoldsWith(data []byte, value publication.Value) bool {
	if p.Binds() {
		own, ok := p.Bind(data)
		return ok && own == value
	}
	return p.takes(value) && p.holdsAgainst(data, value)
}

// OperandWith returns the operand of a predicate with a variable, given the
// values of the pattern's variables. It is missing if arithmetic fails.
func (p *Predicate) OperandWith(variables []publication.Value) publication.Value {
	if p.Expression == nil {
		return variables[p.Variable.Index]
	}
	v := p.Expression.Value(&Operands{Variables: variables})
	if v.Kind() != publication.Number {
		return v
	}
	return publication.FloatValue(v.Float()) // even a variable alone in parentheses is rounded
}

// EachVariable calls visit with every variable in the operand.
func (p *Predicate) EachVariable(visit func(*Variable)) {
	if p.Expression != nil {
		p.Expression.EachVariable(visit)
	} else if p.Variable != nil {
		visit(p.Variable)
	}
}

func (p *Predicate) takes(operand publication.Value) bool {
	if p.Expression != nil {
		return operand.Kind() == publication.Number
	}
	return p.Variable.Type.Admits(operand)
}

// Bind returns the value that a predicate which Binds gives its variable: a
// single text or number, of the variable's type, with no array on its path.
// The value may share the memory of data.
func (p *Predicate) Bind(data []byte) (publication.Value, bool) {
	raw := p.Path.Single(data)
	if raw == nil {
		return publication.Value{}, false
	}
	value := publication.ValueOf(raw)
	return value, p.Variable.Type.Admits(value)
}

func isPresent(path publication.Path, object []byte) (present bool) {
	path.Attributes(object, func(raw []byte) bool {
		present = raw[0] != 'n'
		return !present
	})
	return present
}

func (p *Predicate) holdsAgainst(object []byte, operand publication.Value) bool {
	best := Ignored
	p.Path.Values(object, func(raw []byte) bool {
		best = max(best, p.test(publication.ValueOf(raw), operand))
		return best != Passed
	})
	return p.Decide(best)
}

// A Verdict is what an operator, before any negation, makes of one value.
type Verdict uint8

// The verdicts, in rising order.
const (
	Ignored Verdict = iota // the operator does not look at such a value
	Failed
	Passed
)

// Decide says whether p holds, given the greatest verdict on the values at its
// path, which is Ignored if there are none.
func (p *Predicate) Decide(best Verdict) bool {
	if p.Negated {
		return best == Failed
	}
	return best == Passed
}

// Test applies the operator of a constant predicate to one of the values that
// Path.Values yields. OpPresent and OpAbsent, which do not open arrays, need Holds.
func (p *Predicate) Test(v publication.Value) Verdict { return p.test(v, p.Operand) }

// TestWith is Test for a predicate with a variable, given its OperandWith.
func (p *Predicate) TestWith(v, value publication.Value) Verdict {
	if !p.takes(value) {
		return Ignored
	}
	return p.test(v, value)
}

func (p *Predicate) test(v, operand publication.Value) Verdict {
	if items := p.Choices(); items != nil {
		best := Ignored
		for i := 0; i < len(items) && best != Passed; i++ {
			best = max(best, items[i].Test(v))
		}
		return best
	}
	switch p.Op {
	case OpIn:
		return testList(p.List(), v)
	case OpCIDR:
		return testNetwork(p.Network(), v)
	case OpBefore, OpAfter:
		return p.testInstant(v, operand)
	case OpHas:
		if v.Kind() != publication.Object {
			return Ignored
		}
		return verdict(allHold(p.Nested(), v.JSON()))
	}
	if v.Kind() != operand.Kind() ||
		p.Op.comparesNumbers() && v.Kind() != publication.Number ||
		p.Op.takesText() && v.Kind() != publication.Text {
		return Ignored
	}
	return verdict(p.compare(v, operand))
}

// compare applies the operator to two values of the kind that it looks at.
func (p *Predicate) compare(v, operand publication.Value) bool {
	switch p.Op {
	case OpEq:
		return v == operand
	case OpLess, OpTextLess:
		return publication.Compare(v, operand) < 0
	case OpLessEq, OpTextLessEq:
		return publication.Compare(v, operand) <= 0
	case OpGreater, OpTextGreater:
		return publication.Compare(v, operand) > 0
	case OpGreaterEq, OpTextGreaterEq:
		return publication.Compare(v, operand) >= 0
	case OpPrefix:
		return strings.HasPrefix(v.Text(), operand.Text())
	case OpSuffix:
		return strings.HasSuffix(v.Text(), operand.Text())
	case OpContains:
		return strings.Contains(v.Text(), operand.Text())
	case OpEqIgnoreCase:
		return strings.EqualFold(v.Text(), operand.Text())
	case OpTopic:
		return topic.Match(operand.Text(), v.Text())
	case OpLike:
		return Like(operand.Text(), v.Text())
	case OpMatches:
		return p.Regexp().MatchString(v.Text())
	}
	return p.Op == OpPresentAs
}

func testList(items []publication.Value, v publication.Value) Verdict {
	// Items are sorted by kind first, and there are only two kinds.
	if v.Kind() != items[0].Kind() && v.Kind() != items[len(items)-1].Kind() {
		return Ignored
	}
	_, found := slices.BinarySearchFunc(items, v, publication.Compare)
	return verdict(found)
}

func testNetwork(network netip.Prefix, v publication.Value) Verdict {
	if v.Kind() != publication.Text {
		return Ignored
	}
	address, err := netip.ParseAddr(v.Text())
	if err != nil {
		return Ignored
	}
	// Dual-stack servers log IPv4 peers as ::ffff:10.1.2.3.
	return verdict(network.Contains(address.WithZone("")) || network.Contains(address.Unmap()))
}

func (p *Predicate) testInstant(v, operand publication.Value) Verdict {
	at, ok := p.Instants.Of(v)
	if !ok {
		return Ignored
	}
	edge, ok := p.compiled.(time.Time)
	if !ok {
		if edge, ok = p.Instants.Of(operand); !ok {
			return Ignored
		}
	}
	if p.Op == OpBefore {
		return verdict(at.Before(edge))
	}
	return verdict(at.After(edge))
}

func verdict(passed bool) Verdict {
	if passed {
		return Passed
	}
	return Failed
}
