package acceptance

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func ofCluster(o *operation) bool { return strings.HasPrefix(o.path, "/v1/cluster") }

func textAt(reply, name string) string {
	var fields map[string]any
	must(0, json.Unmarshal([]byte(reply), &fields))
	text, _ := fields[name].(string)
	return text
}

// await repeats a request until its reply holds some text.
func (d *description) await(request, text string) (reply string) {
	d.t.Helper()
	testkit.Eventually(d.t, text+" from "+request, func() bool {
		reply = d.call(200, request, "")
		return strings.Contains(reply, text)
	})
	return reply
}

func TestEveryRouteAnswersAsOpenAPISays(t *testing.T) {
	t.Parallel()
	d := describe(t, serve(t, "--token", operatorsSecret).URL, operatorsSecret)
	for _, list := range []string{"subscriptions", "sources", "tokens", "links", "spaces"} {
		d.call(200, "GET /v1/"+list, "") // an empty list must not be null
	}
	d.tourPublishing()
	d.tourSubscriptions()
	d.tourInboxes()
	d.tourWebhooks()
	d.tourWatches()
	d.tourSourcesAndTokens()
	d.tourSpacesAndLinks()
	for _, path := range []string{"/v1/capabilities", "/v1/backup?spaces=all", "/healthz", "/readyz", "/metrics", "/openapi.json"} {
		d.call(200, "GET "+path, "")
	}
	// Only another broker calls acceptLink, as the link in this test did.
	d.wantAllCalled(func(o *operation) bool { return !ofCluster(o) && o.OperationID != "acceptLink" })
}

func (d *description) tourPublishing() {
	const publish = "POST /v1/publications"
	d.call(200, publish, `{"class":"order","id":1,"at":"2020-01-01T12:00:00Z"}`, "Idempotency-Key: k")
	d.call(200, publish, `[{"class":"order","id":2,"at":"2020-01-01T12:10:00Z"}]`, "Tidings-Producer: p", "Tidings-Sequence: 1")
	d.call(200, publish+"?rejects=true&lenient=false", `{"class":"order","id":3,"at":"2020-01-01T11:00:00Z"}`+"\n7\n", "Content-Type: text/plain")
	d.call(200, publish+"?format=csv&header-line=1&short-rows=true", "class,id\norder\n", "Content-Type: text/csv")
	d.call(200, publish, `{"n":1}`+"\n", "Content-Type: "+jsonLines)
	d.call(200, publish, `[]`, "Content-Type: application/cloudevents-batch+json")
	d.call(400, publish, "[a, 1", "Content-Type: text/plain")
	d.call(200, "POST /v1/explain", `{"filter":"[a,=,1][a,=,2]","publication":{"a":1}}`)
	d.call(200, "POST /v1/explain", `{"filter":"[a,=,$A] -> ![b,=,$A] within 1m","publication":"[b, 1]"}`)
	d.call(200, "POST /v1/explain", `{"filter":"[colour,=,1]","publication":{"n":1},"others":[{"color":1}]}`)
}

func (d *description) tourSubscriptions() {
	const create, one = "POST /v1/subscriptions", " /v1/subscriptions/s"
	d.call(201, create+"?propagate=1s", `{"name":"s","filter":"[a,=,1][a,=,2]","until":null,"description":"d","labels":{"a":"b"},"set":"f",`+
		`"bound":"[a,>,0]","policy":{"continuity":{"filter":"at-most-once"},"max_holding":"64MiB","expires":"1h","pause_after":"1h","ordered":false}}`)
	d.call(409, create, `{"name":"s","filter":"[a,=,1]"}`)
	d.call(400, create, `{"filter":"[a,=]"}`)
	d.call(201, create+"?propagate=1s", `{"filter":"[a,=,1]"}`+"\n"+`{"filter":"[a,=,1][a,=,2]"}`, "Content-Type: "+jsonLines)
	d.call(200, "GET /v1/subscriptions?limit=1&reverse=true&state=active", "")
	d.call(200, "GET /v1/subscriptions?label=a=b&label=c=d&failing=true", "")
	d.call(200, "GET"+one, "")
	d.call(200, "PATCH"+one, `{"labels":{"a":null},"set":null,"policy":{"expires":null,"continuity":{"filter":null},"max_attempts":2},"wait":"1s"}`)
	d.call(200, "PUT"+one, `{"filter":"[a,=,2]","continuity":"at-least-once"}`, "If-Match: *")
	d.call(200, "PUT"+one+"2?dry-run=true", `{"filter":"[a,=,2]"}`)
	d.call(200, "POST"+one+"/pause", "")
	d.call(200, "POST"+one+"/resume", "")
	d.call(200, "GET"+one+"/held", "")
	d.call(204, "DELETE"+one, "")
	for name, filter := range map[string]string{"s3": "[id,=,$I] -> [paid,=,$I] within 1h", "s4": "[id,=,$I] having sum($I) > 99 within 1h"} {
		d.call(201, "PUT /v1/subscriptions/"+name, `{"filter":"`+filter+`","from":"earliest"}`)
		d.await("GET /v1/subscriptions/"+name+"/held?limit=2", `"positions"`)
	}
}

