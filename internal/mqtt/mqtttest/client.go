package mqtttest

import (
	"cmp"
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/mqtt/packet"
)

// patience is how long a client waits for the broker.
const patience = 45 * time.Second

// A Client does nothing by itself: it acknowledges only what its test does.
type Client struct {
	Conn    net.Conn
	Version packet.Version
	// Connack is the answer to its CONNECT.
	Connack *packet.Connack

	t testing.TB
}

// Dial returns a client that has sent nothing.
func (s *Server) Dial(version packet.Version) *Client {
	s.t.Helper()
	conn, err := s.Dialer.Dial("tcp", s.address)
	check(s.t, err)
	c := &Client{Conn: conn, Version: version, t: s.t}
	s.clients = append(s.clients, c)
	return c
}

// Try returns a client whose CONNECT has been answered. The version is 5 by default.
func (s *Server) Try(connect packet.Connect) *Client {
	s.t.Helper()
	c := s.Dial(cmp.Or(connect.Version, packet.V5))
	if connect.Password != nil {
		connect.Username = packet.Some("device")
	}
	c.Send(&connect)
	c.Connack = Expect[*packet.Connack](c)
	return c
}

// Connect is Try for a client that must be accepted.
func (s *Server) Connect(connect packet.Connect) *Client {
	s.t.Helper()
	c := s.Try(connect)
	if c.Connack.Code != packet.Success {
		s.t.Fatalf("CONNECT was refused with %s: %s", c.Connack.Code, c.Connack.Reason)
	}
	return c
}

// Send writes packets all at once.
func (c *Client) Send(packets ...packet.Packet) {
	c.t.Helper()
	var bytes []byte
	for _, p := range packets {
		bytes = p.Append(bytes, c.Version)
	}
	c.SendBytes(bytes)
}

// SendBytes writes anything.
func (c *Client) SendBytes(bytes []byte) {
	c.t.Helper()
	check(c.t, c.Conn.SetWriteDeadline(time.Now().Add(patience)))
	_, err := c.Conn.Write(bytes)
	check(c.t, err)
}

// Next returns the next packet, or nil if the broker has closed the connection.
func (c *Client) Next() packet.Packet {
	c.t.Helper()
	check(c.t, c.Conn.SetReadDeadline(time.Now().Add(patience)))
	frame, err := packet.ReadFrame(c.Conn, packet.MaxBytes)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the broker sent nothing, and did not close the connection")
	} else if err != nil {
		return nil
	}
	p, err := packet.Decode(frame, c.Version)
	check(c.t, err)
	return p
}

// Expect returns the next packet, which must be a P.
func Expect[P packet.Packet](c *Client) P {
	c.t.Helper()
	next := c.Next()
	p, ok := next.(P)
	if !ok {
		c.t.Fatalf("got %T %+v, want a %T", next, next, p)
	}
	return p
}

// ExpectAck requires the next packet to be this acknowledgement.
func (c *Client) ExpectAck(kind packet.Type, id uint16, code packet.Code) {
	c.t.Helper()
	if a := Expect[*packet.Ack](c); a.Type != kind || a.ID != id || a.Code != code {
		c.t.Fatalf("got %s %d with %s (%s), want %s %d with %s", a.Type, a.ID, a.Code, a.Reason, kind, id, code)
	}
}

// ExpectMessage returns the next packet, which must be this message.
func (c *Client) ExpectMessage(topic, payload string) *packet.Publish {
	c.t.Helper()
	p := Expect[*packet.Publish](c)
	if p.Topic != topic || string(p.Payload) != payload {
		c.t.Fatalf("got %.80q on %s, want %.80q on %s", p.Payload, p.Topic, payload, topic)
	}
	return p
}

// ExpectClose requires the broker to close the connection next, with this code if the version has a way to give it.
func (c *Client) ExpectClose(code packet.Code) {
	c.t.Helper()
	if c.Version == packet.V5 {
		if d := Expect[*packet.Disconnect](c); d.Code != code {
			c.t.Fatalf("disconnected with %s (%s), want %s", d.Code, d.Reason, code)
		}
	}
	c.expectEnd()
}

func (c *Client) expectEnd() {
	c.t.Helper()
	if p := c.Next(); p != nil {
		c.t.Fatalf("got %T %+v, want the end of the connection", p, p)
	}
	c.Drop()
}

// Publish sends a message of QoS 1, and waits until it is stored.
func (c *Client) Publish(topic, payload string) {
	c.t.Helper()
	c.Send(&packet.Publish{Topic: topic, Payload: []byte(payload), QoS: 1, ID: 1})
	c.ExpectAck(packet.TypePuback, 1, packet.Success)
}

// Subscribe requires a subscription to be granted with its QoS.
func (c *Client) Subscribe(filter string, qos uint8) {
	c.t.Helper()
	c.Send(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: filter, QoS: qos}}})
	if s := Expect[*packet.Suback](c); len(s.Codes) != 1 || s.Codes[0] != packet.Code(qos) {
		c.t.Fatalf("subscribing to %s with QoS %d gave %v: %s", filter, qos, s.Codes, s.Reason)
	}
}

// Disconnect sends a last packet, and waits until the broker has done with the session.
func (c *Client) Disconnect(last packet.Disconnect) {
	c.t.Helper()
	c.Send(&last)
	c.expectEnd()
}

// Drop closes the connection with no DISCONNECT.
func (c *Client) Drop() { _ = c.Conn.Close() } // it may be closed already
