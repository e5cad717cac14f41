package demo

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tidings/tidings/client"
)

// A tally compares the matches that came with those that were due.
type tally struct{ due, lost, repeated, unwanted int }

// compare knows a match by the position of its first publication.
func compare(due []uint64, matches []client.Notification) tally {
	arrivals := map[uint64]int{}
	for _, n := range matches {
		arrivals[n.Publications[0].Position]++
	}
	t := tally{due: len(due), repeated: len(matches) - len(arrivals)}
	for _, position := range due {
		if arrivals[position] == 0 {
			t.lost++
		}
	}
	t.unwanted = len(arrivals) - (t.due - t.lost)
	return t
}

func (t tally) String() string {
	return fmt.Sprintf("%s notifications due: %s lost, %s repeated, %s unwanted", comma(t.due), comma(t.lost), comma(t.repeated), comma(t.unwanted))
}

func (t tally) check() error {
	if t != (tally{due: t.due}) {
		return fmt.Errorf("the broker got it wrong; of %s", t)
	}
	return nil
}

func comma[N int | uint64](n N) string { return humanize.Comma(int64(n)) }
