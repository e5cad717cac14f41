package acceptance

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// A customer has an endpoint that verifies each request with the one secret that it knows.
type customer struct {
	url string

	mu     sync.Mutex
	secret string
	// status, unless it is 0, is the answer to everything, with an echo of the request's key.
	status int
	ids    []string
	taken  []client.Notification
}

func newCustomer(t *testing.T, secret string) *customer {
	c := &customer{secret: secret}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *customer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	var n client.Notification
	switch {
	case c.status != 0:
		http.Error(w, "database down; key "+r.Header.Get("X-Key"), c.status)
	case must(standardwebhooks.NewWebhook(c.secret)).Verify(body, r.Header) != nil || json.Unmarshal(body, &n) != nil:
		http.Error(w, "bad signature", http.StatusUnauthorized)
	default:
		if id := r.Header.Get("Webhook-Id"); !slices.Contains(c.ids, id) {
			c.ids, c.taken = append(c.ids, id), append(c.taken, n)
		}
		_, _ = io.WriteString(w, "thanks")
	}
}

func (c *customer) set(secret string, status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secret, c.status = secret, status
}

func (c *customer) await(t *testing.T, count int) (taken []client.Notification) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(count, " notifications at the endpoint"), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		taken = slices.Clone(c.taken)
		return len(taken) >= count
	})
	return taken
}

const (
	firstSecret  = "whsec_Zmlyc3Qgc2VjcmV0IG9mIHRoZSBjdXN0b21lciwgMzI="
	secondSecret = "whsec_c2Vjb25kIHNlY3JldCBvZiB0aGUgY3VzdG9tZXIgMzI="
)

// This is the recipe in docs/endpoints.md.
func TestACustomersEndpointFromTestToReplay(t *testing.T) {
	t.Parallel()
	n, acme := serve(t), newCustomer(t, firstSecret)
	n.Run("", "sub", "create", "acme", "[customer, eq, acme]", "--webhook", acme.url, "--secret", firstSecret)
	if printed := n.Run("", "sub", "test", "acme", `{"customer": "acme", "order": 0}`); !strings.Contains(printed, `"answer":"thanks"`) {
		t.Fatal(printed)
	}
	equal(t, "what a test stored", []any{len(n.query(client.WatchRequest{Filter: "[customer, eq, acme]", From: "earliest", Until: "now"})), len(must(n.Attempts(t.Context(), "acme")))}, []any{0, 0})

	n.publish(`{"customer": "acme", "order": 1}`)
	acme.await(t, 2)
	n.Run("", "sub", "update", "acme", "--secret", secondSecret)
	n.publish(`[{"customer": "acme", "order": 2}, {"customer": "other"}]`)
	acme.await(t, 3) // with the old secret still
	acme.set(secondSecret, http.StatusInternalServerError)
	n.publish(`{"customer": "acme", "order": 3}`)
	testkit.Eventually(t, "a failure", func() bool {
		return strings.Contains(n.Run("", "sub", "list", "--failing"), "500 Internal Server Error: database down")
	})
	acme.set(secondSecret, 0)
	n.Run("", "sub", "resume", "acme")
	acme.await(t, 4)

	n.Run("", "sub", "replay", "acme", "--from", "@2")
	var got []string
	for _, taken := range acme.await(t, 6) {
		got = append(got, fmt.Sprint(taken.Seq, field(taken.Publications[0], "order"), taken.Test, taken.Replay))
	}
	equal(t, "seq, order, test and replay", got, []string{
		"0 0 true false", "1 1 false false", "2 2 false false", "3 3 false false", "4 2 false true", "5 3 false true",
	})
	testkit.Eventually(t, "the last acknowledgement", func() bool { return n.status("acme").Acknowledged == 5 })
	equal(t, "left over", []any{n.status("acme").Backlog, n.status("acme").Replays}, []any{uint64(0), 0})

	attempts := n.Run("", "sub", "attempts", "acme")
	if !strings.Contains(attempts, `"seq":3,"status":500`) || !strings.Contains(strings.Split(attempts, "\n")[0], `"seq":5,"status":200`) {
		t.Fatal(attempts)
	}
	n.Crash()
	equal(t, "attempts after a crash", n.Run("", "sub", "attempts", "acme"), attempts)
	n.Stop()
	n.Start()
	equal(t, "attempts from a snapshot", n.Run("", "sub", "attempts", "acme"), attempts)
}

// withTokens starts a broker with an admin, and a tenant that may see its own publications.
func withTokens(t *testing.T) (admin, tenant *client.Client) {
	file := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(file, []byte(`{"name": "red", "token": "the token of tenant red", "scopes": ["subscribe"], "filter": "[tenant, eq, red]"}`), 0o600))
	n := serve(t, "--token", "the token of the admin", "--token-file", file)
	return must(client.New(n.URL, client.WithToken("the token of the admin"))), must(client.New(n.URL, client.WithToken("the token of tenant red")))
}

