package state

import (
	"github.com/zeebo/xxh3"

	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/subscription"
)

// A queue has only the position of a plain match, so the keys of order_by have to
// be read from history. That is done outside the lock, when a consumer asks.

// One lookup reads so many matches, or little more than so many bytes.
const maxLookupKeys, maxLookupBytes = 2048, 16 << 20

// An unkeyed is a work queue with matches whose keys this node has yet to read.
type unkeyed struct {
	sub      *sub
	dispatch *dispatch
}

// A KeyLookup is matches whose keys are wanted. Complete its List as an
// Offer's, call Read, and give it to LearnKeys. It reserves nothing.
type KeyLookup struct {
	notification.List
	parts []lookupPart
}

// A lookupPart is consecutive seqs of one subscription.
type lookupPart struct {
	unkeyed
	orderBy string
	after   uint64
	// keys has one for each seq. It is 0 where none is needed, and each of the
	// others has a notification.
	keys []uint64
}

// wantsKeys drops stale entries until the first of an inbox's list has keys to read.
func (s *State) wantsKeys(box *inbox) bool {
	for len(box.unkeyed) > 0 {
		u := box.unkeyed[0]
		if sub := u.sub; s.dispatches[sub] == u.dispatch && sub.mayHandOutJobs() && s.deliverable(sub, sub.acked) &&
			s.dispatchOf(sub).end() < sub.horizon() {
			return true
		}
		u.dispatch.unkeyed = false
		box.unkeyed[0], box.unkeyed = unkeyed{}, box.unkeyed[1:]
	}
	return false
}

// LookUpKeys returns what should be read before an offer is made for an inbox or
// a webhook's endpoint, or nil.
func (s *State) LookUpKeys(name string, webhook bool) *KeyLookup {
	if len(s.dispatches) == 0 {
		return nil
	}
	box := s.inboxes[inboxKey{name, webhook}]
	if box == nil || !s.wantsKeys(box) {
		return nil
	}
	lookup, bytes := &KeyLookup{}, 0
	hasRoom := func() bool { return len(lookup.Briefs) < maxLookupKeys && bytes < maxLookupBytes }
	for hasRoom() && len(lookup.parts) < maxLookupKeys && s.wantsKeys(box) {
		u := box.unkeyed[0]
		if len(lookup.parts) > 0 && lookup.parts[0].unkeyed == u {
			break
		}
		// It goes to the back, so that each gets its turn.
		box.unkeyed[0], box.unkeyed = unkeyed{}, box.unkeyed[1:]
		box.unkeyed = append(box.unkeyed, u)
		sub := u.sub
		part := lookupPart{unkeyed: u, orderBy: sub.policy.OrderBy, after: u.dispatch.end()}
		for seq := part.after + 1; seq <= sub.horizon() && hasRoom(); seq++ {
			if j := sub.jobAt(seq); sub.isGap(seq) || j != nil && j.done() {
				part.keys = append(part.keys, 0)
				continue
			}
			part.keys, lookup.Briefs = append(part.keys, sharedKey), append(lookup.Briefs, notification.Brief{})
			bytes += sub.describe(&lookup.Briefs[len(lookup.Briefs)-1], seq-1)
		}
		lookup.parts = append(lookup.parts, part)
	}
	return lookup
}

// Read finds the keys. It needs no lock on the State.
func (l *KeyLookup) Read() {
	var value []byte
	rest := l.Notifications()
	for _, part := range l.parts {
		by, _ := subscription.ParseOrderBy(part.orderBy) // failing that, no match has the key
		for i, key := range part.keys {
			if key == 0 {
				continue
			}
			// Two values with one hash would only be kept in order needlessly.
			if value = by.AppendKey(value[:0], &rest[0]); len(value) > 0 {
				part.keys[i] = sharedKey + 1 + xxh3.Hash(value)>>8
			}
			rest = rest[1:]
		}
	}
}

// LearnKeys takes what a lookup has read, less what has been learned or has changed meanwhile.
func (s *State) LearnKeys(l *KeyLookup) {
	for _, part := range l.parts {
		if s.dispatches[part.sub] != part.dispatch {
			continue
		}
		d := s.dispatchOf(part.sub)
		for _, key := range part.keys[min(d.end()-part.after, uint64(len(part.keys))):] {
			s.addSlot(d, key)
		}
		s.markReady(part.sub)
	}
}
