package acceptance

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

const anyN = "[n, isPresent]"

func contains(t *testing.T, what, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%s is %q, which lacks %q", what, text, part)
	}
}

func TestASubscriptionMadeDuringACutMissesNothing(t *testing.T) {
	t.Parallel()
	north, centre := serveSite(t, "north"), serveSite(t, "centre")
	north.publish(`{"n":0}`)
	line := north.linkTo(centre, client.Link{})
	line.Cut()
	north.awaitLink("centre", client.LinkWaiting)
	for _, s := range []site{north, centre} {
		equal(t, "propagated during a cut", s.subscribe(client.Definition{Name: "s", Filter: fmt.Sprintf("[to, eq, %s]", s.name)}).Propagated, false)
	}
	first := north.publish(`{"to":"centre","n":1} {"to":"nobody","n":2} {"to":"centre","n":3}`).First
	centre.publish(`{"to":"north","n":4}`)
	north.Crash()
	centre.Crash()
	line.Mend()
	got := centre.receiveThrough("s", "north 3")
	equal(t, "what centre got", story(got), []string{"north 1", "north 3"})
	p := got[0].Publications[0]
	equal(t, "data and origin", fmt.Sprint(string(p.Data), p.Origin.Position), fmt.Sprint(`{"to":"centre","n":1}`, first))
	north.expect("s", "centre 4")
	centre.awaitPropagated("s")
	testkit.Eventually(t, "the link to count what was wanted", func() bool {
		l := must(north.Link(t.Context(), "centre"))
		return l.Sent == 2 && l.Received == 1 && l.Lag == 0 && l.Interest == 1
	})
}

func TestACycleAndATwinAreRefused(t *testing.T) {
	t.Parallel()
	a, b, c, twin := serveSite(t, "a"), serveSite(t, "b"), serveSite(t, "c"), serveSite(t, "a")
	a.linkTo(b, client.Link{})
	b.linkTo(c, client.Link{})
	c.subscribeEverywhere("s", anyN)

	must(c.PutLink(t.Context(), client.Link{Name: "round", URL: a.URL}))
	contains(t, "the reason", c.awaitLink("round", client.LinkRefused).LastError, "cycle")
	must(twin.PutLink(t.Context(), client.Link{Name: "twin", URL: c.URL}))
	contains(t, "the reason", twin.awaitLink("twin", client.LinkRefused).LastError, "name")

	twin.publish(`{"n":1}`)
	a.publish(`{"n":2}`)
	c.expect("s", "a 2")
	c.subscribeEverywhere("later", "[m, isPresent]") // a refused link holds nothing up
	a.publish(`{"n":3}`)
	c.expect("s", "a 3")
	equal(t, "a query of all sites", story(c.query(client.WatchRequest{Filter: anyN, Sites: client.AllSites})), []string{"a 2", "a 3"})
}

func TestLinksMadeAtOnceCloseNoCycle(t *testing.T) {
	t.Parallel()
	ring := []site{serveSite(t, "a"), serveSite(t, "b"), serveSite(t, "c")}
	var admins sync.WaitGroup
	for i, s := range ring {
		admins.Go(func() {
			if _, err := s.PutLink(t.Context(), client.Link{Name: "next", URL: ring[(i+1)%len(ring)].URL}); err != nil {
				t.Error(err)
			}
		})
	}
	admins.Wait()
	testkit.Eventually(t, "two links to be connected and one refused", func() bool {
		states := map[string]int{}
		for _, s := range ring {
			states[must(s.Link(t.Context(), "next")).State]++
		}
		return states[client.LinkConnected] == 2 && states[client.LinkRefused] == 1
	})
	for _, s := range ring {
		s.subscribeEverywhere("s", anyN)
	}
	for n, from := range ring {
		from.publish(`{"n":%d}`, n)
		for _, to := range ring {
			want := strings.TrimPrefix(fmt.Sprint(from.name, " ", n), to.name+" ")
			to.expect("s", want)
		}
	}
}

// matchesOf leaves out the gaps, which a restored or emptied site may cause.
func matchesOf(all []client.Notification) []string {
	return story(slices.DeleteFunc(all, func(n client.Notification) bool { return n.Kind == client.Gap }))
}

