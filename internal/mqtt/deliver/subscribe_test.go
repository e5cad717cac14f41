package deliver_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/mqtt/deliver"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/subscription"
)

func TestOverlappingSubscriptionsGiveOneMessage(t *testing.T) {
	s := newSpace(t, broker.Options{})
	c := s.clean()
	for i, filter := range []string{"a/#", "a/+", "$where/[payload,>,1]/a/b"} {
		p := subscribe(filter, "", uint8(i))
		p.SubscriptionID = uint32(i + 1)
		equal(t, "the granted QoS", c.ask(p).Codes, []packet.Code{packet.Code(i)})
	}
	records := s.Stats().Records
	s.publish(text("b", "0", 2), text("a", "1", 2), text("a/b", "1", 2), text("a/b", "2", 2), text("a/b", "3", 0))
	for _, want := range []string{"1 0 1", "1 1 2", "2 2 3", "3 0 3"} {
		p := c.take()
		equal(t, "payload, QoS and identifiers", fmt.Sprint(string(p.Payload), " ", p.QoS, " ", len(p.SubscriptionIDs)), want)
	}
	equal(t, "unsubscribing twice", []packet.Code{c.unsubscribe("a/#"), c.unsubscribe("a/#")}, []packet.Code{0, packet.NoSubscriptionExisted})
	s.publish(text("a", "4", 1), text("a/c", "5", 1))
	c.want("5")
	c.leave()
	equal(t, "records besides the publications", s.Stats().Records-records-2, 0)
	equal(t, "what is left open", fmt.Sprint(s.Stats().Watches, s.shared.Stats().Subscriptions), "0 0")
}

func TestSubscriptionOptions(t *testing.T) {
	s := newSpace(t, broker.Options{})
	c := s.connect(s.operator, packet.Connect{ClientID: "me"})
	c.ask(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: "a", NoLocal: true}, {Filter: "b", RetainAsPublished: true}}})
	own := text("a", "own", 0)
	own.Sender = message.SenderOf("", "me")
	s.publish(own, retained("a", "1"), retained("b", "2"))
	equal(t, "the retain flags", fmt.Sprint(c.take().Retain, c.take().Retain), "false true")

	for _, step := range []struct {
		filter   string
		handling packet.RetainHandling
		want     string
	}{{"a", packet.SendRetainedIfNew, ""}, {"a", packet.SendRetained, "1"}, {"a/#", packet.SendRetainedIfNew, "1"}, {"+", packet.SendNoRetained, ""}} {
		c.ask(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: step.filter, RetainHandling: step.handling}}})
		s.publish(text("a", "end", 0))
		c.want(step.want + " end")
	}
	err := c.Subscribe(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: "$share/g/a", NoLocal: true}}})
	equal(t, "a shared subscription with No Local", packet.CodeOf(err), packet.ProtocolError)
}

func TestFiltersAreReadAsWritten(t *testing.T) {
	s := newSpace(t, broker.Options{})
	for _, test := range []struct{ filter, where, topic, passes, fails string }{
		{"$where/[payload.c,>,80]/plant/+/temp", "", "plant/7/temp", `{"c":81}`, `{"c":80}`},
		{"$where/[payload,eq,'a%2Fb%2B%23%25']/#", "", "x", "a/b+#%", "a"},
		{"$where/[payload,>,1]/x", "[payload,<,0] || [payload,eq,2] # why", "x", "2", "-1"},
		{"it's, (odd)] ", "[payload, matches, '^a''$']", "it's, (odd)] ", "a'", "a"},
		{"$share/g/$where/[payload,>,1]/y", "[payload,<,3] || [payload,eq,0]", "y", "2", "0"},
	} {
		c := s.clean()
		if answer := c.ask(subscribe(test.filter, test.where, 1)); answer.Codes[0] != 1 {
			t.Fatalf("%s: %+v", test.filter, answer)
		}
		s.publish(text(test.topic, test.fails, 1), text(test.topic, test.passes, 1))
		c.want(test.passes)
		c.leave()
	}
}

