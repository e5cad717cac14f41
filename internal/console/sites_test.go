package console_test

import (
	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit/process"
)

// sites needs a broker that is named centre.
func sites(p *page) {
	p.open("sites")
	p.see("#no-links", "no links")

	// centre/eu is a neighbour, north is beyond it, and north/harbour beyond that.
	north := process.Serve(p, "", "--site", "north")
	space := func(b *process.Broker, name string) (*client.Client, string) {
		_, err := b.PutSpace(p.Context(), name, client.SpaceSettings{})
		p.check(err)
		c, err := client.New(b.URL, client.WithSpace(name))
		p.check(err)
		return c, b.URL + "/spaces/" + name
	}
	link := func(from *client.Client, l client.Link) {
		_, err := from.PutLink(p.Context(), l)
		p.check(err)
	}
	eu, euURL := space(p.broker, "eu")
	_, archiveURL := space(p.broker, "archive")
	harbour, harbourURL := space(north, "harbour")
	link(p.broker.Client, client.Link{Name: "archive", URL: archiveURL, Direction: client.LinkOut, Always: "[v, isPresent]"})
	link(p.broker.Client, client.Link{Name: "eu", URL: euURL})
	link(eu, client.Link{Name: "north", URL: north.URL})
	link(harbour, client.Link{Name: "town", URL: north.URL})
	p.see("#map", "centre This site, with 2 links to 4 other sites")
	p.see(".branch > .site", "centre/eu connected")
	p.see(".beyond", "north heard north/harbour heard")

	p.create(client.Definition{Name: "all", Filter: "[v, isPresent]", Propagate: patience})
	_, err := harbour.PublishBody(p.Context(), client.Body{Data: []byte("[v, 1]\n[v, 2]\n[v, 3]")})
	p.check(err)
	p.see(".branch:nth-child(2) .wire", "3 received")
	p.see(".branch:nth-child(1) .wire", "3 sent")
	p.see(".branch:nth-child(1) .wire", "receives nothing")

	link(p.broker.Client, client.Link{Name: "short-cut", URL: harbourURL})
	p.see(".branch.bad", "close a cycle")
	north.Kill()
	p.see(".beyond", "north unheard north/harbour unheard")
	p.inspect("sites")
}
