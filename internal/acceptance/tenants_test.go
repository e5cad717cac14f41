package acceptance

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

const operatorSecret = "the-operator"

func serveWithToken(t *testing.T, flags ...string) node {
	n := serve(t, append(flags, "--token", operatorSecret)...)
	n.Client = n.as(operatorSecret).Client
	return n
}

// as returns the node for a caller with a token, who does not try again after a refusal.
func (n node) as(secret string) node {
	b := *n.Broker
	b.Client = must(client.New(n.URL, client.WithToken(secret), client.WithRetryFor(0)))
	return node{&b, n.t}
}

// tenant makes a token that publishes and sees what has its name as "tenant".
func (n node) tenant(name string, limits client.Limits) (node, string) {
	secret := must(n.CreateToken(n.t.Context(), client.TokenRequest{
		Name: name, Scopes: []string{"publish", "subscribe"}, Filter: "[tenant, eq, " + name + "]", Limits: limits,
	})).Secret
	return n.as(secret), secret
}

func (n node) send(secret, method, path, body string) (status int, reply string, header http.Header) {
	r := must(http.NewRequestWithContext(n.t.Context(), method, n.URL+path, strings.NewReader(body)))
	r.Header.Set("Authorization", "Bearer "+secret)
	if r.Header.Set("Content-Type", "application/json"); strings.HasPrefix(body, "<") {
		r.Header.Set("Content-Type", "application/soap+xml")
	}
	r.Close = true
	answer, err := http.DefaultClient.Do(r)
	must(0, err)
	defer answer.Body.Close()
	return answer.StatusCode, string(must(io.ReadAll(answer.Body))), answer.Header
}

func (n node) expect(want int, secret, method, path, body string) string {
	n.t.Helper()
	status, reply, _ := n.send(secret, method, path, body)
	equal(n.t, fmt.Sprintf("%s %s %s, answered with %s", method, path, body, reply), status, want)
	return reply
}

func refusal[T any](_ T, err error) string { return codeOf(err) }

func TestATokenFromItsCreationToItsRevocation(t *testing.T) {
	t.Parallel()
	n, ctx := serveWithToken(t), t.Context()
	acme, secret := n.tenant("acme", client.Limits{})
	acme.subscribe(client.Definition{Name: "all", Filter: "[n, >, 0]"})
	acme.subscribe(client.Definition{Name: "chained", Filter: "[n, >, 0]", Consumer: client.Consumer{Publish: true, Template: `{"tenant":"acme"}`}})
	n.subscribe(client.Definition{Name: "bounded", Filter: "[n, >, 0]", Owner: "acme", Bound: "[n, >, 5]"})
	n.subscribe(client.Definition{Name: "other", Filter: "[n, >, 0]"})
	// A crash replays the journal, and a stop leaves a snapshot.
	for _, restart := range []func(){n.Crash, func() { n.Stop(); n.Start() }} {
		restart()
		bounded := acme.status("bounded")
		equal(t, "after a restart", []string{bounded.Owner, bounded.Bound}, []string{"acme", "[n, >, 5]"})
	}
	n.Client = n.as(operatorSecret).Client
	if listed := n.expect(200, operatorSecret, "GET", "/v1/tokens", ""); strings.Contains(listed, secret) || !strings.Contains(listed, `"acme"`) {
		t.Fatalf("the list is %s", listed)
	}
	if strings.Contains(n.expect(200, operatorSecret, "GET", "/v1/backup", ""), secret) {
		t.Fatal("the backup holds the secret")
	}
	n.expect(403, secret, "GET", "/v1/tokens", "")
	n.expect(403, secret, "POST", "/v1/tokens", `{"name":"mine","scopes":["admin"]}`)
	n.expect(409, operatorSecret, "POST", "/v1/tokens", `{"name":"acme","scopes":[]}`)
	for _, wrong := range []string{
		`{"name":"a"}`, `{"name":"a/b","scopes":[]}`, `{"name":"a","scopes":["all"]}`, `{"name":"a","scopes":[],"filter":" "}`,
		`{"name":"a","scopes":[],"filter":"[a, =, $X] & [b, =, $X]"}`, `{"name":"a","scopes":["admin"],"filter":"[a, =, 1]"}`,
		`{"name":"a","scopes":[],"limits":{"watches":-1}}`, `{"name":"a","scopes":[],"expires":"2001-01-01T00:00:00Z"}`,
	} {
		n.expect(400, operatorSecret, "POST", "/v1/tokens", wrong)
	}

	byTicket := "/v1/watch?until=now&filter=%5Bn,>,0%5D&ticket=" + must(acme.NewTicket(ctx, 0)).Ticket
	n.expect(200, "", "GET", byTicket, "")
	watch := must(acme.Watch(ctx, client.WatchRequest{Filter: "[n, >, 0]"}))
	must(0, n.RevokeToken(ctx, "acme"))
	var end error
	for notice, err := range watch.All() {
		equal(t, "publications after the revocation", len(notice.Publications), 0)
		end = err
	}
	equal(t, "the watch's end", codeOf(end), "unauthorized")
	n.expect(401, "", "GET", byTicket, "")
	n.expect(401, secret, "GET", "/v1/subscriptions", "")
	n.expect(404, operatorSecret, "DELETE", "/v1/tokens/acme", "")
	must(n.Update(ctx, "all", client.Change{Consumer: client.Consumer{Inbox: "elsewhere"}}))
	for _, name := range []string{"all", "chained", "bounded"} {
		paused := n.status(name)
		equal(t, name, []string{paused.State, paused.PauseReason}, []string{"paused", "its owner's token was revoked"})
	}
	equal(t, "another's", n.status("other").State, "active")

	for _, name := range []string{"all", "chained", "bounded"} {
		n.expect(409, operatorSecret, "POST", "/v1/tokens", `{"name":"acme","scopes":[]}`)
		must(0, n.Delete(ctx, name))
	}
	n.tenant("acme", client.Limits{})
	n.expect(401, secret, "GET", "/v1/subscriptions", "")
}

