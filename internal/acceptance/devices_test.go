package acceptance

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tidings/tidings/internal/testkit"
)

// withMQTT makes a broker serve MQTT over TCP, at the address that mqttAddress finds.
const withMQTT = "--mqtt-listen=127.0.0.1:0"

func (n node) mqttAddress() string {
	return regexp.MustCompile(`mqtts?://(\S+)`).FindStringSubmatch(n.Log())[1]
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	t.Cleanup(cancel)
	return ctx
}

// A device is Paho's client for MQTT 5.
type device struct {
	*paho.Client
	t        *testing.T
	connack  *paho.Connack
	messages chan *paho.Publish
	// reasons has the reason code of a DISCONNECT from the broker.
	reasons chan byte
}

// connectOver returns a device even if it is refused. Its connack is nil if none came.
func connectOver(t *testing.T, conn net.Conn, connect paho.Connect) (*device, error) {
	t.Cleanup(func() { _ = conn.Close() })
	d := &device{t: t, messages: make(chan *paho.Publish, 1000), reasons: make(chan byte, 1)}
	d.Client = paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(conn), PacketTimeout: testkit.Patience,
		OnServerDisconnect: func(why *paho.Disconnect) { d.reasons <- why.ReasonCode },
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			d.messages <- r.Packet
			return true, nil
		}},
	})
	connect.PasswordFlag = connect.Password != nil
	var err error
	d.connack, err = d.Connect(patiently(t), &connect)
	return d, err
}

func (n node) tryConnect(connect paho.Connect) (*device, error) {
	return connectOver(n.t, must(net.Dial("tcp", n.mqttAddress())), connect)
}

func (n node) connect(connect paho.Connect) *device {
	n.t.Helper()
	d, err := n.tryConnect(connect)
	if err != nil {
		n.t.Fatalf("connect as %q: %v: %+v", connect.ClientID, err, d.connack)
	}
	return d
}

// connackCode returns the reason code with which the broker answers a password.
func (n node) connackCode(password string) byte {
	n.t.Helper()
	d, err := n.tryConnect(cleanSession(password))
	if d.connack == nil {
		n.t.Fatalf("no CONNACK came: %v", err)
	}
	return d.connack.ReasonCode
}

func cleanSession(password string) paho.Connect {
	return paho.Connect{CleanStart: true, Password: []byte(password)}
}

func lastingSession(clientID, password string) paho.Connect {
	return paho.Connect{ClientID: clientID, Password: []byte(password), Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}}
}

func (d *device) subscribe(filter string, qos byte) {
	d.t.Helper()
	if _, err := d.Subscribe(patiently(d.t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: qos}}}); err != nil {
		d.t.Fatalf("subscribe to %s: %v", filter, err)
	}
}

func (d *device) send(p paho.Publish) {
	d.t.Helper()
	if reply, err := d.Publish(patiently(d.t), &p); err != nil || reply.ReasonCode >= 0x80 {
		d.t.Fatalf("publish to %s: %v: %+v", p.Topic, err, reply)
	}
}

func (d *device) publish(topic, payload string) {
	d.t.Helper()
	d.send(paho.Publish{Topic: topic, Payload: []byte(payload), QoS: 1})
}

func (d *device) next() *paho.Publish {
	d.t.Helper()
	return receive(d.t, "a message", d.messages)
}

// expect wants exactly these messages next, each as its topic, a space and its payload.
func (d *device) expect(want ...string) {
	d.t.Helper()
	for _, text := range want {
		m := d.next()
		equal(d.t, "the next message", fmt.Sprintf("%s %s", m.Topic, m.Payload), text)
	}
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(testkit.Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}
