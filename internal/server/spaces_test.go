package server

import (
	"strings"
	"testing"
)

func TestASpaceIsABaseURL(t *testing.T) {
	t.Parallel()
	f := start(t, Options{PublicURL: "http://localhost/bus"})
	for _, request := range []string{"GET /spaces/eu/v1/subscriptions", "POST /spaces/eu/v1/publications", "GET /spaces/eu/", "GET /spaces/eu/healthz", "GET /v1/spaces/eu", "DELETE /v1/spaces/eu"} {
		_, text := f.want(404, request, "")
		wantIn(t, text, `no space named \"eu\"`)
	}
	header, _ := f.want(201, "PUT /v1/spaces/eu", "")
	wantIn(t, header.Get("Location"), "/bus/v1/spaces/eu")
	f.want(200, "PUT /v1/spaces/eu", "")
	f.want(409, "PUT /v1/spaces/eu", "", "If-None-Match: *")
	f.want(404, "PUT /v1/spaces/us", "", "If-Match: *")
	for _, name := range []string{"EU", "a_b", "a.b", "a%2Fb", strings.Repeat("a", 64)} {
		f.want(400, "PUT /v1/spaces/"+name, "")
		f.want(404, "GET /spaces/"+name+"/v1/subscriptions", "")
	}
	for _, space := range []string{"eu", "default"} {
		base := "/spaces/" + space
		header, _ := f.want(201, "POST "+base+"/v1/subscriptions", `{"name": "all", "filter": "[n, >, 0]"}`)
		if got := header.Get("Location"); got != "/bus"+base+"/v1/subscriptions/all" {
			t.Errorf("the Location is %s", got)
		}
		_, text := f.want(200, "GET /bus"+base+"/wsn?wsdl", "")
		wantIn(t, text, "http://localhost/bus"+base+"/wsn")
		_, text = f.want(200, "GET "+base+"/openapi.json", "")
		wantIn(t, text, `"url":"http://localhost/bus`+base+`"`)
		_, text = f.want(200, "GET "+base, "")
		wantIn(t, text, "<html")
	}
	f.want(200, "POST /spaces/eu/v1/publications", `{"n": 1}`)
	_, text := f.want(200, "GET /v1/spaces", "")
	wantIn(t, text, `{"spaces":[{"name":"default","state":"serving"`, `"position":0`, `{"name":"eu","state":"serving"`, `"position":1`)
	f.want(200, "GET /v1/subscriptions/all", "")

	f.want(400, "DELETE /v1/spaces/default", "")
	f.want(204, "DELETE /spaces/eu/v1/spaces/eu", "")
	f.want(404, "GET /spaces/eu/v1/subscriptions/all", "")
	f.want(201, "PUT /v1/spaces/eu", "")
	f.want(404, "GET /spaces/eu/v1/subscriptions/all", "")
}