func TestATokenExpiresOnAnIdleBrokerThatNeedsNone(t *testing.T) {
	t.Parallel()
	n, ctx := serve(t), t.Context()
	// A loaded machine may take longer than a lifetime to use the token, so lifetimes grow.
	var secret string
	for lifetime := time.Second; ; lifetime *= 2 {
		token, err := n.CreateToken(ctx, client.TokenRequest{Name: lifetime.String(), Scopes: []string{"subscribe"}, Expires: lifetime.String()})
		if secret = token.Secret; err == nil {
			if _, err = n.Create(ctx, client.Definition{Name: "s", Filter: "[n, >, 0]", Owner: token.Name}); err == nil {
				break
			}
		}
		if lifetime > time.Minute {
			t.Fatal(err)
		}
	}
	n.Stop()
	n.Start()
	testkit.Eventually(t, "the pause", func() bool { return n.status("s").PauseReason == "its owner's token expired" })
	n.expect(401, secret, "GET", "/v1/subscriptions", "")
	n.expect(200, "of no meaning here", "GET", "/v1/subscriptions", "")
	_, confined := n.tenant("acme", client.Limits{})
	n.expect(403, confined, "POST", "/v1/publications", `{"tenant":"globex"}`)
	n.publish(`{"tenant":"globex","n":1}`)
	ticket := must(n.as(confined).NewTicket(ctx, 0)).Ticket
	if seen := n.expect(200, "", "GET", "/v1/watch?from=earliest&until=now&filter=%5Bn,>,0%5D&ticket="+ticket, ""); strings.Contains(seen, "globex") {
		t.Fatalf("its ticket saw %s", seen)
	}
}

