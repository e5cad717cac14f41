package mqtt_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt"
	"github.com/tidings/tidings/internal/mqtt/mqtttest"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/testkit"
)

func withWill(name string, delaySeconds, expirySeconds uint32) packet.Connect {
	will := &packet.Will{Topic: "wills", Payload: []byte(name), QoS: 1, DelaySeconds: delaySeconds}
	return packet.Connect{ClientID: name, SessionExpirySeconds: expirySeconds, Will: will}
}

var leaveWill = packet.Disconnect{Code: packet.DisconnectWithWill}

func pubrel(id uint16) *packet.Ack { return &packet.Ack{Type: packet.TypePubrel, ID: id} }

func TestWhenAWillIsPublished(t *testing.T) {
	s := start(t)
	w := newWitness(s)

	s.Connect(withWill("polite", 0, 0)).Disconnect(packet.Disconnect{})
	s.Connect(withWill("dropped", 0, 0)).Drop()
	w.ExpectMessage("wills", "dropped")

	s.Connect(withWill("malformed", 0, 60)).SendBytes([]byte{0, 0})
	w.ExpectMessage("wills", "malformed")

	s.Connect(withWill("taken over", 0, 0))
	s.Connect(packet.Connect{ClientID: "taken over"})
	w.ExpectMessage("wills", "taken over")

	s.Connect(withWill("back in time", 3600, 3600)).Disconnect(leaveWill)
	s.Connect(packet.Connect{ClientID: "back in time"}).Disconnect(leaveWill)

	s.Connect(withWill("starts afresh", 3600, 3600)).Disconnect(leaveWill)
	w.expectNoMore()
	s.Connect(packet.Connect{ClientID: "starts afresh", CleanStart: true})
	w.ExpectMessage("wills", "starts afresh")

	for _, connect := range []packet.Connect{withWill("delayed", 1, 3600), withWill("expired", 3600, 1)} {
		left := time.Now()
		s.Connect(connect).Disconnect(leaveWill)
		if w.ExpectMessage("wills", connect.ClientID); time.Since(left) < time.Second {
			t.Errorf("the will of %q came early", connect.ClientID)
		}
	}
	w.expectNoMore()
}

func TestASessionExpires(t *testing.T) {
	s := start(t)
	s.Connect(packet.Connect{ClientID: "kept", SessionExpirySeconds: 1}).Disconnect(packet.Disconnect{SessionExpirySeconds: packet.Some[uint32](3600)})
	s.Connect(packet.Connect{ClientID: "ended", SessionExpirySeconds: 3600}).Disconnect(packet.Disconnect{SessionExpirySeconds: packet.Some[uint32](0)})
	s.Connect(packet.Connect{ClientID: "away", SessionExpirySeconds: 1}).Disconnect(packet.Disconnect{})
	s.Connect(packet.Connect{ClientID: "cut off", SessionExpirySeconds: 1})
	s.Restart()
	testkit.Eventually(t, "one session is left", func() bool { return stored(s).Sessions == 1 })
	if !s.Connect(packet.Connect{ClientID: "kept"}).Connack.SessionPresent {
		t.Error("the session whose DISCONNECT lengthened its expiry has gone")
	}
}

func TestWillsSurviveARestart(t *testing.T) {
	t.Parallel()
	s := mqtttest.Start(t, broker.Options{}, mqtt.Options{Grace: 100 * time.Millisecond})
	listener := packet.Connect{ClientID: "listener", SessionExpirySeconds: 3600}
	c := s.Connect(listener)
	c.Subscribe("wills", 1)
	c.Disconnect(packet.Disconnect{})
	s.Connect(withWill("cut off", 0, 0))
	s.Connect(withWill("delayed", 2, 3600)).Disconnect(leaveWill)
	s.Restart()
	testkit.Eventually(t, "both wills are published", func() bool { return s.Broker.Stats().Position == 2 })
	s.Restart()

	c = s.Connect(listener)
	s.Connect(clean(packet.V5)).Publish("wills", "end")
	got := map[string]bool{}
	for range 2 {
		got[string(mqtttest.Expect[*packet.Publish](c).Payload)] = true
	}
	if !got["cut off"] || !got["delayed"] {
		t.Errorf("got the wills %v", got)
	}
	c.ExpectMessage("wills", "end")
}

func TestAClientThatIsBackAfterARestartLeavesNoWill(t *testing.T) {
	t.Parallel()
	s := mqtttest.Start(t, broker.Options{}, mqtt.Options{Grace: time.Hour})
	connect := withWill("pump", 0, 0)
	connect.CleanStart = true
	s.Connect(connect)
	s.Restart()
	s.Connect(connect).Disconnect(packet.Disconnect{})
	if position, sessions := s.Broker.Stats().Position, stored(s).Sessions; position != 0 || sessions != 0 {
		t.Errorf("%d publications and %d sessions are stored", position, sessions)
	}
}

