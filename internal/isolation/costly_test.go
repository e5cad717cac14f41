//go:build linux

package isolation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// A costlyLoad is subscriptions, and requests that take them minutes to judge.
// At that size they are never seen through, so the size costs a test nothing.
type costlyLoad struct {
	name, filter  string
	subscriptions int
	// requests makes the load, with its counts divided by a number.
	requests func(divisor int) [][]byte
	// smallDivisor leaves about a second of work.
	smallDivisor int
}

// No index serves a bound that is computed from both publications.
const band = "{[class,eq,alert][lo,eq,$L][hi,eq,$H]} -> {[class,eq,tick][fee,eq,$F][price,>,$L + $F][price,<,$H + $F]} within 1h"

var bandLoad = costlyLoad{"a join on two inequalities", band, 1, alertsAndTicks, 20}

var costlyLoads = []costlyLoad{
	bandLoad,
	{"a join that one publication releases", band + " by ts late 1h idle never", 1, func(divisor int) [][]byte {
		return append(alertsAndTicks(divisor), []byte(`{"class":"tick","fee":0,"price":-1,"ts":100000}`+"\n"))
	}, 20},
	{"many joins at once", band, 20, alertsAndTicks, 60},
	{"a regular expression on large publications", "[text,matches,'[ab]{1000}[cd]']", 1, longTexts, 16},
}

// alertsAndTicks makes narrow bands, and prices that pass one edge of half of
// them. Few prices fall inside one.
func alertsAndTicks(divisor int) [][]byte {
	alerts, ticks := 20_000/divisor, 60_000/divisor
	return [][]byte{
		lines(alerts, func(i int) string { return fmt.Sprintf(`{"class":"alert","lo":%d,"hi":%d,"ts":1000}`, 10*i, 10*i+2) }),
		lines(ticks, func(i int) string {
			price := alerts/2*10 + 5
			if i%100 == 0 {
				price = i%alerts*10 + 1
			}
			return fmt.Sprintf(`{"class":"tick","fee":0,"price":%d,"ts":1001}`, price)
		}),
	}
}

// longTexts keeps a thousand of an expression's states alive at every byte.
func longTexts(divisor int) [][]byte {
	text := strings.Repeat("ab", 30_000/divisor)
	return [][]byte{lines(250/divisor, func(i int) string { return fmt.Sprintf(`{"n":%d,"text":"%s%c"}`, i, text, "cccx"[i%4]) })}
}

func (b *broker) overload(load costlyLoad) (names []string) {
	b.t.Helper()
	names = b.subscribe("costly", load.subscriptions, load.filter)
	for _, body := range load.requests(1) {
		b.publish(body)
	}
	return names
}

// wantLagging proves that whatever was answered before it did not wait for these subscriptions.
func (b *broker) wantLagging(names []string) {
	b.t.Helper()
	for _, name := range names {
		if s := b.status(name); s.Lag <= 0 {
			b.t.Fatalf("%s shows no lag: %+v", name, s)
		}
	}
}

func (b *broker) deleteAll(names []string) {
	b.t.Helper()
	var longest time.Duration
	for _, name := range names {
		began := time.Now()
		check(b.t, "deleting "+name, b.once.Delete(b.patiently(), name))
		longest = max(longest, time.Since(began))
	}
	b.t.Logf("the longest time to delete: %v", longest)
}

func TestACostlySubscriptionIsSlowAlone(t *testing.T) {
	for i, load := range costlyLoads {
		t.Run(load.name, func(t *testing.T) {
			if i > 0 {
				skipIfShort(t)
			}
			b := serve(t)
			other := b.startBystander()
			names := b.overload(load)
			other.wantServed()
			if count := b.metric("subscriptions"); int(count) != len(names)+1 {
				t.Errorf("the metrics show %v subscriptions", count)
			}
			for _, name := range names {
				testkit.Eventually(t, name+" to get a turn, and show its CPU", func() bool { return b.status(name).CPUSeconds > 0 })
			}
			b.wantLagging(names)
			b.deleteAll(names)
			b.wantWorkToStop()
		})
	}
}

func TestACostlySubscriptionGetsTheSameMatchesLater(t *testing.T) {
	skipIfShort(t)
	for _, load := range costlyLoads {
		t.Run(load.name, func(t *testing.T) {
			requests := load.requests(load.smallDivisor / sized(1, 3))
			var want []client.Notification
			for line := range strings.Lines(process.Run(t, string(bytes.Join(requests, nil)), "match", load.filter)) {
				want = append(want, client.Notification{})
				check(t, "reading a match", json.Unmarshal([]byte(line), &want[len(want)-1]))
			}
			if len(want) < 10 {
				t.Fatalf("there are only %d matches to compare", len(want))
			}

			b := serve(t)
			names := b.subscribe("costly", load.subscriptions, load.filter)
			for _, body := range requests {
				b.publish(body)
			}
			b.Crash()
			for _, name := range names {
				if got, want := outline(b.drain(name)), outline(want); got != want {
					t.Fatalf("%s got\n%.2000s\nand tidings match gives\n%.2000s", name, got, want)
				}
			}
		})
	}
}

// outline gives each notification's kind, seq and publications' positions, on a line.
func outline(notifications []client.Notification) string {
	var text strings.Builder
	for _, n := range notifications {
		fmt.Fprint(&text, n.Kind, " ", n.Seq, ":")
		for _, p := range n.Publications {
			fmt.Fprint(&text, " ", p.Position)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func TestACostlySubscriptionDelaysNeitherAStopNorAStart(t *testing.T) {
	skipIfShort(t)
	b := serve(t)
	names := b.overload(bandLoad)
	b.wantLagging(names)
	b.Crash() // it replays the journal
	b.wantLagging(names)
	began := time.Now()
	b.Stop() // it may leave a snapshot
	t.Logf("the time to stop: %v", time.Since(began))
	b.Start()
	b.startBystander().wantServed()
	b.wantLagging(names)
	b.deleteAll(names)
	b.wantWorkToStop()
}

func TestACostlySubscriptionStallsNoMemberOfACluster(t *testing.T) {
	skipIfShort(t)
	var members []*broker
	for _, p := range process.Tested().ServeCluster(t, t.TempDir()) {
		members = append(members, attachMember(t, p))
	}
	other := members[1].startBystander()
	names := members[0].overload(bandLoad)
	other.wantServed()
	for _, member := range members {
		member.publish([]byte(`{"class":"another"}`))
		member.wantLagging(names)
	}
	members[2].deleteAll(names)
	for _, member := range members {
		member.wantWorkToStop()
	}
}
