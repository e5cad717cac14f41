//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/timing"
)

// deviceTimeout is how long a device bears silence before it tries another member.
const deviceTimeout = 3 * time.Second

var errWalkedOff = errors.New("the device dropped its connection")

// A device is an MQTT client with a persistent session. It keeps its own side of that as the
// standard says, so whatever is lost or repeated is the broker's doing. Client libraries promise less.
type device struct {
	t         *testing.T
	name      string
	version   packet.Version
	qos       uint8
	addresses []string
	random    *rand.Rand
	// stamina is about how many packets it reads on one connection.
	stamina int

	conn   net.Conn
	reader *packet.Reader
	// connections counts those that were accepted.
	connections int

	// mu guards what the test reads while the device runs.
	mu sync.Mutex
}

// run has a conversation on one connection after another. It stays with a member until that fails it.
func (d *device) run(ctx context.Context, converse func() error) {
	for member := d.random.IntN(len(d.addresses)); ctx.Err() == nil; {
		conn, err := net.DialTimeout("tcp", d.addresses[member], deviceTimeout)
		if err == nil {
			stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
			d.conn, d.reader = conn, packet.NewReader(conn, 1<<20)
			if err = d.connect(); err == nil {
				err = converse()
			}
			stop()
			_ = conn.Close()
		}
		if !errors.Is(err, errWalkedOff) {
			member = d.random.IntN(len(d.addresses))
			timing.Pause(ctx, 50*time.Millisecond)
		}
	}
}

func (d *device) connect() error {
	d.send(&packet.Connect{Version: d.version, ClientID: d.name, SessionExpirySeconds: 3600})
	p, err := d.read()
	if err != nil {
		return err
	}
	answer, ok := p.(*packet.Connack)
	if !ok || answer.Code != 0 {
		return fmt.Errorf("CONNECT got %+v", p)
	}
	if d.connections++; d.connections > 1 && !answer.SessionPresent {
		d.t.Errorf("%s has lost its session", d.name)
	}
	return nil
}

func (d *device) send(p packet.Packet) {
	_ = d.conn.SetDeadline(time.Now().Add(deviceTimeout))
	_, _ = d.conn.Write(p.Append(nil, d.version)) // the next read reports a failure
}

// read now and then drops the connection instead, so that every step of an exchange gets cut short.
func (d *device) read() (packet.Packet, error) {
	if d.random.IntN(d.stamina) == 0 {
		return nil, errWalkedOff
	}
	_ = d.conn.SetDeadline(time.Now().Add(deviceTimeout))
	frame, err := d.reader.Next()
	if err != nil {
		return nil, err
	}
	p, err := packet.Decode(frame, d.version)
	if err != nil {
		d.t.Errorf("%s got a bad packet: %v", d.name, err)
	}
	return p, err
}

// A sensor publishes the numbers from 1 up, retained, to a topic of its own.
type sensor struct {
	*device
	unfinished []sentNumber
	// last is the latest number sent, and finished counts those whose exchange is over. No more follow once it is resting.
	last, finished int
	resting        bool
}

type sentNumber struct {
	number   int
	released bool
}

// id has a short cycle, so that an id which the broker fails to release soon swallows a message.
func (n sentNumber) id() uint16 { return uint16(n.number%50 + 1) }

func (s *sensor) topic() string { return "plant/" + s.name }

func (s *sensor) transmit(n sentNumber, again bool) {
	if n.released {
		s.send(&packet.Ack{Type: packet.TypePubrel, ID: n.id()})
	} else {
		s.send(&packet.Publish{Topic: s.topic(), Payload: strconv.AppendInt(nil, int64(n.number), 10), QoS: s.qos, Retain: true, Dup: again, ID: n.id()})
	}
}

func (s *sensor) converse() error {
	for _, n := range s.unfinished {
		s.transmit(n, true)
	}
	for {
		if len(s.unfinished) == 0 && !s.beginBurst() {
			return nil
		}
		p, err := s.read()
		if err != nil {
			return err
		}
		ack, ok := p.(*packet.Ack)
		if !ok {
			return fmt.Errorf("got %+v", p)
		}
		i := slices.IndexFunc(s.unfinished, func(n sentNumber) bool { return n.id() == ack.ID })
		switch {
		case i < 0 || ack.Code >= 0x80 && ack.Type != packet.TypePubcomp: // a PUBREL that is repeated may find no id
			s.t.Errorf("%s got %+v while it waited for %+v", s.name, ack, s.unfinished)
		case ack.Type == packet.TypePubrec:
			s.unfinished[i].released = true
			s.transmit(s.unfinished[i], false)
		default:
			s.unfinished = slices.Delete(s.unfinished, i, i+1)
			s.mu.Lock()
			s.finished++
			s.mu.Unlock()
		}
	}
}

func (s *sensor) beginBurst() bool {
	<-time.After(time.Duration(s.random.Int64N(int64(10 * time.Millisecond)))) // its pace
	s.mu.Lock()
	for left := 1 + s.random.IntN(16); left > 0 && !s.resting; left-- {
		s.last++
		s.unfinished = append(s.unfinished, sentNumber{number: s.last})
	}
	s.mu.Unlock()
	for _, n := range s.unfinished {
		s.transmit(n, false)
	}
	return len(s.unfinished) > 0
}

// A display subscribes to every sensor, and writes down what it would hand to its program.
type display struct {
	*device
	// held has the ids of QoS 2 messages that are not released.
	held map[uint16]bool

	subscribed bool
	numbers    map[string][]int
}

func (d *display) converse() error {
	if !d.subscribed {
		d.send(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: "plant/+", QoS: d.qos}}})
	}
	for {
		p, err := d.read()
		if err != nil {
			return err
		}
		switch p := p.(type) {
		case *packet.Suback:
			d.mu.Lock()
			d.subscribed = true
			d.mu.Unlock()
		case *packet.Publish:
			d.receive(p)
		case *packet.Ack:
			delete(d.held, p.ID)
			d.send(&packet.Ack{Type: packet.TypePubcomp, ID: p.ID})
		default:
			return fmt.Errorf("got %+v", p)
		}
	}
}

func (d *display) receive(p *packet.Publish) {
	if p.QoS < 2 || !d.held[p.ID] {
		d.mu.Lock()
		d.numbers[p.Topic] = append(d.numbers[p.Topic], must(strconv.Atoi(string(p.Payload))))
		d.mu.Unlock()
	}
	answer := packet.TypePuback
	if p.QoS == 2 {
		answer, d.held[p.ID] = packet.TypePubrec, true
	}
	d.send(&packet.Ack{Type: answer, ID: p.ID})
}

// await waits for a condition on what the device has done.
func (d *device) await(what string, holds func() bool) {
	d.t.Helper()
	testkit.Eventually(d.t, d.name+" "+what, func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		return holds() || d.t.Failed()
	})
}
