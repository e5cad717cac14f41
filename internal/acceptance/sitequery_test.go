package acceptance

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
)

func TestAQueryOfAllSites(t *testing.T) {
	t.Parallel()
	// home - middle - far, and middle - sink, which sends nothing.
	home, middle, far, sink := serveGuardedSite(t, "home"), serveSite(t, "middle"), serveSite(t, "far"), serveSite(t, "sink")
	far.publish(`{"class":"old","n":1}`)
	middle.linkTo(home, client.Link{Token: home.token("middle", "", "link"), Send: "[class, neq, secret]"})
	farLine := far.linkTo(middle, client.Link{Send: "[class, neq, internal]"})
	sink.linkTo(middle, client.Link{Direction: client.LinkIn})
	home.subscribeEverywhere("s", "[class, eq, wanted]")
	far.subscribeEverywhere("s", "[class, eq, wanted]")
	home.publish(`{"class":"wanted","n":2}`)
	far.publish(`{"class":"internal","n":3} {"class":"secret","n":4} {"class":"other","n":5} {"class":"wanted","n":6} {"class":"other","n":7}`)
	home.expect("s", "2", "far 6")
	middle.publish(`{"class":"secret","n":8} {"class":"other","n":9}`)
	sink.publish(`{"class":"other","n":10}`)

	everything := client.WatchRequest{Filter: anyN, Sites: client.AllSites}
	want := []string{"2", "far 6", "far 1", "far 5", "far 7", "middle 9", "gap sink"}
	all := home.query(everything)
	equal(t, "the query", story(all), want)
	fetched := all[2].Publications[0]
	equal(t, "a publication that is not in this journal", fmt.Sprint(fetched.Position, fetched.Origin.Position, string(fetched.Data)), `0 1{"class":"old","n":1}`)
	for i, n := range all {
		resumed := everything
		resumed.After = n.Cursor
		equal(t, "seq", n.Seq, uint64(i+1))
		equal(t, "the rest after "+want[i], strings.Join(story(home.query(resumed)), ","), strings.Join(want[i+1:], ","))
	}
	equal(t, "a query of this site", story(home.query(client.WatchRequest{Filter: anyN, From: "earliest", Until: "now"})), want[:2])
	ranged := everything
	ranged.From = all[3].Time.Format("2006-01-02T15:04:05.999999999Z07:00")
	equal(t, "a range", story(home.query(ranged)), []string{"far 6", "far 5", "far 7", "middle 9", "gap sink"})
	reader := home.as(home.URL, client.WithToken(home.token("reader", "[n, <, 6]", "watch")))
	equal(t, "under the caller's filter", story(reader.query(everything)), []string{"2", "far 1", "far 5", "gap sink"})
	equal(t, "the command", middle.Run("", "query", "[class, eq, other]", "--sites", "all", "--count"), "3\n")

	farLine.Cut()
	far.awaitLink("middle", client.LinkWaiting)
	equal(t, "during a cut", story(home.query(everything)), []string{"2", "far 6", "gap far", "middle 9", "gap sink"})
	must(sink.PutLink(t.Context(), client.Link{Name: "unanswered", URL: farLine.URL()}))
	equal(t, "with a link that was never answered", story(sink.query(client.WatchRequest{Filter: "[n, eq, 9]", Sites: client.AllSites})), []string{"gap far", "middle 9", "gap"})

	for code, requests := range map[string][]client.WatchRequest{
		"invalid_filter":  {{Filter: "[n, eq, $N]"}, {Filter: "{[a, eq, 1]} -> {[a, eq, 2]} within 1s"}, {Filter: "[n,"}},
		"invalid_request": {{From: "@1"}, {Until: "@9"}, {Until: "+1h"}, {Latest: "n"}, {After: "x"}, {Sites: "some"}, {Filter: "[n, >, 0][_end_time, eq, 2200-01-01T00:00:00Z]"}},
	} {
		for _, r := range requests {
			r.Filter, r.Sites = cmp.Or(r.Filter, anyN), cmp.Or(r.Sites, client.AllSites)
			_, err := home.Watch(t.Context(), r)
			equal(t, fmt.Sprintf("%+v", r), codeOf(err), code)
		}
	}
}

