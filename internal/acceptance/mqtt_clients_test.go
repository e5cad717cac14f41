package acceptance

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// Each client subscribes by content, publishes these, and must get the hot ones.
const (
	hotFilter       = "$where/[payload.c,>,80]/plant/+/temp"
	cool, hot       = `{"c": 20}`, `{ "c": 81.0 }`
	hotterThanThat  = `{"c":99}`
	temperatureOf7  = "plant/7/temp"
	wantedOfPlant7  = temperatureOf7 + " " + hot + "\n" + temperatureOf7 + " " + hotterThanThat + "\n"
	operatorsSecret = "hush"
)

var temperatures = []string{cool, hot, cool, hotterThanThat}

// An mqttBroker is open to all on loopback, or else has TLS and a token.
type mqttBroker struct {
	node
	certificate
	token string
}

func forPlainAndGuarded(t *testing.T, test func(*testing.T, mqttBroker)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		test(t, mqttBroker{node: serve(t, withMQTT)})
	})
	t.Run("TLS and a token", func(t *testing.T) {
		t.Parallel()
		c := newCertificate(t)
		test(t, mqttBroker{serve(t, withMQTT, "--token", operatorsSecret, "--tls-cert", c.certFile, "--tls-key", c.keyFile), c, operatorsSecret})
	})
}

func webSocketURL(base string) string { return "ws" + strings.TrimPrefix(base, "http") + "/mqtt" }

func outputOf(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%.300s: %v: %s%s", command, err, output, &stderr)
	}
	return string(output)
}

func TestMosquittosClients(t *testing.T) {
	pub, sub := testkit.Program(t, "mosquitto_pub"), testkit.Program(t, "mosquitto_sub")
	forPlainAndGuarded(t, func(t *testing.T, b mqttBroker) {
		host, port, _ := net.SplitHostPort(b.mqttAddress())
		for _, version := range []string{"311", "5"} {
			command := func(program string, args ...string) *exec.Cmd {
				common := []string{"-h", host, "-p", port, "-V", version}
				if b.token != "" {
					common = append(common, "--cafile", b.certFile, "-u", "anyone", "-P", b.token)
				}
				return exec.CommandContext(patiently(t), program, append(common, args...)...)
			}
			for _, qos := range []string{"1", "2"} {
				session := []string{"-c", "-i", "reader-" + version + qos, "-q", qos, "-t", hotFilter}
				outputOf(t, command(sub, append(session, "-E")...))
				for _, payload := range temperatures {
					outputOf(t, command(pub, "-q", qos, "-t", temperatureOf7, "-m", payload))
				}
				equal(t, "what the session kept", outputOf(t, command(sub, append(session, "-v", "-C", "2")...)), wantedOfPlant7)
			}
			outputOf(t, command(pub, "-r", "-t", "door/"+version, "-m", "open"))
			equal(t, "the retained message", outputOf(t, command(sub, "-t", "door/"+version, "-C", "1")), "open\n")
			if b.token != "" {
				output, err := command(pub, "-P", "wrong", "-t", "a", "-m", "b").CombinedOutput()
				if err == nil || !strings.Contains(strings.ToLower(string(output)), "bad user name or password") {
					t.Errorf("with a wrong token: %v: %s", err, output)
				}
			}
		}
	})
}

func TestPahosClientForMQTT5(t *testing.T) {
	forPlainAndGuarded(t, func(t *testing.T, b mqttBroker) {
		conn := must(net.Dial("tcp", b.mqttAddress()))
		if b.token != "" {
			conn = tls.Client(conn, &tls.Config{RootCAs: b.roots, ServerName: "127.0.0.1", NextProtos: []string{"mqtt"}})
		}
		d := must(connectOver(t, conn, cleanSession(b.token)))
		must(d.Subscribe(patiently(t), &paho.Subscribe{
			Subscriptions: []paho.SubscribeOptions{{Topic: "plant/+/temp", QoS: 2}},
			Properties:    &paho.SubscribeProperties{User: paho.UserProperties{{Key: "where", Value: "[payload.c, >, 80]"}}},
		}))
		for qos := range byte(3) {
			for _, payload := range temperatures {
				d.send(paho.Publish{Topic: temperatureOf7, Payload: []byte(payload), QoS: qos})
			}
			d.expect(temperatureOf7+" "+hot, temperatureOf7+" "+hotterThanThat)
		}
	})
}

