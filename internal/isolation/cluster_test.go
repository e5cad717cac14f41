//go:build linux

package isolation

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/mqtt/mqtttest"
	"github.com/tidings/tidings/internal/testkit/process"
)

// flood has four clients at each member send a request that does not compress, each so many
// times, and returns how many were stored. Only the first publication of a request is marked.
func flood(t *testing.T, times, requestBytes int, members ...*broker) (requests int) {
	const lineBytes, clients = 4000, 4
	body := lines(requestBytes/lineBytes, func(i int) string { return fmt.Sprintf(`{"marked":%t,"text":%q}`, i == 0, noise(i, lineBytes)) })
	var sending sync.WaitGroup
	for i := range clients * len(members) {
		b := members[i%len(members)]
		sending.Go(func() {
			for range times {
				if _, err := b.tryPublish(body); err != nil {
					t.Errorf("publishing: %v", err)
					return
				}
			}
		})
	}
	if sending.Wait(); t.Failed() {
		t.FailNow()
	}
	return times * clients * len(members)
}

func (b *broker) wantMarked(requests int) {
	b.t.Helper()
	query, err := b.once.Watch(b.patiently(), client.WatchRequest{Filter: "[marked,eq,true]", From: "earliest", Until: "now"})
	check(b.t, "starting a query", err)
	var found int
	for n, err := range query.All() {
		if check(b.t, "reading the query", err); n.Kind == client.Match {
			found++
		}
	}
	if found != requests {
		b.t.Errorf("the member has %d requests of %d", found, requests)
	}
}

func TestAFrozenFollowerLeavesItsLeaderUnderTheMemoryLimitAndCatchesUp(t *testing.T) {
	skipUnlessLong(t)
	follower, leader, _ := serveClusterUnderLimit(t)
	check(t, "freezing the follower", syscall.Kill(follower.PID(), syscall.SIGSTOP))
	requests := flood(t, 40, 2<<20, leader)
	check(t, "thawing the follower", syscall.Kill(follower.PID(), syscall.SIGCONT))
	follower.AwaitServing()
	follower.wantMarked(requests)
}

func TestTheLargestRequestsAtEveryMemberStayUnderTheMemoryLimit(t *testing.T) {
	if !*full {
		t.Skip("leaves so little memory to spare that it needs the machine to itself; run it with -full")
	}
	follower, leader, third := serveClusterUnderLimit(t)
	follower.wantMarked(flood(t, 2, 15<<20, follower, leader, third))
}

func TestMQTTClientsThatArePassedOnAndDoNotReadStayUnderTheMemoryLimit(t *testing.T) {
	skipUnlessLong(t)
	const stalled, messages = 5000, 100
	address := process.FreeAddress()
	follower, _, _ := serveClusterUnderLimit(t, "--mqtt-listen", address)
	devices := mqtttest.Attach(t, address)
	healthy := connectMany(devices, 2)
	sender, reader, text := healthy[0], healthy[1], strings.Repeat("x", 3000)
	devices.Dialer = narrowDialer
	for _, c := range append(connectMany(devices, stalled), reader) {
		c.Subscribe("firmware", 1)
	}
	for i := range messages {
		sender.Publish("firmware", fmt.Sprint(text, i))
		reader.ExpectMessage("firmware", fmt.Sprint(text, i))
	}
	observe(fillingTime)
	follower.publish(numbered(1))
}