func TestAPrivateAnswerIsForAdminsAlone(t *testing.T) {
	t.Parallel()
	admin, red := withTokens(t)
	ctx, endpoint := t.Context(), newCustomer(t, firstSecret)
	endpoint.set(firstSecret, http.StatusInternalServerError)
	must(red.Create(ctx, client.Definition{
		Name: "s", Filter: "[n, >, 0]", Policy: client.Policy{MaxAttempts: 1},
		Consumer: client.Consumer{URL: endpoint.url, Headers: client.NewHeaders(map[string]string{"X-Key": "opensesame"})},
	}))
	event := json.RawMessage(`{"tenant": "red", "n": 1}`)
	must(admin.Publish(ctx, event))
	testkit.Eventually(t, "a dead letter", func() bool { return must(red.Get(ctx, "s")).DeadLetters == 1 })
	endpoint.set(firstSecret, http.StatusGone)
	must(admin.Publish(ctx, event))
	testkit.Eventually(t, "a pause", func() bool { return must(red.Get(ctx, "s")).PauseReason != "" })

	for c, sees := range map[*client.Client]bool{admin: true, red: false} {
		shown := map[string]any{
			"attempts": must(c.Attempts(ctx, "s")), "test": must(c.SendTest(ctx, "s", event)), "list": must(c.List(ctx, "", 0)),
			"last_error": must(c.Get(ctx, "s")).LastError, "pause_reason": must(c.Pause(ctx, "s")).PauseReason,
		}
		for letter, err := range c.DeadLetters(ctx, "s") {
			shown["dead letter"] = must(letter, err)
		}
		if !sees {
			shown["change"] = must(c.Update(ctx, "s", client.Change{Filter: "[n, >, -1]"}))
		}
		for what, value := range shown {
			text := string(must(json.Marshal(value)))
			if strings.Contains(text, "database down; key ***") != sees || strings.Contains(text, "database") != sees || strings.Contains(text, "opensesame") {
				t.Errorf("%s, for an admin %v: %s", what, sees, text)
			}
		}
	}

	_, err := red.SendTest(ctx, "s", map[string]any{"tenant": "blue"})
	equal(t, "a test outside the token's filter", codeOf(err), "forbidden")
	testkit.Eventually(t, "too many tests", func() bool {
		errs := make([]error, 50)
		var all sync.WaitGroup
		for i := range errs {
			all.Go(func() { _, errs[i] = red.SendTest(ctx, "s", event) })
		}
		all.Wait()
		return slices.ContainsFunc(errs, func(err error) bool { return codeOf(err) == "limit_reached" })
	})
	must(admin.SendTest(ctx, "s", event))

	equal(t, "discarded", []int{must(red.DiscardDeadLetters(ctx, "s")), must(red.Get(ctx, "s")).DeadLetters, must(red.Redrive(ctx, "s"))}, []int{1, 0, 0})
}

func TestATokenReplaysAndFindsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	admin, red := withTokens(t)
	ctx := t.Context()
	must(admin.PublishBody(ctx, client.Body{Data: []byte(`[{"tenant": "blue", "n": 1}, {"tenant": "red", "n": 2}]`)}))
	must(admin.Create(ctx, client.Definition{Name: "other", Filter: "[n, >, 0]"}))
	must(red.Create(ctx, client.Definition{Name: "s", Filter: "[n, >, 0]"}))
	for _, c := range []*client.Client{red, admin} {
		must(c.Replay(ctx, "s", client.ReplayRequest{From: "earliest"}))
	}
	n := node{&process.Broker{Client: red}, t}
	equal(t, "replayed", positions(n.drain("s")), []uint64{2, 2})
	_, err := red.Replay(ctx, "other", client.ReplayRequest{From: "earliest"})
	equal(t, "another's", codeOf(err), "not_found")
	equal(t, "totals", []int{
		must(red.List(ctx, "", 0)).Total, must(red.Find(ctx, client.SubscriptionQuery{Prefix: "o"}, "", 0)).Total,
		must(admin.Find(ctx, client.SubscriptionQuery{Owner: "red"}, "", 0)).Total, must(admin.List(ctx, "", 0)).Total,
	}, []int{1, 0, 1, 2})
}

// publishLarge publishes some times more than a replay may queue, with n counting from 1.
func (n node) publishLarge() (count int) {
	var body strings.Builder
	for count < 300 {
		count++
		fmt.Fprintf(&body, `{"n": %d, "key": %d, "pad": "%s"}`+"\n", count, (count-1)/2, strings.Repeat("x", 16<<10))
	}
	n.publish("%s", body.String())
	return count
}

