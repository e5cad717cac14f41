package aggregate

import (
	"fmt"
	"math"
	"testing"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestDistinctAgreesWithACountOfEachValue(t *testing.T) {
	r := testkit.Rand(t)
	for range 30 {
		d := distinct{added: math.MaxUint32 - 100, removed: math.MaxUint32 - 100}
		var window []publication.Value
		counts := map[publication.Value]int{}
		for range 8 {
			kinds, size := 1<<r.IntN(10), r.IntN(1<<r.IntN(10))
			for range r.IntN(600) {
				k := r.IntN(kinds)
				v := []publication.Value{publication.IntValue(int64(k)), publication.TextValue(fmt.Sprint(k))}[r.IntN(2)]
				d.add(v)
				counts[v]++
				for window = append(window, v); len(window) > size; window = window[1:] {
					d.remove(window[0])
					if counts[window[0]]--; counts[window[0]] == 0 {
						delete(counts, window[0])
					}
				}
				if d.value() != publication.IntValue(int64(len(counts))) {
					t.Fatalf("%v are distinct among %v, want %d", d.value(), window, len(counts))
				}
			}
		}
	}
}
