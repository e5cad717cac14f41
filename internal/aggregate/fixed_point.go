package aggregate

import (
	"math"
	"math/big"
	"math/bits"
)

// A fixedPoint is a number of 192 bits in two's complement, 64 of them after the point.
type fixedPoint struct{ high, low, fraction uint64 }

func fixedOfInt(n int64) fixedPoint { return fixedPoint{high: uint64(n >> 63), low: uint64(n)} }

// fixedOfFloat fails for a number that is huge, or may have digits beyond the 64th bit.
func fixedOfFloat(number float64) (_ fixedPoint, ok bool) {
	size := math.Abs(number)
	if size < 0x1p-12 || size >= 0x1p52 {
		return fixedPoint{}, false
	}
	// The size is mantissa × 2^(shift-64), where the range above keeps shift from 0 to 63.
	raw := math.Float64bits(size)
	mantissa, shift := raw&(1<<52-1)|1<<52, (raw>>52-1011)&63
	f := fixedPoint{low: mantissa >> 1 >> (63 - shift), fraction: mantissa << shift}
	if number < 0 {
		f = fixedPoint{}.minus(f)
	}
	return f, true
}

func (f fixedPoint) changed(g fixedPoint, sign int) fixedPoint {
	if sign > 0 {
		return f.plus(g)
	}
	return f.minus(g)
}

func (f fixedPoint) plus(g fixedPoint) fixedPoint {
	fraction, carry := bits.Add64(f.fraction, g.fraction, 0)
	low, carry := bits.Add64(f.low, g.low, carry)
	return fixedPoint{f.high + g.high + carry, low, fraction}
}

func (f fixedPoint) minus(g fixedPoint) fixedPoint {
	fraction, borrow := bits.Sub64(f.fraction, g.fraction, 0)
	low, borrow := bits.Sub64(f.low, g.low, borrow)
	return fixedPoint{f.high - g.high - borrow, low, fraction}
}

// rounded returns the nearest float64. It fails from 2^64 in size.
func (f fixedPoint) rounded() (_ float64, ok bool) {
	sign := 1.0
	if int64(f.high) < 0 {
		sign, f = -1, fixedPoint{}.minus(f)
	}
	// Of the bits after the first 64, rounding needs to know only whether any is set.
	wholeBits := bits.Len64(f.low)
	leading := f.low<<(64-wholeBits) | f.fraction>>wholeBits
	if f.fraction<<(64-wholeBits) != 0 {
		leading |= 1
	}
	const exponentBias = 1023
	return sign * float64(leading) * math.Float64frombits(uint64(exponentBias+wholeBits-64)<<52), f.high == 0
}

func (f fixedPoint) exact() *big.Float {
	total := new(big.Float).SetPrec(exactBits).SetInt64(int64(f.high))
	total.SetMantExp(total, 64).Add(total, new(big.Float).SetUint64(f.low))
	total.SetMantExp(total, 64).Add(total, new(big.Float).SetUint64(f.fraction))
	return total.SetMantExp(total, -64)
}
