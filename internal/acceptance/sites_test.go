package acceptance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/demo/cable"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// A site is a space, as the tests of links see it.
type site struct {
	node
	name string
}

func serveSite(t *testing.T, name string, flags ...string) site {
	return site{serve(t, append([]string{"--site", name}, flags...)...), name}
}

// as returns the site as another client sees it.
func (s site) as(url string, options ...client.Option) site {
	return site{node{&process.Broker{Client: must(client.New(url, options...)), URL: url}, s.t}, s.name}
}

func (s site) cable() *cable.Cable {
	line := must(cable.To(s.URL))
	s.t.Cleanup(line.Close)
	return line
}

// linkTo dials another site through a cable, and waits until the link carries.
func (s site) linkTo(other site, settings client.Link) *cable.Cable {
	s.t.Helper()
	line := other.cable()
	settings.Name, settings.URL = other.name, line.URL()
	must(s.PutLink(s.t.Context(), settings))
	s.awaitLink(other.name, client.LinkConnected)
	testkit.Eventually(s.t, other.name+" to show the link", func() bool {
		return slices.ContainsFunc(must(other.Links(s.t.Context())), func(l client.Link) bool { return l.Site == s.name && l.State == client.LinkConnected })
	})
	return line
}

func (s site) awaitLink(name, state string) (l client.Link) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprintf("%s's link %s to be %s", s.name, name, state), func() bool {
		previous := l
		if l = must(s.Link(s.t.Context(), name)); l.State != state && l.LastError != previous.LastError {
			s.t.Logf("%s has %+v", s.name, l)
		}
		return l.State == state
	})
	return l
}

// subscribeEverywhere waits until the subscription holds at every site.
func (s site) subscribeEverywhere(name, filter string) {
	s.t.Helper()
	s.subscribe(client.Definition{Name: name, Filter: filter})
	s.awaitPropagated(name)
}

func (s site) awaitPropagated(name string) {
	s.t.Helper()
	testkit.Eventually(s.t, name+" to be propagated", func() bool { return s.status(name).Propagated })
}

// receiveThrough returns an inbox's notifications, up to and with the one that reads as last.
func (s site) receiveThrough(inbox, last string) (all []client.Notification) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("%s got %.2000s; links: %+v", inbox, fmt.Sprint(story(all)), must(s.Links(s.t.Context())))
		}
	}()
	testkit.Eventually(s.t, last+" in "+inbox, func() bool {
		fresh := s.drain(inbox)
		all = append(all, fresh...)
		return slices.Contains(story(fresh), last)
	})
	return all
}

// expect wants exactly these notifications next.
func (s site) expect(inbox string, want ...string) {
	s.t.Helper()
	equal(s.t, "what "+inbox+" got at "+s.name, story(s.receiveThrough(inbox, want[len(want)-1])), want)
}

// story gives each match as its origin and its "n", and each gap as its site.
func story(notifications []client.Notification) (all []string) {
	for _, n := range notifications {
		if n.Kind != client.Match {
			all = append(all, strings.TrimSpace(fmt.Sprint(n.Kind, " ", n.Site)))
			continue
		}
		p := n.Publications[0]
		text := fmt.Sprint(field(p, "n"))
		if p.Origin != nil {
			text = p.Origin.Site + " " + text
		}
		all = append(all, text)
	}
	return all
}
