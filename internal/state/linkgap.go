package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/prose"
)

const (
	// One entry gives a subscription at most maxSiteGaps, and all of them together
	// about maxGapsPerEntry. The last gap then stands for the other sites too.
	maxSiteGaps     = 64
	maxGapsPerEntry = 1 << 17
	maxListedBytes  = 1000
)

// A datedLoss is a gap that was given to every feed at a point.
type datedLoss struct {
	site, reason string
	at           feed.Point
}

func (l datedLoss) write(w *codec.Writer) {
	w.Text(l.site)
	w.Text(l.reason)
	l.at.Write(w)
}

func readDatedLoss(r *codec.Reader) datedLoss {
	return datedLoss{r.Text(), r.Text(), feed.ReadPoint(r)}
}

// reportLosses gives gaps to all feeds, as nobody knows what the lost publications would have matched.
func (s *State) reportLosses(losses []federation.Loss) {
	gaps := gapsFor(losses, min(maxSiteGaps, max(1, maxGapsPerEntry/(s.byNumber.count+1))))
	recent := slices.Clone(s.links.losses)
	for _, gap := range gaps {
		recent = slices.DeleteFunc(recent, func(l datedLoss) bool { return l.site == gap.Site })
		recent = append(recent, datedLoss{gap.Site, gap.Reason, s.here()})
	}
	s.links.losses = recent[max(0, len(recent)-maxSiteGaps):]

	m := feed.Mark{Kind: feed.MarkGap, Letters: gaps}
	for _, sub := range s.slots {
		switch {
		case sub == nil || sub.watch != nil && sub.ended:
			continue
		case sub.watch != nil:
			s.addMark(sub, m, sub.settings())
		default:
			s.snapshotBeforeWrite(sub)
			s.addLedgerMark(sub, m, sub.settings())
		}
		s.refresh(sub)
	}
}

func gapsFor(losses []federation.Loss, most int) (gaps []*notification.Notification) {
	for _, loss := range losses[:min(most, len(losses))] {
		gaps = append(gaps, &notification.Notification{Kind: notification.Gap, Site: loss.Site, Reason: loss.String()})
	}
	if rest := losses[len(gaps):]; len(rest) > 0 {
		names := make([]string, len(rest))
		for i, loss := range rest {
			names[i] = loss.Site
		}
		gaps[most-1].Reason += fmt.Sprintf("; there were %d more losses, at %s", len(rest), prose.ShortenBytes(strings.Join(names, ", "), maxListedBytes))
	}
	return gaps
}

// repeatLosses tells a watch that has just resumed of those that came while it was away.
func (s *State) repeatLosses(w *Watch) {
	c, f := &w.cursor, w.sub.feed
	for _, l := range s.links.losses {
		if l.at.Time > max(c.created.Time, c.at.Time) && l.at.Position >= c.at.Position && (f == nil || !f.OverAt(l.at)) {
			s.gapAtCursor(w, l.site, l.reason)
		}
	}
}

// reportLapse tells a watch that has just resumed that its filter was not asked for
// while it was away. It gets a gap for each neighbour that sends here.
func (s *State) reportLapse(w *Watch) {
	for _, k := range s.inflows() {
		s.gapAtCursor(w, k.Peer.Name, fmt.Sprintf("the watch was away for too long, so the site %q may have kept back publications that match", k.Peer.Name))
	}
}

// gapAtCursor queues a gap ahead of history, which leaves the watch's place as it is.
func (s *State) gapAtCursor(w *Watch, site, reason string) {
	if c := &w.cursor; !w.sub.ended {
		gap := &feed.Notice{Queued: s.trimmed.Time + 1, Notification: notification.Notification{
			Kind: notification.Gap, Site: site, Reason: reason, Version: w.sub.version, Position: c.at.Position, Time: cmp.Or(c.at.Time, c.created.Time),
		}}
		s.enqueue(w.sub, gap.Item())
	}
}