func TestAQueryReachesASiteAsSoonAsItIsLinked(t *testing.T) {
	t.Parallel()
	home := serveSite(t, "home")
	everything := client.WatchRequest{Filter: anyN, Sites: client.AllSites}
	last, want := home, []string(nil)
	for n := range 6 { // a chain, along which the news of each link has ever further to go
		name := fmt.Sprint("s", n)
		must(home.CreateSpace(t.Context(), name, client.SpaceSettings{}))
		next := home.as(home.URL + "/spaces/" + name)
		next.publish(`{"n":%d}`, n)
		made := must(last.PutLink(t.Context(), client.Link{Name: name, URL: next.URL}))
		if equal(t, "the error of a sound link", made.LastError, ""); made.State != client.LinkConnected {
			last.awaitLink(name, client.LinkConnected)
		}
		last, want = next, append(want, fmt.Sprintf("home/%s %d", name, n))
		equal(t, "the query", story(home.query(everything)), want)
	}
}

func TestAQueryObeysTheDirectionAtEitherEnd(t *testing.T) {
	t.Parallel()
	north, centre := serveSite(t, "north"), serveSite(t, "centre")
	north.publish(`{"n":1}`)
	centre.publish(`{"n":2}`)
	everything := client.WatchRequest{Filter: anyN, Sites: client.AllSites}
	north.linkTo(centre, client.Link{Direction: client.LinkOut})
	equal(t, "north's query, out", story(north.query(everything)), []string{"1", "gap centre"})
	equal(t, "centre's query, out", story(centre.query(everything)), []string{"2", "north 1"})
	must(0, north.DeleteLink(t.Context(), "centre"))
	equal(t, "north's query, with no link", story(north.query(everything)), []string{"1"})
	north.linkTo(centre, client.Link{Direction: client.LinkIn})
	equal(t, "north's query, in", matchesOf(north.query(everything)), []string{"1", "centre 2"})
	equal(t, "centre's query, in", story(centre.query(everything)), []string{"2", "gap north"})
}

func TestAQueryThatIsNotReadHoldsUpNoLink(t *testing.T) {
	t.Parallel()
	const large = 48 // more than the sockets and windows on the way can hold
	home, far := serveSite(t, "home"), serveSite(t, "far")
	for n := range large {
		far.publish(`{"n":%d,"text":%q}`, n, strings.Repeat("x", 500_000))
	}
	line := far.linkTo(home, client.Link{})
	home.subscribeEverywhere("s", "[live, eq, true]")
	stalled := must(http.Get(home.URL + "/v1/watch?sites=all&filter=" + url.QueryEscape("[text, isPresent]"))) //nolint:bodyclose // it is closed on the next line
	defer stalled.Body.Close()
	start := make([]byte, 1<<20)
	must(io.ReadFull(stalled.Body, start))

	far.publish(`{"live":true,"n":100}`)
	home.expect("s", "far 100")
	equal(t, "another query", story(home.query(client.WatchRequest{Filter: "[n, eq, 7]", Sites: client.AllSites})), []string{"far 7"})

	// A cut in the middle of a site's answer shows, and does not pass for its end.
	line.Cut()
	var kinds []client.Kind
	for text := range bytes.Lines(append(start, must(io.ReadAll(stalled.Body))...)) {
		var n client.Notification
		must(0, json.Unmarshal(text, &n))
		kinds = append(kinds, n.Kind)
	}
	if len(kinds) != large+1 || slices.Contains(kinds, client.Gap) { // unless all had got through
		equal(t, "the kinds", slices.Compact(kinds), []client.Kind{client.Match, client.Gap, client.End})
	}
}
