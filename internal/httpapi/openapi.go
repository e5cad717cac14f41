package httpapi

import (
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/spaces"
	"github.com/tidings/tidings/internal/subscription"
)

type object = map[string]any

// Stand-ins for the bodies that no one wire type describes.
type (
	anyPublications struct{}
	anyCreated      struct{}
	mergePatch      struct{}
)

// components are the wire types that the description names and refers to.
var components = []any{
	client.AckRequest{}, client.Capabilities{}, client.Consumer{}, client.Continuity{}, client.Counted{},
	client.DeadLetterPage{}, client.Definition{}, client.ExplainRequest{}, client.Explanation{},
	client.ExtendRequest{}, client.Failure{}, client.Notification{}, client.PendingChange{}, client.Policy{},
	client.Problem{}, client.Publication{}, client.Published{}, client.PullRequest{}, client.Pulled{},
	client.RedriveRequest{}, client.ReleaseRequest{}, client.Subscription{}, client.SubscriptionPage{}, client.Verdict{},
	client.Attempt{}, client.AttemptList{}, client.ReplayRequest{}, client.TestRequest{},
	client.Held{}, client.HeldKey{}, client.Warning{}, client.Imported{}, client.Source{}, client.SourcePage{}, client.Ticket{}, client.TicketRequest{},
	client.Space{}, client.SpaceList{}, client.SpaceSettings{}, client.Link{}, client.LinkList{}, client.LinkedSite{},
}

var parameterNotes = map[string]string{
	"name":              "The name of the subscription, inbox, source, link or space.",
	"after":             "Where to go on from: a page's next, or a notification's cursor.",
	"limit":             "The most items in a page: 100 by default, and up to 10,000.",
	"filter":            "A filter in the subscription language.",
	"from":              "earliest, now (the default), an instant, a time ago such as -15m, or a position such as @41.",
	"until":             "The same forms as from. By default the watch never ends.",
	"progress":          "With true, progress notices come while history is read.",
	"latest":            "A name or a variable. History gives only the last match for each of its values, and from is earliest by default.",
	"sites":             "With all, a query with a plain filter also asks every linked site for its own publications. The range is then from earliest until now by default.",
	"ticket":            "One from /v1/tickets, in place of the token.",
	"format":            "The format of the body, whatever its Content-Type says: " + strings.Join(input.FormatNames(), ", ") + ".",
	"records":           "The dotted path of the array that holds the publications, in JSON.",
	"encoding":          "The character encoding of the body.",
	"delimiter":         "What separates the cells of CSV.",
	"decimal":           "The decimal mark of numbers in CSV: point or comma.",
	"header-line":       "The line that holds the header of CSV.",
	"short-rows":        "With true, a row of CSV may leave out its last cells.",
	"dates":             "The order of dates like 01/02/2026: day-first or month-first.",
	"zone":              "The zone of times that have none, such as Europe/Paris or +05:30.",
	"extract":           "A regular expression, of at most 1 KiB, whose named groups are added to each line of a log.",
	"skip-bad":          "With true, bad lines are passed over and counted.",
	"rejects":           "With true, as skip-bad, and the reply has the first 100 bad lines.",
	"lenient":           "With true, NaN and Infinity are null, the last of a repeated key is kept, and CSV may have an unnamed last column.",
	"Idempotency-Key":   "A repetition within 10 minutes gets the first answer, and stores nothing.",
	"Tidings-Producer":  "Names a publisher that sends one request at a time. It goes with Tidings-Sequence, in place of Idempotency-Key.",
	"Tidings-Sequence":  "Counts the producer's requests. A higher number is stored, the same gets the first answer, and a lower one 409.",
	"If-Match":          "Refuses the change unless the subscription still has this ETag, or with * the space exists.",
	"If-None-Match":     "With *, refuses the request if the subscription, source, link or space exists.",
	"spaces":            "With all, refuses the request unless the backup is of every space.",
	"dry-run":           "With true, says what would change, and stores nothing.",
	"propagate":         "How long to wait for the filter to hold at every linked site, such as 10s. The reply's propagated says whether it does.",
	"set":               "Lists only the caller's own subscriptions in this set.",
	requestOriginHeader: "The name of the service that asks to deliver.",
	"prefix":            "Lists only those whose names begin with this.",
	"search":            "Lists only those with this in the name, filter, description, labels or consumer, in any case.",
	"state":             "Lists only those in this state: active, paused or ended.",
	"failing":           "With true, lists only those that have failed since their last success.",
	"owner":             "Lists only those of the token with this name.",
	"label":             "Lists only those with this label, as NAME=VALUE. It may be repeated.",
	"reverse":           "With true, lists from the last name to the first.",
	"Last-Event-ID":     "A cursor, as in after.",
}

