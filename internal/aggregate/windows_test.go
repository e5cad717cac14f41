package aggregate

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

type modelItem struct {
	number     Number
	time       int64
	key, value publication.Value
}

// A trial does the same to Windows and to a plain list.
type trial struct {
	*testing.T
	*Windows
	model []modelItem
}

func (t *trial) add(time int64, key, value publication.Value) {
	var k Key
	variables := []publication.Value{key, value}
	t.layout.SetKey(&k, variables)
	t.FetchWindow(&k)
	_, w := t.Add(&k, time, variables)
	t.model = append(t.model, modelItem{w.Newest(), time, key, value})
	t.check(w, key)
}

// depart takes out the oldest, with its twins.
func (t *trial) depart() {
	first := t.model[0]
	w := t.WindowOf(t.Oldest())
	for n, more := t.Oldest(), true; more; n, more = t.Twin(n) {
		t.Leave(n, w)
	}
	t.model = slices.DeleteFunc(t.model, func(x modelItem) bool { return x.key == first.key && x.time == first.time })
	t.check(w, first.key)
	t.Tidy()
	t.FetchEnds()
	t.FetchLeaving(math.MaxInt64)
	if all := slices.Collect(t.All()); t.Len() != len(t.model) || !slices.EqualFunc(all, t.model, func(n Number, x modelItem) bool { return n == x.number }) {
		t.Fatalf("it has %d items, %v, want %v", t.Len(), all, t.model)
	}
	if t.keys.unused > 2*len(t.model)+2 {
		t.Fatalf("%d windows are unused, beside %d items", t.keys.unused, len(t.model))
	}
}

func (t *trial) check(w *Window, key publication.Value) {
	var (
		numbers []Number
		total   sum
		values  = map[publication.Value]bool{}
	)
	for _, x := range t.model {
		if x.key != key {
			continue
		}
		if numbers, values[x.value] = append(numbers, x.number), true; x.value.Kind() == publication.Number {
			total.add(x.value)
		}
	}
	got := make([]Number, w.Count())
	if t.Newest(w, got); !slices.Equal(got, numbers) || t.KeyBytes(w) != len(key.AppendKey(nil)) {
		t.Fatalf("the window of %v has %v and a key of %d bytes, want %v", key, got, t.KeyBytes(w), numbers)
	}
	want := []publication.Value{publication.IntValue(int64(len(numbers))), total.value(), publication.IntValue(int64(len(values)))}
	for i, measure := range t.AppendMeasures(w, nil) {
		floor, quick := t.Floor(w, i)
		if measure != want[i] || quick && (measure.Kind() != publication.Number || measure.Float() < float64(floor) || measure.Float() > float64(floor+1)) {
			t.Fatalf("measure %d of %v is %v, with the floor %d (%v), want %v", i, key, measure, floor, quick, want[i])
		}
	}
}

func randomValue(r *rand.Rand) publication.Value {
	switch r.IntN(12) {
	case 0:
		return publication.TextValue("none")
	case 1:
		return publication.FloatValue([]float64{1e300, -1e-30, math.Inf(1), math.Inf(-1), 1 << 53, -1 << 53, math.MinInt64}[r.IntN(7)])
	}
	return publication.FloatValue(float64(r.IntN(4000)-2000) / 100)
}

func TestWindowsAgreeWithAList(t *testing.T) {
	r := testkit.Rand(t)
	for _, condition := range []string{"count() > sum($V)", "count() + sum($V) > distinct($V)"} {
		p, err := language.Parse("[k,eq,$K][v,eq,$V] having " + condition + " per $K within 1s")
		if err != nil {
			t.Fatal(err)
		}
		tr, time := &trial{T: t, Windows: New(NewLayout(p, false))}, int64(0)
		for range 40 {
			keys, padding := 1<<r.IntN(9), r.IntN(3)*7 // which puts keys on both sides of the short ones' size
			for range r.IntN(300) {
				k := r.IntN(keys)
				time += int64(r.IntN(8) / 7)
				tr.add(time, publication.TextValue(fmt.Sprint(strings.Repeat("k", padding+k%4), k)), randomValue(r))
			}
			for left := r.IntN(1+len(tr.model)) >> r.IntN(8); len(tr.model) > left; {
				tr.depart()
			}
		}
	}
}
