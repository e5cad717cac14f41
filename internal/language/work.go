package language

// WorkPerByte estimates, in about nanoseconds, what evaluating p may cost for
// each byte that it reads.
func (p *Predicate) WorkPerByte() int {
	switch {
	case p.Variable != nil:
		return 0
	case p.Op == OpMatches:
		return 8 + 2*p.compiled.(expression).steps
	case p.Op == OpHas:
		return 1 + workPerByte(p.Nested())
	default:
		return 1
	}
}

// WorkPerByte is that of all the pattern's constant predicates.
func (p *Pattern) WorkPerByte() (work int) {
	for _, f := range p.Filters {
		work += workPerByte(f.Predicates)
	}
	return work
}

func workPerByte(predicates []Predicate) (work int) {
	for i := range predicates {
		work += predicates[i].WorkPerByte()
	}
	return work
}