func TestABadFilterIsRefusedAlone(t *testing.T) {
	s := newSpace(t, broker.Options{})
	c := s.clean()
	for _, filter := range []string{
		"a/#/b", "a+", "$where/[a,>]/x", "$where/[a,>,1]", "$where//x", "$where/[a,eq,%zz]/x", "$where/[a,eq,$X] -> [b,eq,$X]/x",
		"$where/[_start_time,eq,-1h][a,eq,1]/x", "$where/[a,eq,1]/$share/g/x", "$share/g", "$share//x", "$share/+/x", "$inbox/", "$inbox/#", "$share/g/$inbox/a",
	} {
		answer := c.ask(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: filter}, {Filter: "good", QoS: 1}}})
		if equal(t, filter, answer.Codes, []packet.Code{packet.TopicFilterInvalid, 1}); answer.Reason == "" {
			t.Errorf("%s was refused with no reason", filter)
		}
	}
	c.ask(subscribe("good", "[a,", 0))
	s.publish(text("good", "1", 1))
	equal(t, "the QoS after a refused change", c.take().QoS, 1)
}

func TestSubscriptionsBeyondOneFilterStayExact(t *testing.T) {
	s := newSpace(t, broker.Options{})
	c, p := s.clean(), &packet.Subscribe{ID: 1}
	for i := range deliver.MaxSubscriptions + 1 {
		filter := fmt.Sprintf("$where/[payload,eq,%d]/t/%d/%s", i, i, strings.Repeat("x", 100))
		p.Subscriptions = append(p.Subscriptions, packet.Subscription{Filter: filter})
	}
	equal(t, "the last two codes", c.ask(p).Codes[deliver.MaxSubscriptions-1:], []packet.Code{0, packet.QuotaExceeded})
	topic := "t/700/" + strings.Repeat("x", 100)
	s.publish(text(topic, "1", 0), text("t/700/y", "700", 0), text(topic, "700", 0))
	equal(t, "the topic", c.take().Topic, topic)
}

// The identifier of a subscription tells which of its versions judged a message.
func TestChangingWhereHasNoGapOrRepeat(t *testing.T) {
	s := newSpace(t, broker.Options{})
	for topic, connect := range map[string]packet.Connect{"clean": {ReceiveMaximum: 7}, "kept": persistent("kept")} {
		const changes = 40
		c := s.connect(s.operator, connect)
		version := func(n int) *packet.Subscribe {
			p := subscribe(topic, fmt.Sprintf("[payload.for, eq, %d]", n%2), 1)
			p.SubscriptionID = uint32(n)
			return p
		}
		c.ask(version(1))
		var traffic sync.WaitGroup
		done, progress := make(chan struct{}), make(chan struct{}, 1)
		traffic.Go(func() {
			// Each number is published once for either where, in one entry, so exactly one of the two must come.
			for n := 0; ; n++ {
				s.publish(text(topic, fmt.Sprintf(`{"for":0,"n":%d}`, n), 1), text(topic, fmt.Sprintf(`{"for":1,"n":%d}`, n), 1))
				select {
				case <-done:
					return
				case progress <- struct{}{}:
				default:
				}
			}
		})
		traffic.Go(func() {
			for n := 2; n <= changes; n++ {
				<-progress
				must(0, c.Subscribe(version(n)))
			}
		})
		for n, judge := 0, uint32(1); judge < changes; {
			if p, isMessage := c.next().(*packet.Publish); isMessage {
				c.ack(packet.TypePuback, p.ID)
				if len(p.SubscriptionIDs) != 1 || p.SubscriptionIDs[0] < judge {
					t.Errorf("versions %v judged a message after %d had", p.SubscriptionIDs, judge)
				}
				judge = p.SubscriptionIDs[0]
				equal(t, topic, string(p.Payload), fmt.Sprintf(`{"for":%d,"n":%d}`, judge%2, n))
				n++
			}
		}
		close(done)
		traffic.Wait()
	}
}

func TestATokensFilterAndScopesHold(t *testing.T) {
	s := newSpace(t, broker.Options{})
	s.publish(retained("a", `{"tenant":"blue"}`), retained("b", `{"tenant":"red"}`), retained("c", `{"tenant":"blue"}`))
	const filter, red = "[payload.tenant, eq, red]", `{"tenant":"red"}`
	ctx := token("red", access.Subscribe, filter)
	watcher := s.connect(token("watcher", access.Watch, filter), packet.Connect{}).subscribe("#", 1)
	kept := s.connect(ctx, persistent("kept")).subscribe("$where/[payload.tenant,isPresent]/#", 1)
	watcher.want(red)
	kept.want(red)
	shared, other := s.connect(ctx, packet.Connect{}).subscribe("$share/g/#", 1), s.clean().subscribe("$share/g/#", 1)
	s.publish(text("a", `{"tenant":"blue"}`, 1), text("a", red, 1))
	for _, c := range []*client{watcher, kept, shared} {
		equal(t, "what red got", string(c.take().Payload), red)
	}
	other.want(`{"tenant":"blue"} ` + red)

	for name, c := range map[string]*client{
		"a":          s.connect(token("writer", access.Publish, ""), packet.Connect{}),
		"b":          s.connect(token("watcher", access.Watch, ""), persistent("w")),
		"$share/g/a": watcher,
		"$inbox/a":   watcher,
	} {
		equal(t, name, c.ask(subscribe(name, "", 0)).Codes[0], packet.NotAuthorized)
	}
}

