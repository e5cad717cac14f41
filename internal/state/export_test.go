package state

import (
	"cmp"
	"encoding/base64"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/publication"
)

// Shrink replaces limits that a small simulation would never reach; 0 keeps one.
func (s *State) Shrink(firstAllowance int64, work int) {
	s.firstAllowance, s.recordWork = cmp.Or(firstAllowance, s.firstAllowance), cmp.Or(work, s.recordWork)
}

// KeepNoPatterns has the lanes parse a plain filter whenever they need it.
func (s *State) KeepNoPatterns() {
	for _, l := range s.lanes {
		l.read.MaxKeptWork, l.unread.MaxKeptWork = 0, 0
	}
}

// ParsedText returns the length of the filters whose feeds have a pattern that they could drop.
func (s *State) ParsedText() (size int) {
	for _, sub := range s.slots {
		if sub != nil && sub.feed != nil && sub.feed.CanDropPattern() {
			size += len(sub.feed.Filter.Text)
		}
	}
	return size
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

// Queued returns what a subscription has computed and could hand out, without
// counting as a reader.
func (s *State) Queued(number uint64) (queued []notification.Notification) {
	sub := s.byNumber.get(number)
	for seq := sub.acked; s.deliverable(sub, seq); {
		var (
			b notification.Brief
			n notification.Notification
		)
		sub.describe(&b, seq)
		b.Expand(&n, make([]publication.Event, 1))
		queued, seq = append(queued, n), n.Seq
	}
	return queued
}

// ReadWatch returns a watch's next notifications, incomplete in the way of an Offer's.
func (s *State) ReadWatch(w *Watch, limit, maxBytes int) (list []notification.Notification) {
	var batch WatchBatch
	s.TakeWatch(w, &batch, limit, maxBytes)
	for n, cursor := range batch.All() {
		list = append(list, *n)
		list[len(list)-1].Cursor = string(cursor)
	}
	return list
}

// String encodes a cursor whole.
func (c *Cursor) String() string {
	var w codec.Writer
	c.writeStart(&w)
	c.writePlace(&w)
	return base64.RawURLEncoding.EncodeToString(w)
}

// RecordWork returns what the latest record has spent on the live path, and its budget.
func (s *State) RecordWork() (spent, budget int) { return s.recordSpent, s.recordWork }

// Relieving reports whether a feed is going on without memory.
func (s *State) Relieving() bool { return s.reliever != nil }

const SubBytes = unsafe.Sizeof(sub{})

// IdleIsIntact reports whether nothing has written to the activity that idle subscriptions share.
func IdleIsIntact() bool { return reflect.DeepEqual(idle, activity{timer: feed.Never}) }

// StrayTerms returns how many more filters the live index has than its feeds know of.
func (s *State) StrayTerms() int {
	count := s.index.Len()
	for _, sub := range s.slots {
		switch {
		case sub == nil:
		case sub.feed != nil:
			if count -= len(sub.feed.handles); sub.feed.later != nil {
				for _, later := range *sub.feed.later {
					count -= len(later.handles)
				}
			}
		case !sub.ended:
			count--
		}
	}
	return count
}

// Terms counts the filters in the live index, suspended or not.
func (s *State) Terms() int { return s.index.Len() }
