package httpapi_test

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/problem"
)

const (
	putSource = "PUT /v1/sources/s"
	deliver   = "POST /v1/sources/s/events"
	fromS     = "[source, eq, s]"
	asJSON    = "Content-Type: application/json"
	asForm    = "Content-Type: application/x-www-form-urlencoded"
)

func hmacOf(secret, text string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func byGitHub(secret, body string) string {
	return fmt.Sprintf("X-Hub-Signature-256: sha256=%x", hmacOf(secret, body))
}

func TestSourcesAreManagedAndKeepTheirSecrets(t *testing.T) {
	t.Parallel()
	s := start(t)
	const shown = `{"name":"s","verify":{"scheme":"github"},"headers":["X-Event"],"set":{"tenant":"t1"}}`
	s.do("GET /v1/sources", "").want(200, `{"sources":[],"next":null}`)
	s.do(putSource, `{"verify":{"scheme":"github","secret":"hush"},"headers":["X-Event"],"set":{"tenant": "t1"}}`).want(201, shown)
	s.do(putSource, strings.Replace(shown, "t1", "t2", 1)).want(200, "t2")
	s.do(deliver, "{}", byGitHub("hush", "{}")).want(202)
	s.do(putSource, shown).want(200, shown)
	s.do("PUT /v1/sources/t", "").want(201)
	s.do("GET /v1/sources?limit=1", "").want(200, `{"sources":[`+shown+`],"next":"s"}`)
	s.do("GET /v1/sources?after=s", "").want(200, `{"sources":[{"name":"t"}],"next":null}`)
	equal(t, "scheme", *must(s.Source(t.Context(), "s")).Verify, client.Verify{Scheme: "github"})
	_, err := s.CreateSource(t.Context(), client.Source{Name: "s"})
	equal(t, "a second creation", problemOf(t, err).Status, 412)

	for body, why := range map[string]string{
		`{"verify":{}}`: "scheme", `{"verify":{"scheme":"hush"}}`: "github, stripe", `{"verify":{"scheme":"stripe"}}`: "secret",
		`{"verify":{"scheme":"github","secret":""}}`: "empty", `{"verify":{"scheme":"standard-webhooks","secret":"hush!"}}`: "base64",
		`{"verify":{"scheme":"standard-webhooks","secret":"whsec_"}}`: "base64", `{"verify":"hush"}`: "object", `{"verfy":{}}`: "did you mean",
		`{"headers":["authorization"]}`: "credential", `{"headers":["COOKIE"]}`: "credential", `{"headers":["X-Key: hush"]}`: "no value",
		`{"headers":["a","A"]}`: "twice", `{"set":[{}]}`: "object", `{"set":{"bod\u0079":1}}`: "body", `{"set":{"a":1,"a":2}}`: "twice",
		`{"name":"t"}`: "differs", `{"bound":"[a,=,1]"}`: "cannot be set",
	} {
		if p := s.do(putSource, body).refused(400, "invalid_request", why); strings.Contains(p.Detail, "hush") {
			t.Errorf("a secret in %s", p.Detail)
		}
	}
	s.do(putSource, `{"set":{"a":"`+strings.Repeat("a", 16<<10)+`"}}`).refused(413, "too_large", "source")
	s.do("PUT /v1/sources/a%2Fb", `{}`).refused(400, "invalid_request", "name of a source")
	s.do("GET /v1/sources/s", "").want(200, shown)

	must(0, s.DeleteSource(t.Context(), "s"))
	for _, request := range []string{"GET /v1/sources/s", "DELETE /v1/sources/s", deliver, "OPTIONS /v1/sources/s/events"} {
		s.do(request, "").refused(404, "not_found")
	}
}

func TestASourceWrapsEachFormOfBody(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.do(putSource, `{"headers":["X-Event","X-Absent"],"set":{"tenant":"t1"}}`).want(201)
	const event, batch = `{"specversion":"1.0","id":"1","source":"x","type":"t"}`, "Content-Type: application/cloudevents-batch+json"
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	must(packer.Write([]byte(`{"a":2}`)))
	must(0, packer.Close())
	var want []string
	for _, c := range [][]string{
		{asJSON, "{\"a\": 1.0,\n\"tenant\":\"t2\"}", `{"a":1.0,"tenant":"t2"}`}, {asJSON, `[{"a":1},2]`, `[{"a":1},2]`}, {asJSON, "", "null"},
		{"Content-Type: text/plain", `{"a":1}`, `{"a":1}`}, {asForm, `{"a":"1%"}`, `{"a":"1%"}`}, {"Content-Encoding: gzip", packed.String(), `{"a":2}`},
		{asForm, "z=1&a=caf%C3%A9+%22&z=2&e", `{"z":["1","2"],"a":"café \"","e":""}`}, {asForm + "; charset=iso-8859-1", "a=%E9", `{"a":"é"}`},
		{"Content-Type: application/cloudevents+json", event, event}, {batch, "[" + event + "," + event + "]", event, event}, {batch, "[]"},
	} {
		equal(t, "the reply", s.do(deliver, c[1], c[0], "X-Event: caf\xe9", "X-Event: 2", "Cookie: a=b").want(202).body, "")
		for _, body := range c[2:] {
			want = append(want, `{"source":"s","headers":{"x-event":"café, 2"},"body":`+body+`,"tenant":"t1"}`)
		}
	}
	for _, c := range [][2]string{{asJSON, `1,"x":2`}, {asForm, `{"a":`}, {asJSON, `{"a":1,"a":2}`}, {asForm, "a=%FF"}, {asForm, "a=%"}, {batch, "[" + event + ",{}]"}} {
		s.do(deliver, c[1], c[0]).refused(400, "invalid_publication")
	}
	s.do(deliver, "<a/>", "Content-Type: text/xml").refused(415, "unsupported_media_type")
	for _, size := range []int{1 << 20, 2 << 20} {
		s.do(deliver, `"`+strings.Repeat("a", size)+`"`).refused(413, "too_large")
	}
	equal(t, "stored", strings.Join(s.stored(fromS), "\n"), strings.Join(want, "\n"))
}

func TestARedeliveryIsKnownByWhatIsSigned(t *testing.T) {
	t.Parallel()
	s, now := start(t), time.Now()
	const secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	use := func(name, scheme string) {
		must(s.PutSource(t.Context(), client.Source{Name: name, Verify: &client.Verify{Scheme: scheme, Secret: secret}}))
	}
	use("s", "github")
	use("other", "github")
	form := "payload=" + url.QueryEscape(`{"n":2}`)
	for i, body := range []string{`{"n":1}`, `{"n":1}`, form} {
		s.do(deliver, body, byGitHub(secret, body), asForm, fmt.Sprint("X-GitHub-Delivery: ", min(i, 1)), fmt.Sprint("Idempotency-Key: ", i)).want(202)
	}
	records := s.broker.Stats().Records
	s.do(deliver, `{"n":1}`, byGitHub(secret, `{"n":1}`)).want(202)
	s.do(deliver, `{"n":1}`).refused(401, "unauthorized", "github")
	equal(t, "records after a repeat and a forgery", s.broker.Stats().Records, records)
	s.do("POST /v1/sources/other/events", `{"n":1}`, byGitHub(secret, `{"n":1}`)).want(202)
	equal(t, "at another source", len(s.stored("[source, eq, other]")), 1)

	use("s", "stripe")
	stripe := func(body string, at time.Time) reply {
		return s.do(deliver, body, fmt.Sprintf("Stripe-Signature: t=%d,v1=%x", at.Unix(), hmacOf(secret, fmt.Sprint(at.Unix(), ".", body))))
	}
	stripe(`{"id":"a","n":3}`, now).want(202)
	stripe(`{"id":"a","n":0}`, now.Add(time.Minute)).want(202)
	stripe(`{"id":"b","n":0}`, now.Add(-time.Hour)).refused(401, "unauthorized", "timestamp")
	stripe(`{"id":"b","n":4}`, now).want(202)

	use("s", "standard-webhooks")
	for i, id := range []string{"a", "a", "b"} {
		at := now.Add(time.Duration(i) * time.Second)
		signature := must(must(standardwebhooks.NewWebhook(secret)).Sign(id, at, []byte(`{"n":5}`)))
		s.do(deliver, `{"n":5}`, "webhook-id: "+id, fmt.Sprint("webhook-timestamp: ", at.Unix()), "webhook-signature: "+signature).want(202)
	}

	s.do(putSource, "{}").want(200)
	for range 2 {
		s.do(deliver, `{"n":6}`, "Idempotency-Key: k").want(202)
	}
	got := ""
	for _, text := range s.stored(fromS) {
		got += text[len(text)-3 : len(text)-2]
	}
	equal(t, "stored", got, "1234556")
}

func TestAnAdminsFilterBoundsItsSources(t *testing.T) {
	t.Parallel()
	s := start(t)
	const bound = "[headers.x-site, eq, north]"
	api, admin := httpapi.New(s.broker, httpapi.Options{}), access.NewPrincipal("chief", access.Admin, must(access.ParseFilter(bound)))
	chief := &server{t: t, Server: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.ServeHTTP(w, r.WithContext(access.As(r.Context(), admin)))
	}))}
	defer chief.Close()

	chief.do(putSource, `{"verify":{"scheme":"github","secret":"hush"}}`).want(201, bound)
	s.do(putSource, `{"verify":{"scheme":"github"},"headers":["x-site"]}`).want(200, bound)
	s.do(deliver, "{}", byGitHub("hush", "{}"), "X-Site: south").refused(403, "forbidden", "bounds")
	s.do(deliver, "{}", byGitHub("hush", "{}"), "X-Site: north").want(202)
	equal(t, "stored", len(s.stored(fromS)), 1)

	s.do("PUT /v1/sources/a", "").want(201)
	chief.do("PUT /v1/sources/a", "").refused(403, "forbidden")
	chief.do("GET /v1/sources/a", "").refused(404, "not_found")
	chief.do("DELETE /v1/sources/a", "").refused(404, "not_found")
	chief.do("GET /v1/sources", "").want(200, `{"sources":[{"name":"s"`)
}

// A member that lags may check a signature against a secret that has been replaced.
func TestADeliveryUnderOldSettingsIsNotStored(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), access.AsOperator(t.Context())
	s.do(putSource, `{"verify":{"scheme":"github","secret":"old"}}`).want(201)
	signed := broker.Signed{Source: "s", Settings: must(s.broker.Resources(ctx, broker.Sources))["s"].Value, ID: "1"}
	var batch broker.Batch
	must(0, batch.Add([]byte(`{"source":"s"}`)))
	for _, change := range []string{putSource, "DELETE /v1/sources/s"} {
		s.do(change, `{"verify":{"scheme":"github","secret":"new"}}`)
		equal(t, change, problem.Is(s.broker.PublishSigned(ctx, &batch, signed), problem.VersionMismatch), true)
	}
	equal(t, "stored", len(s.stored(fromS)), 0)
}
