package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/demo/cable"
)

func (t *tour) acrossACut(ctx context.Context) (err error) {
	for s, err := range t.Subscriptions(ctx) { // those of earlier stops would draw reports over the link too
		if err == nil {
			err = t.Delete(ctx, s.Name)
		}
		if err != nil {
			return err
		}
	}
	server, north, err := t.startSite(ctx, "north")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	line, err := cable.To(t.url)
	if err != nil {
		return err
	}
	defer line.Close()

	t.say(Story, "A second broker, north, starts at %s, and links to this one.", server.URL())
	if _, err := north.PutLink(ctx, client.Link{Name: homeSite, URL: line.URL()}); err != nil {
		return err
	}
	if _, err := north.awaitLink(ctx, func(l client.Link) bool { return l.State == client.LinkConnected }); err != nil {
		return err
	}
	line.Cut()
	t.say(Story, "We cut the line between them. Only then does someone subscribe here:")
	if err := t.subscribe(ctx, "far", "[city, eq, Tallinn][severity, >, 3]"); err != nil {
		return err
	}
	reports := t.generate(1000)
	if err := north.publishReports(ctx, reports); err != nil {
		return err
	}
	t.say(Story, "North knows nothing of that, and takes %s reports. Then we mend the line:", comma(len(reports)))
	line.Mend()

	due := positionsOf(reports, func(r report) bool { return r.city == "Tallinn" && r.severity > 3 })
	link, err := north.awaitLink(ctx, func(l client.Link) bool { return l.State == client.LinkConnected && l.Sent > 0 && l.Lag == 0 })
	if err != nil {
		return err
	}
	matches, err := t.collect(ctx, "far", func(int) bool { return true })
	if err != nil {
		return err
	}
	for _, n := range matches { // what was due is known by its position at north
		p := &n.Publications[0]
		if p.Origin == nil {
			return fmt.Errorf("the broker got it wrong; @%d did not come from north", p.Position)
		}
		p.Position = p.Origin.Position
	}
	for _, n := range matches[:min(3, len(matches))] {
		p := n.Publications[0]
		t.say(Match, "%s@%-4d %s", p.Origin.Site, p.Position, p.Data)
	}
	count := compare(due, matches)
	if err := count.check(); err != nil {
		return err
	}
	t.say(Verdict, "Of %s.", count)
	t.say(Story, "Only %s reports crossed the line. Nobody here wanted the others, so they stayed at north.", comma(link.Sent))
	return nil
}

// awaitLink waits until the link to the first broker is as wanted.
func (t *tour) awaitLink(ctx context.Context, wanted func(client.Link) bool) (client.Link, error) {
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for {
		link, err := t.Link(ctx, homeSite)
		switch {
		case err != nil || wanted(link):
			return link, err
		case link.State == client.LinkRefused:
			return link, fmt.Errorf("the link was refused: %s", link.LastError)
		}
		<-poll.C
	}
}
