package acceptance

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// A ruleStory has publications for before a crash, after it, and after a change
// of filter. Their times are their own, so nothing waits for a clock.
type ruleStory struct {
	name, filter, changed string
	acts                  [3]string
	// want holds what the filter finds in the first two acts, and wantChanged
	// what the changed one adds in the third.
	want, wantChanged []string
}

var ruleStories = []ruleStory{{
	name:    "an aggregate",
	filter:  "[user,eq,$U][bytes,eq,$B] having sum($B) > 100 per $U within 1m by ts late 0s",
	changed: "[user,eq,$U][bytes,eq,$B] having sum($B) > 90 per $U within 1m by ts late 0s",
	acts: [3]string{
		`{"ts":1000,"user":"ada","bytes":60} {"ts":1001,"user":"bob","bytes":50}`,
		`{"ts":1002,"user":"ada","bytes":41} {"ts":1003,"user":"ada","bytes":1} {"ts":1004,"user":"bob","bytes":30}`,
		`{"ts":1005,"user":"bob","bytes":11} {"ts":1006,"user":"ada","bytes":1} {"ts":1007,"user":"cy","bytes":1}`,
	},
	want:        []string{`[1 3] {"U":"ada","B":41} {"sum($B)":101}`},
	wantChanged: []string{`[2 5 6] {"U":"bob","B":11} {"sum($B)":91}`},
}, {
	name:    "an absence before",
	filter:  "![type,eq,mfa][user,eq,$U] -> [type,eq,login][user,eq,$U] within 1m by ts late 0s",
	changed: "![type,eq,mfa][user,eq,$U] -> [type,in,(login,sudo)][user,eq,$U] within 1m by ts late 0s",
	acts: [3]string{
		`{"ts":1000,"type":"mfa","user":"ada"} {"ts":1001,"type":"mfa","user":"cy"}`,
		`{"ts":1002,"type":"login","user":"ada"} {"ts":1003,"type":"login","user":"bob"} {"ts":1004,"type":"mfa","user":"di"}`,
		`{"ts":1005,"type":"sudo","user":"cy"} {"ts":1062,"type":"sudo","user":"ada"} {"ts":1063,"type":"mfa","user":"di"}`,
	},
	want:        []string{`[4] {"U":"bob"}`},
	wantChanged: []string{`[7] {"U":"ada"}`},
}, {
	// On one clock, the slow host's publications would all be late.
	name:    "a clock for each host",
	filter:  "[host,eq,$H][up,eq,0] -> [host,eq,$H][up,eq,1] within 10s by ts per $H late 0s idle never",
	changed: "[host,eq,$H][up,eq,0] -> [host,eq,$H][up,>=,1] within 10s by ts per $H late 0s idle never",
	acts: [3]string{
		`{"ts":9000,"host":"fast","up":0} {"ts":1000,"host":"slow","up":0}`,
		`{"ts":1001,"host":"slow","up":1} {"ts":1002,"host":"slow","up":1.5} {"ts":1020,"host":"slow","up":0} {"ts":8000,"host":"fast","up":1}`,
		`{"ts":9001,"host":"fast","up":2} {"ts":9020,"host":"fast","up":0}`,
	},
	want:        []string{`[2 3] {"H":"slow"}`, "1 late at 6"},
	wantChanged: []string{`[1 7] {"H":"fast"}`},
}}

func TestRulesAgreeEverywhereThroughACrashAndAChange(t *testing.T) {
	for _, story := range ruleStories {
		t.Run(story.name, func(t *testing.T) {
			n, hook := serve(t), newRecorder(t)
			n.subscribe(client.Definition{Name: "pulled", Filter: story.filter})
			n.subscribe(client.Definition{Name: "posted", Filter: story.filter, Consumer: client.Consumer{URL: hook.URL}})
			watch := must(n.Watch(t.Context(), client.WatchRequest{Filter: story.filter, From: "earliest"}))
			defer watch.Close()

			n.publish("%s", story.acts[0])
			n.Crash()
			n.publish("%s", story.acts[1])
			var watched []client.Notification
			for len(watched) < len(story.want) {
				if next := must(watch.Next()); next.Kind != client.CaughtUp {
					watched = append(watched, next)
				}
			}
			equal(t, "watched", findings(watched), story.want)
			equal(t, "queried", findings(n.query(client.WatchRequest{Filter: story.filter, From: "earliest", Until: "now"})), story.want)
			equal(t, "counted", n.Run("", "query", story.filter, "--count"), "1\n")

			for _, name := range []string{"pulled", "posted"} {
				n.Run("", "sub", "update", name, "--filter", story.changed)
			}
			n.Crash()
			n.publish("%s", story.acts[2])
			want := slices.Concat(story.want, story.wantChanged)
			equal(t, "pulled", findings(n.drain("pulled")), want)
			testkit.Eventually(t, "the webhook's last request", func() bool { return n.status("posted").Acknowledged >= uint64(len(want)) })
			equal(t, "posted", findings(hook.received()), want)
			n.Crash()
			equal(t, "pulled again", len(n.drain("pulled")), 0)
		})
	}
}

// findings gives a match as its positions, variables and values, and a gap as its late ones.
func findings(notifications []client.Notification) (all []string) {
	for _, n := range notifications {
		var at []uint64
		for _, p := range n.Publications {
			at = append(at, p.Position)
		}
		if n.Kind == client.Gap {
			all = append(all, fmt.Sprintf("%d late at %d", n.Late, n.FirstPosition))
		} else {
			all = append(all, strings.TrimSpace(fmt.Sprintf("%v %s %s", at, n.Variables, n.Values)))
		}
	}
	return all
}

// A recorder is a webhook's endpoint. It drops the repeats that a crash may cause.
type recorder struct {
	*httptest.Server
	mu  sync.Mutex
	all []client.Notification
}

func newRecorder(t *testing.T) *recorder {
	r := new(recorder)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var n client.Notification
		if body, err := io.ReadAll(request.Body); err != nil || json.Unmarshal(body, &n) != nil {
			w.WriteHeader(http.StatusBadRequest) // the broker was killed as it sent this
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if n.Seq > uint64(len(r.all)) {
			r.all = append(r.all, n)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *recorder) received() []client.Notification {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.all)
}
