package httpapi_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/client"
)

const put, show, patch = "PUT /v1/subscriptions/s", "GET /v1/subscriptions/s", "PATCH /v1/subscriptions/s"

func TestLabelsAreCheckedOrderedAndMerged(t *testing.T) {
	t.Parallel()
	s := start(t)
	many, large := make([]string, 65), make([]string, 5)
	for i := range many {
		many[i], large[i%5] = fmt.Sprintf(`"k%d":""`, i), fmt.Sprintf(`"k%d":"%s"`, i, strings.Repeat("x", 1000))
	}
	for _, bad := range []string{
		`"labels":[]`, `"labels":{"a":1}`, `"labels":{"":"x"}`, `"labels":{"a=b":"x"}`, `"labels":{"a":"x\ny"}`, `"labels":{"a":"x","\u0061":"y"}`,
		`"labels":{` + strings.Join(many, ",") + `}`, `"labels":{` + strings.Join(large, ",") + `}`,
		`"description":1`, `"description":"` + strings.Repeat("x", 9000) + `"`, `"set":"a\nb"`,
	} {
		s.do(create, `{"name":"s","filter":"[a,=,1]",`+bad+`}`).refused(400, "invalid_request")
		s.do(put, `{"filter":"[a,=,1]",`+bad+`}`).refused(400, "invalid_request")
	}
	s.do(create, `{"name":"s","filter":"[a,=,1]","description":"d","labels":{"z":"\"é","a.b":"1"}}`).
		want(201, `"description":"d","labels":{"a.b":"1","z":"\"é"}`)
	changed := must(s.Update(t.Context(), "s", client.Change{Labels: client.NewLabels(map[string]string{"m": ""}), Remove: []string{"labels.a.b"}}))
	equal(t, "merged", changed.Labels.String()+changed.Description, `m=, z="éd`)
	equal(t, "comparable", must(s.Get(t.Context(), "s")).Labels, changed.Labels)
	s.publish(`{"a":1}`)
	cleared := must(s.Update(t.Context(), "s", client.Change{Remove: []string{"labels", "description"}}))
	equal(t, "cleared", cleared.Labels.String()+cleared.Description, "")
	s.publish(`{"a":1}`)
	pulled := must(s.Pull(t.Context(), "s", client.PullRequest{})).Notifications
	equal(t, "the earlier match", pulled[0].Labels, changed.Labels)
	equal(t, "the later has labels", strings.Contains(string(pulled[1].Raw), "labels"), false)
}

func TestPutMakesASubscriptionAgree(t *testing.T) {
	t.Parallel()
	s := start(t)
	const full = `{"filter":"[a,=,1]","from":"-15m","until":"+1h","labels":{"a":"b"},"set":"f",
		"consumer":{"url":"https://u:p@example.com/","secret":"whsec_AAAA","batch":2},"policy":{"expires":"24h","max_attempts":3}}`
	s.do(put, full, "If-Match: *").refused(412, "version_mismatch")
	s.do(put+"?dry-run=true", full).want(200, `"outcome":"created"`)
	s.do(put+"?dryrun=true", full).refused(400, "invalid_request")
	s.do(show, "").refused(404, "not_found")
	s.do(put, full, "If-None-Match: *").want(201, `"outcome":"created"`)
	s.do(put, full, "If-None-Match: *").refused(412, "version_mismatch")
	s.do(put, full, `If-Match: "other.1"`).refused(412, "version_mismatch")
	must(s.Pause(t.Context(), "s"))
	reply := s.do(put, full).want(200, `"outcome":"unchanged"`, `"version":1`)
	s.do(put, reply.body).want(200, `"outcome":"unchanged"`) // though it lacks the secret and the password
	s.do(put, strings.Replace(full, `"whsec_AAAA"`, "null", 1)).want(200, `"changes":["consumer.secret"]`, `"version":2`)
	s.do(put, strings.Replace(full, "24h", "48h", 1)).want(200, `"changes":["consumer.secret","policy.expires"]`)
	s.do(patch, `{"policy":{"expires":"1h"}}`).want(200)
	s.do(put, strings.Replace(full, "24h", "48h", 1)).want(200, `"changes":["policy.expires"]`, `"version":5`)

	s.do(put, `{"filter":"[a,=,1]"}`).refused(400, "invalid_request", `"until" cannot change`)
	s.do(put, `{"filter":"[a,=,1]","from":"earliest","until":"+1h"}`).refused(400, "invalid_request", `"from" cannot change`)
	s.do(put, `{"name":"t","filter":"[a,=,1]"}`).refused(400, "invalid_request", "name")
	s.do(put, `{"until":"+1h"}`).refused(400, "invalid_request", "filter")
	const bare = `{"filter":"[a,=,2]","until":"+1h"}`
	s.do(put+"?dry-run=true", bare).want(200, `"outcome":"changed"`, `"version":5`)
	s.do(put, bare).want(200, `"version":6`, `"state":"paused"`, `"set":"f"`, `"consumer":{"inbox":"s"}`,
		`["labels","filter","consumer.inbox","consumer.url","consumer.secret","consumer.batch","policy.max_attempts","policy.expires"]`)

	const plain = `{"name":"t","filter":"[a,=,1]","policy":{"expires":"24h"}}`
	s.do(create, plain).want(201)
	s.do("PUT /v1/subscriptions/t", plain).want(200, `"outcome":"unchanged"`)
}

func TestRacingPutsMakeOneVersionEach(t *testing.T) {
	t.Parallel()
	s := start(t)
	for round, want := range []client.Outcome{client.Created, client.Changed} {
		var racers sync.WaitGroup
		outcomes := make([]client.Outcome, 8)
		for i := range outcomes {
			racers.Go(func() {
				_, effect, err := s.Put(t.Context(), client.Definition{Name: "s", Filter: fmt.Sprintf("[a,=,%d]", round)}, client.PutOptions{})
				outcomes[i] = must(effect, err).Outcome
			})
		}
		racers.Wait()
		equal(t, string(want), strings.Count(fmt.Sprint(outcomes), "unchanged"), 7)
		equal(t, "the version", must(s.Get(t.Context(), "s")).Version, uint32(round+1))
	}
}
