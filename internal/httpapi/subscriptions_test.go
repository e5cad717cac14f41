package httpapi_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/subscription"
)

const (
	create = "POST /v1/subscriptions"
	secret = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"
)

func TestASubscriptionsLife(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	s.publish(`{"severity":3}`)
	created := s.do(create, `{"name":"urgent","filter":"[severity, >, 2]","from":"earliest","until":null,
		"policy":{"continuity":{"consumer":"exactly-once"},"max_attempts":5,"expires":"7d"}}`, curl).
		want(201, `"filter":"[severity, >, 2]"`, `"until":null`, `"consumer":{"inbox":"urgent"}`, `"version":1`, `"state":"active"`,
			`"continuity":{"filter":"exactly-once","consumer":"exactly-once","policy":"exactly-once"}`)
	s.do(create, `{"name":"urgent","filter":"[a,=,1]"}`).refused(409, "already_exists")
	s.do("GET "+created.header.Get("Location"), "").want(200, `"name":"urgent"`)

	paused := must(s.Pause(ctx, "urgent"))
	equal(t, "state", paused.State, "paused")
	expires := must(time.Parse(time.RFC3339, paused.Policy.Expires))
	equal(t, "life", expires.Sub(paused.Created).Round(time.Hour), 7*24*time.Hour)
	equal(t, "state", must(s.Resume(ctx, "urgent")).State, "active")

	must(0, s.Delete(ctx, "urgent"))
	s.do("GET /v1/subscriptions/urgent", "").refused(404, "not_found")
	s.do("GET /v1/subscriptions", "").want(200, `{"subscriptions":[],"next":null,"total":0}`)
}

func TestMistakesInRequestsAreNamed(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.do(create, `{"name":"s","filter":"[a,=,1]"}`).want(201)
	const patch, inbox = "PATCH /v1/subscriptions/s", "POST /v1/inboxes/s/"
	for _, c := range [][3]string{
		{create, ``, `"filter"`},
		{create, `[]`, `JSON object`},
		{create, `null`, `JSON object`},
		{create, `{"filter":"[a,=,1]"} {}`, `not JSON`},
		{create, `{"fliter":"[a,=,1]"}`, `did you mean "filter"?`},
		{create, `{"Filter":"[a,=,1]"}`, `did you mean "filter"?`},
		{create, `{"filter":"[a,=,1]","filter":"[a,=,2]"}`, `twice`},
		{create, `{"filter":5}`, `"filter" must be text`},
		{create, `{"filter":"[a,=,1]","name":""}`, `"name"`},
		{create, `{"filter":"[a,=,1]","name":"a b"}`, `name`},
		{create, `{"filter":"[a,=,1]","from":"yesterday"}`, `from: `},
		{create, `{"filter":"[a,=,1]","consumer":"ops"}`, `"consumer" must be a JSON object`},
		{create, `{"filter":"[a,=,1]","consumer":{"inbox":"a","url":"https://example.com"}}`, `not both`},
		{create, `{"filter":"[a,=,1]","consumer":{"batch":2}}`, `no "url"`},
		{create, `{"filter":"[a,=,1]","consumer":{"url":"ftp://example.com"}}`, `http or https`},
		{create, `{"filter":"[a,=,1]","policy":{"max_attempt":1}}`, `"policy.max_attempt" is not known; did you mean "max_attempts"?`},
		{create, `{"filter":"[a,=,1]","policy":{"max_attempts":-1}}`, `"policy.max_attempts"`},
		{create, `{"filter":"[a,=,1]","policy":{"expires":"-1h"}}`, `"policy.expires"`},
		{create, `{"filter":"[a,=,1]","policy":{"continuity":{"created":"exactly-once"}}}`, `use filter, consumer, policy`},
		{create, `{"filter":"[a,=,1]","policy":{"continuity":{"filter":"twice"}}}`, `not a continuity level`},
		{patch, `{"filter":null}`, `"filter"`},
		{patch, `{"consumer":{"inbx":null}}`, `did you mean "inbox"?`},
		{patch, `{"name":"t"}`, `cannot change`},
		{patch, `{"until":"now"}`, `cannot change`},
		{patch, `{"continuity":"never"}`, `not a continuity level`},
		{"POST /v1/subscriptions/s/pause", `{"for":"1h"}`, `takes none`},
		{inbox + "pull", `{"wait":5}`, `"wait" must be a duration`},
		{inbox + "pull", `{"max":1.5}`, `"max" must be a whole number`},
		{inbox + "pull?max=1", ``, `parameter "max"`},
		{inbox + "ack", `{}`, `"receipt"`},
		{inbox + "ack", `{"receipt":"r","failed":[{"subscription":"s","sq":1}]}`, `"failed[0].sq"`},
		{inbox + "release", `{"receipt":"r","failed":[]}`, `"failed" is not known`},
		{"GET /v1/subscriptions?limit=0", ``, `"limit"`},
		{"GET /v1/watch?filter=[a,=,1]&form=now", ``, `did you mean "from"?`},
		{"GET /v1/watch?filter=[a,=,1]&filter=[b,=,1]", ``, `twice`},
		{"GET /v1/watch?filter=%zz", ``, `cannot be read`},
		{"GET /v1/watch", ``, `"filter"`},
		{"POST /v1/explain", `{"filter":"[a,=,1]"}`, `"publication"`},
	} {
		t.Run(c[0]+c[1], func(t *testing.T) {
			r := s.do(c[0], c[1])
			r.t = t
			r.refused(400, "invalid_request", c[2])
		})
	}
	for _, request := range []string{create, patch, "POST /v1/explain"} {
		p := s.do(request, `{"filter":"[a,=,1]\n[severity, >]"}`).refused(400, "invalid_filter")
		equal(t, "place", [2]int{p.Line, p.Column}, [2]int{2, 13})
	}
	equal(t, "version", must(s.Get(t.Context(), "s")).Version, 1)
}