func TestQoS2IsStoredOnceThroughRestarts(t *testing.T) {
	s := start(t)
	for _, version := range versions {
		connect := packet.Connect{Version: version, ClientID: version.String(), SessionExpirySeconds: 3600}
		before := s.Broker.Stats().Position
		c := s.Connect(connect)
		c.Send(publish(2, 1, "t", "one"), publish(2, 1, "t", "one"), publish(2, 2, "t", "two"), pubrel(2))
		c.ExpectAck(packet.TypePubrec, 1, packet.Success)
		c.ExpectAck(packet.TypePubrec, 1, packet.Success)
		c.ExpectAck(packet.TypePubrec, 2, packet.Success)
		c.ExpectAck(packet.TypePubcomp, 2, packet.Success)

		s.Restart()
		if c = s.Connect(connect); !c.Connack.SessionPresent {
			t.Fatal("the session has gone")
		}
		w := newWitness(s)
		c.Send(publish(2, 1, "t", "one"), publish(2, 2, "t", "three"), pubrel(1), publish(2, 1, "t", "four"))
		c.ExpectAck(packet.TypePubrec, 1, packet.Success)
		c.ExpectAck(packet.TypePubrec, 2, packet.Success)
		c.ExpectAck(packet.TypePubcomp, 1, packet.Success)
		c.ExpectAck(packet.TypePubrec, 1, packet.Success)
		w.ExpectMessage("t", "three")
		w.ExpectMessage("t", "four")
		if count := s.Broker.Stats().Position - before; count != 4 {
			t.Errorf("MQTT %s stored %d messages of 4", version, count)
		}
	}
}

func TestAFullJournalRefusesMessagesAndTakesReleases(t *testing.T) {
	s := start(t)
	connect := packet.Connect{ClientID: "pump", SessionExpirySeconds: 3600}
	c, old := s.Connect(connect), s.Connect(clean(packet.V311))
	c.Send(publish(2, 1, "t", "stored"))
	c.ExpectAck(packet.TypePubrec, 1, packet.Success)

	s.Broker.SetLimits(0, 1)
	c.Send(publish(1, 2, "t", "refused"), pubrel(1), publish(2, 3, "t", "refused"))
	c.ExpectAck(packet.TypePuback, 2, packet.QuotaExceeded)
	c.ExpectAck(packet.TypePubcomp, 1, packet.Success)
	c.ExpectAck(packet.TypePubrec, 3, packet.QuotaExceeded)
	old.Send(publish(1, 1, "t", "refused"))
	old.ExpectClose(packet.QuotaExceeded)

	s.Broker.SetLimits(0, 0)
	c = s.Connect(connect)
	c.Send(publish(2, 1, "t", "stored"), publish(2, 3, "t", "stored"))
	c.ExpectAck(packet.TypePubrec, 1, packet.Success)
	c.ExpectAck(packet.TypePubrec, 3, packet.Success)
	if count := s.Broker.Stats().Position; count != 3 {
		t.Errorf("%d messages are stored, of 3", count)
	}
}

func TestWhatCameBeforeTheClientLeftIsStoredInOrder(t *testing.T) {
	s := start(t)
	w, c := newWitness(s), s.Connect(withWill("hasty", 0, 0))
	packets := []packet.Packet{&packet.Publish{Topic: "aliased", Alias: 1, Payload: []byte("0")}}
	const count = 3000
	for i := range count {
		packets = append(packets, &packet.Publish{Alias: 1, Payload: []byte{byte(i), byte(i >> 8)}})
	}
	c.Send(append(packets, &packet.Disconnect{})...)
	c.Drop()
	w.ExpectMessage("aliased", "0")
	for i := range count {
		w.ExpectMessage("aliased", string([]byte{byte(i), byte(i >> 8)}))
	}
	testkit.Eventually(t, "the session has ended", func() bool { return stored(s).Sessions == 0 })
	w.expectNoMore()
}

func TestAClientCannotOvertakeItsOwnDisconnect(t *testing.T) {
	s := start(t)
	const rounds = 20
	for range rounds {
		c := s.Connect(withWill("hasty", 0, 0))
		c.Send(publish(0, 0, "t", strings.Repeat("x", 2000)), publish(0, 0, "t", ""), &packet.Disconnect{})
	}
	s.Connect(packet.Connect{ClientID: "hasty"})
	if count := s.Broker.Stats().Position; count != 2*rounds {
		t.Errorf("%d publications are stored, of %d messages and no will", count, 2*rounds)
	}
}

func TestStoppingTellsClientsWhy(t *testing.T) {
	s := start(t)
	c := s.Connect(packet.Connect{})
	if c.Connack.AssignedClientID == "" {
		t.Error("no client id was assigned")
	}
	s.Hub.Stop()
	c.ExpectClose(packet.ServerShuttingDown)
	if code := s.Try(packet.Connect{}).Connack.Code; code != packet.ServerUnavailable {
		t.Errorf("a stopped hub answered with %s", code)
	}
}
