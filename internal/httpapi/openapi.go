package httpapi

import (
	"bytes"
	"cmp"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/spaces"
)

type object = map[string]any

func (a *api) openAPI(w http.ResponseWriter, r *http.Request) error {
	own, err := marshal(object{
		"info": object{
			"title": "Tidings", "version": a.Version, "description": "A content-based publish/subscribe broker.",
			"license": object{"name": "MIT", "identifier": "MIT"},
		},
		"servers": []object{{"url": cmp.Or(strings.TrimRight(a.PublicURL, "/")+spaces.BasePath(r.Context()), "/")}},
	})
	common := &commonDescription
	common.once.Do(func() { common.text, common.err = describeRoutes() })
	if err = cmp.Or(err, common.err); err != nil {
		return err
	}
	// The members of the two objects make one.
	start, rest := append(bytes.TrimSuffix(own, []byte("}\n")), ','), common.text[1:]
	setContent(w, typeJSON, len(start)+len(rest))
	_, _ = (&net.Buffers{start, rest}).WriteTo(w) // the client has gone
	return nil
}

// commonDescription is what is the same for every request. It takes milliseconds to make.
var commonDescription struct {
	once sync.Once
	text []byte
	err  error
}

func describeRoutes() ([]byte, error) {
	routes := new(api).routes()
	d := newDescriber(routes)
	paths := map[string]object{}
	for _, route := range routes {
		if paths[route.path] == nil {
			paths[route.path] = object{}
		}
		paths[route.path][strings.ToLower(route.method)] = d.operation(route)
	}
	refusal := object{
		"description": "A refusal. Its code names the kind, and never changes.",
		"headers":     replyHeaders([]string{"Retry-After"}),
		"content":     d.content(content{typeProblem: client.Problem{}}, inReply),
	}
	return marshal(object{
		"openapi":  "3.1.0",
		"paths":    paths,
		"security": []object{{}, {"token": []string{}}},
		"components": object{
			"schemas":         d.schemas,
			"responses":       object{"Refusal": refusal},
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
		},
	})
}

func (d *describer) operation(r route) object {
	operation := object{"operationId": r.id, "summary": r.summary, "parameters": parametersOf(r), "responses": d.responses(r)}
	if r.public {
		operation["security"] = []object{}
	}
	if r.request != nil {
		use := inRequest
		if r.method == http.MethodPatch {
			use = inPatch
		}
		operation["requestBody"] = object{"required": !r.optionalBody, "content": d.content(r.request, use)}
	}
	if r.bulkReply != nil {
		// OpenAPI cannot say that the reply depends on the request's media type. To list both
		// would make every caller of the usual form tell two replies apart.
		operation["description"] = "With Content-Type: " + typeJSONLines + ", the body has one such object on each line, " +
			"and the reply is instead the one in x-json-lines-reply, which counts them."
		operation["x-json-lines-reply"] = d.spellOut(r.bulkReply, inReply)
	}
	return operation
}

func (d *describer) responses(r route) object {
	refusal := object{"$ref": "#/components/responses/Refusal"}
	responses := object{"4XX": refusal, "5XX": refusal}
	add := func(status int, body content, headers ...string) {
		response := object{"description": http.StatusText(status)}
		if body != nil {
			response["content"] = d.content(body, inReply)
		}
		if len(headers) > 0 {
			response["headers"] = replyHeaders(headers)
		}
		responses[strconv.Itoa(status)] = response
	}
	headers := r.replyHeaders
	if _, tagged := r.reply[typeJSON].(client.Subscription); tagged {
		headers = append(slices.Clip(headers), "ETag")
	}
	add(r.status, r.reply, headers...)
	if r.method == http.MethodPut {
		add(http.StatusCreated, r.reply, append(slices.Clip(headers), "Location")...)
	}
	if r.reply[typeEventStream] != nil {
		add(http.StatusNoContent, nil, headers...)
	}
	return responses
}

func (d *describer) content(bodies content, u use) object {
	described := object{}
	for mediaType, wire := range bodies {
		described[mediaType] = object{"schema": d.schemaOf(wire, u)}
	}
	return described
}
