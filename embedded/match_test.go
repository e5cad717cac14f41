package embedded_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/embedded/tidingstest"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/match"
)

// The windows on log time are about as long as a request takes, so some close and some do not.
var comparedPatterns = []string{
	"[kind, eq, a] || [n, >, 7]",
	"[kind, eq, a][key, eq, $K]",
	"[kind, eq, a][key, eq, $K] -> [kind, eq, b][key, eq, $K] within 3ms",
	"[kind, eq, a][key, eq, $K] && [kind, eq, c][key, eq, $K] once",
	"[key, eq, $K][n, eq, $N] -> [key, eq, $K][n, >=, $N * 1.5] within 2ms quiet 4ms per $K",
	"{[kind, eq, b][key, eq, $K]} * 2 within 10ms",
	"[kind, eq, a][key, eq, $K] -> ![kind, eq, b][key, eq, $K] within 1ms",
	"![kind, eq, b][key, eq, $K] -> [kind, eq, a][key, eq, $K] within 1ms",
	"[key, eq, $K][n, eq, $N] having sum($N) > 12 and count() >= 2 per $K within 4ms",
	"[key, eq, $K] having count() < 1 per $K within 1ms",
	"[kind, eq, a][key, eq, $K] -> [kind, eq, b][key, eq, $K] within 20s by ts",
	"[kind, eq, a][key, eq, $K] -> ![kind, eq, b][key, eq, $K] within 10s by ts late 2s idle 1ms",
	"[kind, eq, a][key, eq, $K] -> ![kind, eq, c][key, eq, $K] within 10s by ts per $K",
	"[key, eq, $K][kind, eq, $C] having distinct($C) >= 3 per $K within 15s by ts",
}

// randomRequest has times of its own that start at a second, and are out of order or missing.
func randomRequest(random *rand.Rand, second int) (publications []json.RawMessage) {
	for range 1 + random.IntN(8) {
		ts := time.Date(2020, 1, 1, 0, 0, second+random.IntN(10), 0, time.UTC).Format(time.RFC3339)
		if random.IntN(30) == 0 {
			ts = "unknown"
		}
		publications = append(publications,
			fmt.Appendf(nil, `{"kind": "%c", "key": %d, "n": %d, "ts": %q}`, 'a'+random.IntN(3), random.IntN(3), random.IntN(10), ts))
	}
	return publications
}

func describe(r match.Result) string {
	text := fmt.Sprintln(r.Time, r.MatchTime, string(r.Variables), string(r.Values), r.Gap)
	for _, p := range r.Publications {
		text += fmt.Sprintln(" ", p.Position, p.Time, string(p.Data))
	}
	return text
}

func asResult(n client.Notification) match.Result {
	r := match.Result{Time: n.Time, MatchTime: n.MatchTime, Variables: n.Variables, Values: n.Values, Gap: n.Reason}
	if n.Kind == client.Match && r.MatchTime.IsZero() {
		r.MatchTime = n.Time
	}
	for _, p := range n.Publications {
		r.Publications = append(r.Publications, match.Publication{Position: p.Position, Time: p.Time, Data: p.Data})
	}
	return r
}

func TestAMatcherAgreesWithTheBroker(t *testing.T) {
	t.Parallel()
	c, random := tidingstest.Start(t).Client(), testkit.Rand(t)
	var last uint64
	for i := range 60 {
		published, err := c.Publish(t.Context(), randomRequest(random, 3*i)...)
		check(t, err)
		last = published.Last
	}
	query := func(filter string) (results []match.Result) {
		watch, err := c.Watch(t.Context(), client.WatchRequest{Filter: filter, From: "earliest", Until: fmt.Sprint("@", last)})
		check(t, err)
		for n, err := range watch.All() {
			if check(t, err); n.Kind == client.Match || n.Kind == client.Gap {
				results = append(results, asResult(n))
			}
		}
		return results
	}

	var matcher match.Matcher
	for id, text := range comparedPatterns {
		pattern, err := match.ParsePattern(text)
		check(t, err)
		matcher.Add(uint64(id), pattern)
	}
	var results []match.Result
	for _, logged := range query("[kind, isPresent]") {
		var err error
		results = matcher.Advance(results, logged.Time.Add(-time.Duration(random.IntN(2e6))))
		results, err = matcher.Offer(results, logged.Time, logged.Publications[0].Data)
		check(t, err)
	}
	got := map[uint64][]string{}
	for _, r := range matcher.Finish(results) {
		got[r.ID] = append(got[r.ID], describe(r))
	}

	for id, text := range comparedPatterns {
		var want []string
		for _, r := range query(text) {
			want = append(want, describe(r))
		}
		if t.Logf("%d results of %s", len(want), text); len(want) == 0 || !slices.Equal(got[uint64(id)], want) {
			t.Errorf("the matcher has\n%sand the broker\n%s", strings.Join(got[uint64(id)], ""), strings.Join(want, ""))
		}
	}
}
