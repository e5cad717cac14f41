package acceptance

import (
	"flag"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit/process"
)

var writeFolder = flag.String("write-folder", "", "store this release's data as testdata/folders/`NAME`.zip")

const soapSubscribe = `<Envelope xmlns="http://www.w3.org/2003/05/soap-envelope"><Body><Subscribe xmlns="http://docs.oasis-open.org/wsn/b-2">
<ConsumerReference><Address xmlns="http://www.w3.org/2005/08/addressing">http://127.0.0.1:9/never-called</Address></ConsumerReference>
<Filter><MessageContent Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116">false()</MessageContent></Filter>
<InitialTerminationTime>2200-01-01T00:00:00Z</InitialTerminationTime></Subscribe></Body></Envelope>`

// leaveWorkUnfinished gives a broker one of each thing that it stores.
func (n node) leaveWorkUnfinished(prefix string) {
	ctx := n.t.Context()
	for name, filter := range map[string]string{"plain": "[class,eq,a]", "pairs": "[class,eq,a][id,eq,$I] -> [class,eq,b][id,eq,$I] once"} {
		n.subscribe(client.Definition{Name: prefix + name, Filter: "[for,eq," + prefix + "]" + filter, Policy: client.Policy{MaxAttempts: 1}})
	}
	n.subscribe(client.Definition{Name: prefix + "hook", Filter: "[never,eq,1]", Consumer: client.Consumer{URL: "http://127.0.0.1:9/never-called", Secret: "whsec_Zml4dHVyZQ==", Batch: 5}})
	must(n.Pause(ctx, prefix+"hook"))
	n.publish(`{"for":%q,"class":"a","id":1} {"for":%[1]q,"class":"a","id":2} {"for":%[1]q,"class":"a","id":3} {"for":%[1]q,"class":"b","id":1}`, prefix)
	pulled := must(n.Pull(ctx, prefix+"plain", client.PullRequest{Max: 2}))
	must(0, n.Ack(ctx, prefix+"plain", pulled.Receipt, client.Failure{Subscription: prefix + "plain", Seq: 2, Error: "poison"}))
	must(n.Update(ctx, prefix+"plain", client.Change{Filter: "[for,eq," + prefix + "][class,eq,b]"}))
}

func (n node) finishWork(prefix string) {
	t, ctx := n.t, n.t.Context()
	n.publish(`{"for":%q,"class":"b","id":1} {"for":%[1]q,"class":"b","id":3}`, prefix)
	equal(t, "matches in progress", outline(n.drain(prefix+"pairs")), []string{"match 1", "match 2"})
	equal(t, "the backlog and the new filter", outline(n.drain(prefix+"plain")), []string{"match 3", "match 4", "match 5"})
	equal(t, "dead letters", must(n.Redrive(ctx, prefix+"plain")), 1)
	equal(t, "the dead letter", field(n.drain(prefix + "plain")[0].Publications[0], "id"), any(2.0))
	hook := n.status(prefix + "hook")
	equal(t, "the webhook", []any{hook.State, hook.Consumer.Batch}, []any{"paused", 5})
}

// Every archive in testdata/folders is what some release stored.
func TestDataOfEveryReleaseOpens(t *testing.T) {
	if *writeFolder != "" {
		writeFormat(t, filepath.Join("testdata", "folders", *writeFolder+".zip"))
	}
	archives := must(filepath.Glob("testdata/folders/*.zip"))
	if len(archives) == 0 {
		t.Fatal("there are none")
	}
	for _, path := range archives {
		dir := unzip(t, path)
		process.Run(t, "", "restore", filepath.Join(dir, "backup"), "--data", filepath.Join(dir, "restored"))
		for _, folder := range []string{"data", "restored"} {
			t.Run(filepath.Base(path)+"/"+folder, func(t *testing.T) {
				process.Run(t, "", "verify", "--data", filepath.Join(dir, folder))
				n := node{process.Serve(t, filepath.Join(dir, folder), "--retain", "0"), t}
				cursor := string(must(os.ReadFile(filepath.Join(dir, "cursor"))))
				equal(t, "after the cursor", positions(n.query(client.WatchRequest{Filter: "[id,eq,1]", After: cursor})), []uint64{4, 7, 10})
				equal(t, "subscriptions", len(must(n.List(t.Context(), "", 0)).Subscriptions), 7)
				n.finishWork("snapshot-")
				n.finishWork("tail-")
			})
		}
	}
}

func writeFormat(t *testing.T, path string) {
	dir := t.TempDir()
	n := node{process.Serve(t, filepath.Join(dir, "data")), t}
	n.leaveWorkUnfinished("snapshot-")
	reply := must(http.Post(n.URL+"/wsn", "application/soap+xml", strings.NewReader(soapSubscribe))) //nolint:bodyclose // it is closed on the next line
	defer reply.Body.Close()
	equal(t, string(must(io.ReadAll(reply.Body))), reply.StatusCode, http.StatusOK)
	for s, err := range n.Subscriptions(t.Context()) {
		if must(0, err); s.Guard != "" {
			must(n.Pause(t.Context(), s.Name)) // so that its address is never called
		}
	}
	n.publish("%s", strings.Repeat(`{"padding":"`+strings.Repeat("x", 600_000)+`"}`, 2))
	n.Stop() // leaves a snapshot
	n.Start()
	n.leaveWorkUnfinished("tail-")
	cursor := n.query(client.WatchRequest{Filter: "[id,eq,1]", From: "earliest", Until: "now"})[0].Cursor
	must(0, os.WriteFile(filepath.Join(dir, "cursor"), []byte(cursor), 0o600))
	n.Run("", "backup", filepath.Join(dir, "backup"))
	n.Kill()
	zipFolder(dir, path)
}
