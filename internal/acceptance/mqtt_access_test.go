package acceptance

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// dialWebSocket returns the status of the answer, and a connection if that is 101.
func dialWebSocket(t *testing.T, base string, options websocket.DialOptions) (net.Conn, int) {
	t.Helper()
	options.Subprotocols = []string{"mqtt"}
	socket, reply, err := websocket.Dial(t.Context(), webSocketURL(base), &options) //nolint:bodyclose // the library closes it
	if reply == nil {
		t.Fatal(err)
	} else if err != nil {
		return nil, reply.StatusCode
	}
	t.Cleanup(func() { _ = socket.CloseNow() })
	return websocket.NetConn(context.Background(), socket, websocket.MessageBinary), reply.StatusCode
}

func connectByWebSocket(t *testing.T, base, password string) (*device, error) {
	t.Helper()
	conn, status := dialWebSocket(t, base, websocket.DialOptions{})
	equal(t, "the status of the upgrade", status, http.StatusSwitchingProtocols)
	return connectOver(t, conn, cleanSession(password))
}

// payloads returns those of all that a space has stored from MQTT.
func (s site) payloads() (all []any) {
	for _, n := range s.query(client.WatchRequest{Filter: `[topic, topic-filter, "#"]`, From: "earliest", Until: "now"}) {
		all = append(all, field(n.Publications[0], "payload"))
	}
	return all
}

func TestAnMQTTPasswordPicksTheSpace(t *testing.T) {
	t.Parallel()
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(tokens, []byte(`
		{"name": "a", "token": "of-eu", "scopes": ["publish"], "spaces": ["eu"]}
		{"name": "b", "token": "of-both", "scopes": ["publish"], "spaces": ["eu", "default"]}
		{"name": "c", "token": "of-none", "scopes": ["publish"], "spaces": ["nowhere"]}`), 0o600))
	s := serveSite(t, "home", withMQTT, "--token", operatorsSecret, "--token-file", tokens)
	home, eu := s.as(s.URL, client.WithToken(operatorsSecret)), s.as(s.URL+"/spaces/eu", client.WithToken(operatorsSecret))
	must(home.CreateSpace(t.Context(), "eu", client.SpaceSettings{}))
	storedAtHome, storedInEU := home.token("d", "", "publish"), eu.token("d", "", "publish")

	for _, password := range []string{operatorsSecret, "of-eu", "of-both", storedAtHome, storedInEU} {
		s.connect(cleanSession(password)).publish("by", password)
	}
	for _, password := range []string{operatorsSecret, "of-both"} {
		must(connectByWebSocket(t, eu.URL, password)).publish("by", "path and "+password)
	}
	must(connectByWebSocket(t, s.URL, storedInEU)).publish("by", "no path")
	equal(t, "what is in default", home.payloads(), []any{operatorsSecret, "of-both", storedAtHome})
	equal(t, "what is in eu", eu.payloads(), []any{"of-eu", storedInEU, "path and " + operatorsSecret, "path and of-both", "no path"})

	for _, password := range []string{"", "wrong", storedInEU + "x", strings.Replace(storedInEU, "eu_", "", 1), strings.Replace(storedInEU, "eu_", "us_", 1)} {
		equal(t, "the answer to "+password, s.connackCode(password), packets.ConnackBadUsernameOrPassword)
	}
	if code := s.connackCode("of-none"); code < 0x80 {
		t.Errorf("a token of a space that does not exist got %#x", code)
	}
	for _, password := range []string{"of-eu", storedInEU} {
		d, _ := connectByWebSocket(t, s.URL+"/spaces/default", password)
		equal(t, "the answer to a token of another space", d.connack.ReasonCode, packets.ConnackBadUsernameOrPassword)
	}
	if log := s.Log(); !strings.Contains(log, "an MQTT client was refused") || strings.Contains(log, storedInEU) {
		t.Error("the log should have the refusals, and no secret")
	}

	revoked := s.connect(cleanSession(storedInEU))
	must(0, eu.RevokeToken(t.Context(), "d"))
	equal(t, "why a revoked token is cut off", receive(t, "a DISCONNECT", revoked.reasons), packets.DisconnectNotAuthorized)
	inEU, atHome := must(connectByWebSocket(t, eu.URL, "of-eu")), s.connect(cleanSession("of-both"))
	must(0, home.DeleteSpace(t.Context(), "eu"))
	receive(t, "the deleted space's client to be cut off", inEU.Done())
	atHome.publish("still", "here")
}

func TestMQTTOverWebSocketObeysTheRulesForOtherSites(t *testing.T) {
	t.Parallel()
	open, guarded := serve(t, "--allow-origin", "https://friend.example"), serve(t, "--token", operatorsSecret)
	for _, c := range []struct {
		broker       node
		origin, host string
		want         int
	}{
		{open, "", "", http.StatusSwitchingProtocols},
		{open, open.URL, "", http.StatusSwitchingProtocols},
		{open, "https://friend.example", "", http.StatusSwitchingProtocols},
		{open, "https://other.example", "", http.StatusForbidden},
		{open, "http://other.example", "other.example", http.StatusForbidden},
		{open, "http://localhost:3000", "localhost", http.StatusForbidden},
		{guarded, "https://broker.example:443", "broker.example", http.StatusSwitchingProtocols},
		{guarded, "https://friend.example", "", http.StatusForbidden},
		{guarded, "http://broker.example", "broker.example", http.StatusSwitchingProtocols},
	} {
		_, status := dialWebSocket(t, c.broker.URL, websocket.DialOptions{Host: c.host, HTTPHeader: http.Header{"Origin": {c.origin}}})
		equal(t, "the status for "+c.origin+" at "+c.host, status, c.want)
	}
	if got := askProxy(t, http.MethodGet, open.URL+"/mqtt", ""); !strings.HasPrefix(got, "400") || !strings.Contains(got, "ws://") {
		t.Errorf("a plain request got %s", got)
	}
}

func TestMQTTClientsCannotTakeTheLastConnections(t *testing.T) {
	t.Parallel()
	n := serve(t, withMQTT, "--max-connections", "16")
	first := n.connect(cleanSession(""))
	for range 14 {
		n.connect(cleanSession(""))
	}
	equal(t, "the answer past the limit", n.connackCode(""), packets.ConnackServerUnavailable)
	d, _ := connectByWebSocket(t, n.URL, "")
	equal(t, "the answer over WebSocket", d.connack.ReasonCode, packets.ConnackServerUnavailable)
	testkit.Eventually(t, "HTTP to be served", func() bool { return strings.HasPrefix(askProxy(t, http.MethodGet, n.URL+"/metrics", ""), "200") })
	http.DefaultClient.CloseIdleConnections()
	first.publish("still", "served")
	must(0, first.Disconnect(&paho.Disconnect{}))
	testkit.Eventually(t, "the place to be free", func() bool { return n.connackCode("") == packets.ConnackSuccess })
}

func TestStoppingTellsMQTTClientsWhy(t *testing.T) {
	t.Parallel()
	n := serve(t, withMQTT)
	silent := must(net.Dial("tcp", n.mqttAddress()))
	defer silent.Close()
	devices := []*device{n.connect(cleanSession("")), must(connectByWebSocket(t, n.URL, ""))}
	n.Stop()
	for _, d := range devices {
		equal(t, "the reason", receive(t, "a DISCONNECT", d.reasons), packets.DisconnectServerShuttingDown)
	}
	answer, _ := io.ReadAll(silent) // it may be reset
	equal(t, "the bytes sent to a client that sent none", len(answer), 0)
}