func TestNoSubscriptionSlipsPastALimitOrARevocation(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(file, []byte(`{"name":"filed","token":"hush","scopes":["subscribe"],"limits":{"subscriptions":1,"holding_bytes":"1MiB"}}
{"name":"abroad","token":"far","scopes":["admin"],"spaces":["eu"]}`), 0o600))
	n, ctx, plain := serveWithToken(t, "--token-file", file), t.Context(), client.Definition{Filter: "[n, >, 0]"}
	n.expect(401, "far", "GET", "/v1/subscriptions", "")
	n.expect(409, operatorSecret, "POST", "/v1/tokens", `{"name":"filed","scopes":[]}`)
	n.subscribe(client.Definition{Filter: plain.Filter, Owner: "filed"})
	equal(t, "a line of the file", refusal(n.as("hush").Create(ctx, plain)), "limit_reached")

	acme, _ := n.tenant("acme", client.Limits{Subscriptions: 5})
	equal(t, "in bulk", codeOf(acme.CreateAll(ctx, []client.Definition{plain, plain, plain, plain, plain, plain})), "limit_reached")
	var (
		wg      sync.WaitGroup
		created atomic.Int32
	)
	for range 20 {
		wg.Go(func() {
			if _, err := acme.Create(ctx, plain); err == nil {
				created.Add(1)
			}
		})
	}
	wg.Wait()
	equal(t, "created at once", created.Load(), 5)
	equal(t, "given one more", refusal(n.Update(ctx, n.subscribe(plain).Name, client.Change{Owner: "acme"})), "limit_reached")

	racer, _ := n.tenant("racer", client.Limits{})
	for range 8 {
		wg.Go(func() {
			for s, err := racer.Create(ctx, plain); err == nil; s, err = racer.Create(ctx, plain) {
				_, _ = racer.Resume(ctx, s.Name) // the revocation may refuse it
				created.Add(1)
			}
		})
	}
	testkit.Eventually(t, "some creations", func() bool { return created.Load() > 20 })
	must(0, n.RevokeToken(ctx, "racer"))
	wg.Wait()
	for s, err := range n.Subscriptions(ctx) {
		equal(t, "whether "+s.Owner+"'s is paused", must(s, err).State == "paused", s.Owner == "racer")
	}
}

func TestATokensRateWatchesAndHolding(t *testing.T) {
	t.Parallel()
	n, ctx := serveWithToken(t), t.Context()
	slow, secret := n.tenant("slow", client.Limits{PublicationsPerSecond: 0.01, Watches: 1})
	n.expect(200, secret, "POST", "/v1/publications", `[{"tenant":"slow"},{"tenant":"slow"}]`)
	must(n.PutSource(ctx, client.Source{Name: "shop", Set: []byte(`{"tenant":"slow"}`)}))
	for _, path := range []string{"/v1/publications", "/v1/sources/shop/events"} {
		status, _, header := n.send(secret, "POST", path, `{"tenant":"slow"}`)
		if wait := must(time.ParseDuration(header.Get("Retry-After") + "s")); status != 429 || wait < 10*time.Second || wait > 200*time.Second {
			t.Fatalf("%s: got %d, and a wait of %s", path, status, wait)
		}
	}
	watch := must(slow.Watch(ctx, client.WatchRequest{Filter: "[n, >, 0]"}))
	const query = "/v1/watch?until=now&filter=%5Bn,>,0%5D"
	n.expect(429, secret, "GET", query, "")
	n.expect(429, "", "GET", query+"&ticket="+must(slow.NewTicket(ctx, 0)).Ticket, "")
	watch.Close()
	testkit.Eventually(t, "room for a watch", func() bool {
		status, _, _ := n.send(secret, "GET", query, "")
		return status == 200
	})

	for name, perSecond := range map[string]float64{"stuck": 0.001, "paced": 20} {
		chainer, _ := n.tenant(name, client.Limits{PublicationsPerSecond: perSecond})
		chainer.subscribe(client.Definition{Name: name, Filter: "[n, >, 0]", Consumer: client.Consumer{Publish: true, Template: client.Template(`{"tenant":"` + name + `","made":1}`)}})
		n.publish("[%s{}]", strings.Repeat(`{"tenant":"`+name+`","n":1},`, 30))
	}
	testkit.Eventually(t, "one chain done and one waiting", func() bool { return n.status("paced").Acknowledged == 30 && !n.status("stuck").NextAttempt.IsZero() })
	equal(t, "results", len(n.everyMatch("[made, =, 1]")), 31)
	equal(t, "attempts", n.status("stuck").Attempts, 0)

	const most, pattern = 64 << 10, "[opened, =, $K] & [closed, =, $K] within 1h"
	holder, _ := n.tenant("holder", client.Limits{HoldingBytes: most})
	holder.subscribe(client.Definition{Name: "a", Filter: pattern})
	holder.subscribe(client.Definition{Name: "b", Filter: pattern})
	n.subscribe(client.Definition{Name: "free", Filter: pattern})
	n.publish("[%s{}]", strings.Repeat(`{"tenant":"holder","opened":1,"pad":"`+strings.Repeat("x", 1000)+`"},`, 200))
	testkit.Eventually(t, "its patterns within the limit", func() bool {
		a, b := n.status("a"), n.status("b")
		return !a.Scanning && !b.Scanning && a.HoldingBytes+b.HoldingBytes <= most && n.status("free").Holding == 200
	})
	equal(t, "the loss", holder.await("a")[0].Kind, client.Gap)
	equal(t, "another pattern", refusal(holder.Create(ctx, client.Definition{Filter: pattern})), "limit_reached")
	holder.subscribe(client.Definition{Filter: "[n, >, 0]"})
	must(0, errors.Join(holder.Delete(ctx, "a"), holder.Delete(ctx, "b")))
	holder.subscribe(client.Definition{Filter: pattern})
}

