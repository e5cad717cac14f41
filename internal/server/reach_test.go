package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
)

const (
	asOperator = "Authorization: Bearer hush-full"
	everything = "/v1/watch?filter=[a,isPresent]&from=earliest&until=now"
)

func (f fixture) within(space, token string) *client.Client {
	return must(client.New(f.URL()+"/spaces/"+space, client.WithToken(token)))
}

// furnish gives a space one of each thing, all named "thing", with a secret wherever text fits.
func (f fixture) furnish(space string) {
	base, secret := " /spaces/"+space, "secret-of-"+space
	if space != broker.DefaultSpace {
		f.want(201, "PUT /v1/spaces/"+space, "{}", asOperator)
	}
	f.want(201, "PUT"+base+"/v1/subscriptions/thing", fmt.Sprintf(`{"filter":"[a,isPresent]","description":%q}`, secret), asOperator)
	f.want(201, "PUT"+base+"/v1/sources/thing", "{}", asOperator)
	f.want(200, "POST"+base+"/v1/publications", fmt.Sprintf(`{"a":%q}`, secret), asOperator)
}

func field(text, name string) string {
	var object map[string]any
	must(0, json.Unmarshal([]byte(text), &object))
	value, _ := object[name].(string)
	return value
}

func (f fixture) storeToken(space, name, scope string) string {
	_, made := f.want(201, "POST /spaces/"+space+"/v1/tokens", fmt.Sprintf(`{"name":%q,"scopes":[%q]}`, name, scope), asOperator)
	return field(made, "token")
}

// An attempt is a request for one route, under no base URL yet.
type attempt struct {
	method, path, body string
	public             bool
}

// everyRoute reads the table of routes, through the description that is made from it, and the mounts.
func (f fixture) everyRoute(victim string) (all []attempt) {
	_, text := f.want(200, "GET /openapi.json", "", asOperator)
	var description struct{ Paths map[string]map[string]any }
	must(0, json.Unmarshal([]byte(text), &description))
	add := func(method, path, body string) {
		r := must(http.NewRequestWithContext(f.t.Context(), method, path, nil))
		all = append(all, attempt{method, path, body, publicRoutes.has(r)})
	}
	for path, methods := range description.Paths {
		path = strings.Replace(path, "/v1/spaces/{name}", "/v1/spaces/"+victim, 1)
		path = strings.Replace(regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "thing"), "/v1/watch", everything, 1)
		for method := range methods {
			if method = strings.ToUpper(method); method == http.MethodGet || method == http.MethodDelete {
				add(method, path, "")
			} else if method != "PARAMETERS" {
				add(method, path, "{}")
			}
		}
	}
	add(http.MethodGet, "/v1/backup?spaces=all", "")
	for _, m := range mounts {
		path := strings.TrimSuffix(m.pattern[strings.Index(m.pattern, "/"):], "{$}")
		add(http.MethodGet, path, "")
		if m.to == soapService {
			add(http.MethodPost, path, notify("north"))
			add(http.MethodPost, strings.TrimSuffix(path, "/")+"/subscriptions/thing", envelope("<n:Unsubscribe/>"))
		}
	}
	if len(all) < 40 {
		f.t.Fatalf("found only %d routes", len(all))
	}
	return all
}

// try follows redirects, with the token, as a careless client would.
func (f fixture) try(a attempt, base, token string) (status int, text string) {
	r := must(http.NewRequestWithContext(f.t.Context(), a.method, f.URL()+base+a.path, strings.NewReader(a.body)))
	if r.Header.Set("Authorization", "Bearer "+token); strings.HasPrefix(a.body, "<") {
		r.Header.Set("Content-Type", "application/soap+xml")
	}
	reply := must(http.DefaultClient.Do(r)) //nolint:bodyclose // it is closed on the next line
	defer reply.Body.Close()
	return reply.StatusCode, string(must(io.ReadAll(reply.Body)))
}

