//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// A display reads what four sensors send, and so would fall ever further behind if it reconnected as often.
const sensorStamina, displayStamina = 500, 2000

// A plant is MQTT publishers and persistent subscribers, of both versions, at QoS 1 and 2.
type plant struct {
	t         *testing.T
	random    *rand.Rand
	addresses []string
	sensors   []*sensor
	displays  []*display
	// absent subscribes at the start, and comes back only at the end.
	absent *display
}

// newPlant gives an MQTT address to nodes that have not started.
func newPlant(t *testing.T, nodes ...*node) *plant {
	p := &plant{t: t, random: testkit.Rand(t)}
	for _, n := range nodes {
		address := process.FreeAddress()
		p.addresses, n.flags = append(p.addresses, address), append(n.flags, "--mqtt-listen", address)
	}
	return p
}

func (p *plant) newDevice(kind string, version packet.Version, qos uint8, stamina int) *device {
	name := fmt.Sprintf("%s-v%s-qos%d", kind, version, qos)
	return &device{t: p.t, name: name, version: version, qos: qos, addresses: p.addresses, random: rand.New(rand.NewPCG(p.random.Uint64(), 0)), stamina: stamina}
}

func (p *plant) switchOn(d *device, converse func() error) (switchOff func()) {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(p.t.Context())
	running.Go(func() { d.run(ctx, converse) })
	switchOff = func() {
		cancel()
		running.Wait()
	}
	p.t.Cleanup(switchOff)
	return switchOff
}

func (p *plant) addDisplay(kind string, version packet.Version, qos uint8) (_ *display, switchOff func()) {
	d := &display{device: p.newDevice(kind, version, qos, displayStamina), held: map[uint16]bool{}, numbers: map[string][]int{}}
	switchOff = p.switchOn(d.device, d.converse)
	d.await("to subscribe", func() bool { return d.subscribed })
	return d, switchOff
}

func (p *plant) start() {
	absent, switchOff := p.addDisplay("absent", packet.V5, 2)
	p.absent = absent
	switchOff()
	for _, version := range []packet.Version{packet.V311, packet.V5} {
		for _, qos := range []uint8{1, 2} {
			d, _ := p.addDisplay("display", version, qos)
			p.displays, p.sensors = append(p.displays, d), append(p.sensors, &sensor{device: p.newDevice("sensor", version, qos, sensorStamina)})
		}
	}
	for _, s := range p.sensors {
		p.switchOn(s.device, s.converse)
	}
	p.awaitTraffic()
}

// awaitTraffic returns once each sensor has published more, and each display has been sent some of that.
func (p *plant) awaitTraffic() {
	for _, s := range p.sensors {
		s.mu.Lock()
		next := s.last + 1
		s.mu.Unlock()
		s.await("to publish", func() bool { return s.finished >= next })
		for _, d := range p.displays {
			d.await("to hear from "+s.name, func() bool { return slices.ContainsFunc(d.numbers[s.topic()], func(n int) bool { return n >= next }) })
		}
	}
}

// check ends the run with a publication that follows all others, so that a repeat cannot come later.
func (p *plant) check(c *client.Client) {
	for _, s := range p.sensors {
		s.await("to finish", func() bool {
			s.resting = true
			return s.finished == s.last
		})
	}
	p.switchOn(p.absent.device, p.absent.converse)
	must(c.Publish(p.t.Context(), json.RawMessage(`{"topic":"plant/end","payload":1}`)))
	published, repeats := 0, 0
	for _, d := range append(p.displays, p.absent) {
		d.await("to hear the end", func() bool { return len(d.numbers["plant/end"]) > 0 })
		for _, s := range p.sensors {
			repeats += d.checkNumbers(s)
		}
	}
	late, _ := p.addDisplay("late", packet.V5, 1)
	for _, s := range p.sensors {
		published += s.last
		late.await("to get what "+s.name+" retained", func() bool {
			got := late.numbers[s.topic()]
			if len(got) > 0 && got[0] != s.last {
				p.t.Errorf("%d is retained for %s, whose last was %d", got[0], s.name, s.last)
			}
			return len(got) > 0
		})
	}
	p.t.Logf("checked %d messages at each of %d subscribers; QoS 1 repeated %d", published, len(p.displays)+1, repeats)
}

// checkNumbers wants every number, in order, and just once if both ends use QoS 2.
func (d *display) checkNumbers(s *sensor) (repeats int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	numbers, next := d.numbers[s.topic()], 1
	for i, number := range numbers {
		switch {
		case number == next:
			next++
		case number < next && min(d.qos, s.qos) == 1:
			repeats++
		default:
			d.t.Errorf("%s got %d from %s in place of %d, after %v", d.name, number, s.name, next, numbers[max(0, i-20):i])
			return repeats
		}
	}
	if next != s.last+1 {
		d.t.Errorf("%s got %d of the %d messages of %s", d.name, next-1, s.last, s.name)
	}
	return repeats
}

// runFor lets traffic flow for a random while, so that a fault can come at any step.
func (p *plant) runFor(atMost time.Duration) {
	<-time.After(time.Duration(p.random.Int64N(int64(atMost))))
}

func TestMQTTThroughSIGKILL(t *testing.T) {
	t.Parallel()
	n := newNode(t, "alone")
	p := newPlant(t, n)
	n.start()
	n.awaitReady()
	p.start()
	for i := 0; i < *faultCount && !t.Failed(); i++ {
		if p.runFor(200 * time.Millisecond); i%3 == 1 {
			// This much makes it leave a snapshot as it stops, from which the next runs start.
			padding := fmt.Appendf(nil, `{"padding":%q}`, strings.Repeat("x", 700<<10))
			must(n.Publish(t.Context(), padding, padding))
			n.stop()
		} else {
			n.end(syscall.SIGKILL)
		}
		n.start()
		n.awaitReady()
		p.awaitTraffic()
	}
	p.check(n.Client)
}

// failovers are aimed at the leader. A run takes them in turn.
var failovers = []fault{
	{name: "kill the leader", inflict: kill},
	{name: "isolate the leader", inflict: func(c *cluster, n *node, random *rand.Rand) func() { return cut(c, n, random, c.others(n)...) }},
	{name: "pause the leader", inflict: freeze},
	faultNamed("stop a node cleanly"),
	faultNamed("kill a node and empty its folder"),
	faultNamed("kill all nodes"),
}

func faultNamed(name string) fault {
	return faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })]
}

func TestMQTTThroughFailover(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	p := newPlant(t, c.nodes...)
	c.start()
	p.start()
	count := *faultCount
	if count == shortRun { // each takes an election
		count = 1
	}
	for i := 0; i < count && !t.Failed(); i++ {
		f, leader := failovers[i%len(failovers)], c.leader()
		p.runFor(200 * time.Millisecond)
		began := time.Now()
		mend := f.inflict(c, leader, p.random)
		if !f.outage {
			p.awaitTraffic()
		}
		mend()
		c.awaitReady()
		p.awaitTraffic()
		t.Logf("%d: %s (%s), over in %.1fs", i+1, f.name, leader.name, time.Since(began).Seconds())
	}
	p.check(c.Client)
}
