package deliver_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/testkit"
)

func seqOf(p *packet.Publish) uint64 {
	var n struct{ Seq uint64 }
	must(0, json.Unmarshal(p.Payload, &n))
	return n.Seq
}

func TestAnInboxIsAcknowledgedByPuback(t *testing.T) {
	s := newSpace(t, broker.Options{})
	red := token("red", access.Subscribe, "")
	d := subscription.Definition{Name: "pairs"}
	d.Filter.Text = "[topic,eq,open][payload,eq,$N] -> [topic,eq,close][payload,eq,$N]"
	must(s.Create(red, d))
	s.publish(append(numbered("open", 1, 3), numbered("close", 1, 3)...)...)
	blue := s.connect(token("blue", access.Subscribe, ""), packet.Connect{})
	equal(t, "another token's inbox", blue.ask(subscribe("$inbox/pairs", "", 1)).Codes[0], packet.NotAuthorized)

	c := s.connect(red, persistent("c"))
	equal(t, "the granted QoS", c.ask(subscribe("$inbox/pairs", "", 2)).Codes[0], packet.GrantedQoS1)
	first := c.take()
	equal(t, "the first", []any{first.Topic, seqOf(first), seqOf(expect[*packet.Publish](c))}, []any{"$inbox/pairs", 1, 2})
	c.leave()

	c = s.connect(red, persistent("c"))
	second, third := c.take(), expect[*packet.Publish](c)
	equal(t, "what came again", []uint64{seqOf(second), seqOf(third)}, "[2 3]")
	c.unsubscribe("$inbox/pairs")
	c.ack(packet.TypePuback, third.ID)
	c.leave()
	equal(t, "what is left", len(must(s.Pull(red, broker.PullRequest{Inbox: "pairs"})).Notifications()), 0)

	c = s.connect(red, packet.Connect{}).subscribe("$inbox/pairs", 0)
	for n := 4; n <= 5; n++ {
		s.publish(text("open", strconv.Itoa(n), 0), text("close", strconv.Itoa(n), 0))
		equal(t, "at QoS 0", seqOf(c.take()), n)
	}
}

func TestAGroupSharesItsMessagesAndOutlivesAMember(t *testing.T) {
	s := newSpace(t, broker.Options{})
	const count = 300
	silent := s.connect(s.operator, packet.Connect{ReceiveMaximum: 2}).subscribe("$share/g/jobs/+", 1)
	s.publish(numbered("jobs/a", 0, count)...)
	held := fmt.Sprint(string(expect[*packet.Publish](silent).Payload), " ", string(expect[*packet.Publish](silent).Payload))
	worker := s.clean().subscribe("$share/g/jobs/+", 1)
	seen := map[string]bool{}
	for range count - 2 {
		seen[string(worker.take().Payload)] = true
	}
	silent.leave()
	again := []string{string(worker.take().Payload), string(worker.take().Payload)}
	slices.Sort(again)
	equal(t, "what the member that left had held", again, "["+held+"]")
	equal(t, "different messages, and one that was held among them", []any{len(seen), seen["0"]}, []any{count - 2, false})
	worker.unsubscribe("$share/g/jobs/+")
	testkit.Eventually(t, "the group goes", func() bool { return s.Stats().Subscriptions == 0 })
}

func TestAGroupsMembersTakeTurns(t *testing.T) {
	s := newSpace(t, broker.Options{})
	a, b, c := s.clean().subscribe("$share/g/a", 1), s.clean().subscribe("$share/g/a", 1), s.clean().subscribe("$share/g/a", 1)
	got := map[*client]int{}
	take := func() {
		var member *client
		var p packet.Packet
		select {
		case p = <-a.packets:
			member = a
		case p = <-b.packets:
			member = b
		case p = <-c.packets:
			member = c
		}
		got[member]++
		member.ack(packet.TypePuback, p.(*packet.Publish).ID)
	}
	for i := range 30 {
		s.publish(numbered("a", i, 1)...)
		take()
	}
	if min(got[a], got[b], got[c]) < 5 {
		t.Errorf("of 30 messages the members got %d, %d and %d", got[a], got[b], got[c])
	}
	// The first does not get all of a burst.
	clear(got)
	s.publish(numbered("a", 0, 100)...)
	for range 100 {
		take()
	}
	equal(t, "members with a part of a burst", len(got), 3)
}

func TestAGroupLastsAsLongAsAStoredSessionHasIt(t *testing.T) {
	s := newSpace(t, broker.Options{})
	s.connect(s.operator, persistent("c")).subscribe("$share/g/a", 1).leave()
	s.publish(numbered("a", 1, 2)...)
	s.stop()
	s.start()
	c := s.connect(s.operator, persistent("c"))
	c.want("1 2")
	c.leave()
	s.stop()
	s.start()
	equal(t, "subscriptions", s.Stats().Subscriptions, 1)
	must(s.Sessions().Propose(s.operator, &session.End{Fence: c.stored.Fence}))
	testkit.Eventually(t, "the group goes", func() bool { return s.Stats().Subscriptions == 0 })
}
