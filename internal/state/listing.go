package state

import (
	"cmp"
	"strings"

	"github.com/tidings/tidings/internal/subscription"
)

// One turn of a listing looks at about this many bytes, counting each subscription
// as listedBytes, and each status that it makes as statusBytes more than its texts.
const listingTurnBytes, listedBytes, statusBytes = 512 << 10, 128, 512

// pastEveryName sorts after any character of a name.
const pastEveryName = "\xff"

// A Listing finds a page of the subscriptions that a query selects, and counts
// them all. It is made a short turn at a time, so the state may change meanwhile.
type Listing struct {
	Page  []subscription.Status
	More  bool
	Total int
	// Bytes is about the size of the page.
	Bytes int

	query           subscription.Query
	after           string
	limit, maxBytes int
	// byOwnerAlone: the total is known without a look at each.
	byOwnerAlone bool
	// next is the name at which the next turn starts.
	next string
}

// NewListing asks for up to limit subscriptions with names beyond after, in the query's order.
// It stops short of maxBytes, but for the first.
func NewListing(q subscription.Query, after string, limit, maxBytes int) *Listing {
	q.Search = strings.ToLower(q.Search)
	l := &Listing{query: q, after: after, limit: limit, maxBytes: maxBytes, next: q.Prefix}
	if q.Reverse {
		l.after, l.next = cmp.Or(after, pastEveryName), q.Prefix+pastEveryName
	}
	if q.Prefix == "" && q.Search == "" && q.State == "" && !q.Failing && q.Set == "" && len(q.Labels) == 0 {
		l.byOwnerAlone, l.next = true, l.after
	}
	return l
}

// ContinueListing takes one turn, and reports whether that was the last.
func (s *State) ContinueListing(l *Listing) (done bool) {
	left := listingTurnBytes
	done = true
	s.byName.walk(l.next, l.query.Reverse, func(name string, sub *sub) bool {
		if !strings.HasPrefix(name, l.query.Prefix) || l.More && l.byOwnerAlone {
			return false
		}
		if left <= 0 {
			l.next, done = name, false
			return false
		}
		selected, readBytes := sub.selectedBy(&l.query)
		if left -= listedBytes + readBytes; !selected {
			return true
		}
		l.Total++
		if name != l.after && (name < l.after) == l.query.Reverse {
			if l.More = l.More || len(l.Page) == l.limit; !l.More {
				left -= l.add(s.status(sub))
			}
		}
		return true
	})
	if l.byOwnerAlone {
		if l.Total = s.byNumber.count; l.query.Owner != "" {
			l.Total = s.countByOwner[l.query.Owner]
		}
	}
	return done
}

// add puts a status on the page if it fits, and returns its size.
func (l *Listing) add(status *subscription.Status) int {
	size := statusBytes + len(status.Filter.Text) + len(status.Filter.Bound) + status.Notes.Bytes()
	if l.More = l.Bytes+size > l.maxBytes && len(l.Page) > 0; !l.More {
		l.Page, l.Bytes = append(l.Page, *status), l.Bytes+size
	}
	return size
}

// selectedBy also returns about how much text it had to read.
func (sub *sub) selectedBy(q *subscription.Query) (selected bool, readBytes int) {
	var notes subscription.Notes
	if sub.notes != nil {
		notes = *sub.notes
	}
	switch {
	case (q.Owner != "" || q.Set != "") && sub.owner != q.Owner,
		q.Set != "" && notes.Set != q.Set,
		q.State != "" && sub.state() != q.State,
		q.Failing && (sub.delivery == nil || sub.delivery.lastError == ""):
		return false, 0
	}
	for _, label := range q.Labels {
		if readBytes += len(notes.Labels); !notes.Labels.Includes(label) {
			return false, readBytes
		}
	}
	if q.Search == "" {
		return true, readBytes
	}
	// Credentials end at an @. A search must not tell what they are.
	address := sub.inbox.key.name
	if sub.webhook != nil {
		address = sub.webhook.URL[strings.LastIndexByte(sub.webhook.URL, '@')+1:]
	}
	for _, text := range [...]string{sub.name(), sub.filterText(), notes.Description, string(notes.Labels), address} {
		if readBytes += len(text); strings.Contains(strings.ToLower(text), q.Search) {
			return true, readBytes
		}
	}
	return false, readBytes
}
