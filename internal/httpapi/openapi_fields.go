package httpapi

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/annotate"
	"github.com/tidings/tidings/internal/spaces"
	"github.com/tidings/tidings/internal/subscription"
)

// These describe the bodies that no type of the client's does.
type (
	// A subscriptionPut is a Definition, with the options of a Change.
	subscriptionPut struct {
		client.Definition
		Continuity client.Level `json:"continuity,omitempty"`
		Wait       string       `json:"wait,omitempty"`
	}
	subscriptionPatch struct {
		client.Change
		Set string `json:"set,omitempty"`
	}
	// A watchNotification lacks what only a durable subscription can give.
	watchNotification client.Notification
	statusNotice      struct {
		Kind    string          `json:"kind"`
		Pattern annotate.Status `json:"pattern"`
	}
	progressNotice struct {
		Kind  string `json:"kind"`
		Done  uint64 `json:"done"`
		Total uint64 `json:"total"`
	}
)

var (
	anyObject = &jsonschema.Schema{Type: "object", AdditionalProperties: new(jsonschema.Schema)}
	textMap   = &jsonschema.Schema{Type: "object", AdditionalProperties: someText}
	someSize  = &jsonschema.Schema{Types: []string{"integer", "string"}, Description: "Bytes, or a size such as 64MiB."}

	somePublication = &jsonschema.Schema{
		OneOf: []*jsonschema.Schema{anyObject, someText}, Description: "A JSON object, or a string of bracket or JSON text.",
	}
	linkDirections = oneOf(client.LinkBoth, client.LinkOut, client.LinkIn)
)

// valueSchemas has the types whose JSON is not what their kind suggests.
var valueSchemas = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[client.Choice]():   someSwitch,
	reflect.TypeFor[client.Duration](): {Type: "string", Examples: []any{"30s"}},
	reflect.TypeFor[client.Headers]():  textMap,
	reflect.TypeFor[client.Kind]():     oneOf(client.Match, client.Gap, client.End, client.CaughtUp),
	reflect.TypeFor[client.Labels]():   textMap,
	reflect.TypeFor[client.Level]():    oneOf(client.AtLeastOnce, client.AtMostOnce, client.ExactlyOnce),
	reflect.TypeFor[client.Outcome]():  oneOf(client.Created, client.Changed, client.Unchanged),
	reflect.TypeFor[client.Template](): {Description: "Any JSON, whose strings may hold placeholders such as {{data.user}}."},
	reflect.TypeFor[json.RawMessage](): anyObject,
	reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
}

// refine says what the Go types cannot.
func (d *describer) refine(schema *jsonschema.Schema, wire any, u use) {
	if u == inReply {
		d.refineReply(schema, wire)
	} else {
		refineRequest(schema, wire, u)
	}
}

func (d *describer) refineReply(schema *jsonschema.Schema, wire any) {
	fields := schema.Properties
	switch wire.(type) {
	case client.Subscription:
		fields["state"] = oneOf(subscription.Active, subscription.Paused, subscription.Ended, "")
		fields["state"].Description = "Empty only in a dry run that would create it."
		fields["warnings"] = d.schemaOf([]client.Warning{}, inReply)
		fields["warnings"].Description = "Only in the reply to a request that sets a filter or a consumer."
		for name, field := range d.spellOut(client.Effect{}, inReply).Properties {
			field.Description, fields[name] = "Only in the reply to a PUT.", field
		}
	case client.Consumer, client.Verify:
		omit(schema, "secret")
	case client.Policy:
		require(schema, "continuity")
	case client.Continuity:
		require(schema, continuityFields...)
	case client.Notification:
		omit(schema, "cursor", "done", "total")
		require(schema, "subscription", "subscription_id", "seq")
		fields["annotation"] = d.schemaOf(annotate.Annotation{}, inReply)
	case watchNotification:
		omit(schema, "done", "total")
		require(schema, "cursor")
		fields["annotation"] = d.schemaOf(annotate.Annotation{}, inReply)
	case statusNotice:
		fields["kind"] = oneOf("status")
	case progressNotice:
		fields["kind"] = oneOf(client.Progress)
	case failureNotice:
		fields["kind"] = oneOf(failureKind)
	case client.Pulled:
		require(schema, "subscriptions")
	case client.Source:
		require(schema, "name")
	case client.Link:
		omit(schema, "token")
		require(schema, "name", "direction", "state")
		fields["direction"], fields["state"] = linkDirections, oneOf(client.LinkConnected, client.LinkWaiting, client.LinkRefused)
	case client.LinkedSite:
		fields["state"] = oneOf(client.SiteHeard, client.SiteUnheard, client.SiteJoining, client.SiteMute)
	case client.Space:
		fields["state"] = oneOf(spaces.Serving, spaces.Opening, spaces.Unavailable, spaces.Failed)
	}
}

func refineRequest(schema *jsonschema.Schema, wire any, u use) {
	fields := schema.Properties
	switch wire.(type) {
	case client.Definition, subscriptionPut:
		allowNull(schema, "until") // as a reply has it
	case client.Consumer:
		if u != inPatch {
			allowNull(schema, "secret") // which a PUT otherwise keeps
		}
	case client.Policy:
		fields["max_holding"] = someSize
	case client.Limits:
		fields["holding_bytes"] = someSize
	case client.ExplainRequest:
		fields["publication"], fields["others"].Items = somePublication, somePublication
	case client.TestRequest:
		fields["publication"] = somePublication
	case client.Link:
		omit(schema, linkReplyFields...)
		fields["direction"] = linkDirections
	case client.SpaceSettings:
		fields["max_bytes"] = someSize
		allowNull(schema, schema.PropertyOrder...) // for the broker's default
	}
}
