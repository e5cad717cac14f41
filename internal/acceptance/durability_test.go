package acceptance

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestAnAccidentInToronto(t *testing.T) {
	n := serve(t)
	n.Run("", "sub", "create", "urgent", "[class, eq, accident][city, eq, Toronto][severity, >, 2]")
	n.Run("[class, accident]\n[city, Toronto]\n[severity, 3]\n[victim, John Doe]\n", "pub")
	got := n.drain("urgent")
	equal(t, "notifications", outline(got), []string{"match 1"})
	equal(t, "data", string(got[0].Publications[0].Data), `{"class":"accident","city":"Toronto","severity":3,"victim":"John Doe"}`)
}

func TestRealFilesSurviveACrash(t *testing.T) {
	const swarm = "{[properties.net,eq,$N][properties.mag,>=,4]} * 3 within 1h by properties.time late 8d"
	counts := []struct {
		filter string
		want   int
	}{
		{"[Origin State, eq, Texas][Cost Total $, >, 0]", 12},
		{"[Speed IAS in knots, isAbsent][Origin State, isPresent]", 2836},
		{"[properties.mag, >=, 4.5]", 85},
		{"[properties.felt, eq, null]", 1580},
		{"[payload.action, eq, opened]", 8},
		{"[payload.issue.labels.name, eq, bug]", 35},
	}
	earthquakes := testkit.Shared(t, "data/earthquakes.json")
	n := serve(t)
	for i, c := range counts {
		n.subscribe(client.Definition{Name: fmt.Sprint("before-", i), Filter: c.filter})
	}
	n.Run("", "pub", "--file", testkit.Shared(t, "data/birdstrikes.csv"))
	equal(t, "blank speeds", n.Run("", "query", "[Speed IAS in knots, isAbsent]", "--count"), "2836\n")
	n.Run("", "pub", "--file", earthquakes, "--records", "features")
	n.Run("", "pub", "--file", testkit.Shared(t, "data/github-webhooks.jsonl"))
	n.Crash()

	for i, c := range counts {
		n.subscribe(client.Definition{Name: fmt.Sprint("after-", i), Filter: c.filter, From: "earliest"})
		equal(t, "query "+c.filter, n.Run("", "query", c.filter, "--count"), fmt.Sprintln(c.want))
		equal(t, "live "+c.filter, len(n.drain(fmt.Sprint("before-", i))), c.want)
		equal(t, "historic "+c.filter, n.Run("", "pull", fmt.Sprint("after-", i), "--count"), fmt.Sprintln(c.want))
	}
	equal(t, "swarms in history", n.Run("", "query", swarm, "--count"), "13\n")
	equal(t, "swarms in the file", process.Run(t, "", "match", swarm, earthquakes, "--records", "features", "--count"), "13\n")
	n.Crash()
	for i := range counts {
		equal(t, "acknowledged, and back again", len(n.drain(fmt.Sprint("before-", i)))+len(n.drain(fmt.Sprint("after-", i))), 0)
	}
}

func TestKeysAndLeasesSurviveACrashAndAStop(t *testing.T) {
	n, ctx := serve(t), t.Context()
	n.subscribe(client.Definition{Name: "all", Filter: "[n, >, 0]"})
	body := client.Body{Data: []byte(`{"n":1} {"n":2}`), IdempotencyKey: "one"}
	first := must(n.PublishBody(ctx, body))
	leased := must(n.Pull(ctx, "all", client.PullRequest{Max: 1, Lease: wait(time.Hour)}))
	n.publish("%s", strings.Repeat(`{"padding":"`+strings.Repeat("x", 1000)+`"}`, 2000)) // enough for a snapshot on stopping

	for _, restart := range []func(){n.Crash, func() { n.Stop(); n.Start() }} {
		restart()
		equal(t, "a repeat", must(n.PublishBody(ctx, body)), first)
		_, err := n.PublishBody(ctx, client.Body{Data: []byte(`{"n":3}`), IdempotencyKey: "one"})
		equal(t, "other content", codeOf(err), "idempotency_mismatch")
		equal(t, "under lease", len(n.drain("all")), 0)
	}
	must(0, n.Ack(ctx, "all", leased.Receipt))
	equal(t, "after the lease", outline(n.drain("all")), []string{"match 2"})
	equal(t, "the next position", n.publish(`{"n":4}`).First, 2003)
	equal(t, "history", positions(n.query(client.WatchRequest{Filter: "[n, >, 0]", From: "earliest", Until: "now"})), []uint64{1, 2, 2003})
}

func TestAFolderServesOneBroker(t *testing.T) {
	n := serve(t)
	said, err := process.Command("serve", "--data", n.Dir, "--listen", "127.0.0.1:0").CombinedOutput()
	if err == nil || !strings.Contains(string(said), "in use") {
		t.Errorf("a second broker ended with %v: %s", err, said)
	}
}

func TestAnAbsenceFiresOnceOnASilentBroker(t *testing.T) {
	const window = 700 * time.Millisecond
	n := serve(t)
	n.subscribe(client.Definition{Name: "unpaid", Filter: fmt.Sprintf("{[class,eq,order][id,eq,$O]} -> !{[class,eq,payment][order,eq,$O]} within %v", window)})
	for order, between := range []func(){func() {}, n.Crash} {
		n.publish(`{"class":"order","id":%d} {"class":"order","id":"paid"} {"class":"payment","order":"paid"}`, order)
		between()
		got := n.await("unpaid")
		equal(t, "notifications", outline(got), []string{fmt.Sprint("match ", order+1)})
		equal(t, "variables", string(got[0].Variables), fmt.Sprintf(`{"O":%d}`, order))
		equal(t, "the match's time", got[0].Time.Sub(got[0].Publications[0].Time).Truncate(time.Millisecond), window)
	}
	n.Crash()
	equal(t, "fired again", len(n.drain("unpaid")), 0)
	equal(t, "holding", n.status("unpaid").Holding, 0)
	equal(t, "in a later query", n.Run("", "query", n.status("unpaid").Filter, "--count"), "2\n")
}

func TestAnExplosivePatternGetsAGapAndHoldsNobodyUp(t *testing.T) {
	n := serve(t)
	n.subscribe(client.Definition{Name: "explosive", Filter: "[n,>,0] && [n,>,1] && [n,>,2]"})
	n.subscribe(client.Definition{Name: "modest", Filter: "[n,>,0]"})
	for range 20 {
		n.publish("%s", strings.Repeat(`{"n":3}`, 500))
	}
	equal(t, "the others' notifications", len(n.drain("modest")), 10_000)
	for receipt := ""; ; {
		pulled := must(n.Pull(t.Context(), "explosive", client.PullRequest{Max: 10_000, Ack: receipt, Wait: wait(time.Minute)}))
		for _, notification := range pulled.Notifications {
			if notification.Kind == client.Gap {
				return
			}
		}
		if receipt = pulled.Receipt; receipt == "" {
			t.Fatal("no gap came")
		}
	}
}
