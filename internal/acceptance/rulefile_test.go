package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func (n node) apply(rules string, flags ...string) string {
	n.t.Helper()
	return n.Run(rules, append([]string{"sub", "apply", "--file", "-", "--set", "rules", "--prune"}, flags...)...)
}

// This is the recipe's edit, made while the log flows.
func TestARuleIsEditedWhileItsLogFlows(t *testing.T) {
	n := serve(t)
	rules := string(must(os.ReadFile(filepath.Join(testkit.Root(t), "docs", "examples", "ssh.yaml"))))
	n.apply(rules)
	equal(t, "a second apply", n.apply(rules), "")

	users := []string{"ada", "root", "admin"} // by position, modulo 3
	var last atomic.Uint64
	var stop atomic.Bool
	var flow sync.WaitGroup
	defer flow.Wait()
	defer stop.Store(true)
	flow.Go(func() {
		for !stop.Load() {
			const line = "Mar  2 14:00:00 gate sshd[1]: Accepted password for %s from 192.0.2.1 port 22 ssh2\n"
			last.Store(n.publish(line+line+line, users[1], users[2], users[0]).Last)
		}
	})
	flowPast := func(position uint64) {
		testkit.Eventually(t, "more lines", func() bool { return last.Load() > position+30 })
	}
	flowPast(0)
	n.apply(strings.NewReplacer("(root)", "(root, admin)", "high", "critical").Replace(rules))
	edge := n.status("ssh-privileged").Position
	flowPast(edge)
	stop.Store(true)
	flow.Wait()
	n.Crash()

	var want, got []string
	for position := uint64(1); position <= last.Load(); position++ {
		if user := users[position%3]; position <= edge && user == "root" {
			want = append(want, fmt.Sprintf("@%d by 1 high", position))
		} else if position > edge && user != "ada" {
			want = append(want, fmt.Sprintf("@%d by 2 critical", position))
		}
	}
	for _, match := range n.drain("ssh-privileged") {
		got = append(got, fmt.Sprintf("@%d by %d %s", match.Position, match.Version, match.Labels.Get("severity")))
	}
	equal(t, "the matches", got, want)
	equal(t, "the other rule's version", n.status("ssh-guessing").Version, 1)
}

func TestASetOutlivesARestartAndResistsAShortFile(t *testing.T) {
	n := serve(t)
	rules := func(count int) string {
		text := "subscriptions:\n"
		for i := range count {
			text += fmt.Sprintf("- {name: r%d, filter: '[a, eq, %[1]d]'}\n", i)
		}
		return text
	}
	equal(t, "created", strings.Count(n.apply(rules(300)), `"created"`), 300)
	n.Stop()
	n.Start()
	equal(t, "deleted", strings.Count(n.apply(rules(200)), `"deleted"`), 100)

	short := process.Command("sub", "apply", "--file", "-", "--set", "rules", "--prune", "--server", n.URL)
	short.Stdin = strings.NewReader(rules(5))
	if said, err := short.CombinedOutput(); err == nil || !strings.Contains(string(said), "195 of the 200") {
		t.Fatalf("%v: %s", err, said)
	}
	equal(t, "deleted by force", strings.Count(n.apply(rules(5), "--force"), `"deleted"`), 195)
}

func TestWebhooksAndDeadLettersHaveLabels(t *testing.T) {
	n, bodies := serve(t), make(chan string, 2)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bodies <- string(must(io.ReadAll(r.Body)))
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer endpoint.Close()
	labels := client.NewLabels(map[string]string{"team": "roads"})
	for _, format := range []string{"json", "cloudevents"} {
		n.subscribe(client.Definition{
			Name: format, Filter: "[a, eq, 1]", Labels: labels, Set: "rules",
			Consumer: client.Consumer{URL: endpoint.URL + "/" + format, Format: format}, Policy: client.Policy{MaxAttempts: 1},
		})
	}
	n.publish(`{"a":1}`)
	testkit.Eventually(t, "dead letters", func() bool { return n.status("json").DeadLetters+n.status("cloudevents").DeadLetters == 2 })
	for range 2 {
		if body := <-bodies; !strings.Contains(body, `"labels":{"team":"roads"},`) {
			t.Errorf("the webhook got %s", body)
		}
	}
	must(n.Update(t.Context(), "json", client.Change{Remove: []string{"labels"}}))
	n.Stop()
	n.Start()
	for letter, err := range n.DeadLetters(t.Context(), "json") {
		equal(t, "the dead letter's labels", must(letter, err).Labels, labels)
	}
}