func TestABoundHoldsWhateverItsOwnerDoes(t *testing.T) {
	t.Parallel()
	n, ctx := serveWithToken(t), t.Context()
	acme, secret := n.tenant("acme", client.Limits{})
	const path, bound = "/v1/subscriptions/s", "[site, eq, north]"
	n.subscribe(client.Definition{Name: "s", Filter: "[n, <, 0]", Owner: "acme", Bound: bound})
	for _, method := range []string{"PATCH", "PUT"} {
		n.expect(200, secret, method, path, n.expect(200, secret, "GET", path, ""))
		for _, field := range []string{`"bound":null`, `"bound":"[n, >, 0]"`, `"owner":null`, `"owner":"globex"`} {
			n.expect(403, secret, method, path, `{"filter":"[n, >, 0]",`+field+`}`)
		}
		n.expect(200, secret, method, path, `{"filter":"[n, >, 0] || [site, eq, south]"}`)
	}
	for body, want := range map[string]int{`"bound":"[n, >, 0]"`: 403, `"owner":"globex"`: 403, `"owner":"acme"`: 201} {
		n.expect(want, secret, "POST", "/v1/subscriptions", `{"filter":"[n, <, 0]",`+body+`}`)
	}
	for _, wrong := range []string{`"bound":""`, `"bound":" "`, `"bound":"[a, =, $X] & [b, =, $X]"`, `"owner":"acne"`} {
		n.expect(400, operatorSecret, "POST", "/v1/subscriptions", `{"filter":"[n, <, 0]",`+wrong+`}`)
	}
	n.publish(`[{"tenant":"acme","site":"south","n":1},{"tenant":"globex","site":"north","n":1},{"tenant":"acme","site":"north","n":1}]`)
	equal(t, "matched", positions(acme.drain("s")), []uint64{3})
	status, reply, _ := n.send(secret, "POST", path+"/replay", `{"from":"earliest"}`)
	equal(t, reply, status/100, 2)
	equal(t, "replayed", positions(acme.await("s")), []uint64{3})

	// What is outside the bound neither fills an absence nor is held.
	n.subscribe(client.Definition{Name: "quiet", Filter: "[opened, =, $K] -> ![closed, =, $K] within 100ms", Bound: bound})
	n.subscribe(client.Definition{Name: "held", Filter: "[opened, =, $K] & [paid, =, $K] within 1h", Bound: bound})
	n.publish(`[{"site":"north","opened":1},{"site":"south","closed":1},{"site":"south","opened":2}]`)
	equal(t, "absences", len(n.await("quiet")), 1)
	equal(t, "held", n.status("held").Holding, 1)
	equal(t, "held under a new bound", must(n.Update(ctx, "held", client.Change{Bound: "[site, eq, west]"})).Bound, "[site, eq, west]")
	testkit.Eventually(t, "the old bound's publications gone", func() bool { return n.status("held").Holding == 0 })

	n.subscribe(client.Definition{Name: "hook", Filter: "[n, >, 0]", Owner: "acme", Bound: bound, Consumer: client.Consumer{URL: n.URL + "/nowhere"}})
	n.expect(403, secret, "POST", "/v1/subscriptions/hook/test", `{"publication":{"tenant":"acme","site":"south"}}`)
	globex, _ := n.tenant("globex", client.Limits{})
	equal(t, "a webhook's new owner", must(n.Update(ctx, "hook", client.Change{Owner: "globex"})).Owner, "globex")
	must(0, globex.Delete(ctx, "hook"))

	n.publish(`{"tenant":"acme","site":"north","n":2}`)
	equal(t, "handing over a backlog", refusal(n.Update(ctx, "s", client.Change{Owner: "globex"})), "continuity_unavailable")
	acme.drain("s")
	n.Run("", "sub", "update", "s", "--owner", "globex", "--remove-bound", "--token", operatorSecret)
	mine := n.publish(`[{"tenant":"acme","n":3},{"tenant":"globex","n":3}]`).Last
	equal(t, "for the new owner", positions(globex.drain("s")), []uint64{mine})
	equal(t, "for the old", refusal(acme.Get(ctx, "s")), "not_found")
}

