package deliver_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/mqtt/deliver"
	"github.com/tidings/tidings/internal/mqtt/message"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/session"
	"github.com/tidings/tidings/internal/testkit"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A space is a real broker, and what its connections share.
type space struct {
	*broker.Broker
	t        *testing.T
	options  broker.Options
	shared   *deliver.Shared
	operator context.Context
}

func newSpace(t *testing.T, o broker.Options) *space {
	t.Parallel()
	o.Dir, o.Logger = t.TempDir(), slog.New(slog.DiscardHandler)
	s := &space{t: t, options: o, operator: access.AsOperator(context.Background())}
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *space) start() {
	s.Broker = must(broker.Open(s.operator, s.options))
	testkit.Eventually(s.t, "the latest level", func() bool { return s.Level() >= level.Rules })
	s.shared = deliver.Start(s.Broker, s.options.Logger)
}

func (s *space) stop() {
	s.shared.Stop()
	must(0, s.Close())
}

// token returns the context of a token. Its filter may be "".
func token(name string, scopes access.Scope, filter string) context.Context {
	var bound *access.Filter
	if filter != "" {
		bound = must(access.ParseFilter(filter))
	}
	return access.As(context.Background(), access.NewPrincipal(name, scopes, bound))
}

func text(topic, payload string, qos uint8) message.Message {
	return message.Message{Topic: topic, Payload: []byte(payload), QoS: qos}
}

func retained(topic, payload string) message.Message {
	m := text(topic, payload, 1)
	m.Retain = true
	return m
}

// numbered returns messages of QoS 1 whose payloads count from first.
func numbered(topic string, first, count int) (messages []message.Message) {
	for i := range count {
		messages = append(messages, text(topic, fmt.Sprint(first+i), 1))
	}
	return messages
}

func (s *space) publish(messages ...message.Message) {
	var batch broker.SessionBatch
	for i := range messages {
		data, origin, err := message.Encode(&messages[i])
		must(0, err)
		must(0, s.Sessions().Add(s.operator, &batch, data, origin))
	}
	must(s.Sessions().Publish(s.operator, &batch, nil).Wait(s.operator))
}

// A client stands for a connection of MQTT 5. It is persistent if its Connect has a session expiry.
type client struct {
	*deliver.Outbox
	space   *space
	ctx     context.Context
	stored  *session.Session
	packets chan packet.Packet
	closed  chan struct{}
	// leave ends the connection.
	leave func()
}

func (s *space) connect(ctx context.Context, connect packet.Connect) *client {
	c := &client{space: s, ctx: ctx, packets: make(chan packet.Packet, 16), closed: make(chan struct{})}
	if connect.Version = packet.V5; connect.SessionExpirySeconds > 0 {
		key := session.Key{Owner: must(access.Require(ctx, access.Known)).Name(), Client: connect.ClientID}
		c.stored = must(s.Sessions().Propose(ctx, &session.Open{Key: key, Expiry: connect.SessionExpirySeconds})).Session
	}
	c.Outbox = must(deliver.Open(ctx, s.shared, deliver.Options{
		Writer: c, Connect: &connect, ClientID: connect.ClientID, Session: c.stored,
		Fail: func(err error) {
			select {
			case <-c.closed:
			default:
				s.t.Errorf("the connection failed: %v", err)
			}
		},
	}))
	c.leave = sync.OnceFunc(func() {
		close(c.closed)
		if c.Close(); c.stored != nil {
			must(s.Sessions().Propose(ctx, &session.Close{Fence: c.stored.Fence, Expiry: c.stored.Expiry}))
		}
	})
	s.t.Cleanup(c.leave)
	return c
}

func (s *space) clean() *client { return s.connect(s.operator, packet.Connect{}) }

func persistent(id string) packet.Connect {
	return packet.Connect{ClientID: id, SessionExpirySeconds: 3600}
}

// Write blocks, as a socket does, while the test is not reading.
func (c *client) Write(packets []byte) (int, error) {
	for rest := bytes.NewReader(packets); rest.Len() > 0; {
		select {
		case c.packets <- must(packet.Decode(must(packet.ReadFrame(rest, packet.MaxBytes)), packet.V5)):
		case <-c.closed:
			return 0, net.ErrClosed
		}
	}
	return len(packets), nil
}

func (c *client) next() packet.Packet {
	c.space.t.Helper()
	select {
	case p := <-c.packets:
		return p
	case <-time.After(time.Minute):
		c.space.t.Fatal("no packet came")
		return nil
	}
}

func expect[P packet.Packet](c *client) P {
	c.space.t.Helper()
	next := c.next()
	p, ok := next.(P)
	if !ok {
		c.space.t.Fatalf("got %T %+v, want %T", next, next, p)
	}
	return p
}

func (c *client) ack(kind packet.Type, id uint16) {
	must(0, c.Acknowledge(&packet.Ack{Type: kind, ID: id}))
}

// take returns the next message, and acknowledges it if it has QoS 1.
func (c *client) take() *packet.Publish {
	c.space.t.Helper()
	p := expect[*packet.Publish](c)
	if p.QoS == 1 {
		c.ack(packet.TypePuback, p.ID)
	}
	return p
}

// want takes messages, which must have these payloads, with spaces between them.
func (c *client) want(payloads string) {
	c.space.t.Helper()
	for want := range strings.FieldsSeq(payloads) {
		if got := c.take(); string(got.Payload) != want {
			c.space.t.Fatalf("got %s on %s, want %s of %s", got.Payload, got.Topic, want, payloads)
		}
	}
}

func subscribe(filter, where string, qos uint8) *packet.Subscribe {
	p := &packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: filter, QoS: qos}}}
	if where != "" {
		p.User = []packet.UserProperty{{Name: "where", Value: where}}
	}
	return p
}

func (c *client) ask(p *packet.Subscribe) *packet.Suback {
	c.space.t.Helper()
	must(0, c.Subscribe(p))
	return expect[*packet.Suback](c)
}

func (c *client) subscribe(filter string, qos uint8) *client {
	c.space.t.Helper()
	if answer := c.ask(subscribe(filter, "", qos)); answer.Codes[0].Failed() {
		c.space.t.Fatalf("subscribing to %s: %+v", filter, answer)
	}
	return c
}

func (c *client) unsubscribe(filter string) packet.Code {
	c.space.t.Helper()
	must(0, c.Unsubscribe(&packet.Unsubscribe{ID: 1, Filters: []string{filter}}))
	return expect[*packet.Unsuback](c).Codes[0]
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