func TestARestoredOrEmptiedSiteIsRecognised(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"dialler", "acceptor"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			north, centre := serveSite(t, "north"), serveSite(t, "centre")
			dialler, acceptor := north, centre
			if role == "acceptor" {
				dialler, acceptor = centre, north
			}
			dialler.linkTo(acceptor, client.Link{})
			centre.subscribeEverywhere("s", anyN)
			north.publish(`{"n":1}`)
			centre.expect("s", "north 1")
			backup := filepath.Join(t.TempDir(), "backup")
			north.Run("", "backup", backup)
			north.publish(`{"n":2} {"n":3} {"n":4}`)
			centre.expect("s", "north 2", "north 3", "north 4")

			north.Kill()
			north.Dir = filepath.Join(t.TempDir(), "restored")
			process.Run(t, "", "restore", backup, "--data", north.Dir)
			north.Start()
			equal(t, "a position that is used again", north.publish(`{"n":5} {"n":6}`).First, 2)
			equal(t, "after the restore", matchesOf(centre.receiveThrough("s", "north 6")), []string{"north 5", "north 6"})
			equal(t, "a query of all sites", matchesOf(centre.query(client.WatchRequest{Filter: anyN, Sites: client.AllSites})),
				[]string{"north 1", "north 2", "north 3", "north 4", "north 5", "north 6"})

			north.Kill()
			north.Dir = filepath.Join(t.TempDir(), "empty")
			north.Start()
			if role == "dialler" {
				north.linkTo(centre, client.Link{})
			} else {
				testkit.Eventually(t, "the emptied site to be dialled", func() bool {
					links := must(north.Links(t.Context()))
					return len(links) == 1 && links[0].State == client.LinkConnected
				})
			}
			north.publish(`{"n":7} {"n":8}`)
			equal(t, "after the emptying", matchesOf(centre.receiveThrough("s", "north 8")), []string{"north 7", "north 8"})
		})
	}
}

func TestARestoredOrEmptiedSiteInTheMiddleRepeatsNothing(t *testing.T) {
	t.Parallel()
	far, middle, near := serveSite(t, "far"), serveSite(t, "middle"), serveSite(t, "near")
	far.linkTo(middle, client.Link{})
	nearLine := near.linkTo(middle, client.Link{})
	middle.subscribeEverywhere("s", anyN)
	near.subscribeEverywhere("s", anyN)
	backup := filepath.Join(t.TempDir(), "backup")
	middle.Run("", "backup", backup)
	far.publish(`{"n":1}`)
	near.expect("s", "far 1")
	nearLine.Cut()
	far.publish(`{"n":2}`)
	middle.expect("s", "far 1", "far 2")

	middle.Kill()
	middle.Dir = filepath.Join(t.TempDir(), "restored")
	process.Run(t, "", "restore", backup, "--data", middle.Dir)
	far.publish(`{"n":3}`)
	nearLine.Mend()
	middle.Start()
	equal(t, "what the restored site is sent again", matchesOf(middle.receiveThrough("s", "far 3")), []string{"far 1", "far 2", "far 3"})
	equal(t, "beyond the restored site", matchesOf(near.receiveThrough("s", "far 3")), []string{"far 2", "far 3"})

	middle.Kill()
	middle.Dir = filepath.Join(t.TempDir(), "empty")
	middle.Start()
	testkit.Eventually(t, "the emptied site to be dialled by both", func() bool {
		links := must(middle.Links(t.Context()))
		return len(links) == 2 && links[0].State == client.LinkConnected && links[1].State == client.LinkConnected
	})
	near.subscribeEverywhere("later", anyN)
	far.publish(`{"n":4}`)
	got := near.receiveThrough("s", "far 4")
	equal(t, "the first notice", got[0].Kind, client.Gap)
	equal(t, "beyond the emptied site", matchesOf(got), []string{"far 4"})
}

func TestRetentionThatPassesALinkGivesAGap(t *testing.T) {
	t.Parallel()
	north, middle, centre := serveSite(t, "north", "--retain", "1s"), serveSite(t, "middle"), serveSite(t, "centre")
	line := north.linkTo(middle, client.Link{})
	middle.linkTo(centre, client.Link{})
	centre.subscribeEverywhere("s", anyN)
	line.Cut()
	north.publish(`{"n":1}`)
	testkit.Eventually(t, "retention", func() bool {
		return !slices.Contains(story(north.query(client.WatchRequest{Filter: anyN, From: "earliest", Until: "now"})), "1")
	})
	north.Stop()
	north.Flags = append(north.Flags, "--retain", "1h")
	north.Start()
	north.publish(`{"n":2}`)
	line.Mend()
	centre.expect("s", "gap north", "north 2")
	equal(t, "a query of all sites", story(centre.query(client.WatchRequest{Filter: anyN, From: "-1h", Sites: client.AllSites})), []string{"north 2", "gap north"})
}

