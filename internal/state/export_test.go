package state

import (
	"cmp"
	"slices"

	"github.com/tidings/tidings/internal/codec"
)

// Shrink replaces limits that a small simulation would never reach; 0 keeps one.
func (s *State) Shrink(firstAllowance int64, work int) {
	s.firstAllowance, s.recordWork = cmp.Or(firstAllowance, s.firstAllowance), cmp.Or(work, s.recordWork)
}

// SnapshotFrames ends the snapshot under way, and returns what it has of each
// subscription, in an order that does not depend on which came first.
func (s *State) SnapshotFrames() (frames []string) {
	piece, _ := s.ContinueSnapshot(1 << 30)
	if !piece.framed { // there is no telling where one ends, so compare the bytes in any order
		var counts [256]int
		for _, b := range piece.subs {
			counts[b]++
		}
		var w codec.Writer
		for _, count := range counts {
			w.Count(count)
		}
		return []string{string(w)}
	}
	for r := codec.NewReader(piece.subs); r.More(); {
		r.Uint()
		frames = append(frames, r.Text())
	}
	slices.Sort(frames)
	return frames
}
