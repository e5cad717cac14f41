package acceptance

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestHistoryJoinsLiveDeliveryWithNoSeam(t *testing.T) {
	n := serve(t)
	batch := strings.Repeat(`{"n":1,"padding":"`+strings.Repeat("x", 100)+`"}`, 50)
	n.publish("%s", strings.Repeat(batch, 400))
	progress, stop := n.load(batch)
	go func() {
		for t.Context().Err() == nil {
			select {
			case <-progress:
			case <-t.Context().Done():
			}
		}
	}()
	n.subscribe(client.Definition{Name: "all", Filter: "[n, eq, 1]", From: "earliest"})

	next, live := uint64(1), 0
	for notification, err := range must(n.Watch(t.Context(), client.WatchRequest{Filter: "[n, eq, 1]", From: "earliest"})).All() {
		if must(0, err); notification.Kind == client.CaughtUp || live > 0 {
			live++
		}
		if notification.Kind == client.Match {
			equal(t, "the watch's position and seq", [2]uint64{notification.Position, notification.Seq}, [2]uint64{next, next})
			next++
		}
		if live == 1000 {
			n.Crash() // the watch resumes from its cursor
		} else if live == 5000 {
			break
		}
	}
	stop()
	total := n.publish(`{"n":1}`).Last
	got := n.drain("all")
	equal(t, "notifications", len(got), int(total))
	for i, notification := range got {
		equal(t, "position", notification.Position, uint64(i+1))
	}
}

func TestThePastJoinsTheFuture(t *testing.T) {
	n := serve(t)
	n.publish(`{"class":"recall","part":7} {"class":"order","part":7} {"class":"stock","price":1}`)
	n.subscribe(client.Definition{Name: "recalled", Filter: "{[class,eq,recall][part,eq,$P][_start_time,eq,-1d]} && {[class,eq,order][part,eq,$P]}"})
	n.subscribe(client.Definition{Name: "padres", Filter: "[class,eq,historic],[subclass,eq,stock],[_query_id,eq,q1]"})
	n.publish(`{"class":"order","part":7} {"class":"order","part":8} {"class":"stock","price":2}`)
	got := n.drain("recalled")
	equal(t, "joins", outline(got), []string{"match 1"})
	equal(t, "their positions", [2]uint64{got[0].Publications[0].Position, got[0].Publications[1].Position}, [2]uint64{1, 4})
	equal(t, "the historic form", outline(n.drain("padres")), []string{"match 1", "end 2"})
	equal(t, "its state", n.status("padres").State, "ended")
}

func TestRetentionFreesAFullJournal(t *testing.T) {
	n, ctx := serve(t, "--max-bytes", "300000"), t.Context()
	for _, name := range []string{"away", "idle", "prompt"} {
		n.subscribe(client.Definition{Name: name, Filter: fmt.Sprintf("[for, eq, %s]", name)})
	}
	impatient := must(client.New(n.URL, client.WithRetryFor(0)))
	var stored client.Published
	publish := func() error {
		var noise strings.Builder
		for range 1000 {
			noise.WriteString(rand.Text())
		}
		published, err := impatient.Publish(ctx, fmt.Appendf(nil, `{"for":["away","prompt"],"noise":%q}`, &noise))
		if err == nil {
			stored = published
		}
		return err
	}
	var err error
	for i := 0; err == nil && i < 100; i++ {
		err = publish()
	}
	equal(t, "the refusal", codeOf(err), "storage_full")
	lost := stored.Last
	equal(t, "pulled from the full broker", len(n.drain("prompt")), int(lost))

	n.Stop()
	n.Flags = append(n.Flags, "--retain", "2s")
	n.Start()
	everything := client.WatchRequest{Filter: "[for, isPresent]", From: "earliest", Until: "now"}
	testkit.Eventually(t, "the trim", func() bool { return len(n.query(everything)) == 0 })
	everything.From = "@1"
	equal(t, "from before what is retained", outline(n.query(everything)), []string{"gap 1-1"})
	testkit.Eventually(t, "room", func() bool { return n.metric("tidings_journal_bytes") < 100_000 })

	n.Flags = nil
	n.Crash()
	must(0, publish())
	equal(t, "the next position", stored.First, lost+1)
	equal(t, "one that was away", outline(n.drain("away")), []string{fmt.Sprint("gap 1-", lost), fmt.Sprint("match ", lost+1)})
	equal(t, "one that kept up", outline(n.drain("prompt")), []string{fmt.Sprint("match ", lost+1)})
	equal(t, "an idle one", len(n.drain("idle")), 0)
}

