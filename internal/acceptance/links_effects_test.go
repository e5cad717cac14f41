package acceptance

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestPropagateWaitsForEverySite(t *testing.T) {
	t.Parallel()
	const long, short = time.Minute, 20 * time.Millisecond
	far, middle, near := serveSite(t, "far"), serveSite(t, "middle"), serveSite(t, "near")
	equal(t, "propagated with no links", near.subscribe(client.Definition{Name: "alone", Filter: "[a, eq, 1]", Propagate: long}).Propagated, true)
	line := far.linkTo(middle, client.Link{})
	near.linkTo(middle, client.Link{})

	// Each way of giving a filter reports whether it holds everywhere.
	ways := map[string]func(name string, wait time.Duration) bool{
		"create": func(name string, wait time.Duration) bool {
			return near.subscribe(client.Definition{Name: name, Filter: "[to, eq, " + name + "]", Propagate: wait}).Propagated
		},
		"put": func(name string, wait time.Duration) bool {
			sub, _, err := near.Put(t.Context(), client.Definition{Name: name, Filter: "[to, eq, " + name + "]", Propagate: wait}, client.PutOptions{})
			return must(sub, err).Propagated
		},
		"update": func(name string, wait time.Duration) bool {
			near.subscribe(client.Definition{Name: name, Filter: "[a, eq, 1]"})
			return must(near.Update(t.Context(), name, client.Change{Filter: "[to, eq, " + name + "]", Propagate: wait})).Propagated
		},
		"bulk": func(name string, wait time.Duration) bool {
			err := near.CreateAll(t.Context(), []client.Definition{{Name: name, Filter: "[to, eq, " + name + "]", Propagate: wait}})
			return !errors.Is(err, client.ErrNotPropagated) && must(true, err)
		},
		"command": func(name string, wait time.Duration) bool {
			return near.succeedsInTime(t, "", "sub", "create", name, "[to, eq, "+name+"]", "--propagate", wait.String())
		},
		"lines": func(name string, wait time.Duration) bool {
			return near.succeedsInTime(t, name+" [to, eq, "+name+"]", "sub", "create", "--file", "-", "--propagate", wait.String())
		},
		"apply": func(name string, wait time.Duration) bool {
			rules := fmt.Sprintf("subscriptions:\n- name: %s\n  filter: '[to, eq, %[1]s]'\n", name)
			return near.succeedsInTime(t, rules, "sub", "apply", "--file", "-", "--set", name, "--propagate", wait.String())
		},
	}
	for name, give := range ways {
		equal(t, name+" with every site in reach", give(name, long), true)
		far.publish(`{"to":%q,"n":1}`, name)
		near.expect(name, "far 1")
	}

	line.Cut()
	far.awaitLink("middle", client.LinkWaiting)
	for name, give := range ways {
		equal(t, name+" during a cut", give(name+"-cut", short), false)
		equal(t, "what is shown of it", near.status(name+"-cut").Propagated, false)
	}
	contains(t, "sub show", near.Run("", "sub", "show", "put-cut"), `"propagated":false`)
	line.Mend()
	equal(t, "propagated after the cut", must(near.AwaitPropagation(t.Context(), "put-cut", long)).Propagated, true)

	for _, wait := range []string{"soon", "-1s", "6m", ""} {
		contains(t, "the refusal", near.node.expect(http.StatusBadRequest, "", http.MethodPut, "/v1/subscriptions/bad?propagate="+wait, `{"filter":"[a,eq,1]"}`), "propagate")
	}
	equal(t, "a subscription with a bad wait", refusal(near.Get(t.Context(), "bad")), "not_found")
}

// succeedsInTime runs a command, which may fail only because --propagate ran out.
func (s site) succeedsInTime(t *testing.T, stdin string, args ...string) bool {
	command := process.Command(append(args, "--server", s.URL)...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		contains(t, "the failure", string(output), "hold at every linked site")
	}
	return err == nil
}

