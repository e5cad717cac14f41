package ring

import (
	"math"
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestARingIsAQueueThatGivesMemoryBack(t *testing.T) {
	random := testkit.Rand(t)
	for width := range 3 {
		r := Of[int](width)
		r.first, r.end = math.MaxUint32-500, math.MaxUint32-500
		var model []int
		row := func(item int) []publication.Value {
			return []publication.Value{publication.IntValue(int64(item)), publication.IntValue(int64(-item))}
		}
		for item := 1; item < 5000; item++ {
			if growing := item/400%2 == 0; len(model) == 0 || random.IntN(4) > 0 == growing {
				n := r.Push(row(item))
				if *r.At(n) != 0 {
					t.Fatalf("a new place holds %d", *r.At(n))
				}
				*r.At(n), model = item, append(model, item)
				r.Fetch(n)
				r.FetchEnds(2)
			} else {
				r.Pop()
				model = model[1:]
			}
			if r.Len() != len(model) || r.Cap() > 3*len(model)+2 || r.Has(r.End()) || r.Has(r.First()-1) {
				t.Fatalf("%d to %d, with room for %d, should be %d items", r.First(), r.End(), r.Cap(), len(model))
			}
			for i, want := range model {
				if n := r.First() + Number(i); !r.Has(n) || *r.At(n) != want || !slices.Equal(r.Row(n), row(want)[:width]) {
					t.Fatalf("item %d is %d with %v, want %d", i, *r.At(n), r.Row(n), want)
				}
			}
		}
	}
}
