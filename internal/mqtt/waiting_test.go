package mqtt_test

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/mqtt/mqtttest"
	"github.com/tidings/tidings/internal/mqtt/packet"
)

func TestLargeMessagesOfEveryKindWaitForMemoryInTheirOrder(t *testing.T) {
	s, large := start(t), strings.Repeat("x", 50_000)
	sender, lasting := s.Connect(clean(packet.V5)), packet.Connect{ClientID: "back", SessionExpirySeconds: 1000}
	retained := publish(1, 1, "retained", large)
	retained.Retain = true
	sender.Send(retained)
	sender.ExpectAck(packet.TypePuback, 1, packet.Success)
	away := s.Connect(lasting)
	away.Subscribe("resent", 1)
	sender.Publish("resent", large)
	away.ExpectMessage("resent", large)
	away.Disconnect(packet.Disconnect{})

	operator, _ := access.Require(s.Operator(), access.Known)
	others := s.Broker.NewStreamMemory(operator)
	others.Set(1 << 40)
	clients := map[string]*mqtttest.Client{"resent": s.Connect(lasting)}
	for topic, filter := range map[string]string{"plain": "plain", "shared": "$share/group/shared", "retained": "retained"} {
		clients[topic] = s.Connect(clean(packet.V5))
		clients[topic].Subscribe(filter, 1)
	}
	for _, topic := range []string{"plain", "shared"} {
		sender.Publish(topic, "before")
		clients[topic].Send(&packet.Ack{Type: packet.TypePuback, ID: clients[topic].ExpectMessage(topic, "before").ID})
		sender.Publish(topic, large)
	}
	for topic, c := range clients {
		sender.Publish(topic, "after")
		c.Send(&packet.Pingreq{})
		mqtttest.Expect[*packet.Pingresp](c)
	}

	others.Set(0)
	for topic, c := range clients {
		c.Send(&packet.Ack{Type: packet.TypePuback, ID: c.ExpectMessage(topic, large).ID})
		c.ExpectMessage(topic, "after")
	}
}
