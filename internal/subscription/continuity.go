package subscription

import "github.com/tidings/tidings/internal/problem"

// A Level is a guarantee about notifications while a property changes. The
// zero Level asks for the default.
type Level uint8

// The levels are bits, since asking for both weak ones is asking for the
// strong one.
const (
	AtLeastOnce Level = 1 << iota
	AtMostOnce
	ExactlyOnce = AtLeastOnce | AtMostOnce
)

// Levels lists what is offered, for every property.
func Levels() []Level { return []Level{AtLeastOnce, AtMostOnce, ExactlyOnce} }

func (l Level) String() string {
	return [...]string{"", "at-least-once", "at-most-once", "exactly-once"}[l&ExactlyOnce]
}

// ParseLevel reads what String wrote.
func ParseLevel(text string) (Level, error) {
	for _, level := range Levels() {
		if level.String() == text {
			return level, nil
		}
	}
	return 0, problem.New(problem.InvalidRequest,
		"%q is not a continuity level; use at-least-once, at-most-once or exactly-once", text)
}

// Continuity holds the level requested for each property.
type Continuity struct {
	Filter, Consumer, Policy Level
}

// WithDefaults fills in the levels that were not requested.
func (c Continuity) WithDefaults() Continuity {
	if c.Filter == 0 {
		c.Filter = ExactlyOnce
	}
	if c.Consumer == 0 {
		c.Consumer = AtLeastOnce
	}
	if c.Policy == 0 {
		c.Policy = ExactlyOnce
	}
	return c
}
