package aggregate

import (
	"math"
	"math/big"
	"testing"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestASumIsTheExactOneRounded(t *testing.T) {
	r := testkit.Rand(t)
	var s sum
	var window []publication.Value
	for range 50_000 {
		// Few digits give ties, and the scales lie on both sides of what fixedPoint takes.
		v := publication.FloatValue(math.Ldexp(float64(r.Int64()>>r.IntN(63)*int64(1-2*r.IntN(2))), r.IntN(90)-80))
		if r.IntN(4) == 0 {
			v = publication.IntValue(int64(r.Uint64()) >> (r.IntN(2) * r.IntN(63)))
		}
		s.add(v)
		for window = append(window, v); len(window) > r.IntN(12); window = window[1:] {
			s.remove(window[0])
		}
		total := new(big.Float).SetPrec(exactBits)
		for _, each := range window {
			if n, whole := each.Int(); whole {
				total.Add(total, new(big.Float).SetInt64(n))
			} else {
				total.Add(total, big.NewFloat(each.Float()))
			}
		}
		if want, _ := total.Float64(); s.value() != publication.FloatValue(want) {
			t.Fatalf("the sum of %v is %v, want %v", window, s.value(), want)
		}
	}
}
