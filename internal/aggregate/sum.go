package aggregate

import (
	"math"
	"math/big"

	"github.com/tidings/tidings/internal/publication"
)

// exactBits holds any sum of float64s exactly: their exponents span 2,098 bits.
const exactBits = 2098 + 64

// A sum is exact until it is read. In floating point, 1e20 that came and went
// would take the small values with it.
type sum struct {
	// fixed is the sum of the integers, and of the fractions that fit it exactly.
	fixed  fixedPoint
	others *otherNumbers // nil while there are none
}

type otherNumbers struct {
	count              int
	finite             big.Float
	positive, negative int // infinities
}

func (s *sum) add(v publication.Value)    { s.change(v, +1) }
func (s *sum) remove(v publication.Value) { s.change(v, -1) }

func (s *sum) change(v publication.Value, sign int) {
	n, fits := v.Int()
	f := fixedOfInt(n)
	if !fits {
		f, fits = fixedOfFloat(v.Float())
	}
	if fits {
		s.fixed = s.fixed.changed(f, sign)
	} else {
		s.others = s.others.changed(v.Float(), sign)
	}
}

// changed adds or takes away a number. A nil o has none.
func (o *otherNumbers) changed(f float64, sign int) *otherNumbers {
	if o == nil {
		o = &otherNumbers{}
		o.finite.SetPrec(exactBits)
	}
	switch {
	case math.IsInf(f, +1):
		o.positive += sign
	case math.IsInf(f, -1):
		o.negative += sign
	default:
		o.finite.Add(&o.finite, big.NewFloat(float64(sign)*f))
	}
	if o.count += sign; o.count == 0 {
		return nil
	}
	return o
}

func (s *sum) value() publication.Value {
	o := s.others
	switch rounded, small := s.fixed.rounded(); {
	case o == nil && small:
		return publication.FloatValue(rounded)
	case o != nil && o.positive > 0 && o.negative > 0:
		return publication.Value{}
	case o != nil && o.positive+o.negative > 0:
		return publication.FloatValue(math.Inf(o.positive - o.negative))
	}
	total := s.fixed.exact()
	if o != nil {
		total.Add(total, &o.finite)
	}
	rounded, _ := total.Float64()
	return publication.FloatValue(rounded)
}

type average struct {
	sum
	count int
}

func (a *average) add(v publication.Value) {
	a.sum.add(v)
	a.count++
}

func (a *average) remove(v publication.Value) {
	a.sum.remove(v)
	a.count--
}

func (a *average) value() publication.Value {
	total := a.sum.value()
	if a.count == 0 || total.Kind() == publication.Missing {
		return publication.Value{}
	}
	return publication.FloatValue(total.Float() / float64(a.count))
}
