package httpapi

import (
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/subscription"
)

// A parameter is a value in the path, the query or a header.
type parameter struct {
	schema *jsonschema.Schema
	note   string
}

var (
	someText   = &jsonschema.Schema{Type: "string"}
	someTexts  = &jsonschema.Schema{Type: "array", Items: someText}
	someSwitch = &jsonschema.Schema{Type: "boolean"}
	onlyTrue   = &jsonschema.Schema{Type: "boolean", Enum: []any{true}}
	fromOne    = &jsonschema.Schema{Type: "integer", Minimum: new(1.0)}
)

// parameters has all that a route may name, in a request or in a reply.
var parameters = map[string]parameter{
	"name":  {someText, "The name of the subscription, inbox, source, token, link, space or member."},
	"after": {someText, "Where to go on from: a page's next, or a notification's cursor."},
	"limit": {fromOne, "The most items in a page: 100 by default, and up to 10,000."},

	"filter":   {someText, "A filter in the subscription language."},
	"from":     {someText, "earliest, now (the default), an instant, a time ago such as -15m, or a position such as @41."},
	"until":    {someText, "The same forms as from. By default the watch never ends."},
	"progress": {someSwitch, "With true, progress notices come while history is read."},
	"latest":   {someText, "A name or a variable. History gives only the last match for each of its values, and from is earliest by default."},
	"sites":    {oneOf(client.AllSites), "A query with a plain filter then also asks every linked site for its own publications. The range is from earliest until now by default."},
	"annotate": {someSwitch, "With true, each match has an annotation, and a watch of a pattern sends status notices."},
	"ticket":   {someText, "One from /v1/tickets, in place of the token."},

	"format":      {oneOf(input.FormatNames()...), "The format of the body, whatever its Content-Type says."},
	"records":     {someText, "The dotted path of the array that holds the publications, in JSON."},
	"encoding":    {someText, "The character encoding of the body."},
	"delimiter":   {someText, "What separates the cells of CSV."},
	"decimal":     {someText, "The decimal mark of numbers in CSV: point or comma."},
	"header-line": {fromOne, "The line that holds the header of CSV."},
	"short-rows":  {someSwitch, "With true, a row of CSV may leave out its last cells."},
	"dates":       {someText, "The order of dates like 01/02/2026: day-first or month-first."},
	"zone":        {someText, "The zone of times that have none, such as Europe/Paris or +05:30: those in the body, or a watch's from and until."},
	"extract":     {someText, "A regular expression, of at most 1 KiB, whose named groups are added to each line of a log."},
	"skip-bad":    {someSwitch, "With true, bad lines are passed over and counted."},
	"rejects":     {someSwitch, "With true, as skip-bad, and the reply has the first 100 bad lines."},
	"lenient":     {someSwitch, "With true, NaN and Infinity are null, the last of a repeated key is kept, and CSV may have an unnamed last column."},

	"set":     {someText, "Lists only the caller's own subscriptions in this set."},
	"prefix":  {someText, "Lists only those whose names begin with this."},
	"search":  {someText, "Lists only those with this in the name, filter, description, labels or consumer, in any case."},
	"state":   {oneOf(subscription.Active, subscription.Paused, subscription.Ended), "Lists only those in this state."},
	"failing": {onlyTrue, "Lists only those that have failed since their last success."},
	"owner":   {someText, "Lists only those of the token with this name."},
	"label":   {someTexts, "Lists only those with all these labels, each as NAME=VALUE."},
	"reverse": {onlyTrue, "Lists from the last name to the first."},

	"spaces":           {oneOf("all"), "Refuses the request unless the backup is of every space."},
	dryRunParameter:    {someSwitch, "With true, says what would change, and stores nothing."},
	propagateParameter: {someText, "How long to wait for the filter to hold at every linked site, such as 10s. The reply's propagated says whether it does."},

	"Idempotency-Key":   {someText, "A repetition within 10 minutes gets the first answer, and stores nothing."},
	"Tidings-Producer":  {someText, "Names a publisher that sends one request at a time. It goes with Tidings-Sequence, in place of Idempotency-Key."},
	"Tidings-Sequence":  {&jsonschema.Schema{Type: "integer"}, "Counts the producer's requests. A higher number is stored, the same gets the first answer, and a lower one 409."},
	"If-Match":          {someText, "Refuses the change unless the subscription still has this ETag, or with * the space exists."},
	"If-None-Match":     {someText, "With *, refuses the request if the subscription, source, link or space exists."},
	"Last-Event-ID":     {someText, "A cursor, as in after."},
	requestOriginHeader: {someText, "The name of the service that asks to deliver."},

	"ETag":                   {someText, "Names this version of the subscription, for If-Match."},
	"Location":               {someText, "The path of what was created."},
	"Retry-After":            {fromOne, "The seconds to wait, if trying again may help."},
	warningsHeader:           {someText, "The filter's warnings, if it has any, as a JSON array of Warning."},
	"Tidings-Ended":          {onlyTrue, "The watch was resumed after its end, so nothing more will come."},
	"WebHook-Allowed-Origin": {someText, "The service that asked, which may deliver."},
	"WebHook-Allowed-Rate":   {someText, "Always *, for any rate."},
}

func parametersOf(r route) []object {
	list := []object{}
	add := func(in string, names ...string) {
		for _, name := range names {
			p := parameters[name]
			list = append(list, object{"name": name, "in": in, "description": p.note, "required": in == "path" || name == "filter", "schema": p.schema})
		}
	}
	if strings.Contains(r.path, "{name}") {
		add("path", "name")
	}
	add("query", r.query...)
	add("header", r.headers...)
	return list
}

func replyHeaders(names []string) object {
	headers := object{}
	for _, name := range names {
		headers[name] = object{"description": parameters[name].note, "schema": parameters[name].schema}
	}
	return headers
}
