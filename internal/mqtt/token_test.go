package mqtt_test

import (
	"strconv"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/mqtt/mqtttest"
	"github.com/tidings/tidings/internal/mqtt/packet"
)

// token returns the password of a token that may publish and subscribe, within a filter if one is given.
func token(s *mqtttest.Server, name, filter string) []byte {
	grant := access.Grant{Name: name, Scopes: []string{"publish", "subscribe"}}
	if filter != "" {
		grant.Filter = &filter
	}
	return s.Token(grant)
}

func retained(id uint16, topic, payload string) *packet.Publish {
	p := publish(1, id, topic, payload)
	p.Retain = true
	return p
}

func TestScopesHold(t *testing.T) {
	s := start(t)
	w := newWitness(s)
	password := func(scope string) []byte { return s.Token(access.Grant{Name: scope, Scopes: []string{scope}}) }
	reader, writer := password("subscribe"), password("publish")

	c := s.Connect(packet.Connect{Password: reader})
	c.Send(publish(0, 0, "t", "0"), retained(1, "t", "1"), publish(2, 2, "t", "2"))
	c.ExpectAck(packet.TypePuback, 1, packet.NotAuthorized)
	c.ExpectAck(packet.TypePubrec, 2, packet.NotAuthorized)

	old := s.Connect(packet.Connect{Version: packet.V311, CleanStart: true, Password: reader})
	old.Send(publish(1, 1, "t", "3"))
	old.ExpectClose(packet.NotAuthorized)

	for what, connect := range map[string]packet.Connect{
		"a will with no right to publish": {Password: reader, Will: &packet.Will{Topic: "t"}},
		"a token only for links":          {Password: password("link")},
	} {
		if code := s.Try(connect).Connack.Code; code != packet.NotAuthorized {
			t.Errorf("%s got %s", what, code)
		}
	}
	for _, expiry := range []uint32{0, 60} {
		c = s.Connect(packet.Connect{Password: writer, SessionExpirySeconds: expiry})
		c.Send(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: "#"}}})
		if codes := mqtttest.Expect[*packet.Suback](c).Codes; codes[0] != packet.NotAuthorized {
			t.Errorf("a token that may only publish subscribed with %v", codes)
		}
	}
	w.expectNoMore()
	if count := stored(s).Retained; count != 0 {
		t.Errorf("%d messages are retained", count)
	}
}

func TestAFilterRefusesOneMessageAndNotItsNeighbours(t *testing.T) {
	s := start(t)
	w, password := newWitness(s), token(s, "seven", "[topic, topic-filter, plant/7/#]")
	c := s.Connect(packet.Connect{Password: password, SessionExpirySeconds: 60})
	c.Send(publish(1, 1, "plant/7/a", "1"), publish(2, 2, "plant/8/a", "2"), publish(0, 0, "plant/8/a", "3"), publish(2, 2, "plant/7/a", "4"))
	c.ExpectAck(packet.TypePuback, 1, packet.Success)
	c.ExpectAck(packet.TypePubrec, 2, packet.NotAuthorized)
	c.ExpectAck(packet.TypePubrec, 2, packet.Success) // a refusal frees the id
	w.ExpectMessage("plant/7/a", "1")
	w.ExpectMessage("plant/7/a", "4")

	old := s.Connect(packet.Connect{Version: packet.V311, CleanStart: true, Password: password})
	old.Send(publish(1, 1, "plant/7/a", "5"), publish(1, 2, "plant/8/a", "6"), publish(1, 3, "plant/7/a", "7"))
	old.ExpectAck(packet.TypePuback, 1, packet.Success)
	old.ExpectClose(packet.NotAuthorized)
	w.ExpectMessage("plant/7/a", "5")

	if code := s.Try(packet.Connect{Password: password, Will: &packet.Will{Topic: "plant/8/gone"}}).Connack.Code; code != packet.NotAuthorized {
		t.Errorf("a will outside the filter got %s", code)
	}
	w.expectNoMore()
}

