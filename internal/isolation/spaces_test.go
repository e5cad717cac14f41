//go:build linux

package isolation

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// space makes a space, and returns it as a broker whose process is b's.
func (b *broker) space(name, settings string) *broker {
	b.t.Helper()
	b.request(http.MethodPut, "/v1/spaces/"+name, settings)
	p := *b.Broker
	p.URL += "/spaces/" + name
	if b.once != b.Client {
		return attach(b.t, &p)
	}
	var err error
	p.Client, err = client.New(p.URL)
	check(b.t, "making a client", err)
	return attachMember(b.t, &p)
}

func (b *broker) spaces(prefix string, count int) (all []*broker) {
	b.t.Helper()
	for i := range count {
		all = append(all, b.space(fmt.Sprint(prefix, "-", i), "{}"))
	}
	return all
}

// wantServedPromptly is wantServed with a bound on each wait. Only a full run,
// which has the machine to itself, can hold the broker to one.
func (s *bystander) wantServedPromptly() {
	s.b.t.Helper()
	if s.wantServed(); *full && s.longestWait >= time.Second {
		s.b.t.Errorf("a publish to another space took %v", s.longestWait)
	}
}

// files describes each file under a folder by its size and the time of its last change.
func files(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	check(t, "listing the folder", filepath.Walk(dir, func(path string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			found[path] = fmt.Sprint(file.Size(), " bytes at ", file.ModTime())
		}
		return err
	}))
	return found
}

// observe lets time pass, where the point is that nothing happens in it.
func observe(span time.Duration) { <-time.After(span) }

func TestIdleSpacesCostLittleAndWriteNothing(t *testing.T) {
	skipIfShort(t)
	const publications, mostBytesEach = 100, 1_000_000
	count, span := sized(50, 1000), time.Duration(sized(1, 160))*time.Second
	b := serve(t)
	before := rssBytes(b.PID())
	spaces := b.spaces("idle", count)
	for _, s := range spaces {
		s.subscribe("orders", 1, "[class,eq,order]")
		s.publish(orders(0, publications, 200))
	}
	wantCheap := func(when string) {
		t.Helper()
		each := (rssBytes(b.PID()) - before) / int64(count)
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", b.PID())) // only for the log
		if t.Logf("%s: %d bytes for each space, and %d descriptors in all", when, each, len(descriptors)); each > mostBytesEach {
			t.Errorf("%s, a space takes %d bytes", when, each)
		}
	}

	wantNoWrites := func(except string) {
		t.Helper()
		stored, used := files(t, b.Dir), cpuUsed(b.PID())
		observe(span)
		t.Logf("the CPU used in %v: %v", span, cpuUsed(b.PID())-used)
		now := files(t, b.Dir)
		maps.DeleteFunc(now, func(path, state string) bool { return stored[path] == state || filepath.Base(path) == except })
		if len(now) > 0 {
			t.Errorf("%d files were written while all was idle: %.1000s", len(now), fmt.Sprint(now))
		}
	}
	// JetStream saves a stream's index within 150 s of its last change, and then never again.
	wantNoWrites("index.db")
	if *full {
		wantNoWrites("")
	}
	wantCheap("when idle")

	began := time.Now()
	b.Stop()
	stopped := time.Now()
	b.Start()
	for _, s := range spaces {
		s.request(http.MethodGet, "/v1/subscriptions/orders", "")
	}
	t.Logf("the time to stop: %v; until all answered again: %v, with %v of CPU", stopped.Sub(began), time.Since(stopped), cpuUsed(b.PID()))
	if *full && time.Since(began) > 30*time.Second {
		t.Errorf("the restart took %v", time.Since(began))
	}
	wantCheap("after a restart")
	for _, s := range spaces {
		if got := len(s.pull("orders", "").Notifications); got != publications {
			t.Fatalf("%s has %d matches", s.URL, got)
		}
	}
}

// flood publishes from several clients at once until the test ends or so many
// requests are stored, and counts those stored and refused.
func (b *broker) flood(clients int, mostStored int64, body []byte) (stored, refused *atomic.Int64) {
	stored, refused = new(atomic.Int64), new(atomic.Int64)
	var running sync.WaitGroup
	b.t.Cleanup(running.Wait)
	for range clients {
		running.Go(func() {
			for ctx := b.t.Context(); ctx.Err() == nil && stored.Load() < mostStored; {
				if _, err := b.once.PublishBody(ctx, client.Body{ContentType: "application/x-ndjson", Data: body}); err == nil {
					stored.Add(1)
				} else if codeOf(err) == "storage_full" {
					refused.Add(1)
				}
			}
		})
	}
	return stored, refused
}

