//go:build linux

package isolation

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/mqtt/mqtttest"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// fillingTime is long enough for a broker with no bound to pass the limit, and it must not.
const fillingTime = 4 * time.Second

func serveMQTT(t *testing.T) (*broker, *mqtttest.Server) {
	testkit.Long(t)
	address := process.FreeAddress()
	return serveUnderLimit(t, "--mqtt-listen", address), mqtttest.Attach(t, address)
}

func connectMany(devices *mqtttest.Server, count int) (all []*mqtttest.Client) {
	for range count {
		all = append(all, devices.Connect(packet.Connect{CleanStart: true}))
	}
	return all
}

// narrow keeps the system from taking much of what a client does not read.
func narrow(t *testing.T, conn net.Conn) {
	check(t, "narrowing a connection", conn.(*net.TCPConn).SetReadBuffer(8<<10))
}

func TestMQTTClientsThatDoNotReadStayUnderTheMemoryLimitAndLoseNothing(t *testing.T) {
	const stalled, readers, messages = 2000, 20, 8
	b, devices := serveMQTT(t)
	all := connectMany(devices, stalled+readers)
	for i, c := range all {
		if c.Subscribe("firmware", 1); i < stalled {
			narrow(t, c.Conn)
		}
	}
	sender, text := connectMany(devices, 1)[0], strings.Repeat("x", 900_000)
	for i := range messages {
		sender.Publish("firmware", fmt.Sprint(text, i))
	}
	observe(fillingTime)
	wantLargeWatched(t, b.space("other", "{}"))
	for _, c := range all[:stalled] {
		c.Drop()
	}
	var reading sync.WaitGroup
	for _, c := range all[stalled:] {
		reading.Go(func() {
			for i := range messages {
				c.ExpectMessage("firmware", fmt.Sprint(text, i))
			}
		})
	}
	reading.Wait()
}

// wantLargeWatched sends a publication of nearly the largest size through a query.
func wantLargeWatched(t *testing.T, b *broker) {
	t.Helper()
	b.publish(orders(0, 1, 900_000))
	query := func(int) string { return "/v1/watch?from=earliest&until=now&filter=[id,eq,0]" }
	if got := b.atOnce(1, http.MethodGet, "", query); got[http.StatusOK] != 1 {
		t.Fatalf("a query in another space gets %v", got)
	}
}

func TestWatchesThatAreNotReadStayUnderTheMemoryLimitAndLoseNothing(t *testing.T) {
	testkit.Long(t)
	const stalled, publications = 1500, 8
	b := serveUnderLimit(t)
	var all []net.Conn
	for range stalled {
		all = append(all, b.stallWatch("[class,eq,order]"))
	}
	request, err := http.NewRequestWithContext(b.patiently(), http.MethodGet, b.URL+"/v1/watch?filter=[class,eq,order]", nil)
	check(t, "making a request", err)
	reply, err := http.DefaultClient.Do(request)
	check(t, "opening the last watch", err)
	defer reply.Body.Close()
	last := bufio.NewReader(reply.Body)
	b.publish(orders(0, publications, 900_000))
	observe(fillingTime)
	wantLargeWatched(t, b.space("other", "{}"))
	for _, conn := range all {
		conn.Close()
	}
	for id := 0; id < publications; {
		line, err := last.ReadBytes('\n')
		if check(t, "reading the last watch", err); !bytes.Contains(line, []byte(`"kind":"match"`)) {
			continue
		}
		if !bytes.Contains(line, fmt.Appendf(nil, `"id":%d,`, id)) {
			t.Fatalf("in place of order %d came %.300s", id, line)
		}
		id++
	}
}

func TestManyMQTTPublishersStayUnderTheMemoryLimit(t *testing.T) {
	large := &packet.Publish{Topic: "a", Payload: bytes.Repeat([]byte{0xff}, 700_000), QoS: 1, ID: 1}
	tiny := &packet.Publish{Topic: "a", Payload: []byte("1")}
	for name, c := range map[string]struct {
		clients int
		wire    []byte
	}{
		"large": {600, large.Append(nil, packet.V5)},
		"tiny":  {2000, append(bytes.Repeat(tiny.Append(nil, packet.V5), 4000), (&packet.Publish{Topic: "a", QoS: 1, ID: 1}).Append(nil, packet.V5)...)},
	} {
		t.Run(name, func(t *testing.T) {
			b, devices := serveMQTT(t)
			var sending sync.WaitGroup
			for _, client := range connectMany(devices, c.clients) {
				sending.Go(func() {
					// One that waits too long for room is told that the broker is busy, and cut off.
					if _, err := client.Conn.Write(c.wire); err == nil {
						client.Next()
					}
				})
			}
			b.publish(numbered(1))
			sending.Wait()
			connectMany(devices, 1)[0].Publish("a", "1")
		})
	}
}

func TestMQTTSubscriptionsThatFillMemoryStopNoPublisher(t *testing.T) {
	b, devices := serveMQTT(t)
	for client, refusals := 0, 0; refusals < 1200; client++ {
		asked := &packet.Subscribe{ID: 1, Subscriptions: make([]packet.Subscription, 1000)}
		for i := range asked.Subscriptions {
			asked.Subscriptions[i].Filter = fmt.Sprintf("%d/%d/%s", client, i, strings.Repeat("a/", 100))
		}
		c := connectMany(devices, 1)[0]
		c.Send(asked)
		if codes := mqtttest.Expect[*packet.Suback](c).Codes; codes[len(codes)-1] == packet.QuotaExceeded {
			refusals++
		}
	}
	b.publish(numbered(1))
}

func TestLargeWillsStopNoPublisherAndAreAllPublished(t *testing.T) {
	b, devices := serveMQTT(t)
	var all []*mqtttest.Client
	other := b.space("other", "{}")
	for range 2000 {
		// As JSON it is six times as large, so most are refused.
		c := devices.Try(packet.Connect{CleanStart: true, Will: &packet.Will{Topic: "gone", Payload: make([]byte, 65_000)}})
		if c.Connack.Code == packet.Success {
			all = append(all, c)
		}
	}
	for _, c := range all {
		c.Drop()
	}
	testkit.Eventually(t, "every will", func() bool {
		other.publish(numbered(1))
		space, err := b.once.Space(b.patiently(), "default")
		check(t, "reading the space", err)
		return len(all) > 0 && space.Position == uint64(len(all))
	})
}

func TestReadersOfLargeDeadLettersStayUnderTheMemoryLimit(t *testing.T) {
	testkit.Long(t)
	const stalled = 1500
	b := serveUnderLimit(t)
	_, err := b.once.Create(b.patiently(), client.Definition{Name: "s", Filter: "[for,eq,s]", Policy: client.Policy{MaxAttempts: 1}})
	check(t, "subscribing", err)
	b.failDeliveries("s", 8)
	var all []net.Conn
	for range stalled {
		all = append(all, b.askNarrowly("/v1/subscriptions/s/dead-letters"))
	}
	observe(fillingTime)
	for _, conn := range all {
		conn.Close()
	}
	if page := b.request(http.MethodGet, "/v1/subscriptions/s/dead-letters", ""); len(page) < 8*letterBytes {
		t.Errorf("the page has %d bytes", len(page))
	}
}
