//go:build linux

package faults

import (
	"encoding/json"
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

// useNewFeature asks for a subscription that the previous release could not read.
func (n *node) useNewFeature() (status int, code string) {
	n.t.Helper()
	body := fmt.Sprintf(`{"name":"allowance-%s","filter":"[never,eq,1] * 2","policy":{"max_holding":1000000}}`, n.name)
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
		if status, code := n.useNewFeature(); got != level.First || status != http.StatusConflict || code != "upgrade_pending" {
			n.t.Fatalf("%s is at level %d, and answered a new feature with %d %s", n.name, got, status, code)
		}
	}
}

func (c *cluster) awaitLatestLevel() {
	c.t.Helper()
	for _, n := range c.nodes {
		testkit.Eventually(c.t, n.name+" to reach the latest level", func() bool { return n.level() == level.Latest })
		// An attempt that got 503 may have made it.
		if status, code := n.useNewFeature(); status != http.StatusCreated && code != "already_exists" {
			c.t.Fatalf("%s answered a new feature with %d %s", n.name, status, code)
		}
	}
}
