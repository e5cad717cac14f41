package mqtt_test

import (
	"bytes"
	"strconv"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt"
	"github.com/tidings/tidings/internal/mqtt/mqtttest"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/testkit"
)

var versions = []packet.Version{packet.V311, packet.V5}

func start(t *testing.T) *mqtttest.Server {
	t.Parallel()
	return mqtttest.Start(t, broker.Options{}, mqtt.Options{})
}

func clean(version packet.Version) packet.Connect {
	return packet.Connect{Version: version, CleanStart: true}
}

func publish(qos uint8, id uint16, topic, payload string) *packet.Publish {
	return &packet.Publish{QoS: qos, ID: id, Topic: topic, Payload: []byte(payload)}
}

func stored(s *mqtttest.Server) (stats session.Stats) {
	_ = s.Broker.Sessions().Look(s.Operator(), func(v broker.SessionView) { stats = v.Ledger.Stats() }) // the operator is not refused
	return stats
}

// A witness sees all that is published.
type witness struct {
	*mqtttest.Client
	publisher *mqtttest.Client
}

func newWitness(s *mqtttest.Server) witness {
	w := witness{s.Connect(clean(packet.V5)), s.Connect(clean(packet.V5))}
	w.Subscribe("#", 0)
	return w
}

// expectNoMore requires that nothing else has been stored so far.
func (w witness) expectNoMore() {
	w.publisher.Publish("witness", "end")
	w.ExpectMessage("witness", "end")
}

func TestABadPacketClosesItsConnectionAlone(t *testing.T) {
	s := start(t)
	w := newWitness(s)
	raw := func(b ...byte) func(packet.Version) []byte { return func(packet.Version) []byte { return b } }
	encoded := func(p packet.Packet) func(packet.Version) []byte {
		return func(v packet.Version) []byte { return p.Append(nil, v) }
	}
	for _, c := range []struct {
		name   string
		bytes  func(packet.Version) []byte
		code   packet.Code
		onlyV5 bool
	}{
		{"a reserved type", raw(0x00, 0), packet.MalformedPacket, false},
		{"a length of five bytes", raw(0x30, 0x80, 0x80, 0x80, 0x80, 1), packet.MalformedPacket, false},
		{"QoS 3", raw(0x36, 6, 0, 1, 'a', 0, 1, 0), packet.MalformedPacket, false},
		{"a topic longer than its packet", raw(0x30, 3, 0, 9, 'a'), packet.MalformedPacket, false},
		{"wrong flags", raw(0xC1, 0), packet.MalformedPacket, false},
		{"a topic that is not UTF-8", encoded(publish(0, 0, "a\xff", "")), packet.MalformedPacket, false},
		{"a wildcard in a topic", encoded(publish(0, 0, "a/#", "")), packet.TopicNameInvalid, false},
		{"the header of a huge packet", raw(0x30, 0xFF, 0xFF, 0xFF, 0x7F), packet.PacketTooLarge, false},
		{"a second CONNECT", encoded(&packet.Connect{CleanStart: true}), packet.ProtocolError, false},
		{"a server's packet", encoded(&packet.Pingresp{}), packet.ProtocolError, false},
		{"AUTH", encoded(&packet.Auth{Code: packet.Reauthenticate, Method: "m"}), packet.ProtocolError, true},
		{"an unknown alias", encoded(&packet.Publish{Alias: 3}), packet.TopicAliasInvalid, true},
		{"an alias above the maximum", encoded(&packet.Publish{Topic: "a", Alias: 65}), packet.TopicAliasInvalid, true},
		{"a subscription identifier", encoded(&packet.Publish{Topic: "a", SubscriptionIDs: []uint32{1}}), packet.ProtocolError, true},
		{"an expiry for a session with none", encoded(&packet.Disconnect{SessionExpirySeconds: packet.Some[uint32](5)}), packet.ProtocolError, true},
	} {
		for _, version := range versions {
			if c.onlyV5 && version != packet.V5 {
				continue
			}
			t.Logf("%s in MQTT %s", c.name, version)
			client := s.Connect(clean(version))
			stream := append(publish(1, 7, "before", c.name).Append(nil, version), c.bytes(version)...)
			client.SendBytes(publish(1, 8, "after", c.name).Append(stream, version))
			client.ExpectAck(packet.TypePuback, 7, packet.Success)
			client.ExpectClose(c.code)
			w.ExpectMessage("before", c.name)
		}
	}
	w.expectNoMore()
}