func TestManyRetainedMessagesComeOnceThroughASmallWindow(t *testing.T) {
	s := newSpace(t, broker.Options{})
	const count = 700
	var messages []message.Message
	for i := range count {
		messages = append(messages, retained(fmt.Sprintf("r/%04d", i), strconv.Itoa(i)))
	}
	s.publish(messages...)
	c := s.connect(s.operator, packet.Connect{ReceiveMaximum: 3}).subscribe("$where/[payload,>=,100]/r/+", 2)
	s.publish(retained("r/0699", "1000"))
	for i := 100; i < count-1; i++ {
		p := c.take()
		equal(t, "a retained message", fmt.Sprint(string(p.Payload), p.Retain, p.QoS), fmt.Sprint(strconv.Itoa(i), true, 1))
	}
	s.publish(text("r/x", "1001", 1))
	c.want("1000 1001")
}

func TestTheClientsLimitsHold(t *testing.T) {
	s := newSpace(t, broker.Options{})
	c := s.connect(s.operator, packet.Connect{ReceiveMaximum: 2, MaxPacketBytes: 100, TopicAliasMaximum: 1}).subscribe("#", 2)
	s.publish(text("big", strings.Repeat("x", 100), 1), text("a", "1", 2), text("b", "2", 1), text("a", "3", 1))
	first, second := expect[*packet.Publish](c), expect[*packet.Publish](c)
	c.ack(packet.TypePubrec, first.ID)
	equal(t, "what comes while the window is full", *expect[*packet.Ack](c), packet.Ack{Type: packet.TypePubrel, ID: first.ID})
	c.ack(packet.TypePubcomp, first.ID)
	third := c.take()
	equal(t, "topics and aliases", []any{first.Topic, first.Alias, second.Topic, second.Alias, third.Topic, third.Alias}, []any{"a", 1, "b", 0, "", 1})
	equal(t, "too large", s.shared.Stats().TooLarge, 1)
	c.ack(packet.TypePubrec, 999)
	equal(t, "the answer for an unknown identifier", expect[*packet.Ack](c).Code, packet.PacketIDNotFound)
}

func TestClientsDoNotCountAgainstTheLimitsOnWatches(t *testing.T) {
	if testing.Short() {
		t.Skip("opens 10,000 clients")
	}
	s := newSpace(t, broker.Options{})
	count := int(broker.Limits()["watches"]) + 100
	clients := make([]*client, count)
	for i := range clients {
		clients[i] = s.clean().subscribe(fmt.Sprint("device/", i), 1)
	}
	s.publish(text(fmt.Sprint("device/", count-1), "last", 1))
	clients[count-1].want("last")
	must(s.Watch(s.operator, broker.WatchRequest{Filter: "[a,eq,1]"})).Close()
}

func TestMoreClientsReturnToABacklogThanWatchesMayReadHistory(t *testing.T) {
	s := newSpace(t, broker.Options{QueueBytes: 1 << 20})
	limit := int(broker.Limits()["scanning_watches"])
	inParallel := func(do func(connect packet.Connect)) {
		var all sync.WaitGroup
		for i := range limit + 100 {
			connect := persistent(strconv.Itoa(i))
			connect.ReceiveMaximum = 1
			all.Go(func() { do(connect) })
		}
		all.Wait()
	}
	inParallel(func(connect packet.Connect) { s.connect(s.operator, connect).subscribe("a", 1).leave() })
	s.publish(numbered("a", 0, 5000)...)
	clients := make(chan *client, 2*limit)
	inParallel(func(connect packet.Connect) { clients <- s.connect(s.operator, connect) })
	if scanning := s.Stats().Scanning; scanning <= limit {
		t.Errorf("only %d are in history, which proves nothing", scanning)
	}
	must(s.Watch(s.operator, broker.WatchRequest{Filter: "[a,eq,1]", From: subscription.Bound{Kind: subscription.Earliest}})).Close()
	inParallel(func(packet.Connect) {
		c := <-clients
		c.want("0 1")
		c.leave()
	})
}
