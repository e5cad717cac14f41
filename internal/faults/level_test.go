//go:build linux

package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/testkit"
)

// level returns 0 if the node does not answer.
func (n *node) level() level.Level {
	var offered struct {
		Level level.Level `json:"level"`
	}
	_, body := n.get("/v1/capabilities")
	_ = json.Unmarshal([]byte(body), &offered)
	return offered.Level
}

// newFeatures are subscriptions that the previous release would refuse or misread.
var newFeatures = []string{
	`"filter":"[never,eq,1] * 2","policy":{"max_holding":1000000}`,
	`"filter":"[never,eq,1] having count() > 1 within 1s"`,
	`"filter":"[never,eq,$N] -> [never,eq,$N+1] within 1s"`,
	`"filter":"[lower(never),eq,a]"`,
}

func (n *node) useNewFeature(i int) (status int, code string) {
	n.t.Helper()
	body := fmt.Sprintf(`{"name":"new-%d-%s",%s}`, i, n.name, newFeatures[i])
	testkit.Eventually(n.t, "an answer from "+n.name, func() bool {
		reply, err := http.Post("http://"+n.address+"/v1/subscriptions", "application/json", strings.NewReader(body))
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		var refusal client.Problem
		_ = json.NewDecoder(reply.Body).Decode(&refusal) // a success has no code
		status, code = reply.StatusCode, refusal.Code
		return status != http.StatusServiceUnavailable
	})
	return status, code
}

// wantPreviousLevel is for upgraded members, while another is not.
func wantPreviousLevel(upgraded ...*node) {
	for _, n := range upgraded {
		n.t.Helper()
		var got level.Level
		testkit.Eventually(n.t, "the level of "+n.name, func() bool {
			got = n.level()
			return got != 0
		})
		for i, feature := range newFeatures {
			if status, code := n.useNewFeature(i); got != level.First || status != http.StatusConflict || code != "upgrade_pending" {
				n.t.Fatalf("%s is at level %d, and answered %s with %d %s", n.name, got, feature, status, code)
			}
		}
		n.wantIgnoredHeadersAccepted()
		n.wantSourcesRefused()
	}
}

func (n *node) wantSourcesRefused() {
	n.t.Helper()
	c, err := client.New("http://" + n.address)
	if err != nil {
		n.t.Fatal(err)
	}
	var refusal *client.Problem
	testkit.Eventually(n.t, "an answer from "+n.name, func() bool {
		_, err = c.PutSource(n.t.Context(), client.Source{Name: "early"})
		return err == nil || errors.As(err, &refusal) && refusal.Status != http.StatusServiceUnavailable
	})
	if err == nil || refusal.Code != "upgrade_pending" {
		n.t.Fatalf("%s answered a new source with %v", n.name, err)
	}
}

// wantIgnoredHeadersAccepted sends headers that the previous release passed over.
func (n *node) wantIgnoredHeadersAccepted() {
	n.t.Helper()
	for _, call := range [][4]string{
		{http.MethodPost, "", "Idempotency-Key", `{"name":"keyed","filter":"[never,eq,1]"}`},
		{http.MethodDelete, "/keyed", "If-Match", ""},
	} {
		testkit.Eventually(n.t, "an answer from "+n.name, func() bool {
			request, _ := http.NewRequest(call[0], "http://"+n.address+"/v1/subscriptions"+call[1], strings.NewReader(call[3]))
			request.Header.Set(call[2], "*")
			reply, err := http.DefaultClient.Do(request)
			if err != nil {
				return false
			}
			defer reply.Body.Close()
			var refusal client.Problem
			if _ = json.NewDecoder(reply.Body).Decode(&refusal); refusal.Code == "upgrade_pending" {
				n.t.Fatalf("%s refused %s", n.name, call[2])
			}
			return reply.StatusCode != http.StatusServiceUnavailable
		})
	}
}

func (c *cluster) awaitLatestLevel() {
	c.t.Helper()
	for _, n := range c.nodes {
		testkit.Eventually(c.t, n.name+" to reach the latest level", func() bool { return n.level() == level.Latest })
		for i, feature := range newFeatures {
			// An attempt that got 503 may have made it.
			if status, code := n.useNewFeature(i); status != http.StatusCreated && code != "already_exists" {
				c.t.Fatalf("%s answered %s with %d %s", n.name, feature, status, code)
			}
		}
	}
}
