// Package scan brings lagging feeds forward through history, in steps that need
// no lock on the state that lends them.
//
// Feeds at one position form a group, and a step serves one group together with
// those that lie within the same read. Each member has its own slice of the
// step, so a costly one drops behind the rest and slows only itself.
package scan

import (
	"container/list"

	"github.com/tidwall/btree"

	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/index"
)

const (
	// MaxStepEvents and maxStepMembers bound what one step takes on.
	MaxStepEvents  = 8192
	maxStepMembers = 8192
)

// A Member is a feed that a Scanner serves. O is whatever its lender knows it by.
type Member[O any] struct {
	Owner O
	Feed  *feed.Feed

	// The lender sets these for each step: the slice's bounds on memory, the
	// marks that the feed has yet to meet, and the allowance after them all. The
	// step leaves the slice's results, and the marks that are still to be met.
	Slice     feed.Slice
	Marks     []feed.Mark
	Allowance feed.Allowance
	// MarksLent is for the lender, to tell how many were met.
	MarksLent int
	// CaughtUp: the step took it to where the journal ended when that was planned.
	CaughtUp bool

	slot    uint32
	indexed bool
	handles []index.Handle
	turn    *list.Element
	weight  weight
	// keptWork is its part of the scanner's.
	keptWork int
	// bytes is its part of the scanner's.
	bytes int
	// from is its position when the step began. While active it takes the
	// publications up to stop.
	from, stop uint64
	active     bool
	// decidedAt is the publication for which it has been told whether it may work.
	decidedAt uint64
}

// A Scanner is used by one goroutine.
type Scanner[O any] struct {
	// MaxKeptWork bounds keptWork, which weighs the patterns that members keep and could drop.
	MaxKeptWork int
	keptWork    int
	// MaxBytes bounds the memory of the members, but for the last.
	MaxBytes int
	bytes    int
	// waiting holds the feeds that there was no room for, and runWorkLeft what the members may do before they make some.
	waiting     []applicant[O]
	runWorkLeft int

	worker    feed.Worker
	firstWork int
	// index has the terms of all members, each under its slot in members.
	index     *index.Index
	members   []*Member[O]
	freeSlots []uint32
	// groups holds the members that are not in a step, by position.
	groups btree.Map[uint64, []*Member[O]]
	// turns holds all members, the one that has waited longest first.
	turns list.List
	steps uint64
	tags  []uint64
}

// New returns a scanner. It runs no single operation that is expected to cost
// more than firstWork: a member that needs one stops short of it.
func New[O any](c *feed.Config, firstWork, maxBytes int) *Scanner[O] {
	return &Scanner[O]{MaxKeptWork: maxKeptWork, MaxBytes: maxBytes, worker: feed.Worker{Config: c}, firstWork: firstWork, index: index.NewMetered()}
}

func (sc *Scanner[O]) admit(a applicant[O]) {
	m := &Member[O]{Owner: a.owner, Feed: a.feed}
	sc.resize(m, a.bytes)
	if last := len(sc.freeSlots) - 1; last >= 0 {
		m.slot, sc.freeSlots = sc.freeSlots[last], sc.freeSlots[:last]
		sc.members[m.slot] = m
	} else {
		m.slot, sc.members = uint32(len(sc.members)), append(sc.members, m)
	}
	m.turn = sc.turns.PushBack(m)
	sc.join(m, a.position)
}

// Keep takes a member back after a step, for a later one.
func (sc *Scanner[O]) Keep(m *Member[O]) {
	if m.Slice.Work > 0 || m.Feed.Position > m.from {
		if sc.givesWay() {
			sc.Remove(m)
			m.Feed.DropPattern()
			sc.Add(m.Owner, m.Feed)
			return
		}
		sc.turns.MoveToBack(m.turn)
	}
	m.Slice, m.Marks = feed.Slice{}, nil
	sc.keepOrDropPattern(m)
	sc.join(m, m.Feed.Position)
}

func (sc *Scanner[O]) join(m *Member[O], position uint64) {
	m.from = position
	group, _ := sc.groups.Get(m.from)
	sc.groups.Set(m.from, append(group, m))
}

// Remove lets a member go after a step.
func (sc *Scanner[O]) Remove(m *Member[O]) {
	sc.unindex(m)
	sc.resize(m, 0)
	sc.turns.Remove(m.turn)
	sc.members[m.slot] = nil
	sc.freeSlots = append(sc.freeSlots, m.slot)
}

func (sc *Scanner[O]) unindex(m *Member[O]) {
	for _, handle := range m.handles {
		sc.index.Remove(handle)
	}
	sc.keptWork -= m.keptWork
	m.handles, m.indexed, m.keptWork = m.handles[:0], false, 0
}

// Plan returns the next step towards head, or nil if there are no members. lend
// readies each member of it, or returns false for one that is to be removed.
//
// Steps go in turn to the member that has waited longest, so that a short scan
// never waits for a long one, and to the group furthest back, so that groups
// meet and merge.
func (sc *Scanner[O]) Plan(head feed.Point, lend func(*Member[O]) bool) *Step[O] {
	for sc.admitWaiting(); sc.turns.Len() > 0; sc.admitWaiting() {
		first, _, _ := sc.groups.Min()
		if sc.steps++; sc.steps%2 == 0 {
			first = sc.turns.Front().Value.(*Member[O]).from
		}
		step := &Step[O]{scanner: sc, head: head}
		for _, m := range sc.takeGroups(first) {
			if lend(m) {
				step.Members = append(step.Members, m)
			} else {
				sc.Remove(m)
			}
		}
		if len(step.Members) > 0 {
			return step
		}
	}
	return nil
}

// takeGroups removes the members that one read from a position could serve.
func (sc *Scanner[O]) takeGroups(first uint64) (members []*Member[O]) {
	for len(members) < maxStepMembers {
		var position uint64
		var group []*Member[O]
		sc.groups.Ascend(first, func(at uint64, found []*Member[O]) bool {
			position, group = at, found
			return false
		})
		if group == nil || position >= first+MaxStepEvents {
			break
		}
		count := min(len(group), maxStepMembers-len(members))
		if members = append(members, group[:count]...); count == len(group) {
			sc.groups.Delete(position)
		} else {
			sc.groups.Set(position, group[count:])
		}
	}
	return members
}
