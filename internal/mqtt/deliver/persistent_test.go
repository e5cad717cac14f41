package deliver_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/testkit"
)

func (s *space) session(id string) (stored *session.Session) {
	must(0, s.Sessions().Look(s.operator, func(v broker.SessionView) { stored = v.Ledger.Session(session.Key{Client: id}).Clone() }))
	return stored
}

func TestWhatWasInFlightComesAgainAfterARestart(t *testing.T) {
	s := newSpace(t, broker.Options{})
	s.publish(retained("a", "retained"))
	c, p := s.connect(s.operator, persistent("c")), subscribe("a", "", 2)
	p.SubscriptionID = 9
	c.ask(p)
	s.publish(text("a", "acked", 1), text("a", "qos0", 0), text("a", "released", 2), text("a", "qos2", 2), text("a", "qos1", 1))
	sent := map[string]*packet.Publish{}
	for range 6 {
		p := expect[*packet.Publish](c)
		sent[string(p.Payload)] = p
	}
	c.ack(packet.TypePubrec, sent["released"].ID)
	expect[*packet.Ack](c)
	equal(t, "the PUBREC is stored before the PUBREL", s.session("c").InFlight[2].Released, true)
	c.ack(packet.TypePuback, sent["acked"].ID)
	c.leave()
	s.publish(text("a", "new", 1))
	s.stop()
	s.start()

	again := persistent("c")
	again.ReceiveMaximum = 1
	c = s.connect(s.operator, again)
	comesAgain := func(payload string) *packet.Publish {
		want := *sent[payload]
		want.Dup = true
		equal(t, payload, *expect[*packet.Publish](c), want)
		return &want
	}
	release := func(id uint16) {
		equal(t, "a PUBREL", *expect[*packet.Ack](c), packet.Ack{Type: packet.TypePubrel, ID: id})
		c.ack(packet.TypePubcomp, id)
	}
	c.ack(packet.TypePuback, comesAgain("retained").ID)
	release(sent["released"].ID)
	c.ack(packet.TypePubrec, comesAgain("qos2").ID)
	release(sent["qos2"].ID)
	c.ack(packet.TypePuback, comesAgain("qos1").ID)
	c.want("new")
	testkit.Eventually(t, "the acknowledgements are stored", func() bool { return len(s.session("c").InFlight) == 0 })
}

func TestABacklogBeyondAnyQueueArrivesWhole(t *testing.T) {
	s := newSpace(t, broker.Options{QueueBytes: 64 << 10})
	const count = 70_000 // more than there are packet identifiers
	s.connect(s.operator, persistent("away")).subscribe("a", 1).leave()
	silent := s.clean().subscribe("a", 1)
	for first := 0; first < count; first += 5000 {
		s.publish(numbered("a", first, 5000)...)
	}
	for _, c := range []*client{s.connect(s.operator, persistent("away")), silent} {
		for i := range count {
			if p := expect[*packet.Publish](c); string(p.Payload) != strconv.Itoa(i) || p.Dup {
				t.Fatalf("message %d is %+v", i, p)
			} else if i != 5 { // whose identifier must not be used again
				c.ack(packet.TypePuback, p.ID)
			}
		}
	}
	testkit.Eventually(t, "one message is in flight", func() bool { return len(s.session("away").InFlight) == 1 })
}

func TestAnOldWhereJudgesItsBacklogAfterARestart(t *testing.T) {
	s := newSpace(t, broker.Options{})
	connect := persistent("c")
	connect.ReceiveMaximum = 1
	c := s.connect(s.operator, connect)
	c.ask(subscribe("a", "[payload,<,3]", 1))
	s.publish(numbered("a", 0, 6)...)
	expect[*packet.Publish](c)
	c.ask(subscribe("a", "[payload,>,3]", 1))
	s.publish(numbered("a", 0, 6)...)
	c.leave()
	s.stop()
	s.start()
	s.connect(s.operator, connect).want("0 1 2 4 5")
	testkit.Eventually(t, "the old version goes", func() bool { return len(s.session("c").Subscriptions) == 1 })
}

func TestANarrowedTokenIsNotSentItsOldMessagesAgain(t *testing.T) {
	s := newSpace(t, broker.Options{})
	c := s.connect(token("red", access.Subscribe, ""), persistent("c")).subscribe("a", 1)
	s.publish(numbered("a", 1, 2)...)
	expect[*packet.Publish](c)
	c.leave()
	s.publish(numbered("a", 1, 3)...)
	s.connect(token("red", access.Subscribe, "[payload,>,1]"), persistent("c")).want("2 2 3")
}

func TestAnExpiredMessageLeavesTheBacklog(t *testing.T) {
	s := newSpace(t, broker.Options{})
	s.connect(s.operator, persistent("c")).subscribe("a", 1).leave()
	brief, lasting := text("a", "brief", 1), text("a", "lasting", 1)
	brief.ExpirySeconds, lasting.ExpirySeconds = packet.Some[uint32](1), packet.Some[uint32](1000)
	s.publish(brief, lasting)
	published := time.Now()
	testkit.Eventually(t, "a second passes", func() bool { return time.Since(published) > time.Second })
	if p := s.connect(s.operator, persistent("c")).take(); string(p.Payload) != "lasting" || p.ExpirySeconds.Value >= 1000 {
		t.Errorf("got %+v", p)
	}
	equal(t, "expired", s.shared.Stats().Expired, 1)
}

func TestOnlyAClientThatLostSomethingToRetentionHearsOfAGap(t *testing.T) {
	s := newSpace(t, broker.Options{Retain: time.Second})
	s.SetLimits(0, 0) // trims wait until the test is ready
	s.publish(retained("kept", "old"))
	holder := s.connect(s.operator, persistent("holder")).subscribe("kept", 1)
	expect[*packet.Publish](holder)
	holder.leave()
	for _, id := range []string{"loser", "idle"} {
		s.connect(s.operator, persistent(id)).subscribe(id, 1).leave()
	}
	s.publish(text("other", "1", 1), text("loser", "2", 1), text("other", "3", 1))
	testkit.Eventually(t, "the cursors move", func() bool { return fmt.Sprint(s.session("loser").Cursor, s.session("idle").Cursor) == "2 4" })
	s.SetLimits(50*time.Millisecond, 0)
	testkit.Eventually(t, "a trim", func() bool { return s.Stats().FirstRetained > 4 })
	s.SetLimits(time.Hour, 0)

	s.publish(text("loser", "4", 1), text("idle", "5", 1))
	if p := s.connect(s.operator, persistent("loser")).take(); len(p.User) != 1 || !strings.HasPrefix(p.User[0].Value, "positions 3 to 4: ") {
		t.Errorf("after a loss came %+v", p)
	}
	equal(t, "properties with no loss", s.connect(s.operator, persistent("idle")).take().User, "[]")
	s.connect(s.operator, persistent("holder")).want("old")
	equal(t, "gaps", s.shared.Stats().Gaps, 1)
}