func (d *description) tourInboxes() {
	const inbox = "POST /v1/inboxes/late/"
	d.call(200, inbox+"pull", "")
	d.call(201, "PUT /v1/subscriptions/late", `{"filter":"[id,=,$I] having count() > 0 per $I within 1m by at","from":"earliest","until":"now","labels":{"a":"b"}}`)
	d.await("GET /v1/subscriptions/late", `"scanning":false`)
	receipt := func() string {
		return `{"receipt":"` + textAt(d.call(200, inbox+"pull", `{"wait":"20s","max":50,"lease":"1m"}`), "receipt") + `"`
	}
	first := receipt()
	d.call(204, inbox+"extend", first+`,"lease":"2m"}`)
	d.call(409, "PATCH /v1/subscriptions/late", `{"consumer":{"inbox":"other"},"continuity":"exactly-once","wait":"0s"}`)
	d.call(204, inbox+"release", first+`,"charge":false}`)
	d.call(204, inbox+"ack", receipt()+`,"failed":[{"subscription":"late","seq":1,"error":"no","delay":"0s"}]}`)
	d.call(204, inbox+"ack", receipt()+`}`)
}

func (d *description) tourWebhooks() {
	const one = " /v1/subscriptions/hook"
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusBadGateway) }))
	defer endpoint.Close()
	d.call(201, "PUT"+one, `{"filter":"[n,=,1]","from":"earliest","policy":{"max_attempts":1},`+
		`"consumer":{"url":"`+endpoint.URL+`","secret":"whsec_c2hvcnQ=","headers":{"X-Key":"k"},"rate":50.5,"secret_overlap":"1h","template":{"n":"{{data.n}}"}}}`)
	d.await("GET"+one+"/dead-letters?limit=5&annotate=true", `"error"`)
	d.await("GET"+one+"/attempts", `"status":502`)
	d.call(200, "POST"+one+"/test", `{"publication":{"n":2}}`)
	d.call(200, "POST"+one+"/redrive", `{"seqs":[1]}`)
	d.call(200, "POST"+one+"/redrive", "")
	d.call(200, "POST"+one+"/replay", `{"from":"earliest","until":"now"}`)
	d.await("GET"+one+"/dead-letters", `"replay":true`)
	d.call(200, "DELETE"+one+"/replay", "")
	d.call(200, "DELETE"+one+"/dead-letters", "")
	d.call(200, "PATCH"+one, `{"consumer":{"headers":{"X-Key":null},"secret":null,"template":null}}`, "Content-Type: application/merge-patch+json")
	d.call(204, "DELETE"+one, "")
}

func watchOfThePast(filter string) string {
	return "GET /v1/watch?from=earliest&until=now&progress=true&filter=" + url.QueryEscape(filter)
}

func (d *description) tourWatches() {
	d.call(200, watchOfThePast("[id,>,0]")+"&latest=class", "")
	d.call(200, watchOfThePast("[id,=,$I] having sum($I) > 0 within 1m by at")+"&annotate=true&zone=Europe/Paris", "")
	d.call(200, watchOfThePast("[none,=,$I] having sum($I) > 0 within 1m")+"&annotate=true", "")
	d.call(200, watchOfThePast("[id,=,$I] -> ![paid,=,$I] within 1m by at")+"&annotate=true", "")
	end := textAt(d.call(200, "GET /v1/watch?from=now&until=now&filter=[a,=,1][a,=,2]", ""), "cursor")
	d.call(200, watchOfThePast("[n,=,1]"), "", "Accept: text/event-stream")
	d.call(204, "GET /v1/watch?filter=[a,=,1][a,=,2]", "", "Accept: text/event-stream", "Last-Event-ID: "+end)
	d.call(200, "POST /v1/tickets", "")
	d.call(200, "POST /v1/tickets", `{"lifetime":"1m"}`)
}

