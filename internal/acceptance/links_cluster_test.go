package acceptance

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// A clusterSite is a site of three members, as a client of all three sees it.
type clusterSite struct {
	site
	members []*process.Broker
}

func serveClusterSite(t *testing.T, name string) clusterSite {
	members := process.Tested().ServeCluster(t, t.TempDir(), "--site", name)
	return clusterSite{site{node{members[0], t}, name}.as(process.URLs(members)), members}
}

func (c clusterSite) roles() (leader site, followers []site) {
	c.t.Helper()
	var name string
	testkit.Eventually(c.t, "a leader", func() bool {
		name = must(c.Cluster(c.t.Context())).Spaces[0].Leader
		return name != ""
	})
	for i, m := range c.members {
		if member := (site{node{m, c.t}, c.name}); i == int(name[0]-'a') {
			leader = member
		} else {
			followers = append(followers, member)
		}
	}
	return leader, followers
}

// A stream is the publications 1, 2, 3 ... that a site is given without pause, with some more attributes.
type stream struct {
	from  site
	count atomic.Int64
	stop  func()
}

func (s site) stream(attributes string) *stream {
	flow, done := &stream{from: s}, make(chan struct{})
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for {
			body := fmt.Appendf(nil, `{%s,"n":%d}`, attributes, flow.count.Load()+1)
			if _, err := s.PublishBody(s.t.Context(), client.Body{Data: body}); err != nil {
				s.t.Error(err)
				return
			}
			flow.count.Add(1)
			select {
			case <-done:
				return
			default:
			}
		}
	})
	flow.stop = sync.OnceFunc(func() {
		close(done)
		publisher.Wait()
	})
	return flow
}

// finish stops the stream, and returns its story as another site should tell it.
func (f *stream) finish() (all []string) {
	f.stop()
	for n := range f.count.Load() {
		all = append(all, fmt.Sprint(f.from.name, " ", n+1))
	}
	return all
}

func TestLinksOfAClusterSurviveAFailover(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	// north dials the cluster, and the cluster dials south.
	centre, north, south := serveClusterSite(t, "centre"), serveSite(t, "north"), serveSite(t, "south")
	must(north.PutLink(t.Context(), client.Link{Name: "centre", URL: centre.URL}))
	north.awaitLink("centre", client.LinkConnected)
	centre.linkTo(south, client.Link{})
	sites := []site{north, centre.site, south}
	eachPair := func(visit func(from int, to site)) {
		for from := range sites {
			for _, to := range slices.Delete(slices.Clone(sites), from, from+1) {
				visit(from, to)
			}
		}
	}
	eachPair(func(from int, to site) {
		to.subscribeEverywhere(sites[from].name, fmt.Sprintf("[from, eq, %s]", sites[from].name))
	})
	var streams []*stream
	for _, s := range sites {
		flow := s.stream(fmt.Sprintf(`"from":%q`, s.name))
		defer flow.stop()
		streams = append(streams, flow)
	}
	awaitTraffic := func() {
		for _, end := range []site{north, south} {
			before := must(end.Link(t.Context(), "centre"))
			testkit.Eventually(t, "publications to cross to and from "+end.name, func() bool {
				l := must(end.Link(t.Context(), "centre"))
				return l.Sent > before.Sent+20 && l.Received > before.Received+20
			})
		}
	}

	for range 2 { // the second time, the member that was killed first is needed for a majority
		awaitTraffic()
		leader, _ := centre.roles()
		leader.Kill()
		awaitTraffic()
		leader.Start()
		testkit.Eventually(t, "the member to be back", func() bool { return leader.Ready(t.Context()) == nil })
	}
	for _, flow := range streams {
		flow.stop()
	}
	eachPair(func(from int, to site) { to.expect(sites[from].name, streams[from].finish()...) })

	// A member that runs no link answers for the links, and its watches draw from other sites.
	_, followers := centre.roles()
	follower := followers[0]
	follower.awaitLink("south", client.LinkConnected)
	south.publish(`{"unwanted":true,"n":1}`)
	equal(t, "a query of all sites", story(follower.query(client.WatchRequest{Filter: "[unwanted, eq, true]", Sites: client.AllSites})), []string{"south 1"})
	equal(t, "a query through the cluster", story(north.query(client.WatchRequest{Filter: "[unwanted, eq, true]", Sites: client.AllSites})), []string{"south 1"})
	follower.expectWatchToDraw(north)
}
