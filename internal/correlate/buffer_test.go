package correlate

import (
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestABufferGivesTheEarliest(t *testing.T) {
	r := testkit.Rand(t)
	for range roundsOf(200) {
		var (
			b    buffer
			want []*entry
		)
		jitter := pick[int64](r, 1, 3, 200)
		for i := range int64(200) {
			if len(want) == 0 || r.IntN(5) < 3 {
				x := &entry{time: i/4 + r.Int64N(jitter), position: uint64(i / 2)} // so some are equal
				b.push(x)
				want = append(want, x)
			} else if next, x := b.next(), b.pop(); x != next || x.newer != nil || byTime(x, slices.MinFunc(want, byTime)) != 0 {
				t.Fatalf("it gave %+v, and the earliest is %+v", x, slices.MinFunc(want, byTime))
			} else {
				want = slices.DeleteFunc(want, func(y *entry) bool { return y == x })
			}
			if all := b.sorted(); len(all) != len(want) || b.empty() != (len(want) == 0) || b.empty() != (b.next() == nil) {
				t.Fatalf("it lists %d of %d, and empty is %v", len(all), len(want), b.empty())
			}
		}
	}
}

func TestAnInputRemembersATimeOnlyForTheSameQuestion(t *testing.T) {
	r := testkit.Rand(t)
	names := []string{"ts", "at", "a.ts", `a."ts"`, "missing"}
	publications := []string{
		`{"ts":1700000000,"at":"Mon, 02 Mar 2026 09:00:01 GMT","a":{"ts":1700000002}}`,
		`{"ts":"soon","at":1700000003,"a":{"ts":1700000004},"a.ts":1700000005}`,
	}
	var in Input
	for range 200 {
		data := []byte(pick(r, publications...))
		in.Reset(publication.Event{Data: data})
		for range 4 {
			name, instants := pick(r, names...), pick(r, publication.AllInstants, publication.FirstInstants)
			by := parse(t, shorthand("A -> B within 1s by ")+name).By
			got, ok := in.OwnTime(&by.Path, instants)
			if want, wantOK := OwnTime(by.Path, instants, data); got != want || ok != wantOK {
				t.Fatalf("%s of %s is %d, %v, not %d, %v", name, data, got, ok, want, wantOK)
			}
		}
	}
}
