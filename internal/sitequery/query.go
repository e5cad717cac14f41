// Package sitequery runs a query over every site of a tree of links.
//
// It reads this space's journal as any query does, and then asks each other site, by
// name, for its own publications. A question has a stream of its own on each link of its
// path, so a slow reader holds up only that. Every space on the way applies its links'
// rules to what comes back, and the first checks it against the query and the caller's filter.
package sitequery

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/link"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

// A Service runs the queries of one space.
type Service struct {
	space
	links *link.Runner
	slots slots
}

// New returns the Service of a space.
func New(b *broker.Broker, links *link.Runner) *Service {
	return &Service{space: space{b}, links: links}
}

// An Output takes a query's notifications.
type Output interface {
	// Send gets a notification and the cursor after it, which are valid until it returns.
	Send(n *notification.Notification, cursor []byte) error
	// Flush is called before each wait, and every few seconds during a long one.
	Flush() error
}

// A Query is run once, and must be closed.
type Query struct {
	// Watch reads this space's journal. It stays open, to count against the caller's limit.
	Watch *broker.Watch

	service *Service
	caller  *access.Principal
	filter  string
	pattern *language.Pattern
	cursor  cursor
	copies  copies
	out     Output
	id      string
	end     notification.Notification
	// These are scratch space.
	text   []byte
	stored codec.Writer
}

// Open starts a query, or resumes one. Its range is from the earliest until now by default.
func (s *Service) Open(ctx context.Context, r broker.WatchRequest) (_ *Query, err error) {
	q := &Query{service: s, filter: r.Filter, cursor: cursor{home: s.site(), id: rand.Uint64()}}
	if q.caller, err = access.Require(ctx, access.Watch); err != nil {
		return nil, err
	}
	if r.Latest != "" {
		return nil, problem.New(problem.InvalidRequest, `a query of all sites cannot have "latest"`)
	}
	if q.pattern, err = parseFilter(r.Filter); err != nil {
		return nil, err
	}
	if r.After != "" {
		q.cursor, err = parseCursor(r.After, s.site())
	} else {
		q.cursor.from, q.cursor.until, err = fixRange(r)
	}
	if err != nil {
		return nil, err
	}
	if err := s.slots.acquire(ctx, q.caller.Name()); err != nil {
		return nil, err
	}
	if q.Watch, err = s.openWatch(ctx, r.Filter, q.cursor.from, q.cursor.until); err != nil {
		s.slots.release(q.caller.Name())
		return nil, err
	}
	q.id = "watch-" + strconv.FormatUint(q.cursor.id, 36)
	return q, nil
}

// Close ends the query.
func (q *Query) Close() {
	q.Watch.Close()
	q.service.slots.release(q.caller.Name())
}

// Ended reports whether the end notice has been sent, by this query or by the one that it resumes.
func (q *Query) Ended() bool { return q.cursor.ended }

// Run sends all of the query's notifications, the last of which is an end.
func (q *Query) Run(ctx context.Context, out Output) error {
	if q.out = out; q.Ended() {
		return nil
	}
	if err := q.readJournal(ctx); err != nil {
		return err
	}
	sites, links, err := q.otherSites(ctx)
	if err != nil {
		return err
	}
	for _, site := range sites {
		if site > q.cursor.site {
			q.cursor.site, q.cursor.after = site, 0
		}
		if site != q.cursor.site || q.cursor.after == siteDone {
			continue
		}
		if err := out.Flush(); err != nil {
			return err
		}
		question := question{site: site, filter: q.filter, from: q.cursor.from, until: q.cursor.until, after: q.cursor.after}
		if err := ask(ctx, links, question, q.receive); err != nil {
			return err
		}
	}
	q.cursor.ended = true
	if err := q.send(&q.end); err != nil {
		return err
	}
	return out.Flush()
}

// unnamed stands for the sites of links that have never been answered. It is not printable, so no site's name.
const unnamed = "\U0010FFFF"

