package aggregate

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/tidings/tidings/internal/publication"
)

// exactBits holds any sum of float64s exactly: their exponents span 2,098 bits.
const exactBits = 2098 + 64

// A sum is exact until it is read. In floating point, 1e20 that came and went
// would take the small values with it.
type sum struct {
	// high and low are the sum of the integers, in two's complement.
	high, low uint64
	count     int
	others    *otherNumbers // nil while all are integers
}

type otherNumbers struct {
	count              int
	finite             big.Float
	positive, negative int // infinities
}

func (s *sum) add(v publication.Value)    { s.change(v, +1) }
func (s *sum) remove(v publication.Value) { s.change(v, -1) }

func (s *sum) change(v publication.Value, sign int) {
	s.count += sign
	n, whole := v.Int()
	if !whole {
		s.changeOthers(v.Float(), sign)
		return
	}
	var carry uint64
	if sign > 0 {
		s.low, carry = bits.Add64(s.low, uint64(n), 0)
		s.high += uint64(n>>63) + carry
	} else {
		s.low, carry = bits.Sub64(s.low, uint64(n), 0)
		s.high -= uint64(n>>63) + carry
	}
}

func (s *sum) changeOthers(f float64, sign int) {
	if s.others == nil {
		s.others = &otherNumbers{}
		s.others.finite.SetPrec(exactBits)
	}
	switch o := s.others; {
	case math.IsInf(f, +1):
		o.positive += sign
	case math.IsInf(f, -1):
		o.negative += sign
	default:
		o.finite.Add(&o.finite, big.NewFloat(float64(sign)*f))
	}
	if s.others.count += sign; s.others.count == 0 {
		s.others = nil
	}
}

func (s *sum) value() publication.Value {
	o, small := s.others, s.high == uint64(int64(s.low)>>63)
	switch {
	case o == nil && small:
		return publication.FloatValue(float64(int64(s.low)))
	case o != nil && o.positive > 0 && o.negative > 0:
		return publication.Value{}
	case o != nil && o.positive+o.negative > 0:
		return publication.FloatValue(math.Inf(o.positive - o.negative))
	}
	total := new(big.Float).SetPrec(exactBits)
	if small {
		total.SetInt64(int64(s.low))
	} else {
		total.SetMantExp(total.SetInt64(int64(s.high)), 64).Add(total, new(big.Float).SetUint64(s.low))
	}
	if o != nil {
		total.Add(total, &o.finite)
	}
	rounded, _ := total.Float64()
	return publication.FloatValue(rounded)
}

type average struct{ sum }

func (a *average) value() publication.Value {
	total := a.sum.value()
	if a.count == 0 || total.Kind() == publication.Missing {
		return publication.Value{}
	}
	return publication.FloatValue(total.Float() / float64(a.count))
}