// oddBases are ways to write a path that might be authorised as one space's, and served as another's.
func oddBases(home, victim string) (bases []string) {
	for _, form := range []string{
		"/spaces/H/spaces/V", "/spaces/V/spaces/H", "/spaces/H/../V", "/spaces/V/../H", "/spaces/H/../../spaces/V", "/spaces/H/../..",
		"/spaces/H/%2e%2e/V", "/spaces/H%2F..%2FV", "/spaces/H/..%2F..", "/spaces//V", "//spaces/V", "/spaces/V/", "/spaces/./V",
		"/spaces%2FV", "/%73paces/V", "/v1/../spaces/V", "/console/../spaces/V", "/spaces/V%00", "/spaces/V;H", "/spaces", "/spaces/",
	} {
		bases = append(bases, strings.NewReplacer("H", home, "V", victim).Replace(form))
	}
	return append(bases, "/spaces/"+strings.ToUpper(victim), fmt.Sprintf("/spaces/%%%x%s", victim[0], victim[1:]))
}

func TestNoTokenReachesAnotherSpaceByAnyRoute(t *testing.T) {
	t.Parallel()
	for _, pair := range [][2]string{{"home", "victim"}, {"home", "default"}, {"default", "victim"}} {
		home, victim := pair[0], pair[1]
		t.Run(home+" to "+victim, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "tokens")
			line := `{"name":"boss","token":"hush-boss","scopes":["admin"]}` // which is for default
			if home != broker.DefaultSpace {
				line = strings.Replace(line, "}", `,"spaces":["home"]}`, 1)
			}
			must(0, os.WriteFile(file, []byte(line), 0o600))
			f := start(t, Options{Token: "hush-full", TokenFile: file})
			f.furnish(home)
			f.furnish(victim)
			// The victim has tokens of the same names, which must not make them the same.
			f.storeToken(victim, "thing", "subscribe")
			f.storeToken(victim, "admin", "admin")
			tokens := []string{"hush-boss", f.storeToken(home, "admin", "admin"), f.storeToken(home, "reader", "subscribe")}
			_, own := f.want(200, "GET /spaces/"+home+everything, "", "Authorization: Bearer "+tokens[2])
			wantIn(t, own, "secret-of-"+home)

			_, before := f.want(200, "GET /spaces/"+victim+"/v1/backup", "", asOperator)
			for _, a := range f.everyRoute(victim) {
				for _, token := range tokens {
					f.checkReach(a, token, home, victim, before)
				}
			}
			if _, after := f.want(200, "GET /spaces/"+victim+"/v1/backup", "", asOperator); after != before {
				t.Error("the other space has changed")
			}
		})
	}
}

func (f fixture) checkReach(a attempt, token, home, victim, victimsBackup string) {
	victimsBases, homeBases := []string{"/spaces/" + victim}, []string{"/spaces/" + home}
	if victim == broker.DefaultSpace {
		victimsBases = append(victimsBases, "")
	} else if home == broker.DefaultSpace {
		homeBases = append(homeBases, "")
	}
	for _, base := range slices.Concat(victimsBases, homeBases, oddBases(home, victim)) {
		status, text := f.try(a, base, token)
		others, _ := broker.SpacesOfBackup(strings.NewReader(text)) // few replies are backups
		leak := strings.Contains(text, "secret-of-"+victim) || strings.Contains(text, `space="`+victim) ||
			text == victimsBackup || len(others) > 0 || strings.Contains(text, "\ngo_goroutines") || strings.Contains(text, "\ntidings_http_connections")
		switch {
		case slices.Contains(victimsBases, base):
			leak = leak || !a.public && status != http.StatusUnauthorized && status != http.StatusForbidden
		case slices.Contains(homeBases, base) && !strings.Contains(a.path, victim):
			leak = leak || strings.Contains(text, "victim")
		case strings.HasPrefix(a.path, "/v1/spaces"):
			leak = leak || status < http.StatusBadRequest
		}
		if leak || status >= http.StatusInternalServerError {
			f.t.Errorf("%s %s%s with %.9s…: %d %.200q", a.method, base, a.path, token, status, text)
		}
	}
}

// What one space hands out, to the operator, who has every right in all of them.
type handouts struct{ id, cursor, receipt, ticket, pullPoint string }