func TestAFullJournalRecoversWithNoRestart(t *testing.T) {
	n := serve(t, "--max-bytes", "100000", "--retain", "3s")
	impatient := must(client.New(n.URL, client.WithRetryFor(0)))
	answer := func() string {
		var body []byte
		for range 2000 {
			body = fmt.Appendf(body, `{"noise":%q}`, rand.Text())
		}
		_, err := impatient.PublishBody(t.Context(), client.Body{Data: body})
		return codeOf(err)
	}
	testkit.Eventually(t, "a refusal", func() bool { return answer() == "storage_full" })
	testkit.Eventually(t, "room", func() bool { return answer() == codeOf(nil) })
}

func TestARestoredBackupGoesOn(t *testing.T) {
	n, ctx := serve(t), t.Context()
	created := n.subscribe(client.Definition{Name: "pairs", Filter: "[class,eq,a][id,eq,$I] -> [class,eq,b][id,eq,$I]"})
	n.subscribe(client.Definition{Name: "plain", Filter: "[class,eq,a]"})
	n.publish(`{"class":"a","id":1} {"class":"a","id":2} {"class":"b","id":1}`)
	n.publish("%s", strings.Repeat(`{"padding":"`+strings.Repeat("x", 1000)+`"}`, 2000))
	n.Stop() // leaves a snapshot
	n.Start()
	equal(t, "before the backup", outline(n.drain("pairs")), []string{"match 1"})
	cursor := n.query(client.WatchRequest{Filter: "[class,eq,a]", From: "earliest", Until: "now"})[0].Cursor
	leased := must(n.Pull(ctx, "plain", client.PullRequest{Max: 1}))

	file, dir := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "restored")
	n.Run("", "backup", file)
	process.Run(t, "", "restore", file, "--data", dir)
	process.Run(t, "", "verify", "--data", dir)
	restored := node{process.Serve(t, dir), t}
	equal(t, "the next position", restored.publish(`{"class":"b","id":2}`).First, 2004)
	equal(t, "the id", restored.status("pairs").ID, created.ID)
	equal(t, "a match in progress", outline(restored.drain("pairs")), []string{"match 2"})
	must(0, restored.Ack(ctx, "plain", leased.Receipt))
	equal(t, "after the receipt", outline(restored.drain("plain")), []string{"match 2"})
	equal(t, "after the cursor", positions(restored.query(client.WatchRequest{Filter: "[class,eq,a]", After: cursor})), []uint64{2})
}

func TestSummariesSnapshotsAndRestartsChangeNoAnswer(t *testing.T) {
	random, n := testkit.Rand(t), serve(t)
	filters := []string{
		"[user, eq, u777]", "[step, >=, 30][step, <, 32][size, >, 990]", "[tags, in, (t3, t4000)]", "[rare.flag, isPresent]",
		"[user, eq, $U][rare.flag, eq, true] -> [user, eq, $U][size, <, 30] once",
	}
	for i, filter := range filters {
		n.subscribe(client.Definition{Name: fmt.Sprint("live-", i), Filter: filter})
	}
	for step := range 60 {
		var body []byte
		for range 1000 {
			rare := ""
			if random.IntN(3000) == 0 {
				rare = `,"rare":{"flag":true}`
			}
			body = fmt.Appendf(body, `{"step":%d,"user":"u%d","size":%d,"tags":["t%d"]%s}`, step, random.IntN(1000), random.IntN(1000), random.IntN(9000), rare)
		}
		if n.publish("%s", body); step == 40 {
			n.Stop()
			n.Start()
		}
	}
	summaries := filepath.Join(n.Dir, "summaries")
	testkit.Eventually(t, "summaries", func() bool {
		info, err := os.Stat(filepath.Join(summaries, "0"))
		return err == nil && info.Size() > 50_000
	})
	want := make([][]uint64, len(filters))
	for i := range filters {
		if want[i] = positions(n.drain(fmt.Sprint("live-", i))); len(want[i]) == 0 {
			t.Errorf("%s matches nothing, and so shows nothing", filters[i])
		}
	}
	for _, disturb := range []func(){func() {}, n.Crash, func() { must(0, os.RemoveAll(summaries)) }} {
		disturb()
		for i, filter := range filters {
			equal(t, filter, positions(n.query(client.WatchRequest{Filter: filter, From: "earliest", Until: "now"})), want[i])
		}
	}
}