func (a *api) openAPI(w http.ResponseWriter, r *http.Request) error {
	d := newDescriber()
	paths, schemas := map[string]object{}, object{}
	for _, route := range a.routes() {
		if paths[route.path] == nil {
			paths[route.path] = object{}
		}
		paths[route.path][strings.ToLower(route.method)] = d.operation(route)
	}
	for _, wire := range components {
		schemas[reflect.TypeOf(wire).Name()] = d.define(reflect.TypeOf(wire))
	}
	if d.err != nil {
		return d.err
	}
	description := object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Tidings", "version": a.Version, "description": "A content-based publish/subscribe broker."},
		"paths":    paths,
		"security": []object{{}, {"token": []string{}}},
		"components": object{
			"schemas":         schemas,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
		},
	}
	server := a.PublicURL
	if base := spaces.BasePath(r.Context()); base != "" {
		server = strings.TrimRight(server, "/") + base
	}
	if server != "" {
		description["servers"] = []object{{"url": server}}
	}
	return a.reply(w, http.StatusOK, description)
}

// A describer derives schemas from Go types, and keeps the first error.
type describer struct {
	known map[reflect.Type]*jsonschema.Schema
	err   error
}

func newDescriber() *describer {
	level := &jsonschema.Schema{Type: "string"}
	for _, l := range subscription.Levels() {
		level.Enum = append(level.Enum, l.String())
	}
	d := &describer{known: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[client.Level]():    level,
		reflect.TypeFor[client.Template](): {},
		reflect.TypeFor[client.Choice]():   {Type: "boolean"},
		reflect.TypeFor[client.Headers]():  {Type: "object", AdditionalProperties: &jsonschema.Schema{Type: "string"}},
		reflect.TypeFor[client.Labels]():   {Type: "object", AdditionalProperties: &jsonschema.Schema{Type: "string"}},
		reflect.TypeFor[client.Duration](): {Type: "string", Examples: []any{"30s"}},
		reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		reflect.TypeFor[json.RawMessage](): {Description: "JSON, as it was written."},
	}}
	for _, wire := range components {
		t := reflect.TypeOf(wire)
		d.known[t] = &jsonschema.Schema{Ref: "#/components/schemas/" + t.Name()}
	}
	return d
}

func (d *describer) derive(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: d.known})
	if err != nil {
		d.err = err
		return new(jsonschema.Schema)
	}
	return schema
}

// define spells a component out, where derive would refer to it.
func (d *describer) define(t reflect.Type) *jsonschema.Schema {
	reference := d.known[t]
	delete(d.known, t)
	schema := d.derive(t)
	d.known[t] = reference
	schema.AdditionalProperties = nil // replies may gain fields
	for _, property := range schema.Properties {
		if property.Ref != "" {
			property.Type, property.Types = "", nil // a nil pointer is left out, not null
		}
	}
	switch t {
	case reflect.TypeFor[client.Definition]():
		allowNull(schema.Properties["until"])
	case reflect.TypeFor[client.Subscription](), reflect.TypeFor[client.Counted]():
		schema.Properties["warnings"] = &jsonschema.Schema{
			Type: "array", Items: d.schema(client.Warning{}), Description: "Only in the reply to a request that has a filter.",
		}
		if t == reflect.TypeFor[client.Subscription]() {
			for name, property := range d.derive(reflect.TypeFor[client.Effect]()).Properties {
				property.Description, schema.Properties[name] = "Only in the reply to a PUT.", property
			}
		}
	case reflect.TypeFor[client.SpaceSettings]():
		schema.Properties["retain"] = &jsonschema.Schema{Types: []string{"string", "null"}, Examples: []any{"30d"}}
		schema.Properties["max_bytes"] = &jsonschema.Schema{Types: []string{"integer", "string", "null"}, Examples: []any{"50GB"}}
	case reflect.TypeFor[client.Link]():
		describeLink(schema)
	case reflect.TypeFor[client.Policy]():
		allowSize(schema)
	case reflect.TypeFor[client.Notification]():
		schema.Required = []string{"kind"} // all that a progress notice shares with the rest
	}
	return schema
}