func TestEveryPathShowsAnOrigin(t *testing.T) {
	t.Parallel()
	north, centre := serveSite(t, "north"), serveSite(t, "centre")
	north.publish(`{"before":1} {"before":2}`)
	north.linkTo(centre, client.Link{})
	hooks := startHookServer(t, httptest.NewServer)
	const template = `{"template":"{{publications.0.origin.site}}@{{publications.0.origin.position}}"}`
	soap := (&work{n: centre.node}).soap
	pullPoint := regexp.MustCompile(`(/wsn/[^<]+)<[^<]*Address>`).FindStringSubmatch(soap("/wsn", "<n:CreatePullPoint/>"))[1]
	for _, d := range []client.Definition{
		{Name: "plain"},
		{Name: "queue", Policy: client.Policy{OrderBy: "n"}},
		{Name: "failing", Policy: client.Policy{MaxAttempts: 1}},
		{Name: "pattern", Filter: "[n, eq, 1] -> [n, eq, 2] within 1h"},
		{Name: "aggregate", Filter: "[n, eq, 1] having count() > 0 within 1h"},
		{Name: "json", Consumer: client.Consumer{URL: hooks.URL}},
		{Name: "cloudevents", Consumer: client.Consumer{URL: hooks.URL, Format: "cloudevents"}},
		{Name: "template", Consumer: client.Consumer{URL: hooks.URL, Template: template}},
		{Name: "soap", Consumer: client.Consumer{Inbox: pullPoint[strings.LastIndex(pullPoint, "/")+1:]}},
	} {
		if d.Propagate = time.Minute; d.Filter == "" {
			d.Filter = "[n, eq, 1]"
		}
		centre.subscribe(d)
	}
	watch := must(centre.Watch(t.Context(), client.WatchRequest{Filter: "[n, eq, 1]"}))
	defer watch.Close()
	north.publish(`{"n":1}`)
	stored := north.query(client.WatchRequest{Filter: "[n, eq, 1]", From: "earliest", Until: "now"})[0].Publications[0]
	equal(t, "the origin at home", stored.Origin, nil)
	shows := func(path string, n client.Notification) {
		t.Helper()
		equal(t, "the origin in "+path, n.Publications[0].Origin, &client.Origin{Site: "north", Position: 3, Time: stored.Time})
		equal(t, "the data in "+path, string(n.Publications[0].Data), `{"n":1}`)
	}

	live := must(watch.Next())
	for live.Kind != client.Match {
		live = must(watch.Next())
	}
	shows("a watch", live)
	hooks.await(`{"template":"north@3"}`)
	for _, name := range []string{"json", "cloudevents"} {
		contains(t, name, hooks.await(`"subscription":"`+name+`"`).Body, `"origin":{"site":"north","position":3,`)
	}
	pulled := must(centre.Pull(t.Context(), "failing", client.PullRequest{}))
	must(0, centre.Release(t.Context(), "failing", pulled.Receipt))
	testkit.Eventually(t, "a dead letter", func() bool { return len(centre.deadLetters("failing")) == 1 })

	centre.Stop()
	centre.Start()
	north.publish(`{"n":2}`)
	for _, inbox := range []string{"plain", "queue", "pattern", "aggregate"} {
		shows(inbox, centre.await(inbox)[0])
	}
	shows("a dead letter", centre.deadLetters("failing")[0])
	must(centre.Redrive(t.Context(), "failing"))
	shows("a redrive", centre.await("failing")[0])
	must(centre.Replay(t.Context(), "plain", client.ReplayRequest{From: "earliest"}))
	shows("a replay", centre.await("plain")[0])
	shows("a query", centre.query(client.WatchRequest{Filter: anyN, From: "earliest", Until: "now"})[0])
	shows("the latest", centre.query(client.WatchRequest{Filter: anyN, Latest: "n", Until: "now"})[0])
	contains(t, "the command's query", centre.Run("", "query", "[n, eq, 1]"), "north")
	contains(t, "GetMessages", soap(pullPoint, "<n:GetMessages/>"),
		`tw:originSite="north" tw:originPosition="3" tw:originTime="`+stored.Time.Format(time.RFC3339Nano)+`"`)
}

func TestASiteKeepsItsName(t *testing.T) {
	t.Parallel()
	north, centre := serveSite(t, "north"), serveSite(t, "centre")
	north.Flags = nil
	north.Crash()
	north.linkTo(centre, client.Link{})
	north.Flags = []string{"--site", "other"}
	north.Crash()
	contains(t, "the log", north.Log(), "keeps its name while it has links")
	centre.subscribeEverywhere("s", anyN)
	north.publish(`{"n":1}`)
	centre.expect("s", "north 1")

	for _, name := range []string{"", "a/b", "a b", "a\x1b", strings.Repeat("a", 101)} {
		output, _ := process.Command("serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--site", name).CombinedOutput()
		contains(t, "the refusal", string(output), "a site's name is")
	}
}
