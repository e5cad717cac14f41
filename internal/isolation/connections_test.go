//go:build linux

package isolation

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/mqtt/mqtttest"
	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/testkit"
)

// crowd is a little under the default of --max-connections.
const crowd = 11_000

// sendNarrowly opens that many connections, sends a text on each, and reads nothing.
func (b *broker) sendNarrowly(count int, text string) (all []net.Conn) {
	b.t.Helper()
	for range count {
		conn, err := narrowDialer.Dial("tcp", b.address())
		check(b.t, "connecting", err)
		b.t.Cleanup(func() { conn.Close() })
		check(b.t, "setting a deadline", conn.SetDeadline(time.Now().Add(testkit.Patience)))
		_, _ = conn.Write([]byte(text)) // the broker may have turned it away
		all = append(all, conn)
	}
	return all
}

func (b *broker) address() string { return strings.TrimPrefix(b.URL, "http://") }

func (b *broker) head(method, path string, bodyBytes int) string {
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n", method, path, b.address(), bodyBytes)
}

func (b *broker) waitingPull(inbox string) string {
	const body = `{"wait":"30s"}`
	return b.head(http.MethodPost, "/v1/inboxes/"+inbox+"/pull", len(body)) + body
}

// statusOn reads no more of a reply than its headers.
func (b *broker) statusOn(conn net.Conn) int {
	b.t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // its connection is closed
	check(b.t, "reading a reply", err)
	return reply.StatusCode
}

// wantServedAfter ends a crowd, and wants the broker to be alive and to have its room back.
func (b *broker) wantServedAfter(all []net.Conn) {
	b.t.Helper()
	for _, conn := range all {
		conn.Close()
	}
	testkit.Eventually(b.t, "a publication to be taken", func() bool {
		_, err := b.tryPublish(numbered(1))
		return err == nil || b.t.Failed()
	})
}

func skipUnlessCrowdFits(t *testing.T) {
	skipUnlessLong(t)
	const filesKept = 6000 // by the broker, for its journal
	var files syscall.Rlimit
	if check(t, "reading the limit on files", syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); files.Cur < crowd+filesKept+1000 {
		t.Skipf("a process may open only %d files", files.Cur)
	}
}

func TestOneSpacesWatchesLeaveRoomForPublishersAndOtherSpaces(t *testing.T) {
	skipUnlessCrowdFits(t)
	b := serveUnderLimit(t)
	other := b.space("other", "{}")
	b.subscribe("idle", 1, "[n,<,0]")
	b.subscribe("busy", 1, "[n,>=,0]")
	b.publish(numbered(1))
	var kept []net.Conn
	for range crowd {
		conn := b.askNarrowly("/v1/watch?filter=[class,eq,order]")
		if status := b.statusOn(conn); status == http.StatusOK {
			kept = append(kept, conn)
		} else if conn.Close(); status != http.StatusTooManyRequests {
			t.Fatalf("a watch got %d", status)
		}
	}
	if t.Logf("%d watches were opened", len(kept)); len(kept) < 3000 {
		t.Error("that is too few")
	}
	if got := b.statusOn(b.sendNarrowly(1, b.waitingPull("idle"))[0]); got != http.StatusTooManyRequests {
		t.Errorf("a pull that must wait gets %d", got)
	}
	// An outsider cannot know that this one will not wait.
	if got := b.statusOn(b.sendNarrowly(1, b.waitingPull("busy"))[0]); got != http.StatusOK && !*throughOutsider {
		t.Errorf("a pull of what is ready gets %d", got)
	}
	wantLargeWatched(t, other)
	for i := range 10 {
		b.publish(orders(i*100, 100, 2000))
	}
	observe(2 * fillingTime)
	b.wantServedAfter(kept)
}

func TestCrowdsOfConnectionsStayUnderTheMemoryLimit(t *testing.T) {
	skipUnlessCrowdFits(t)
	const small, large = 16 << 10, 500_000
	for name, text := range map[string]func(*broker) string{
		"waiting pulls": func(b *broker) string { return b.waitingPull("s") },
		"slow headers":  func(*broker) string { return "GET / HTTP/1.1\r\nPadding: " + strings.Repeat("x", small) },
		"slow bodies": func(b *broker) string {
			return b.head(http.MethodPost, "/v1/publications", small) + `{"a":"` + strings.Repeat("x", small-100)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := serveUnderLimit(t)
			b.subscribe("s", 1, "[class,eq,order]")
			all := b.sendNarrowly(crowd, text(b))
			observe(fillingTime)
			b.wantServedAfter(all)
		})
	}
	t.Run("large bodies", func(t *testing.T) {
		b := serveUnderLimit(t)
		got := b.atOnce(crowd, http.MethodPost, `{"a":"`+strings.Repeat("x", large)+`"}`, func(int) string { return "/v1/publications" })
		if t.Log("the statuses:", got); got[http.StatusOK] == 0 {
			t.Error("none was stored")
		}
		b.wantServedAfter(nil)
	})
	t.Run("MQTT clients that do not read", func(t *testing.T) {
		b, devices := serveMQTT(t)
		sender := connectMany(devices, 1)[0]
		devices.Dialer = narrowDialer
		var all []net.Conn
		for range crowd {
			c := devices.Try(packet.Connect{CleanStart: true})
			if c.Connack.Code != packet.Success {
				c.Drop()
				continue
			}
			c.Send(&packet.Subscribe{ID: 1, Subscriptions: []packet.Subscription{{Filter: "firmware"}}})
			mqtttest.Expect[*packet.Suback](c)
			all = append(all, c.Conn)
		}
		t.Logf("%d clients were taken", len(all))
		for range 100 {
			sender.Publish("firmware", strings.Repeat("x", 3000))
		}
		observe(fillingTime)
		b.wantServedAfter(all)
	})
}