func TestAReplayWaitsForItsConsumerAndOutlivesRestarts(t *testing.T) {
	t.Parallel()
	n, ctx := serve(t), t.Context()
	count := n.publishLarge()
	filters := map[string]string{"plain": "[n, >, 0]", "pairs": "[key, =, $K] -> [key, =, $K] within 1h"}
	for name, filter := range filters {
		n.subscribe(client.Definition{Name: name, Filter: filter})
		must(n.Replay(ctx, name, client.ReplayRequest{From: "earliest", Until: "+1h"}))
		testkit.Eventually(t, "the first step", func() bool { return n.status(name).Backlog > 0 })
	}
	n.Crash()
	n.Stop()
	n.Start()
	for name, filter := range filters {
		want := positions(n.query(client.WatchRequest{Filter: filter, From: "earliest", Until: "now"}))
		if s := n.status(name); s.Replays != 1 || int(s.Backlog) > len(want)/2 || len(want) < count/2 {
			t.Fatalf("%s has queued %d of %d, with %d replays", name, s.Backlog, len(want), s.Replays)
		}
		got := n.drain(name)
		equal(t, name, positions(got), want)
		for i, match := range got {
			equal(t, "a replayed match", []any{match.Kind, match.Seq, match.Replay, match.RedriveOf}, []any{client.Match, uint64(i + 1), true, uint64(0)})
		}
	}

	var err error
	for err == nil {
		_, err = n.Replay(ctx, "plain", client.ReplayRequest{From: "earliest"})
	}
	equal(t, "too many", codeOf(err), "limit_reached")
	equal(t, "stopped", must(n.StopReplays(ctx, "plain")), 8)
	if queued := len(n.drain("plain")); queued > count/2 {
		t.Errorf("%d came of replays that were stopped", queued)
	}
	n.publish(`{"n": 1}`)
	equal(t, "a live match is a replay", n.await("plain")[0].Replay, false)
}

func TestLossToRetentionShowsInAReplayAndInTheAttempts(t *testing.T) {
	t.Parallel()
	n, ctx := serve(t, "--retain", "1s"), t.Context()
	n.publish(`{"n": 1}`)
	testkit.Eventually(t, "a trim", func() bool {
		return slices.Equal(outline(n.query(client.WatchRequest{Filter: "[n, >, 0]", From: "@1", Until: "now"})), []string{"gap 1-1"})
	})
	n.subscribe(client.Definition{Name: "pulled", Filter: "[n, >, 0]"})
	n.subscribe(client.Definition{Name: "bare", Filter: "[n, >, 0]", Consumer: client.Consumer{URL: newCustomer(t, firstSecret).url, Format: "data"}})
	for _, name := range []string{"pulled", "bare"} {
		must(n.Replay(ctx, name, client.ReplayRequest{From: "@1"}))
	}
	equal(t, "replayed", outline(n.drain("pulled")), []string{"gap 1-1"})
	testkit.Eventually(t, "the gap among the attempts", func() bool {
		attempts := must(n.Attempts(ctx, "bare"))
		return len(attempts) == 1 && attempts[0].Status == 0 && strings.Contains(attempts[0].Error, "gap notice was not sent")
	})
}

func TestLookingAfterAnEndpointOutlivesAnyMember(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	members, ctx := process.Tested().ServeCluster(t, t.TempDir()), t.Context()
	n, endpoint := node{members[0], t}, newCustomer(t, firstSecret)
	d := client.Definition{Filter: "[n, =, 1]", Consumer: client.Consumer{URL: endpoint.url, Secret: firstSecret}}
	var hook client.Subscription
	testkit.Eventually(t, "the latest level", func() bool {
		hook, _ = n.CreateOnce(ctx, d, "key")
		return hook.Name != ""
	})
	count := n.publishLarge()
	n.subscribe(client.Definition{Name: "all", Filter: "[n, >, 0]"})
	must(n.Replay(ctx, "all", client.ReplayRequest{From: "earliest"}))
	testkit.Eventually(t, "a delivery and a step", func() bool { return n.status(hook.Name).Acknowledged == 1 && n.status("all").Backlog > 0 })
	attempts := must(n.Attempts(ctx, hook.Name))

	leader := -1
	testkit.Eventually(t, "a leader", func() bool {
		leader = slices.IndexFunc(members, func(m *process.Broker) bool { return node{m, t}.metric("tidings_cluster_leader") == 1 })
		return leader >= 0
	})
	members[leader].Kill()
	n = node{members[(leader+1)%3], t}
	equal(t, "the subscription", must(n.CreateOnce(ctx, d, "key")).ID, hook.ID)
	equal(t, "the attempts", must(n.Attempts(ctx, hook.Name)), attempts)
	got := positions(n.drain("all"))
	equal(t, "replayed once each, in order", []any{len(slices.Compact(slices.Clone(got))), len(got), slices.IsSorted(got)}, []any{count, count, true})
}