func TestATokenIsTheSameOnEveryMember(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	var members []node
	for _, member := range process.Tested().ServeCluster(t, t.TempDir()) {
		members = append(members, node{member, t})
	}
	// An election may leave any request unanswered, so each is made until it gets a verdict.
	verdict := func(n node, secret, method, path, body string) (status int, reply string) {
		testkit.Eventually(t, "a verdict", func() bool {
			status, reply, _ = n.send(secret, method, path, body)
			return status != 503 && !strings.Contains(reply, "upgrade_pending")
		})
		return status, reply
	}
	for i := range 9 {
		var token client.Token
		attempt := 0
		testkit.Eventually(t, "a token", func() bool {
			attempt++
			token, _ = members[i%3].CreateToken(t.Context(), client.TokenRequest{Name: fmt.Sprintf("t%d-%d", i, attempt), Scopes: []string{"publish"}})
			return token.Secret != ""
		})
		status, reply := verdict(members[(i+1)%3], token.Secret, "POST", "/v1/publications", `{"n":1}`)
		equal(t, reply, status, 200)
		verdict(members[(i+2)%3], "", "DELETE", "/v1/tokens/"+token.Name, "")
		status, reply = verdict(members[(i+1)%3], token.Secret, "POST", "/v1/publications", `{"n":1}`)
		equal(t, reply, status, 401)
	}
}

func TestATokenCannotMakeTheBrokerCompileForLong(t *testing.T) {
	t.Parallel()
	n := serveWithToken(t)
	secret := must(n.CreateToken(t.Context(), client.TokenRequest{Name: "acme", Scopes: []string{"subscribe", "watch"}})).Secret
	// Each is counted in full, though it is compiled once.
	one := `[k,matches,'(?i)[b-\x{1e900}]']`
	many := strings.Repeat(one, 50)
	soap := func(caller, body string) string {
		_, reply, _ := n.send(caller, "POST", "/wsn", `<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:n="http://docs.oasis-open.org/wsn/b-2"`+
			` xmlns:a="http://www.w3.org/2005/08/addressing"><s:Body>`+body+`</s:Body></s:Envelope>`)
		return reply
	}
	attempts := map[string]func(n node) error{
		"create": func(n node) error { return errorOf(n.Create(t.Context(), client.Definition{Filter: many})) },
		"bulk": func(n node) error {
			return n.CreateAll(t.Context(), slices.Repeat([]client.Definition{{Filter: one}}, 50))
		},
		"change":  func(n node) error { return errorOf(n.Update(t.Context(), "mine", client.Change{Filter: many})) },
		"explain": func(n node) error { return errorOf(n.Explain(t.Context(), many, `{"k":"b"}`)) },
		"query": func(n node) error {
			return errorOf(n.Watch(t.Context(), client.WatchRequest{Filter: many, Until: "now"}))
		},
	}
	acme := n.as(secret)
	acme.subscribe(client.Definition{Name: "mine", Filter: one})
	for name, attempt := range attempts {
		if err := attempt(acme); codeOf(err) != "invalid_filter" || !strings.Contains(err.Error(), "too long to compile") {
			t.Errorf("%s with a stored token: got %v", name, err)
		}
		if err := attempt(n); err != nil {
			t.Errorf("%s by the operator: %v", name, err)
		}
	}
	for caller, want := range map[string]string{secret: "too long to compile", operatorSecret: "SubscribeResponse"} {
		point := regexp.MustCompile(`Address>([^<]+)`).FindStringSubmatch(soap(caller, "<n:CreatePullPoint/>"))[1]
		reply := soap(caller, `<n:Subscribe><n:ConsumerReference><a:Address>`+point+`</a:Address></n:ConsumerReference><n:Filter>`+
			strings.Repeat(`<n:MessageContent Dialect="urn:tidings:filter">`+one+`</n:MessageContent>`, 50)+`</n:Filter></n:Subscribe>`)
		if !strings.Contains(reply, want) {
			t.Errorf("over SOAP, want %q; got %.800s", want, reply)
		}
	}
	// What the operator has stored opens again, and its owner can still change the rest of it.
	n.Crash()
	must(acme.Update(t.Context(), "mine", client.Change{Description: "kept"}))
}

func errorOf[T any](_ T, err error) error { return err }
