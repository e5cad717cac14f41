package rig

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// An MQTTLoad is publishers at QoS 1, and subscribers that divide their topics between them.
type MQTTLoad struct {
	Publishers, InFlight, Subscribers int
	// Persistent gives the subscribers persistent sessions.
	Persistent bool
}

// An MQTTFleet is a load's clients, connected to one broker.
type MQTTFleet struct {
	MQTTLoad
	broker      MQTTBroker
	devices     []*device
	subscribers []*mqttClient
}

// A device is a publisher. Its messages are numbered, and follow from their numbers.
type device struct {
	*mqttClient
	number int
	topic  string
	// sent is the publisher's own. total is its copy for the subscriber, which
	// counts in received, and is set just before a run's last message is sent.
	sent     uint64
	total    atomic.Uint64
	received uint64
}

func (d *device) appendPayload(dst []byte, seq uint64) []byte {
	noise := (seq<<8 + uint64(d.number)) * 0x9e3779b97f4a7c15
	dst = strconv.AppendUint(append(dst, `{"seq":`...), seq, 10)
	dst = strconv.AppendUint(append(dst, `,"c":`...), noise>>57, 10)
	dst = strconv.AppendUint(append(dst, `,"rpm":`...), noise>>40&4095, 10)
	dst = strconv.AppendUint(append(dst, `,"status":"running","trace":"`...), noise, 16)
	return append(dst, `"}`...)
}

func packetID(seq uint64) uint16 { return uint16(seq%65535) + 1 }

// Connect connects the clients, and subscribes. The caller closes the fleet, even after an error.
func (l MQTTLoad) Connect(b MQTTBroker) (*MQTTFleet, error) {
	f := &MQTTFleet{MQTTLoad: l, broker: b}
	for i := range l.Subscribers {
		c, err := dialMQTT(b.Address, fmt.Sprint("subscriber-", i), l.Persistent, 64<<10)
		if err != nil {
			return f, err
		}
		f.subscribers = append(f.subscribers, c)
		if err := c.subscribe(fmt.Sprintf("plant/%d/+/temp", i)); err != nil {
			return f, err
		}
	}
	for i := range l.Publishers {
		c, err := dialMQTT(b.Address, fmt.Sprint("publisher-", i), false, 4<<10)
		if err != nil {
			return f, err
		}
		f.devices = append(f.devices, &device{mqttClient: c, number: i, topic: fmt.Sprintf("plant/%d/%d/temp", i%l.Subscribers, i)})
	}
	return f, nil
}

// Close ends the connections.
func (f *MQTTFleet) Close() {
	for _, d := range f.devices {
		d.close()
	}
	for _, c := range f.subscribers {
		c.close()
	}
}

// Run publishes for a time. It returns the messages a second until the last has
// reached its subscriber, and the broker's CPU time for each.
func (f *MQTTFleet) Run(span time.Duration) (rate float64, cpu time.Duration, err error) {
	cpuBefore, err := cpuTimes([]*Broker{f.broker.Broker})
	if err != nil {
		return 0, 0, err
	}
	var (
		clients errgroup.Group
		over    atomic.Bool
	)
	start := func(client func() error) {
		clients.Go(func() error {
			err := client()
			if err != nil {
				time.AfterFunc(time.Second, f.Close) // the others may be waiting for this one, whose error should be the first
			}
			return err
		})
	}
	before, began := f.received(), time.Now()
	time.AfterFunc(span, func() { over.Store(true) })
	for _, d := range f.devices {
		start(func() error { return d.publish(f.InFlight, &over) })
	}
	for i := range f.subscribers {
		start(func() error { return f.take(i) })
	}
	if err := clients.Wait(); err != nil {
		return 0, 0, err
	}
	took, count := time.Since(began), f.received()-before
	cpuAfter, err := cpuTimes([]*Broker{f.broker.Broker})
	if err != nil {
		return 0, 0, err
	}
	return float64(count) / took.Seconds(), (cpuAfter[0] - cpuBefore[0]) / time.Duration(count), nil
}

func (f *MQTTFleet) received() (count uint64) {
	for _, d := range f.devices {
		count += d.received
	}
	return count
}

// publish keeps so many messages in flight until the run is over, and waits for every PUBACK.
func (d *device) publish(inFlight int, over *atomic.Bool) error {
	var body []byte
	for acknowledged, last := d.sent, false; !last || acknowledged < d.sent; acknowledged++ {
		for !last && d.sent-acknowledged < uint64(inFlight) {
			body = binary.BigEndian.AppendUint16(appendMQTTText(body[:0], d.topic), packetID(d.sent))
			body = d.appendPayload(body, d.sent)
			d.sent++
			if last = over.Load(); last {
				d.total.Store(d.sent)
			}
			d.send(mqttPublish, body)
		}
		id := packetID(acknowledged)
		if err := d.expect(mqttPuback, byte(id>>8), byte(id)); err != nil {
			return fmt.Errorf("publisher %d: %w", d.number, err)
		}
	}
	return nil
}

// take is one subscriber's run. Each message must be the next of its publisher, byte for byte.
func (f *MQTTFleet) take(subscriber int) error {
	c, open := f.subscribers[subscriber], map[string]*device{}
	for i := subscriber; i < len(f.devices); i += f.Subscribers {
		open[f.devices[i].topic] = f.devices[i]
	}
	var want []byte
	for len(open) > 0 {
		body, err := c.receive(mqttPublish)
		if err != nil {
			return fmt.Errorf("subscriber %d: %w", subscriber, err)
		}
		end := 2 + int(binary.BigEndian.Uint16(body))
		topic, id, payload := body[2:end], body[end:end+2], body[end+2:]
		d := open[string(topic)]
		if d == nil {
			return fmt.Errorf("subscriber %d: %q is one message too many for %q", subscriber, payload, topic)
		}
		if want = d.appendPayload(want[:0], d.received); !bytes.Equal(payload, want) {
			return fmt.Errorf("subscriber %d: %s has %q, not %q", subscriber, d.topic, payload, want)
		}
		if d.received++; d.received == d.total.Load() {
			delete(open, d.topic)
		}
		c.send(mqttPuback, id)
	}
	return c.flush()
}