func TestAnAbsenceNamesTheSitesThatWereUnheard(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	far, north, centre := serveSite(t, "far"), serveSite(t, "north"), serveSite(t, "centre")
	far.linkTo(north, client.Link{})
	line := north.linkTo(centre, client.Link{})
	centre.subscribeEverywhere("unpaid", "{[order, eq, $O]} -> !{[payment, eq, $O]} within 500ms")
	order := 0
	unheard := func() []string {
		order++
		centre.publish(`{"order":%d}`, order)
		return centre.await("unpaid")[0].Unheard
	}
	testkit.Eventually(t, "an absence with every site heard", func() bool { return unheard() == nil })
	line.Cut()
	var sites []string
	testkit.Eventually(t, "an absence with sites unheard", func() bool {
		sites = unheard()
		return sites != nil
	})
	equal(t, "the unheard sites", sites, []string{"far", "north"})
	line.Mend()
	testkit.Eventually(t, "the sites to be heard again", func() bool { return unheard() == nil })
}

func TestAPatternJoinsSitesAndWaitsForABacklog(t *testing.T) {
	t.Parallel()
	north, south, centre := serveSite(t, "north"), serveSite(t, "south"), serveSite(t, "centre")
	line := north.linkTo(centre, client.Link{})
	south.linkTo(centre, client.Link{})
	centre.subscribeEverywhere("paid", "{[order, eq, $O]} & {[payment, eq, $O]} within 1h")
	centre.subscribeEverywhere("twice", "{[alarm, eq, true][site, eq, $Site]} * 2 within 1m by ts per $Site idle never")
	north.publish(`{"order":1} {"order":2}`)
	// Two links keep no order between them.
	testkit.Eventually(t, "the orders to arrive", func() bool { return must(centre.Link(t.Context(), "north")).Received == 2 })
	south.publish(`{"payment":2}`)
	var sites []string
	for _, p := range centre.await("paid")[0].Publications {
		sites = append(sites, p.Origin.Site+" "+string(p.Data))
	}
	equal(t, "the match", sites, []string{`north {"order":2}`, `south {"payment":2}`})

	// The last alarm of each site only moves its clock past the others.
	alarms := func(s site, ago time.Duration) {
		for n, after := range []time.Duration{0, time.Second, 10 * time.Minute} {
			s.publish(`{"alarm":true,"site":%q,"n":%d,"ts":%q}`, s.name, n, time.Now().Add(after-ago).Format(time.RFC3339))
		}
	}
	line.Cut()
	alarms(north, 5*time.Hour)
	alarms(south, time.Hour)
	centre.expect("twice", "south 0")
	line.Mend()
	centre.expect("twice", "north 0")
}

func TestAWatchDrawsFromOtherSitesWhileItIsOpen(t *testing.T) {
	t.Parallel()
	north, centre := serveSite(t, "north"), serveSite(t, "centre")
	north.linkTo(centre, client.Link{})
	centre.expectWatchToDraw(north)
}

// expectWatchToDraw wants a new watch to get what a neighbour then publishes.
func (s site) expectWatchToDraw(from site) {
	t := s.t
	interest := func() int { return must(from.Link(t.Context(), s.name)).Interest }
	before := interest()
	watch := must(s.Watch(t.Context(), client.WatchRequest{Filter: "[watched, eq, true]"}))
	defer watch.Close()
	testkit.Eventually(t, "the filter to reach "+from.name, func() bool { return interest() > before })
	from.publish(`{"n":1} {"watched":true,"n":2}`)
	n := must(watch.Next())
	for n.Kind == client.CaughtUp {
		n = must(watch.Next())
	}
	equal(t, "the watch", story([]client.Notification{n}), []string{from.name + " 2"})
}

func TestANewPathGivesAGap(t *testing.T) {
	t.Parallel()
	far, middle, near := serveSite(t, "far"), serveSite(t, "middle"), serveSite(t, "near")
	far.linkTo(middle, client.Link{})
	near.linkTo(middle, client.Link{})
	near.subscribeEverywhere("s", anyN)
	far.publish(`{"n":1}`)
	near.expect("s", "far 1")
	must(0, far.DeleteLink(t.Context(), "middle"))
	far.publish(`{"n":2}`)
	far.linkTo(near, client.Link{})
	far.publish(`{"n":3}`)
	near.expect("s", "gap far", "far 3")
	everything := near.query(client.WatchRequest{Filter: anyN, Sites: client.AllSites})
	equal(t, "a query of all sites", matchesOf(everything), []string{"far 1", "far 3", "far 2"})
}
