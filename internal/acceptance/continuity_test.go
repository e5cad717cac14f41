package acceptance

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// load publishes from several clients until the returned function is called.
// Each request that is answered leaves a token in progress.
func (n node) load(body string) (progress <-chan struct{}, stop func()) {
	ctx, cancel := context.WithCancel(n.t.Context())
	answered := make(chan struct{}, 4)
	var publishers sync.WaitGroup
	for range 3 {
		publishers.Go(func() {
			for ctx.Err() == nil {
				if _, err := n.PublishBody(n.t.Context(), client.Body{Data: []byte(body)}); err != nil {
					n.t.Error(err)
				}
				select {
				case answered <- struct{}{}:
				case <-ctx.Done():
				}
			}
		})
	}
	stop = func() {
		cancel()
		publishers.Wait()
	}
	n.t.Cleanup(stop)
	return answered, stop
}

func TestAFilterChangesAtAnExactPosition(t *testing.T) {
	const narrow, wide = "[topic, eq, T1]", "[topic, in, (T1, T2)]"
	n := serve(t)
	n.subscribe(client.Definition{Name: "steady", Filter: narrow})
	n.subscribe(client.Definition{Name: "changing", Filter: narrow})
	progress, stop := n.load(`{"topic":"T1"} {"topic":"T2"} {"topic":"T3"}`)
	var changes []uint64
	for i := range 400 {
		if i == 201 {
			n.Crash()
		}
		<-progress
		changes = append(changes, must(n.Update(t.Context(), "changing", client.Change{Filter: []string{wide, narrow}[i%2]})).Position)
	}
	stop()

	var wantSteady, wantChanging []uint64
	for _, p := range n.query(client.WatchRequest{Filter: wide, From: "earliest", Until: "now"}) {
		earlierChanges, _ := slices.BinarySearch(changes, p.Position)
		if field(p.Publications[0], "topic") == "T1" {
			wantSteady = append(wantSteady, p.Position)
		} else if earlierChanges%2 == 0 {
			continue
		}
		wantChanging = append(wantChanging, p.Position)
	}
	if len(wantChanging) < len(wantSteady)+20 || len(wantChanging) > 2*len(wantSteady)-20 {
		t.Fatalf("the changes did not fall among the publications: %d and %d", len(wantSteady), len(wantChanging))
	}
	equal(t, "the steady subscription", positions(n.drain("steady")), wantSteady)
	got := n.drain("changing")
	equal(t, "the changing subscription", positions(got), wantChanging)
	for i, notification := range got {
		earlierChanges, _ := slices.BinarySearch(changes, notification.Position)
		equal(t, "seq and version", [2]int{int(notification.Seq), int(notification.Version)}, [2]int{i + 1, earlierChanges + 1})
	}
}

func TestMovesBetweenWebhooksDeliverEachOnce(t *testing.T) {
	var (
		mu    sync.Mutex
		seqs  []uint64
		paths = map[string]int{}
	)
	endpoints := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notification client.Notification
		must(0, json.NewDecoder(r.Body).Decode(&notification))
		mu.Lock()
		defer mu.Unlock()
		seqs = append(seqs, notification.Seq)
		paths[r.URL.Path]++
	}))
	defer endpoints.Close()
	received := func(path string) int {
		mu.Lock()
		defer mu.Unlock()
		return paths[path]
	}

	n := serve(t)
	n.subscribe(client.Definition{
		Name: "moving", Filter: "[n, >, 0]", Consumer: client.Consumer{URL: endpoints.URL + "/a"},
		Policy: client.Policy{Continuity: client.Continuity{Consumer: client.ExactlyOnce}},
	})
	progress, stop := n.load(`{"n":1} {"n":2} {"n":3}`)
	for i := range 40 {
		path := []string{"/b", "/a"}[i%2]
		before := received(path)
		must(n.Update(t.Context(), "moving", client.Change{Consumer: client.Consumer{URL: endpoints.URL + path}, Wait: "1m"}))
		testkit.Eventually(t, "a delivery to "+path, func() bool {
			<-progress
			return received(path) > before
		})
	}
	stop()
	total := n.publish(`{"n":4}`).Last
	testkit.Eventually(t, "the backlog to empty", func() bool { return n.status("moving").Acknowledged == total })
	equal(t, "deliveries", received("/a")+received("/b"), int(total))
	for i, seq := range seqs {
		equal(t, "seq", seq, uint64(i+1))
	}
}

func TestNotificationsInDoubtAfterACrash(t *testing.T) {
	n, ctx := serve(t), t.Context()
	levels := []client.Level{client.AtLeastOnce, client.AtMostOnce, client.ExactlyOnce}
	receipts := map[client.Level]string{}
	for _, level := range levels {
		n.subscribe(client.Definition{Name: string(level), Filter: "[n, >, 0]", Policy: client.Policy{Continuity: client.Continuity{Consumer: level}}})
	}
	n.publish(`{"n":1} {"n":2} {"n":3}`)
	for _, level := range levels {
		receipts[level] = must(n.Pull(ctx, string(level), client.PullRequest{Max: 2, Lease: wait(time.Hour)})).Receipt
	}
	n.Crash()
	move := func(level client.Level) error {
		_, err := n.Update(ctx, string(level), client.Change{Consumer: client.Consumer{Inbox: "new"}, Wait: "50ms"})
		return err
	}

	must(0, move(client.AtLeastOnce))
	equal(t, "at least once", outline(n.drain("new")), []string{"match 1", "match 2", "match 3"})
	must(0, move(client.AtMostOnce))
	equal(t, "at most once", outline(n.drain("new")), []string{"gap 1-2", "match 3"})

	refusal, _ := errors.AsType[*client.Problem](move(client.ExactlyOnce))
	equal(t, "the refusal", refusal.Code, "continuity_unavailable")
	equal(t, "in doubt", *refusal.InDoubt, client.SeqRange{FirstSeq: 1, LastSeq: 2})
	equal(t, "after the refusal", n.status("exactly-once").Version, 1)
	must(0, n.Ack(ctx, "exactly-once", receipts[client.ExactlyOnce]))
	must(0, move(client.ExactlyOnce))
	equal(t, "exactly once", outline(n.drain("new")), []string{"match 3"})
}

func TestACompositeChangeKeepsMatchesInProgressOrIsRefused(t *testing.T) {
	const pair = "[class,eq,a][id,eq,$I] -> [class,eq,b][id,eq,$I]"
	n, ctx := serve(t), t.Context()
	n.subscribe(client.Definition{Name: "pair", Filter: pair + " within 1h"})
	n.publish(`{"class":"a","id":1} {"class":"a","id":2}`)
	must(n.Update(ctx, "pair", client.Change{Filter: pair + " within 2h"}))
	n.Crash()
	n.publish(`{"class":"b","id":1}`)
	equal(t, "a match begun before the change", outline(n.drain("pair")), []string{"match 1"})

	for _, filter := range []string{pair + " within 2h by ts", pair + "[_start_time,eq,-1h] within 2h"} {
		_, err := n.Update(ctx, "pair", client.Change{Filter: filter})
		equal(t, filter, codeOf(err), "continuity_unavailable")
	}
	_, err := n.Update(ctx, "pair", client.Change{Filter: pair + " within 30d"})
	equal(t, "a window beyond retention", codeOf(err), "invalid_filter")
	changed := must(n.Update(ctx, "pair", client.Change{Filter: pair + " within 2h by ts", Continuity: client.AtMostOnce}))
	equal(t, "held after a fresh start", changed.Holding, 0)
}
