package server

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/testkit"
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

func TestOnlyTheOperatorManagesSpacesAndAStrangerLearnsNoNames(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(file, []byte(`{"name": "boss", "token": "hush-boss", "scopes": ["admin"]}`), 0o600))
	f := start(t, Options{Token: "hush-full", TokenFile: file})
	f.want(201, "PUT /v1/spaces/eu", "", bearer("full"))
	for _, request := range []string{"GET /v1/spaces", "GET /v1/spaces/default", "PUT /v1/spaces/default", "PUT /v1/spaces/us", "DELETE /v1/spaces/eu"} {
		f.want(403, request, "", bearer("boss"))
		f.want(401, request, "")
	}
	f.want(404, "GET /spaces/us/v1/subscriptions", "", bearer("full"))
	for request, status := range map[string]int{
		"GET /v1/subscriptions": 401, "GET /v1/watch?filter=x&ticket=t1.x": 401, "POST /wsn": 401, "GET /none": 401, "GET /metrics": 401,
		"GET /": 200, "GET /console/main.js": 200, "GET /healthz": 200, "GET /readyz": 200, "POST /v1/sources/a/events": 401,
	} {
		_, present := f.want(status, strings.Replace(request, " ", " /spaces/eu", 1), "", bearer("wrong"))
		if _, missing := f.want(status, strings.Replace(request, " ", " /spaces/us", 1), "", bearer("wrong")); missing != present {
			t.Errorf("%s tells a missing space by %q", request, missing)
		}
	}
}

func TestSettingsTakeEffectAtOnceAndLast(t *testing.T) {
	t.Parallel()
	o := Options{Broker: broker.Options{Dir: t.TempDir(), Retain: time.Hour, MaxBytes: 1 << 30}}
	f := start(t, o)
	for _, body := range []string{`{"retain": "-1d"}`, `{"max_bytes": "lots"}`, `{"max_subscriptions": -1}`, `{"retian": "1d"}`, `[]`} {
		f.want(400, "PUT /v1/spaces/eu", body)
	}
	_, text := f.want(201, "PUT /v1/spaces/eu", `{"retain": "30d", "max_subscriptions": 5}`)
	wantIn(t, text, `"retain":"30d","max_bytes":1073741824,"max_subscriptions":5`)

	const definition = `{"filter": "[n, >, 0]"}` + "\n"
	f.want(429, "POST /spaces/eu/v1/subscriptions", strings.Repeat(definition, 6), "Content-Type: application/x-ndjson")
	eu := must(client.New(f.URL()+"/spaces/other", client.WithSpace("eu"), client.WithRetryFor(0)))
	var creating sync.WaitGroup
	for range 20 {
		creating.Go(func() { _, _ = eu.Create(t.Context(), client.Definition{Filter: "[n, >, 0]"}) })
	}
	creating.Wait()
	if count := must(eu.Space(t.Context(), "eu")).Subscriptions; count != 5 {
		t.Errorf("the space has %d subscriptions", count)
	}

	f.want(200, "PUT /v1/spaces/default", `{"max_bytes": 1}`)
	f.want(507, "POST /v1/publications", `{"n": 1}`)
	f.want(200, "POST /spaces/eu/v1/publications", `{"n": 1}`)
	must(0, f.Close())
	f = start(t, o)
	f.want(507, "POST /v1/publications", `{"n": 1}`)
	must(f.as("").UpdateSpace(t.Context(), "default", client.SpaceSettings{Reset: []string{"max_bytes"}}))
	f.want(200, "POST /v1/publications", `{"n": 1}`)

	_, text = f.want(200, "PUT /v1/spaces/eu", `{"retain": "100ms"}`)
	wantIn(t, text, `"retain":"100ms","max_bytes":1073741824,"max_subscriptions":5`)
	testkit.Eventually(t, "the publication to be trimmed", func() bool { return f.node("eu").broker.Stats().FirstRetained > 1 })
	if first := f.node("default").broker.Stats().FirstRetained; first != 1 {
		t.Errorf("default was trimmed to %d", first)
	}
}

func TestADamagedSpaceStopsAlone(t *testing.T) {
	t.Parallel()
	for damaged, sound := range map[string]string{"eu": "default", "default": "eu"} {
		o := Options{Broker: broker.Options{Dir: t.TempDir()}}
		f := start(t, o)
		f.want(201, "PUT /v1/spaces/eu", "")
		f.want(200, "POST /spaces/"+damaged+"/v1/publications", `{"n": 1}`)
		must(0, f.Close())
		must(0, filepath.WalkDir(o.Broker.Dir, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Ext(path) == ".blk" && strings.Contains(path, "-"+damaged) {
				return os.Truncate(path, 0)
			}
			return err
		}))

		f = start(t, o)
		_, text := f.want(503, "POST /spaces/"+damaged+"/v1/publications", `{"n": 1}`)
		wantIn(t, text, "has stopped", "damaged")
		f.want(503, "GET /spaces/"+damaged+"/readyz", "")
		f.want(503, "PUT /v1/spaces/"+damaged, `{"retain": "1d"}`)
		f.want(200, "POST /spaces/"+sound+"/v1/publications", `{"n": 1}`)
		f.want(200, "GET /healthz", "")
		f.want(200, "GET /readyz", "")
		_, text = f.want(200, "GET /v1/spaces", "")
		wantIn(t, text, `"name":"`+damaged+`","state":"failed","error":`, `"name":"`+sound+`","state":"serving"`)
		f.want(204, "DELETE /v1/spaces/eu", "")
		_, text = f.want(201, "PUT /v1/spaces/eu", "")
		wantIn(t, text, `"state":"serving"`, `"position":0`)
	}
}

func TestRacesToCreateAndDeleteLeaveAWholeSpaceOrNone(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	operator := must(client.New(f.URL(), client.WithRetryFor(0)))
	var racing sync.WaitGroup
	for range 4 {
		racing.Go(func() {
			for range 3 {
				_, putErr := operator.PutSpace(t.Context(), "eu", client.SpaceSettings{Retain: "1d"})
				for _, err := range []error{putErr, operator.DeleteSpace(t.Context(), "eu")} {
					if refusal, _ := errors.AsType[*client.Problem](err); err != nil && (refusal == nil || refusal.Status == 500) {
						t.Error(err)
					}
				}
			}
		})
	}
	racing.Wait()
	if space := must(operator.PutSpace(t.Context(), "eu", client.SpaceSettings{})); space.State != "serving" {
		t.Errorf("the space is %+v", space)
	}
}