func TestPahosClientForMQTT311(t *testing.T) {
	forPlainAndGuarded(t, func(t *testing.T, b mqttBroker) {
		await := func(what string, token paho3.Token) {
			t.Helper()
			receive(t, what, token.Done())
			equal(t, what, token.Error(), nil)
		}
		scheme := "mqtt://"
		if b.token != "" {
			scheme = "mqtts://"
		}
		for _, url := range []string{scheme + b.mqttAddress(), webSocketURL(b.URL)} {
			// Paho would match a subscription's own handler against the topic, which has no $where.
			messages := make(chan string, 100)
			handle := func(_ paho3.Client, m paho3.Message) { messages <- fmt.Sprintf("%s %s\n", m.Topic(), m.Payload()) }
			c := paho3.NewClient(paho3.NewClientOptions().AddBroker(url).SetProtocolVersion(4).SetAutoReconnect(false).SetDefaultPublishHandler(handle).
				SetUsername("anyone").SetPassword(b.token).SetTLSConfig(&tls.Config{RootCAs: b.roots}))
			await("connecting to "+url, c.Connect())
			await("subscribing", c.Subscribe(hotFilter, 2, nil))
			for qos := range byte(3) {
				for _, payload := range temperatures {
					await("publishing", c.Publish(temperatureOf7, qos, false, payload))
				}
				equal(t, "the messages from "+url, receive(t, "one", messages)+receive(t, "another", messages), wantedOfPlant7)
			}
			large := fmt.Sprintf(`{"c":100,"trace":"%s"}`, strings.Repeat("x", 300<<10))
			await("publishing", c.Publish(temperatureOf7, 1, false, large))
			equal(t, "a large message", receive(t, "it", messages), temperatureOf7+" "+large+"\n")
			c.Disconnect(1000)
		}
	})
}

const npmClient = `
import { readFileSync } from "node:fs";
import mqtt from "mqtt";
const [url, password, certificate, filter, topic, ...payloads] = process.argv.slice(1);
const ca = certificate ? readFileSync(certificate) : undefined;
for (const protocolVersion of [4, 5]) {
  const client = await mqtt.connectAsync(url, { protocolVersion, username: "anyone", password, ca, reconnectPeriod: 0 }, false);
  await client.subscribeAsync(filter, { qos: 2 });
  for (const qos of [0, 1, 2]) {
    let left = 2;
    const received = new Promise((done) =>
      client.removeAllListeners("message").on("message", (topic, payload) => {
        console.log(topic, payload.toString());
        if (--left === 0) done();
      }),
    );
    for (const payload of payloads) await client.publishAsync(topic, payload, { qos });
    await received;
  }
  await client.endAsync();
}
`

func checkNpmClient(t *testing.T, base, token, certFile string) {
	t.Helper()
	script := testkit.Node(t, npmClient, append([]string{webSocketURL(base), cmp.Or(token, "unused"), certFile, hotFilter, temperatureOf7}, temperatures...)...)
	equal(t, "what it printed", outputOf(t, script), strings.Repeat(wantedOfPlant7, 6))
}

func TestNpmsClientOverWebSocket(t *testing.T) {
	forPlainAndGuarded(t, func(t *testing.T, b mqttBroker) { checkNpmClient(t, b.URL, b.token, b.certFile) })
}

func TestMQTTBehindNginx(t *testing.T) {
	t.Parallel()
	proxy := process.NewNginx(t, "/a/tidings")
	proxy.Start([]*process.Broker{serve(t, "--behind-proxy", "--token", operatorsSecret, "--public-url", proxy.URL).Broker})
	checkNpmClient(t, proxy.URL, operatorsSecret, "")
}
