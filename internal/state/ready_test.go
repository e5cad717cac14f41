package state

import (
	"slices"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

func TestAReadyQueueYieldsInLogOrder(t *testing.T) {
	r := testkit.Rand(t)
	var (
		q      readyQueue
		want   []uint64
		newest uint64
	)
	for step := range 20_000 {
		if filling := step/500%2 == 0; len(want) == 0 || filling == (r.IntN(4) > 0) {
			newest += r.Uint64N(3)
			position := []uint64{newest, newest, r.Uint64N(newest + 1)}[r.IntN(3)]
			q.push(readyEntry{position: position, sub: newSub(position, 1)})
			at, _ := slices.BinarySearch(want, position)
			want = slices.Insert(want, at, position)
			continue
		}
		top := *q.top()
		if got := q.pop(); got != top || got.position != want[0] || got.sub.number != want[0] || q.len() != len(want)-1 {
			t.Fatalf("got %d, with %d left; want %d, with %d", got.position, q.len(), want[0], len(want)-1)
		}
		want = want[1:]
	}
	if len(slices.Collect(q.all())) != len(want) || cap(q.line) > 4000 {
		t.Errorf("%d of %d are left, with room for %d", q.len(), len(want), cap(q.line))
	}
}
