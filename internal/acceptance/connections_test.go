package acceptance

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

const fewConnections = 256

// A holding opens one connection for a token of the space at a URL, and reports whether the broker keeps it.
type holding func(n node, base, secret string) (kept bool)

var holdings = map[string]holding{
	"MQTT": func(n node, _, secret string) bool { return n.connackCode(secret) == packets.ConnackSuccess },
	"MQTT over WebSocket": func(n node, base, secret string) bool {
		d, _ := connectByWebSocket(n.t, base, secret)
		return d.connack.ReasonCode == packets.ConnackSuccess
	},
	"watches": func(n node, base, secret string) bool {
		return keptAfter(n.t, http.MethodGet, base+"/v1/watch?filter=[a,eq,1]", secret)
	},
	"idle connections": func(n node, base, secret string) bool {
		return keptAfter(n.t, http.MethodGet, base+"/v1/capabilities", secret)
	},
	"slow bodies": func(n node, base, secret string) bool {
		return keptAfter(n.t, http.MethodPost, base+"/v1/publications", secret)
	},
}

// keptAfter leaves its connection open, unless it is refused or told to close. A POST never sends its body.
func keptAfter(t *testing.T, method, address, secret string) bool {
	u, headers, want := must(url.Parse(address)), "", http.StatusOK
	if method == http.MethodPost {
		headers, want = "Content-Length: 10\r\nExpect: 100-continue\r\n", http.StatusContinue
	}
	conn := must(net.Dial("tcp", u.Host))
	t.Cleanup(func() { _ = conn.Close() })
	must(0, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	must(fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n%s\r\n", method, u.RequestURI(), u.Host, secret, headers))
	reply := must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // its connection is closed
	if reply.StatusCode != want {
		if why := string(must(io.ReadAll(reply.Body))); reply.StatusCode != http.StatusTooManyRequests || !strings.Contains(why, "its share") {
			t.Fatalf("%s gets %d: %s", u.Path, reply.StatusCode, why)
		}
	}
	kept := reply.StatusCode == want && !reply.Close
	if !kept {
		_ = conn.Close()
	}
	return kept
}

// wantRoomBesideAGreedyToken has one token take all that it can at n, which may be another member than the operator's.
func wantRoomBesideAGreedyToken(operator site, n node, hold holding) {
	t := n.t
	eu := operator.as(operator.URL+"/spaces/eu", client.WithRetryFor(testkit.Patience))
	scopes := []string{"publish", "subscribe"}
	greedy, neighbour, abroad := operator.token("greedy", "", scopes...), operator.token("neighbour", "", scopes...), eu.token("abroad", "", scopes...)
	count := 0
	for hold(n, n.URL, greedy) {
		count++
	}
	if count < fewConnections*3/4 {
		t.Errorf("the token gets only %d connections", count)
	}
	if !hold(n, n.URL, neighbour) {
		t.Error("another token of the space has no room")
	}
	for _, name := range []string{"MQTT", "MQTT over WebSocket", "watches"} {
		if !holdings[name](n, n.URL+"/spaces/eu", abroad) {
			t.Errorf("another space has no room for %s", name)
		}
	}
}

func TestOneTenantCannotTakeAllConnections(t *testing.T) {
	t.Parallel()
	for name, hold := range holdings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serveSite(t, "home", withMQTT, "--max-connections", strconv.Itoa(fewConnections))
			must(s.CreateSpace(t.Context(), "eu", client.SpaceSettings{}))
			wantRoomBesideAGreedyToken(s, s.node, hold)
		})
	}
}

func TestOneTenantCannotTakeAllConnectionsOfAMemberThatPassesThemOn(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	members := process.Tested().ServeCluster(t, t.TempDir(), withMQTT)
	operator := site{node{members[0], t}, ""}.as(members[0].URL, client.WithRetryFor(testkit.Patience))
	must(operator.PutSpace(t.Context(), "eu", client.SpaceSettings{}))
	outsider := joinCluster(t, members, withMQTT, "--max-connections", strconv.Itoa(fewConnections))
	testkit.Eventually(t, "the new member to pass clients on", func() bool { return outsider.connackCode("") == packets.ConnackSuccess })
	var turn int
	wantRoomBesideAGreedyToken(operator, outsider, func(n node, base, secret string) bool {
		turn++
		return holdings[[]string{"MQTT", "watches"}[turn%2]](n, base, secret)
	})
}