func TestASpaceAtFullLoadIsBusyAlone(t *testing.T) {
	skipIfShort(t)
	b := serve(t)
	busy := b.space("busy", "{}")
	busy.subscribe("orders", 100, "[class,eq,order]")
	other := b.space("other", "{}").startBystander()
	stored, _ := busy.flood(sized(4, 32), 10_000, orders(0, 1000, 200))
	testkit.Eventually(t, "the load", func() bool { return stored.Load() >= int64(sized(10, 500)) })
	other.wantServedPromptly()
}

func TestASpaceAtItsMaxBytesIsFullAlone(t *testing.T) {
	b := serve(t, "--max-bytes", "2MB")
	other := b.space("other", "{}").startBystander()
	stored, refused := b.space("full", `{"max_bytes": "1MB"}`).flood(sized(2, 32), 100, fmt.Appendf(nil, `{"text":%q}`, noise(0, 200_000)))
	testkit.Eventually(t, "refusals", func() bool { return refused.Load() >= 10 || stored.Load() >= 100 })
	if stored.Load() >= 100 {
		t.Fatal("the space took many times its max_bytes")
	}
	other.wantServedPromptly()
}

func TestSpacesWithCostlyPatternsAreSlowAlone(t *testing.T) {
	skipUnlessLong(t)
	b := serve(t)
	quiet := b.space("other", "{}")
	other := quiet.startBystander()
	costly, requests := b.spaces("costly", sized(3, 20)), bandLoad.requests(sized(4, 2))
	for _, s := range costly {
		s.subscribe("costly", 1, bandLoad.filter)
		for _, body := range requests {
			s.publish(body)
		}
	}
	other.wantServedPromptly()

	// A query needs a lane, as they do.
	began := time.Now()
	query, err := quiet.once.Watch(quiet.patiently(), client.WatchRequest{Filter: "[class,eq,bystander]", From: "earliest", Until: "now"})
	check(t, "starting a query", err)
	var matches int64
	for n, err := range query.All() {
		if check(t, "reading a query", err); n.Kind == client.Match {
			matches++
		}
	}
	if t.Logf("another space's query took %v", time.Since(began)); matches != other.answered.Load() {
		t.Errorf("another space's query found %d of %d", matches, other.answered.Load())
	}
	costly[len(costly)-1].wantLagging([]string{"costly"})
}

func TestTheSpaceThatFillsTheDiskIsRefusedFirst(t *testing.T) {
	skipUnlessLong(t)
	dir := smallDisk(t)
	if !isSmall(filepath.Dir(dir)) {
		t.Skip("needs a small disk")
	}
	b := start(t, process.Tested().NewBroker(t, dir))
	large, small := b.space("large", "{}"), b.space("small", "{}")
	for size, i := 900_000, 0; size > 1000; i++ {
		if _, err := large.tryPublish(fmt.Appendf(nil, `{"text":%q}`, noise(i, size))); codeOf(err) == "storage_full" {
			size /= 4
		} else {
			check(t, "filling the disk", err)
		}
	}
	small.publish(fmt.Appendf(nil, `{"text":%q}`, noise(0, 900_000)))
}

func TestSpacesThatAllHoldAndQueueTooMuchStayUnderTheMemoryLimit(t *testing.T) {
	skipUnlessLong(t)
	// Each alone would be allowed all that it is sent, and together they are sent more than the limit.
	const batch, orderBytes, batches = 1000, 4000, 10
	b := serveUnderLimit(t)
	modest := b.space("modest", "{}")
	modest.subscribe("paid", 1, paidOrders)
	modest.publish(orders(0, 10, orderBytes))
	greedy := b.spaces("greedy", sized(12, 100))
	for _, s := range greedy {
		s.subscribe("misspelt", 1, misspelt)
		s.subscribe("unpulled", 1, "{[class,eq,order][id,eq,$I]} && {[class,eq,catalogue]}")
		s.subscribe("plain", 20, "[class,eq,order]")
		s.publish([]byte(`{"class":"catalogue"}`))
		for i := range batches {
			s.publish(orders(i*batch, batch, orderBytes))
		}
	}
	b.Crash()
	for _, s := range greedy {
		if *inCluster || *throughOutsider {
			testkit.Eventually(t, "a space to catch up", func() bool { return s.once.Ready(s.patiently()) == nil })
		}
		s.request(http.MethodGet, "/v1/subscriptions/misspelt", "")
	}
	modest.publish([]byte(`{"class":"payment","id":0}`))
	if got := outline(modest.drain("paid")); !strings.HasPrefix(got, "match 1: 1 ") {
		t.Errorf("the modest space got %q", got)
	}
	for _, s := range greedy {
		s.drain("misspelt") // with the queues full, a pattern goes on only for a reader
		if status := s.caughtUp("misspelt"); status.Holding == 0 {
			t.Fatalf("%s holds nothing", s.URL)
		}
	}
	if got := len(greedy[0].drain("plain-0")); got != batch*batches {
		t.Errorf("a queue that gave way has %d matches", got)
	}
}
