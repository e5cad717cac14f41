package demo

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/tidings/tidings/client"
)

func TestTallyCountsEachKindOfFault(t *testing.T) {
	for _, c := range []struct {
		came []uint64
		want tally
	}{
		{[]uint64{1, 2, 3}, tally{due: 3}},
		{nil, tally{due: 3, lost: 3}},
		{[]uint64{1, 2, 2, 2, 3}, tally{due: 3, repeated: 2}},
		{[]uint64{1, 2, 3, 4}, tally{due: 3, unwanted: 1}},
		{[]uint64{1, 1, 9}, tally{due: 3, lost: 2, repeated: 1, unwanted: 1}},
	} {
		var matches []client.Notification
		for _, position := range c.came {
			matches = append(matches, client.Notification{Publications: []client.Publication{{Position: position}}})
		}
		got := compare([]uint64{1, 2, 3}, matches)
		if perfect := (tally{due: 3}); got != c.want || (got.check() == nil) != (c.want == perfect) {
			t.Errorf("%v: got %v and %v, want %v", c.came, got, got.check(), c.want)
		}
	}
}

func TestInterruptedTourLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	err := Run(ctx, func(voice Voice, _ string) {
		if voice == Match {
			interrupt()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it to be cut short", err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