func (d *description) tourSourcesAndTokens() {
	d.call(201, "PUT /v1/sources/signed", `{"verify":{"scheme":"github","secret":"hush"},"headers":["X-Event"],"set":{"a":1}}`, "If-None-Match: *")
	d.call(201, "PUT /v1/sources/plain", `{}`)
	d.call(200, "PUT /v1/sources/plain", `{"name":"plain"}`)
	d.call(200, "GET /v1/sources/signed", "")
	d.call(200, "GET /v1/sources?limit=1", "")
	d.call(200, "OPTIONS /v1/sources/plain/events", "", "WebHook-Request-Origin: sender.example")
	d.call(202, "POST /v1/sources/plain/events", `{"a":1}`)
	d.call(204, "DELETE /v1/sources/plain", "")

	d.call(201, "POST /v1/tokens", `{"name":"none","scopes":[]}`)
	d.call(201, "POST /v1/tokens", `{"name":"t","scopes":["publish"],"filter":"[a,=,1]","expires":"1h",`+
		`"limits":{"subscriptions":1,"publications_per_second":0.5,"watches":1,"holding_bytes":"1MiB"}}`)
	d.call(200, "GET /v1/tokens", "")
	d.call(204, "DELETE /v1/tokens/t", "")
}

func (d *description) tourSpacesAndLinks() {
	d.call(201, "PUT /v1/spaces/eu", `{"retain":"1d","max_bytes":"1GB","max_subscriptions":5}`)
	d.call(200, "PUT /v1/spaces/eu", `{"retain":null,"max_bytes":null,"max_subscriptions":null}`, "If-Match: *")
	d.call(200, "GET /v1/spaces/eu", "")
	must(must(client.New(d.url, client.WithToken(d.token), client.WithSpace("eu"))).Publish(d.t.Context(), []byte(`{"far":1}`)))
	d.call(201, "PUT /v1/links/eu", `{"url":"`+d.url+`/spaces/eu","token":"`+d.token+`","direction":"both","send":"[a,=,1]","always":"[a,=,1]"}`)
	d.await("GET /v1/links/eu", client.LinkConnected)
	d.call(200, "GET /v1/links", "")
	d.await(watchOfThePast("[far,=,1]")+"&sites=all", `"origin"`)
	d.call(204, "DELETE /v1/links/eu", "")
	d.call(204, "DELETE /v1/spaces/eu", "")
}

func TestEveryRouteOfAClusterAnswersAsOpenAPISays(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	members := process.Tested().ServeCluster(t, t.TempDir())
	joinCluster(t, members)
	d := describe(t, members[0].URL, "")
	d.await("GET /v1/cluster", `"name":"d","live":true`)
	d.call(200, "GET /v1/spaces", "")
	d.call(200, "POST /v1/cluster/rebalance", "")
	d.call(200, "POST /v1/cluster/members/d/drain", "")
	d.call(204, "DELETE /v1/cluster/members/d/drain", "")
	d.call(200, "DELETE /v1/cluster/members/d", "")
	d.wantAllCalled(ofCluster)
}

// This finds the fields that the requests above are too simple to bring out.
func TestOpenAPIHasEveryFieldAndParameter(t *testing.T) {
	t.Parallel()
	d := describe(t, serve(t).URL, "")
	d.call(201, "PUT /v1/subscriptions/probed", `{"filter":"[a,=,1]"}`)
	t.Run("of the wire types", d.hasTheWireTypesFields)
	t.Run("that the broker reads", d.hasTheBrokersFields)
	for _, o := range d.operations() {
		all := slices.Clone(o.Parameters)
		for _, r := range o.Responses {
			all = slices.AppendSeq(all, maps.Values(r.Headers))
		}
		for _, p := range all {
			if p.Description == "" || p.Schema == nil {
				t.Errorf("%s has a parameter or a header with no note or no type: %+v", o.OperationID, p)
			}
		}
	}
}

