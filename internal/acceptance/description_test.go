package acceptance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

// A description is a broker's /openapi.json. It makes requests, and holds them and their replies to it.
type description struct {
	t          *testing.T
	url, token string
	// succeeded has the ids of the operations that have.
	succeeded map[string]bool

	Paths      map[string]map[string]*operation
	Components struct {
		Schemas   map[string]*jsonschema.Schema
		Responses struct{ Refusal response }
	}
}

type (
	operation struct {
		OperationID string
		Parameters  []parameter
		RequestBody struct {
			Required bool
			Content  bodies
		}
		Responses      map[string]response
		JSONLinesReply json.RawMessage `json:"x-json-lines-reply"`

		method, path string
	}
	parameter struct {
		Name, In, Description string
		Schema                *jsonschema.Schema
	}
	response struct {
		Headers map[string]parameter
		Content bodies
	}
	bodies map[string]struct{ Schema json.RawMessage }
)

const jsonLines = "application/x-ndjson"

func describe(t *testing.T, url, token string) *description {
	d := &description{t: t, url: url, token: token, succeeded: map[string]bool{}}
	_, _, text := d.send("GET", "/openapi.json", "", nil)
	must(0, json.Unmarshal([]byte(strings.ReplaceAll(text, "#/components/schemas/", "#/$defs/")), d))
	for _, schema := range d.Components.Schemas {
		allowNoOtherFields(schema)
	}
	return d
}

// allowNoOtherFields makes a field that is not described a mistake. The document allows them, for later releases.
func allowNoOtherFields(schema *jsonschema.Schema) {
	if schema.Properties != nil {
		schema.AdditionalProperties = &jsonschema.Schema{Not: new(jsonschema.Schema)}
	}
}

func (d *description) operations() (all []*operation) {
	for path, methods := range d.Paths {
		for method, o := range methods {
			o.method, o.path = strings.ToUpper(method), path
			all = append(all, o)
		}
	}
	return all
}

func (d *description) send(method, target, body string, header http.Header) (int, http.Header, string) {
	request := must(http.NewRequestWithContext(d.t.Context(), method, d.url+target, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+d.token)
	maps.Copy(request.Header, header)
	reply := must(http.DefaultClient.Do(request)) //nolint:bodyclose // it is closed on the next line
	defer reply.Body.Close()
	return reply.StatusCode, reply.Header, string(must(io.ReadAll(reply.Body)))
}

// call makes a request such as "GET /healthz", with headers such as "Accept: */*", and wants a status.
func (d *description) call(want int, request, body string, headers ...string) string {
	d.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	o := d.operationOf(method, must(url.Parse(target)).Path)
	header := http.Header{}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		if header.Set(name, value); name != "Accept" && name != "Content-Type" {
			d.checkParameter(o, "header", name, value)
		}
	}
	for name, values := range must(url.Parse(target)).Query() {
		d.checkParameter(o, "query", name, values...)
	}
	mediaType := cmp.Or(header.Get("Content-Type"), "application/json")
	bulk := mediaType == jsonLines && o.JSONLinesReply != nil
	if bulk {
		d.checkBody(request, o.RequestBody.Content["application/json"].Schema, jsonLines, body)
	} else if body != "" || o.RequestBody.Required {
		header.Set("Content-Type", mediaType)
		d.checkBody(request, o.RequestBody.Content[mediaType].Schema, mediaType, body)
	}

	status, header, text := d.send(method, target, body, header)
	described, found := o.Responses[strconv.Itoa(status)]
	if status >= 400 {
		_, found = o.Responses[fmt.Sprint(status/100, "XX")]
		described = d.Components.Responses.Refusal
	}
	if status != want || !found {
		d.t.Fatalf("%s: got %d, want %d, which must be described: %.500s", request, status, want, text)
	}
	d.checkHeaders(request, described, header)
	mediaType, _, _ = strings.Cut(header.Get("Content-Type"), ";")
	if bulk {
		d.checkBody("the reply to "+request, o.JSONLinesReply, mediaType, text)
	} else if text != "" || described.Content != nil {
		d.checkBody("the reply to "+request, described.Content[mediaType].Schema, mediaType, text)
	}
	d.succeeded[o.OperationID] = d.succeeded[o.OperationID] || status < 400
	return text
}

func (d *description) operationOf(method, path string) *operation {
	d.t.Helper()
	for _, o := range d.operations() {
		if o.method == method && regexp.MustCompile("^"+strings.Replace(o.path, "{name}", "[^/]+", 1)+"$").MatchString(path) {
			return o
		}
	}
	d.t.Fatalf("%s %s is not described", method, path)
	return nil
}

func (d *description) checkParameter(o *operation, in, name string, values ...string) {
	d.t.Helper()
	i := slices.IndexFunc(o.Parameters, func(p parameter) bool { return p.In == in && p.Name == name })
	if i < 0 {
		d.t.Fatalf("%s has no parameter %s", o.OperationID, name)
	}
	schema, text := o.Parameters[i].Schema, values[0]
	switch schema.Type {
	case "array":
		text = string(must(json.Marshal(values)))
	case "string":
		text = string(must(json.Marshal(text)))
	}
	d.checkBody(o.OperationID+"'s "+name, must(json.Marshal(schema)), "application/json", text)
}

// plumbing matches the headers that are HTTP's business, and not the API's.
var plumbing = regexp.MustCompile(`^(Content-.*|X-.*|Date|Vary|Allow|Cache-Control|Connection)$`)

func (d *description) checkHeaders(request string, described response, header http.Header) {
	d.t.Helper()
	for name := range described.Headers {
		header.Del(name)
	}
	for name := range header {
		if !plumbing.MatchString(name) {
			d.t.Errorf("the reply to %s has the header %s, which is not described", request, name)
		}
	}
}

func (d *description) checkBody(what string, schemaText json.RawMessage, mediaType, body string) {
	d.t.Helper()
	var schema jsonschema.Schema
	if json.Unmarshal(schemaText, &schema) != nil {
		d.t.Fatalf("%s is %s, which is not described", what, mediaType)
	}
	allowNoOtherFields(&schema)
	schema.Defs = d.Components.Schemas
	resolved, texts := must(schema.Resolve(nil)), []string{body}
	if mediaType == jsonLines {
		texts = slices.Collect(strings.Lines(body))
	}
	for _, text := range texts {
		var value any = text
		if strings.HasSuffix(mediaType, "json") {
			must(0, json.Unmarshal([]byte(text), &value))
		}
		if err := resolved.Validate(value); err != nil {
			d.t.Errorf("%s, %.600s: %v", what, text, err)
		}
	}
}

// wantAllCalled checks that each of the chosen operations has succeeded.
func (d *description) wantAllCalled(chosen func(*operation) bool) {
	d.t.Helper()
	for _, o := range d.operations() {
		if chosen(o) && !d.succeeded[o.OperationID] {
			d.t.Errorf("this test does not call %s %s", o.method, o.path)
		}
	}
}