func TestAReplyCanBeSentBackAsAPatch(t *testing.T) {
	t.Parallel()
	s := start(t)
	const url, path = "https://ann:hunter2@example.com/hook", " /v1/subscriptions/s"
	s.do(create, fmt.Sprintf(`{"name":"s","filter":"[a,=,1]","from":"-15m","until":"+1h",
		"consumer":{"url":%q,"secret":%q,"batch":5},"policy":{"expires":"1h"}}`, url, secret)).want(201)
	got := s.do("GET"+path, "").want(200)
	guard := "If-Match: " + got.header.Get("ETag")
	changed := s.do("PATCH"+path, strings.Replace(got.body, "[a,=,1]", "[a,=,2]", 1), guard).want(200, `"version":2`, "[a,=,2]")
	s.do("PATCH"+path, got.body, guard).refused(412, "version_mismatch")

	kept := must(s.broker.Get(access.AsOperator(t.Context()), "s")).Consumer.Webhook
	equal(t, "webhook", [3]any{kept.URL, kept.Secret, kept.Batch}, [3]any{url, secret, 5})
	for _, body := range []string{got.body, changed.body, s.do("GET /v1/subscriptions", "").body} {
		if strings.Contains(body, "whsec_") || strings.Contains(body, "hunter2") || strings.Contains(body, "ann:") {
			t.Errorf("a reply holds a secret: %s", body)
		}
	}
}

func TestAPatchMerges(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	must(s.Create(ctx, client.Definition{Name: "s", Filter: "[a,=,1]", Policy: client.Policy{MaxAttempts: 3, Expires: "1h"}}))
	consumer := func(change client.Change) subscription.Consumer {
		must(s.Update(ctx, "s", change))
		return must(s.broker.Get(access.AsOperator(ctx), "s")).Consumer
	}
	c := consumer(client.Change{Consumer: client.Consumer{URL: "https://example.com/a", Secret: secret}})
	equal(t, "inbox beside a url", c.Inbox, "")
	c = consumer(client.Change{Consumer: client.Consumer{URL: "https://example.com/b"}})
	equal(t, "secret after a move", c.Webhook.Secret, secret)
	c = consumer(client.Change{Remove: []string{"consumer.secret", "policy.expires"}})
	equal(t, "webhook after a removal", c.Webhook.URL+c.Webhook.Secret, "https://example.com/b")
	equal(t, "consumer", consumer(client.Change{Consumer: client.Consumer{Inbox: "ops"}}), subscription.Consumer{Inbox: "ops"})
	equal(t, "consumer", consumer(client.Change{Remove: []string{"consumer"}}), subscription.Consumer{Inbox: "s"})

	now := must(s.Get(ctx, "s"))
	equal(t, "policy", [2]any{now.Policy.MaxAttempts, now.Policy.Expires}, [2]any{3, ""})
	must(s.Update(ctx, "s", client.Change{Filter: "[a,=,2]", IfMatch: now.ETag()}))
}

func TestARefusedMoveNamesWhatIsInDoubt(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	must(s.Create(ctx, client.Definition{Name: "s", Filter: "[a,>,0]"}))
	s.publish(`[{"a":1},{"a":2}]`)
	pulled := must(s.Pull(ctx, "s", client.PullRequest{}))
	move := client.Change{Consumer: client.Consumer{Inbox: "new"}, Continuity: client.ExactlyOnce, Wait: "0s"}
	_, err := s.Update(ctx, "s", move)
	p := problemOf(t, err)
	equal(t, "code", p.Code, "continuity_unavailable")
	equal(t, "in doubt", *p.InDoubt, client.SeqRange{FirstSeq: 1, LastSeq: 2})
	must(0, s.Ack(ctx, "s", pulled.Receipt))
	equal(t, "inbox", must(s.Update(ctx, "s", move)).Consumer.Inbox, "new")
}

func TestBulkCreationIsAllOrNone(t *testing.T) {
	t.Parallel()
	s := start(t)
	const good = `{"name":"a","filter":"[a,=,1]"}` + "\n\n"
	p := s.do(create, good+`{"filtr":""}`, jsonLines).refused(400, "invalid_request", "line 3")
	equal(t, "place", [2]int{p.Line, p.Record}, [2]int{3, 2})
	equal(t, "record", s.do(create, good+`{"filter":"[a,=]"}`, jsonLines).refused(400, "invalid_filter", "line 3").Record, 2)
	equal(t, "line", s.do(create, good+good, jsonLines).refused(409, "already_exists").Line, 3)
	s.do("GET /v1/subscriptions/a", "").refused(404, "not_found")

	definitions := manyDefinitions("s", 2500)
	must(0, s.CreateAll(t.Context(), definitions))
	listed := 0
	for sub, err := range s.Subscriptions(t.Context()) {
		equal(t, "name", must(sub, err).Name, definitions[listed].Name)
		listed++
	}
	equal(t, "listed", listed, len(definitions))
}

func manyDefinitions(prefix string, count int) []client.Definition {
	definitions := make([]client.Definition, count)
	for i := range definitions {
		definitions[i] = client.Definition{
			Name: fmt.Sprintf("%s%06d", prefix, i), Filter: fmt.Sprintf("[id,=,%d][price,>,5]", i), Consumer: client.Consumer{Inbox: "all"},
		}
	}
	return definitions
}