func (d *describer) schema(wire any) *jsonschema.Schema {
	switch wire.(type) {
	case anyPublications:
		return &jsonschema.Schema{OneOf: []*jsonschema.Schema{d.schema(object{}), d.schema([]object{})}}
	case anyCreated:
		return &jsonschema.Schema{OneOf: []*jsonschema.Schema{d.schema(client.Subscription{}), d.schema(client.Counted{})}}
	case mergePatch:
		patch := (&describer{known: map[reflect.Type]*jsonschema.Schema{}}).derive(reflect.TypeFor[client.Change]())
		patch.AdditionalProperties = nil // a reply's fields are ignored
		for _, property := range patch.Properties {
			allowNull(property)
		}
		allowSize(patch.Properties["policy"])
		patch.Properties["labels"] = &jsonschema.Schema{
			Types: []string{"object", "null"}, AdditionalProperties: &jsonschema.Schema{Types: []string{"string", "null"}},
		}
		return patch
	default:
		return d.derive(reflect.TypeOf(wire))
	}
}

// allowSize lets a policy's max_holding be text, as it may be in a request.
func allowSize(policy *jsonschema.Schema) {
	policy.Properties["max_holding"] = &jsonschema.Schema{
		Types: []string{"integer", "string", "null"}, Description: "Bytes. A request may also give a size such as 64MiB.",
	}
}

func allowNull(schema *jsonschema.Schema) {
	schema.Type, schema.Types = "", []string{schema.Type, "null"}
	for _, property := range schema.Properties {
		allowNull(property)
	}
}

func (d *describer) content(bodies content) object {
	described := object{}
	for mediaType, wire := range bodies {
		described[mediaType] = object{"schema": d.schema(wire)}
	}
	return described
}

func (d *describer) operation(r route) object {
	success := object{"description": http.StatusText(r.status)}
	if r.reply != nil {
		success["content"] = d.content(r.reply)
	}
	if slices.Contains(r.query, "filter") {
		success["headers"] = object{warningsHeader: object{
			"description": "The filter's warnings, if it has any.", "content": d.content(asJSON([]client.Warning{})),
		}}
	}
	responses := object{
		strconv.Itoa(r.status): success,
		"default":              object{"description": "A refusal", "content": d.content(content{typeProblem: client.Problem{}})},
	}
	if r.method == http.MethodPut {
		responses[strconv.Itoa(http.StatusCreated)] = object{"description": http.StatusText(http.StatusCreated), "content": d.content(r.reply)}
	}
	operation := object{
		"operationId": r.id,
		"summary":     r.summary,
		"parameters":  parameters(r),
		"responses":   responses,
	}
	if r.public {
		operation["security"] = []object{}
	}
	if r.request != nil {
		operation["requestBody"] = object{"required": !slices.Contains([]string{"pull", "redrive", "createTicket"}, r.id), "content": d.content(r.request)}
	}
	return operation
}

func parameters(r route) []object {
	list := []object{}
	add := func(in string, names ...string) {
		for _, name := range names {
			list = append(list, object{
				"name": name, "in": in, "description": parameterNotes[name],
				"required": in == "path" || name == "filter", "schema": object{"type": "string"},
			})
		}
	}
	if strings.Contains(r.path, "{name}") {
		add("path", "name")
	}
	add("query", r.query...)
	add("header", r.headers...)
	return list
}
