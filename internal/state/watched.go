package state

import (
	"fmt"
	"strings"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/interest"
	"github.com/tidings/tidings/internal/subscription"
)

// A watch lives on one member, and links run on another. So while a space has links,
// each member keeps a resource for each filter that is watched there:
//
//	/watched/ID/MEMBER -> the point at which it was stored, then its interest.Set
const watchedPrefix = "/watched/"

// WatchedEverything is the ID under which a member asks for everything, when there is no room for its filters.
const WatchedEverything = "all"

// WatchedID tells a watch's filter from others.
func WatchedID(f subscription.Filter) string {
	digest := entry.DigestOf(fmt.Sprintf("%d %d %q %s", f.Level, f.ScopeLevel, f.Scope, f.Text))
	return fmt.Sprintf("%016x%016x", digest[0], digest[1])
}

// A WatchedFilter is the interest of the watches with one filter on one member. It never changes.
type WatchedFilter struct{ stored *entry.Resource }

// Names returns the filter's WatchedID, and the member.
func (w WatchedFilter) Names() (id, member string) {
	id, member, _ = strings.Cut(w.stored.Key[len(watchedPrefix):], "/")
	return id, member
}

// Interest decodes what it asks for.
func (w WatchedFilter) Interest() interest.Set {
	r := codec.NewReader([]byte(w.stored.Value))
	feed.ReadPoint(r)
	return interest.Read(r)
}

func (w WatchedFilter) since() feed.Point {
	const maxPointBytes = 20
	return feed.ReadPoint(codec.NewReader([]byte(w.stored.Value[:min(len(w.stored.Value), maxPointBytes)])))
}

// PutWatched returns the entry that stores a WatchedFilter, unless it is there already.
func PutWatched(id, member string, wanted interest.Set) *entry.Resource {
	var value codec.Writer
	wanted.Write(&value)
	return &entry.Resource{Key: watchedPrefix + id + "/" + member, Value: string(value)}
}

// Removal returns the entry that removes w.
func (w WatchedFilter) Removal() *entry.Resource { return &entry.Resource{Key: w.stored.Key} }

func (s *State) putWatched(e *entry.Resource) {
	if e.Value == "" {
		s.resources.put(e)
		s.noteUnwanted()
		return
	}
	if s.Resource(e.Key) != nil {
		return // it keeps its age
	}
	var since codec.Writer
	s.here().Write(&since)
	stored := &entry.Resource{Key: e.Key, Value: string(since) + e.Value}
	s.resources.put(stored)
	s.widen()
	if c := s.wanted; c.makeRoom() {
		c.Watched = append(c.Watched, WatchedFilter{stored})
	}
}

// WatchedFilters returns those of all members, in no order.
func (s *State) WatchedFilters() (all []WatchedFilter) {
	for _, r := range s.resources[watchedPrefix] {
		all = append(all, WatchedFilter{r})
	}
	return all
}

// CountWatched returns the number of WatchedFilters.
func (s *State) CountWatched() int { return len(s.resources[watchedPrefix]) }

// IsWatched reports whether a member has a WatchedFilter.
func (s *State) IsWatched(id, member string) bool {
	return s.Resource(watchedPrefix+id+"/"+member) != nil
}

// WatchedSince reports whether a filter has been asked for without a break since a cursor was given out.
func (s *State) WatchedSince(id string, c Cursor) bool {
	for _, r := range s.resources[watchedPrefix] {
		w := WatchedFilter{r}
		if own, _ := w.Names(); own != id && own != WatchedEverything {
			continue
		}
		// The cursor of a plain match has a position alone.
		if since := w.since(); since.Time <= max(c.created.Time, c.at.Time) || since.Position < c.at.Position {
			return true
		}
	}
	return false
}

// A WatchOutlook says what a watch is still to see.
type WatchOutlook struct {
	Filter subscription.Filter
	cursor Cursor
	here   feed.Point
}

// Outlook returns that of a watch that is about to be opened at a cursor.
func (s *State) Outlook(filter subscription.Filter, c Cursor) WatchOutlook {
	filter.Level = c.level
	return WatchOutlook{filter, c, s.here()}
}

// OutlookOf returns that of an open watch.
func (s *State) OutlookOf(w *Watch) WatchOutlook { return s.Outlook(w.sub.settings().Filter, w.cursor) }

// Live reports whether a publication after a time could be in the watch's range, which for a query none can. It parses the filter.
func (o WatchOutlook) Live(now int64) bool {
	return o.reachesPast(feed.Point{Position: o.here.Position, Time: max(now, o.here.Time)})
}

// WasLive is Live as of when the watch's cursor was given out.
func (o WatchOutlook) WasLive() bool {
	c := &o.cursor
	return o.reachesPast(feed.Point{Position: max(c.created.Position, c.at.Position), Time: max(c.created.Time, c.at.Time)})
}

func (o WatchOutlook) reachesPast(p feed.Point) bool {
	r := feed.Range{Created: o.cursor.created, From: o.cursor.from, Until: o.cursor.until}
	return !o.cursor.ended && !r.EndsBefore(o.Filter, &feed.Mark{At: feed.Point{Position: p.Position, Time: p.Time + 1}})
}