func TestAFilterHoldsForRetainedMessages(t *testing.T) {
	s := start(t)
	const theirs, ours = `{"tenant":"a"}`, `{"tenant":"b"}`
	owner := s.Connect(packet.Connect{Password: token(s, "a", "[payload.tenant, eq, a]")})
	password := token(s, "b", "[payload.tenant, eq, b]")
	other := s.Connect(packet.Connect{Password: password})
	early := s.Connect(packet.Connect{Password: password, Will: &packet.Will{Topic: "state", Payload: []byte(ours), Retain: true}})
	owner.Send(retained(1, "state", theirs))
	owner.ExpectAck(packet.TypePuback, 1, packet.Success)

	early.Disconnect(packet.Disconnect{Code: packet.DisconnectWithWill})
	other.Send(retained(1, "state", ours), retained(2, "state", ""))
	other.ExpectAck(packet.TypePuback, 1, packet.NotAuthorized)
	other.ExpectAck(packet.TypePuback, 2, packet.NotAuthorized)

	other.Send(retained(3, "zone", ours))
	other.ExpectAck(packet.TypePuback, 3, packet.Success)
	other.Subscribe("#", 0)
	other.ExpectMessage("zone", ours) // state would come first
	owner.Subscribe("#", 0)
	owner.ExpectMessage("state", theirs)
}

func TestARateRefusesOrSlows(t *testing.T) {
	s := start(t)
	w := newWitness(s)
	limited := func(name string, rate float64) []byte {
		return s.Token(access.Grant{Name: name, Scopes: []string{"publish"}, Limits: access.Limits{PublicationsPerSecond: rate}})
	}
	c := s.Connect(packet.Connect{Password: limited("rare", 0.001)})
	c.Publish("rare", "1")
	c.Send(publish(1, 2, "rare", "2"))
	c.ExpectAck(packet.TypePuback, 2, packet.QuotaExceeded)
	w.ExpectMessage("rare", "1")

	// 3.1.1 cannot refuse, so a burst is stored whole and in order as the rate allows.
	old := s.Connect(packet.Connect{Version: packet.V311, CleanStart: true, Password: limited("brisk", 20)})
	var burst []packet.Packet
	for id := range uint16(30) {
		burst = append(burst, publish(1, id+1, "brisk", strconv.Itoa(int(id))))
	}
	old.Send(burst...)
	for id := range uint16(30) {
		old.ExpectAck(packet.TypePuback, id+1, packet.Success)
		w.ExpectMessage("brisk", strconv.Itoa(int(id)))
	}

	held := packet.Connect{Version: packet.V311, ClientID: "held", CleanStart: true, Password: limited("held", 0.001)}
	old = s.Connect(held)
	old.Send(publish(1, 1, "held", "1"), publish(1, 2, "held", "2"))
	old.ExpectAck(packet.TypePuback, 1, packet.Success)
	s.Connect(held)
	old.ExpectClose(packet.SessionTakenOver)
	w.ExpectMessage("held", "1")
	w.expectNoMore()
}

func TestATokenCannotTakeOverTheSessionOfAnother(t *testing.T) {
	s := start(t)
	mine := packet.Connect{ClientID: "pump", SessionExpirySeconds: 60, Password: token(s, "mine", ""), Will: &packet.Will{Topic: "t", Payload: []byte("will")}}
	first := s.Connect(mine)
	first.Subscribe("t", 1)
	for _, password := range [][]byte{token(s, "other", ""), nil} {
		for _, cleanStart := range []bool{false, true} {
			c := s.Connect(packet.Connect{ClientID: "pump", SessionExpirySeconds: 60, Password: password, CleanStart: cleanStart})
			if c.Connack.SessionPresent {
				t.Error("another token resumed the session")
			}
			c.Publish("t", "still yours")
			first.Send(&packet.Ack{Type: packet.TypePuback, ID: first.ExpectMessage("t", "still yours").ID})
		}
	}
	if !s.Connect(mine).Connack.SessionPresent {
		t.Error("its own token did not resume the session")
	}
	first.ExpectClose(packet.SessionTakenOver)
}

func TestRevokingATokenEndsItsConnectionsSessionsAndWills(t *testing.T) {
	s := start(t)
	w := newWitness(s)
	connect := packet.Connect{ClientID: "pump", SessionExpirySeconds: 60, Password: token(s, "device", ""), Will: &packet.Will{Topic: "gone"}}
	c := s.Connect(connect)
	if err := s.Broker.Tokens().Revoke(s.Operator(), "device"); err != nil {
		t.Fatal(err)
	}
	c.ExpectClose(packet.NotAuthorized)
	if connect.Password = token(s, "device", ""); s.Connect(connect).Connack.SessionPresent {
		t.Error("a new token of the same name inherited the session")
	}
	w.expectNoMore()
}