func TestTheLargestPacketsPassAndLargerOnesDoNot(t *testing.T) {
	s := start(t)
	w, c := newWitness(s), s.Connect(clean(packet.V5))
	large := strings.Repeat("x", mqtt.MaxPacketBytes-100)
	c.Publish("large", large)
	w.ExpectMessage("large", large)

	// This fits a packet, but as base64 it does not fit a publication.
	c.Send(&packet.Publish{QoS: 1, ID: 2, Topic: "binary", Payload: bytes.Repeat([]byte{0xFF}, len(large))})
	c.ExpectAck(packet.TypePuback, 2, packet.QuotaExceeded)

	c.Send(publish(1, 3, "larger", strings.Repeat("x", int(c.Connack.MaxPacketBytes))))
	c.ExpectClose(packet.PacketTooLarge)
	w.expectNoMore()
}

func TestABadConnectIsRefused(t *testing.T) {
	s := start(t)
	for name, c := range map[string]struct {
		connect packet.Connect
		code    packet.Code
	}{
		"a long client id":        {packet.Connect{ClientID: strings.Repeat("c", 1025)}, packet.ClientIDNotValid},
		"persistence with no id":  {packet.Connect{Version: packet.V311}, packet.ClientIDNotValid},
		"enhanced authentication": {packet.Connect{AuthMethod: packet.Some("SCRAM-SHA-1")}, packet.BadAuthenticationMethod},
		"an unknown token":        {packet.Connect{Password: []byte("tdg_unknown")}, packet.BadUsernameOrPassword},
		"a wildcard in a will":    {packet.Connect{Will: &packet.Will{Topic: "a/+"}}, packet.TopicNameInvalid},
	} {
		client := s.Try(c.connect)
		if client.Connack.Code != c.code || client.Next() != nil {
			t.Errorf("%s: got %s, want %s and then the end", name, client.Connack.Code, c.code)
		}
	}
	early := s.Dial(packet.V5)
	early.Send(publish(0, 0, "early", ""))
	if p := early.Next(); p != nil {
		t.Errorf("a PUBLISH before CONNECT was answered with %+v", p)
	}
}

func TestReceiveMaximumIsEnforced(t *testing.T) {
	c := start(t).Connect(clean(packet.V5))
	var packets []packet.Packet
	for id := range c.Connack.ReceiveMaximum + 1 {
		packets = append(packets, publish(2, id+1, "t", ""))
	}
	c.Send(packets...)
	for id := range c.Connack.ReceiveMaximum {
		c.ExpectAck(packet.TypePubrec, id+1, packet.Success)
	}
	c.ExpectClose(packet.ReceiveMaximumExceeded)
}

func TestASilentClientIsClosedAndItsWillPublished(t *testing.T) {
	s := start(t)
	w := newWitness(s)
	talker := s.Connect(packet.Connect{KeepAliveSeconds: 2})
	silent := s.Connect(packet.Connect{KeepAliveSeconds: 2, Will: &packet.Will{Topic: "silent", Payload: []byte("gone")}})
	silent.SendBytes([]byte{0x30, 100, 0, 1}) // the start of a packet
	w.expectNoMore()
	testkit.Eventually(t, "the silent client's session has ended", func() bool {
		talker.Send(&packet.Pingreq{})
		mqtttest.Expect[*packet.Pingresp](talker)
		return stored(s).Sessions == 0
	})
	silent.ExpectClose(packet.KeepAliveTimeout)
	w.ExpectMessage("silent", "gone")
	talker.Publish("talker", "still here")
}

func TestAClientThatDoesNotReadDelaysOnlyItself(t *testing.T) {
	s := start(t)
	stuck := s.Connect(packet.Connect{ClientID: "stuck", SessionExpirySeconds: 60})
	slow := s.Connect(clean(packet.V311))
	stuck.Subscribe("#", 0)
	slow.Subscribe("#", 0)
	w, c := newWitness(s), s.Connect(clean(packet.V5))

	// Together these are more than a socket's buffers hold.
	const count = 24
	payload := func(i int) string { return strconv.Itoa(i) + strings.Repeat("x", 512<<10) }
	for i := range count {
		c.Publish("bulk", payload(i))
		w.ExpectMessage("bulk", payload(i))
	}
	// Nor can it keep its own successor out.
	if !s.Connect(packet.Connect{ClientID: "stuck", SessionExpirySeconds: 60}).Connack.SessionPresent {
		t.Error("the session was not resumed")
	}
	for i := range count {
		slow.ExpectMessage("bulk", payload(i))
	}
}
