package language

import (
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/regex"
)

// WorkPerByte estimates, in about nanoseconds, what evaluating p may cost for
// each byte that it reads.
func (p *Predicate) WorkPerByte() int {
	if p.Variable != nil {
		return 0
	}
	return ReadingWorkPerByte(p.Path) + p.testWorkPerByte()
}

func (p *Predicate) testWorkPerByte() (work int) {
	switch items := p.Choices(); {
	case items != nil:
		for i := range items {
			work += items[i].testWorkPerByte()
		}
		return work
	case p.Op == OpGroup:
		for _, row := range p.Branches() {
			work += workPerByte(row)
		}
		return work
	case p.Op == OpMatches:
		return regexpWorkPerByte(p.Regexp())
	case p.Op == OpLike:
		return 2 + 2*likeSteps(p.Operand.Text())
	case p.Op == OpHas:
		return 1 + workPerByte(p.Nested())
	default:
		return 1
	}
}

func regexpWorkPerByte(e *regex.Expression) int { return 8 + 2*regexpSteps(e.Size) }

// ReadingWorkPerByte is what the readings in a name add to WorkPerByte.
func ReadingWorkPerByte(path publication.Path) (work int) {
	for r := path.Reading; r != nil; r = r.Of.Reading {
		if work += 4; r.Expression != nil {
			work += regexpWorkPerByte(r.Expression)
		}
	}
	return work
}

// EngineWorkPerByte is the work of the readings that no index does: those of
// the predicates with variables, and of "by".
func (p *Pattern) EngineWorkPerByte() (work int) {
	for _, f := range p.Filters {
		for i := range f.Predicates {
			if f.Predicates[i].Variable != nil {
				work += ReadingWorkPerByte(f.Predicates[i].Path)
			}
		}
	}
	if p.By != nil {
		work += ReadingWorkPerByte(p.By.Path)
	}
	return work
}

// WorkPerByte is that of all the pattern's constant predicates.
func (p *Pattern) WorkPerByte() (work int) {
	for _, f := range p.Filters {
		work += f.WorkPerByte()
	}
	return work
}

// WorkPerByte is that of all the filter's constant predicates.
func (f *Filter) WorkPerByte() int { return workPerByte(f.Predicates) }

func workPerByte(predicates []Predicate) (work int) {
	for i := range predicates {
		work += predicates[i].WorkPerByte()
	}
	return work
}
