package state

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
)

// Incarnations are kept as resources, which a journal of any level can hold.
// The key ends with the id, and the value is the log time.
const incarnationPrefix = "/incarnations/"

// An Incarnation is the part of a journal that follows a restore. The journal that
// was backed up may have gone on too, with the same positions and seqs for other things.
type Incarnation struct {
	// ID is drawn at random, and is not 0.
	ID uint64
	// Began is a log time after all that the backup held, and before all that followed.
	Began int64
}

// BeginIncarnation returns the entry that starts an incarnation.
func BeginIncarnation(id uint64) entry.Entry {
	return &entry.Resource{Key: incarnationPrefix + strconv.FormatUint(id, 10), Value: "0"}
}

// beginIncarnation returns the resource to store for one.
func (s *State) beginIncarnation(e *entry.Resource) *entry.Resource {
	id, _ := strconv.ParseUint(e.Key[len(incarnationPrefix):], 10, 64) // BeginIncarnation wrote it
	s.restoreLinks(id)
	return &entry.Resource{Key: e.Key, Value: strconv.FormatInt(s.now, 10)}
}

// Incarnations returns them oldest first. A journal that was never restored has none.
func (s *State) Incarnations() (all []Incarnation) {
	for _, r := range s.Resources(incarnationPrefix) {
		id, _ := strconv.ParseUint(r.Key[len(incarnationPrefix):], 10, 64) // both were written above
		began, _ := strconv.ParseInt(r.Value, 10, 64)
		all = append(all, Incarnation{id, began})
	}
	slices.SortFunc(all, func(a, b Incarnation) int { return cmp.Or(cmp.Compare(a.Began, b.Began), cmp.Compare(a.ID, b.ID)) })
	return all
}

// A Numbering is all that may have given a subscription's seqs to other notifications.
type Numbering struct {
	cutAt        uint64
	incarnations []Incarnation
}

// NumberingOf returns that of the subscription in an offer for a webhook.
func (s *State) NumberingOf(o *Offer) Numbering {
	numbering := Numbering{incarnations: s.Incarnations()}
	if limits := s.byNumber.get(o.Runs[0].Number).limits; limits != nil {
		numbering.cutAt = uint64(limits.cutAt)
	}
	return numbering
}

// Stamp sets the Numbering of notifications, which must have their times.
//
// A match that a backup had completed has the same seq wherever that is restored, and
// keeps its Numbering, so that an endpoint can drop it as a repeat. A cut renumbers
// even those. What is resent, and a notice, may be newer than its time says.
func (g Numbering) Stamp(notifications []notification.Notification) {
	for i := range notifications {
		n := &notifications[i]
		n.Numbering = g.cutAt
		for _, incarnation := range g.incarnations {
			if n.Time >= incarnation.Began || n.Resent() || n.Kind != notification.Match {
				n.Numbering = g.cutAt ^ incarnation.ID
			}
		}
	}
}