func (f fixture) handoutsOf(space string) (h handouts) {
	base := " /spaces/" + space
	pulled := must(f.within(space, "hush-full").Pull(f.t.Context(), "thing", client.PullRequest{}))
	h.id, h.receipt = pulled.Notifications[0].SubscriptionID, pulled.Receipt
	_, watched := f.want(200, "GET"+base+everything, "", asOperator)
	h.cursor = field(watched[:strings.Index(watched, "\n")], "cursor")
	_, made := f.want(200, "POST"+base+"/v1/tickets", "{}", asOperator)
	h.ticket = field(made, "ticket")
	_, made = f.want(200, "POST"+base+"/wsn", envelope("<n:CreatePullPoint/>"), soapType, asOperator)
	h.pullPoint = regexp.MustCompile(`/wsn/pullpoints/[^<]+`).FindString(made)
	wantIn(f.t, made, "/spaces/"+space+h.pullPoint)
	return h
}

func (f fixture) use(h handouts, space string, valid bool) {
	f.t.Helper()
	statuses := map[bool][]int{true: {200, 204, 200, 200}, false: {400, 400, 401, 400}}[valid]
	base := " /spaces/" + space
	_, watched := f.want(statuses[0], "GET"+base+"/v1/watch?filter=[a,isPresent]&after="+h.cursor, "", asOperator)
	_, acked := f.want(statuses[1], "POST"+base+"/v1/inboxes/thing/ack", fmt.Sprintf(`{"receipt":%q}`, h.receipt), asOperator)
	f.want(statuses[2], "GET"+base+everything+"&ticket="+url.QueryEscape(h.ticket), "")
	_, got := f.want(statuses[3], "POST"+base+h.pullPoint, envelope("<n:GetMessages/>"), soapType, asOperator)
	if !valid {
		wantIn(f.t, watched, "another space")
		wantIn(f.t, acked, "of this space")
		wantIn(f.t, got, "ResourceUnknown")
	}
}

func TestWhatASpaceHandsOutWorksInNoOther(t *testing.T) {
	t.Parallel()
	f, names, made := start(t, Options{Token: "hush-full"}), []string{"default", "eu", "us"}, map[string]handouts{}
	for _, space := range names {
		f.furnish(space)
		made[space] = f.handoutsOf(space)
	}
	for _, from := range names {
		for _, to := range names {
			f.use(made[from], to, from == to)
		}
	}
	token := f.storeToken("eu", "admin", "admin")
	_, backup := f.want(200, "GET /v1/backup", "", asOperator)

	f.want(204, "DELETE /v1/spaces/eu", "", asOperator)
	f.furnish("eu")
	f.use(made["eu"], "eu", false)
	f.want(401, "GET /spaces/eu/v1/subscriptions", "", "Authorization: Bearer "+token)

	// A restore keeps them all, but a copy under another name is another space.
	dir := t.TempDir()
	for _, choice := range []broker.Choice{{}, {Space: "eu", As: "copy"}} {
		must(broker.Restore(t.Context(), broker.Options{Dir: dir}, strings.NewReader(backup), choice))
	}
	f = start(t, Options{Token: "hush-full", Broker: broker.Options{Dir: dir}})
	for _, space := range names {
		f.use(made[space], space, true)
	}
	f.want(200, "GET /spaces/eu/v1/subscriptions", "", "Authorization: Bearer "+token)
	f.want(401, "GET /spaces/copy/v1/subscriptions", "", "Authorization: Bearer "+token)
	f.want(400, "GET /spaces/copy/v1/watch?filter=[a,isPresent]&after="+made["eu"].cursor, "", asOperator)
	f.want(401, "GET /spaces/copy"+everything+"&ticket="+url.QueryEscape(made["eu"].ticket), "")
	for space, same := range map[string]bool{"eu": true, "copy": false} {
		if _, text := f.want(200, "GET /spaces/"+space+"/v1/subscriptions/thing", "", asOperator); (field(text, "id") == made["eu"].id) != same {
			t.Errorf("in %s the id is %s, and in eu it was %s", space, field(text, "id"), made["eu"].id)
		}
	}
}