// otherSites returns, in order, the sites that must give an answer or a gap, and the links that lead to them.
func (q *Query) otherSites(ctx context.Context) (sites []string, links []link.Neighbour, err error) {
	// In this order, a link that is admitted meanwhile is in both lists rather than in neither.
	awaited, err := q.service.links.Awaited(ctx)
	if err != nil {
		return nil, nil, err
	}
	if links, err = q.service.links.Neighbours(ctx); err != nil {
		return nil, nil, err
	}
	for _, site := range awaited {
		sites = append(sites, cmp.Or(site, unnamed))
	}
	for _, n := range links {
		sites = append(append(sites, n.Behind...), n.Joining...)
	}
	// This site seems to be joining while a link that would close a cycle is being judged.
	sites = slices.DeleteFunc(sites, func(site string) bool { return site == q.cursor.home })
	if q.cursor.site != "" { // if it has left the tree, it gets a gap
		sites = append(sites, q.cursor.site)
	}
	slices.Sort(sites)
	return slices.Compact(sites), links, nil
}

func (q *Query) send(n *notification.Notification) error {
	q.cursor.seq++
	n.Subscription, n.SubscriptionID, n.Seq, n.FirstSeq, n.Version, n.Attempt = "watch", q.id, q.cursor.seq, 0, 1, 1
	q.text = q.cursor.append(q.text[:0], &q.stored)
	return q.out.Send(n, q.text)
}

var errTrimmed = problem.New(problem.InvalidRequest,
	"this query cannot be resumed without repeats, since retention has taken some of what it gave; run it again")

// readJournal gives what this space holds. A resumed query reads it all again, to learn which copies it has given.
func (q *Query) readJournal(ctx context.Context) error {
	var source origin.Source
	resumed, verified := q.cursor, false
	return readWatch(ctx, q.Watch, q.out.Flush, func(watched *notification.Notification) error {
		n := *watched
		given := resumed.seq > 0 && n.Position <= resumed.local && n.Kind != notification.End
		if !given && !verified && n.Kind != notification.CaughtUp {
			if verified = true; q.copies.count != resumed.copies {
				return errTrimmed
			}
		}
		switch {
		case n.Kind == notification.End:
			q.end = n
			return nil
		case n.Kind == notification.CaughtUp, !given && resumed.site != "":
			return nil
		case n.Kind == notification.Match:
			if source, _ = origin.SourceOf(n.Events[0].Origin, source); source.Site == "" {
				break
			}
			if q.copies.full() {
				return nil // its own site will give it
			}
			q.copies.add(source)
		}
		if given {
			return nil
		}
		q.cursor.local, q.cursor.copies = max(q.cursor.local, n.Position), q.copies.count
		if err := q.send(&n); err != nil || n.Kind != notification.Match || source.Site == "" || !q.copies.full() {
			return err
		}
		return q.send(&notification.Notification{Kind: notification.Gap, Position: n.Position, Time: n.Time,
			Reason: "there are too many forwarded publications to remember, so later ones come only from sites that still hold them; narrow the query"})
	})
}

// receive takes an answer of the site that the cursor names.
func (q *Query) receive(a answer, more bool) (err error) {
	site := q.cursor.site
	gap := notification.Notification{Kind: notification.Gap, Site: site, Position: q.end.Position, Time: q.end.Time}
	switch a.kind {
	case kindMatch:
		q.cursor.after = a.position
		err = q.sendMatch(origin.Source{Site: site, Position: a.position, Time: a.time}, a.body)
	case kindGap:
		q.cursor.after, gap.Reason = a.position, fmt.Sprintf("at the site %s, %s", site, a.body)
		err = q.send(&gap)
	case kindFailure:
		q.cursor.after, gap.Reason = siteDone, fmt.Sprintf("the site %s was not reached: %s", site, a.body)
		if site == unnamed {
			gap.Site, gap.Reason = "", "a link has yet to reach its other end, so that site was not asked"
		}
		err = q.send(&gap)
	default:
	}
	if err != nil || more && a.kind != kindAlive {
		return err
	}
	return q.out.Flush()
}

// sendMatch gives the position 0, since the publication is not in this space's journal.
func (q *Query) sendMatch(source origin.Source, data []byte) error {
	matches := func(f *language.Filter) bool { return f.Matches(data) }
	if q.copies.has(source) || !q.caller.Filter().MaySee(data) || !slices.ContainsFunc(q.pattern.Filters, matches) {
		return nil
	}
	event := publication.Event{Time: source.Time, Data: data, Origin: origin.Facts{Source: source}.Append(nil)}
	return q.send(&notification.Notification{Kind: notification.Match, Time: source.Time, Events: []publication.Event{event}})
}
