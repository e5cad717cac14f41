//go:build linux

package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// publish stores the items with ids from first to last, one a request, and returns them.
func publish(t *testing.T, c *client.Client, first, last int) (items []item) {
	t.Helper()
	for id := first; id <= last; id++ {
		items = append(items, item{id, id % values})
		if _, err := c.Publish(t.Context(), must(json.Marshal(items[len(items)-1]))); err != nil {
			t.Fatal(err)
		}
	}
	return items
}

func (n *node) wantItems(want []item) {
	n.t.Helper()
	if got := itemsOf(n.query(everything)); !slices.Equal(got, want) {
		n.t.Fatalf("%s holds %v, not %v", n.name, got, want)
	}
}

// drain acknowledges an inbox's notifications up to a seq, and returns the first.
func drain(t *testing.T, c *client.Client, inbox string, through uint64) (first client.Notification) {
	t.Helper()
	var reached uint64
	testkit.Eventually(t, "the inbox "+inbox, func() bool {
		pulled := must(c.Pull(t.Context(), inbox, client.PullRequest{Wait: client.Duration(time.Second)}))
		for _, n := range pulled.Notifications {
			if reached = n.Seq; first.Seq == 0 {
				first = n
			}
		}
		if pulled.Receipt != "" {
			if err := c.Ack(t.Context(), inbox, pulled.Receipt); err != nil {
				t.Fatal(err)
			}
		}
		return reached >= through
	})
	return first
}

func TestMovingIntoAClusterAndBack(t *testing.T) {
	t.Parallel()
	alone := newNode(t, "alone")
	alone.start()
	alone.awaitReady()
	create(t, alone.Client, client.Definition{Name: "all", Filter: everything})
	items := publish(t, alone.Client, 1, 10)
	drain(t, alone.Client, "all", 10)
	// This much makes it leave a snapshot as it stops.
	padding := fmt.Appendf(nil, `{"padding":%q}`, strings.Repeat("x", 700<<10))
	must(alone.Publish(t.Context(), padding, padding))
	alone.stop()

	c := newCluster(t)
	seeded := c.nodes[1] // not the one that would found a cluster otherwise
	fresh := seeded.dir
	seeded.dir = alone.dir
	seeded.start()
	seeded.awaitFailure("standalone", "tidings backup FILE", "tidings restore FILE --data NEW --node b")

	alone.start()
	alone.awaitReady()
	items = append(items, publish(t, alone.Client, 11, 20)...)
	backup := filepath.Join(t.TempDir(), "backup")
	process.Run(t, "", "backup", backup, "--server", alone.address)
	alone.stop()
	seeded.dir = fresh
	process.Run(t, "", "restore", backup, "--data", seeded.dir, "--node", seeded.name)
	wantWords(t, process.Run(t, "", "verify", "--data", seeded.dir), `"position":22`)

	// The empty members must wait for the seeded one, and not begin without it.
	for _, n := range c.others(seeded) {
		n.start()
		testkit.Eventually(t, n.name+" to wait", func() bool { return strings.Contains(n.log(), "waiting for the cluster") })
	}
	seeded.start()
	c.awaitReady()
	items = append(items, publish(t, c.Client, 21, 30)...)
	for _, n := range c.nodes {
		n.wantItems(items)
	}
	if first := drain(t, c.Client, "all", 30); first.Seq != 11 {
		t.Fatalf("the inbox went on from seq %d, not 11", first.Seq)
	}

	// The commands fail over too.
	c.nodes[0].stop()
	process.Run(t, "", "backup", backup, "--server", c.servers(0))
	wantWords(t, process.Run(t, "", "verify", "--data", c.nodes[0].dir), `"position":32`)
	alone.dir = c.nodes[0].dir
	alone.start()
	alone.awaitFailure(`member "a"`, "tidings restore FILE --data NEW")
	alone.dir = filepath.Join(t.TempDir(), "data")
	process.Run(t, "", "restore", backup, "--data", alone.dir)
	alone.start()
	alone.awaitReady()
	alone.wantItems(items)

	// A backup never replaces a journal that exists.
	late := c.nodes[0]
	late.wipe()
	process.Run(t, "", "restore", backup, "--data", late.dir, "--node", late.name)
	late.start()
	late.awaitFailure("has another journal already")
}

func TestJoiningFromASnapshot(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "--retain", "1s")
	create(t, c.Client, client.Definition{Name: "all", Filter: everything})
	leader := c.leader()
	cutOff, emptied := c.others(leader)[0], c.others(leader)[1]

	c.setLinks(cutOff, refusing, leader, emptied)
	rest := must(client.New(leader.address+","+emptied.address, client.WithRetryFor(time.Minute)))
	publish(t, rest, 1, 200)
	testkit.Eventually(t, "a purge", func() bool {
		return leader.metric("tidings_first_retained_position") == 201 && leader.metric("tidings_journal_bytes") < 1000
	})
	// A clean stop also compacts Raft's own log, from which it could catch up otherwise.
	leader.stop()
	emptied.stop()
	leader.start()
	emptied.start()
	c.setLinks(cutOff, up, leader, emptied)
	cutOff.awaitReady()
	wantWords(t, cutOff.log(), "fell behind")
	c.awaitReady()

	emptied.end(syscall.SIGKILL)
	emptied.wipe()
	emptied.start()
	c.awaitReady()
	for i := range c.nodes {
		if s := must(c.clientFrom(i).Get(t.Context(), "all")); s.Backlog+s.Acknowledged != 200 {
			t.Errorf("%s shows %+v", c.nodes[i].name, s)
		}
	}
	if gap := drain(t, c.clientFrom(slices.Index(c.nodes, emptied)), "all", 200); gap.Kind != client.Gap || gap.FirstSeq != 1 || gap.Seq != 200 {
		t.Errorf("the loss was reported as %s", gap.Raw)
	}
}

func TestCutOffNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	items := publish(t, c.Client, 1, 3)
	leader := c.leader()
	victim := c.others(leader)[0]

	t.Run("reads write nothing", func(t *testing.T) {
		c.awaitReady()
		before := leader.metric("tidings_journal_bytes")
		for range 50 {
			c.awaitReady()
			must(c.List(t.Context(), "", 0))
		}
		if after := leader.metric("tidings_journal_bytes"); before == 0 || after != before {
			t.Errorf("the journal grew from %v to %v bytes", before, after)
		}
	})

	if ports := victim.listeningPorts(); ports != 2 {
		t.Errorf("it listens on %d ports, not only for its API and its peers", ports)
	}

	stream := must(http.Get("http://" + victim.address + "/v1/watch?filter=%5Bvalue,%3E,99%5D")) //nolint:bodyclose // it is, on the next line
	defer stream.Body.Close()
	pulled := make(chan error, 1)
	go func() {
		_, err := victim.Pull(t.Context(), "nothing", client.PullRequest{Wait: client.Duration(time.Minute)})
		pulled <- err
	}()
	c.setLinks(victim, silent, c.others(victim)...)
	items = append(items, publish(t, c.clientFrom(slices.Index(c.nodes, leader)), 4, 6)...)

	// It may not know yet that it is alone.
	_, readErr := victim.List(t.Context(), "", 0)
	wantWords(t, string(must(io.ReadAll(stream.Body))), `"status":503`)
	_, writeErr := victim.Publish(t.Context(), json.RawMessage(`{"id":0,"value":0}`))
	for what, err := range map[string]error{"a read": readErr, "a waiting pull": <-pulled, "a write": writeErr} {
		if !hasStatus(err, http.StatusServiceUnavailable) {
			t.Errorf("%s got %v", what, err)
		}
	}
	if alive, _ := victim.get("/healthz"); victim.isReady() || alive != http.StatusOK {
		t.Errorf("it should be alive, and not ready")
	}

	c.setLinks(victim, up, c.others(victim)...)
	victim.awaitReady()
	victim.wantItems(items)

	victim.stop()
	victim.flags = append(victim.flags, "--cluster-secret", "another")
	victim.start()
	testkit.Eventually(t, "a complaint", func() bool { return strings.Contains(victim.log(), "is the cluster secret the same") })
	if victim.isReady() || strings.Contains(victim.log()+leader.log(), "sesame") {
		t.Error("it joined with a wrong secret, or the secret was logged")
	}
	victim.stop()
}

// It runs alone: under the race detector, three nodes need both cores for so large a record.
func TestLargestRequestReachesEveryNode(t *testing.T) {
	c, random := startCluster(t), testkit.Rand(t)
	var (
		items []item
		texts []json.RawMessage
	)
	noise := make([]byte, 750_000)
	for id := range 16 {
		for i := range noise {
			noise[i] = byte(random.Uint32())
		}
		items = append(items, item{id, 0})
		texts = append(texts, must(json.Marshal(map[string]any{"id": id, "value": 0, "noise": noise})))
	}
	must(c.Publish(t.Context(), texts...))
	for _, n := range c.nodes {
		n.wantItems(items)
	}
}

func TestWebhooksAreSharedAndTakenOver(t *testing.T) {
	t.Parallel()
	const endpoints = 40
	var (
		mu       sync.Mutex
		arrivals = map[string]int{}
	)
	hold := make(chan struct{})
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // its sender may be killed
		if bytes.Contains(body, []byte(`"id":1,`)) {
			mu.Lock()
			arrivals[r.URL.Path]++
			mu.Unlock()
			<-hold
		}
	}))
	defer hook.Close()
	release := sync.OnceFunc(func() { close(hold) })
	defer release()
	count := func(times int) (paths int) {
		mu.Lock()
		defer mu.Unlock()
		for _, arrived := range arrivals {
			if arrived >= times {
				paths++
			}
		}
		return paths
	}

	c := startCluster(t)
	for i := range endpoints {
		create(t, c.Client, client.Definition{Name: fmt.Sprint("hook-", i), Filter: everything, Consumer: client.Consumer{URL: fmt.Sprint(hook.URL, "/", i)}})
	}
	for _, n := range c.nodes {
		testkit.Eventually(t, "all to serve", func() bool { return n.metric("tidings_cluster_live_members") == 3 })
	}
	publish(t, c.Client, 1, 1)
	testkit.Eventually(t, "every request", func() bool { return count(1) == endpoints })

	c.others(c.leader())[0].end(syscall.SIGKILL)
	release()
	publish(t, c.Client, 2, 2)
	testkit.Eventually(t, "every acknowledgement", func() bool {
		page := must(c.List(t.Context(), "", endpoints))
		return !slices.ContainsFunc(page.Subscriptions, func(s client.Subscription) bool { return s.Acknowledged != 2 })
	})
	// Only what the dead node was sending is sent again.
	if repeated := count(2); repeated == 0 || repeated == endpoints {
		t.Errorf("the dead node had %d of the %d endpoints", repeated, endpoints)
	}
}