// describedAs names the schemas that have a type's fields, where those are not named after it.
var describedAs = map[string][]string{
	"Change":       {"SubscriptionPatch"},
	"Effect":       {"Subscription"},
	"Notification": {"WatchNotification", "ProgressNotice"},
	"Published":    {"Imported"},
}

func (d *description) hasTheWireTypesFields(t *testing.T) {
	count := 0
	sources := func(pkg string) []string { return must(filepath.Glob(filepath.Join(testkit.Root(t), pkg, "*.go"))) }
	for _, path := range slices.Concat(sources("client"), sources("internal/annotate")) {
		for node := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), path, nil, 0))) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok || !spec.Name.IsExported() {
				continue
			}
			name := spec.Name.Name
			for _, field := range jsonFields(spec) {
				count++
				if !slices.ContainsFunc(append(describedAs[name], name, name+"Input"), func(schema string) bool {
					return d.Components.Schemas[schema] != nil && d.Components.Schemas[schema].Properties[field] != nil
				}) {
					t.Errorf("the field %q of %s is not described", field, name)
				}
			}
		}
	}
	if count < 200 {
		t.Errorf("only %d fields were found", count)
	}
}

func jsonFields(spec *ast.TypeSpec) (names []string) {
	for node := range ast.Preorder(spec) {
		if f, ok := node.(*ast.Field); ok && f.Tag != nil {
			if name, _, _ := strings.Cut(reflect.StructTag(strings.Trim(f.Tag.Value, "`")).Get("json"), ","); name != "-" {
				names = append(names, name)
			}
		}
	}
	return names
}

// hasTheBrokersFields sends a strange field in each object of each request, since the refusal lists the known ones.
func (d *description) hasTheBrokersFields(t *testing.T) {
	for _, o := range d.operations() {
		if body, found := o.RequestBody.Content["application/json"]; found {
			var request, reply jsonschema.Schema
			must(0, json.Unmarshal(body.Schema, &request))
			_ = json.Unmarshal(o.Responses["200"].Content["application/json"].Schema, &reply) // it may have none
			d.compareFields(t, o, &request, d.target(&reply), "@")
		}
	}
}

// target returns the component that a schema refers to, even through null or a list, or else an empty one.
func (d *description) target(schema *jsonschema.Schema) *jsonschema.Schema {
	switch {
	case schema.Ref != "":
		return d.Components.Schemas[strings.TrimPrefix(schema.Ref, "#/$defs/")]
	case schema.Items != nil:
		return d.target(schema.Items)
	case schema.OneOf != nil:
		return d.target(schema.OneOf[0])
	}
	return new(jsonschema.Schema)
}

var knownFields = regexp.MustCompile(`is not known; use (.*)`)

// compareFields is for the object at the @ in a body. The fields of a reply may be sent back, and are ignored.
func (d *description) compareFields(t *testing.T, o *operation, schema, reply *jsonschema.Schema, body string) {
	described := d.target(schema).Properties
	if described == nil {
		return
	}
	_, _, text := d.send(o.method, strings.Replace(o.path, "{name}", "probed", 1), strings.Replace(body, "@", `{"quite-a-strange-field":1}`, 1), nil)
	found := knownFields.FindStringSubmatch(textAt(text, "detail"))
	if found == nil {
		t.Fatalf("%s answers %s with %s", o.OperationID, body, text)
	}
	known := strings.Split(found[1], ", ")
	for _, name := range known {
		if described[name] == nil && reply.Properties[name] == nil {
			t.Errorf("%s reads %q in %s, which is not described", o.OperationID, name, body)
		}
	}
	for name, field := range described {
		if !slices.Contains(known, name) {
			t.Errorf("%s does not know %q in %s, which is described", o.OperationID, name, body)
		}
		inner := "@"
		if field.Items != nil {
			inner = "[@]"
		}
		if described["filter"] != nil {
			inner += `,"filter":"[a,=,1]"`
		}
		d.compareFields(t, o, field, new(jsonschema.Schema), strings.Replace(body, "@", `{"`+name+`":`+inner+`}`, 1))
	}
}
