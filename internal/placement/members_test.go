package placement_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/cli"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestMain(m *testing.M) { process.Main(m, cli.Main) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A cluster has every member that was ever started, and clients know them all.
type cluster struct {
	t       *testing.T
	members map[string]*process.Broker
	peers   []string
}

// launch starts members together, each with their addresses and all the earlier ones.
func (c *cluster) launch(names ...string) {
	known := len(c.peers)
	for range names {
		c.peers = append(c.peers, process.FreeAddress())
	}
	for i, name := range names {
		m := process.Tested().NewBroker(c.t, "",
			"--node", name, "--cluster-listen", c.peers[known+i], "--peers", strings.Join(c.peers, ","), "--cluster-secret", "s")
		m.URL = "http://" + process.FreeAddress()
		m.Launch()
		c.members[name] = m
	}
	for _, name := range names {
		c.awaitReady(name)
	}
}

func (c *cluster) awaitReady(name string) {
	c.t.Helper()
	testkit.Eventually(c.t, name+" to be ready", func() bool { return c.client("default", name).Ready(c.t.Context()) == nil })
}

func (c *cluster) client(space string, members ...string) *client.Client {
	var urls []string
	for _, name := range members {
		urls = append(urls, c.members[name].URL)
	}
	broker, err := client.New(strings.Join(urls, ","), client.WithSpace(space))
	check(c.t, err)
	return broker
}

// want waits until the members hold so many spaces, as in "a:3 b:0", and the live ones have caught up.
func (c *cluster) want(operator *client.Client, holds string) (status client.Cluster) {
	c.t.Helper()
	defer func() { c.t.Logf("%+v", status) }()
	testkit.Eventually(c.t, "the members to hold "+holds, func() bool {
		status, _ = operator.Cluster(c.t.Context()) // it is asked again
		var got []string
		for _, m := range status.Members {
			got = append(got, fmt.Sprint(m.Name, ":", m.Holds))
		}
		return strings.Join(got, " ") == holds && !slices.ContainsFunc(status.Spaces, func(s client.ClusterSpace) bool { return s.Leader == "" || s.Moving })
	})
	return status
}

// publishCounting publishes 1, 2, 3, … until stop ends, and wants each at that position.
func publishCounting(ctx, stop context.Context, space *client.Client, count *uint64) error {
	for ; stop.Err() == nil; *count++ {
		published, err := space.Publish(ctx, json.RawMessage(fmt.Sprintf(`{"n":%d}`, *count+1)))
		if err != nil || published.Last != *count+1 {
			return fmt.Errorf("publication %d was stored at %d: %w", *count+1, published.Last, err)
		}
		select {
		case <-stop.Done():
		case <-time.After(50 * time.Millisecond): // this is a rate, and waits for nothing
		}
	}
	return nil
}

func TestMembersComeAndGoWhileSpacesServe(t *testing.T) {
	testkit.Long(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	tell := func(p client.MoveProgress) { t.Logf("%+v", p) }
	c := &cluster{t: t, members: map[string]*process.Broker{}}
	c.launch("a", "b", "c")
	operator, spaces := c.client("default", "b"), []string{"default", "eu", "us", "za"}
	for _, name := range spaces[1:] {
		testkit.Eventually(t, "the space "+name, func() bool {
			_, err := operator.PutSpace(ctx, name, client.SpaceSettings{})
			return err == nil
		})
	}
	if err := operator.RemoveMember(ctx, "a"); err == nil || !strings.Contains(err.Error(), "add a member first") {
		t.Fatalf("removing one of three: %v", err)
	}

	var publishers errgroup.Group
	publishing, stopPublishing := context.WithCancel(ctx)
	defer stopPublishing()
	counts := make([]uint64, len(spaces))
	for i, name := range spaces {
		space := c.client(name, "a", "b", "c")
		publishers.Go(func() error { return publishCounting(ctx, publishing, space, &counts[i]) })
	}

	c.launch("d")
	c.want(operator, "a:4 b:4 c:4 d:0")
	check(t, operator.Rebalance(ctx, tell))
	c.want(operator, "a:3 b:3 c:3 d:3")

	c.members["a"].Run("", "cluster", "drain", "a")
	c.want(operator, "a:0 b:4 c:4 d:4")
	testkit.Eventually(t, "a drained member to keep nothing of its spaces", func() bool {
		files, _ := filepath.Glob(filepath.Join(c.members["a"].Dir, "high-water*")) // the pattern is sound
		return len(files) == 0
	})
	c.members["d"].Run("", "cluster", "drain", "a", "--undo")

	c.members["c"].Kill()
	check(t, operator.RemoveMember(ctx, "c", tell))
	c.want(operator, "a:4 b:4 d:4")

	// b was never told of d, and has to be found by it.
	c.members["b"].Kill()
	check(t, os.RemoveAll(c.members["b"].Dir))
	c.members["b"].Launch()
	c.awaitReady("b")
	c.want(operator, "a:4 b:4 d:4")

	stopPublishing()
	check(t, publishers.Wait())
	for i, name := range spaces {
		for _, member := range []string{"a", "b", "d"} {
			wantCounted(ctx, t, c.client(name, member), counts[i])
		}
	}
}

func wantCounted(ctx context.Context, t *testing.T, space *client.Client, count uint64) {
	t.Helper()
	watch, err := space.Watch(ctx, client.WatchRequest{Filter: "[n, >, 0]", From: "earliest"})
	check(t, err)
	defer watch.Close()
	for i := range count {
		n, err := watch.Next()
		check(t, err)
		if want := fmt.Sprintf(`{"n":%d}`, i+1); string(n.Publications[0].Data) != want {
			t.Fatalf("got %s, want %s", n.Publications[0].Data, want)
		}
	}
}

func TestANewClusterOfFourSpreadsItsSpacesAndARemovedMemberStops(t *testing.T) {
	testkit.Long(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	c := &cluster{t: t, members: map[string]*process.Broker{}}
	c.launch("a", "b", "c", "d")
	operator := c.client("default", "d", "b")
	for _, name := range []string{"eu", "us", "za"} {
		_, err := operator.PutSpace(ctx, name, client.SpaceSettings{})
		check(t, err)
	}
	c.want(operator, "a:3 b:3 c:3 d:3")
	check(t, operator.RemoveMember(ctx, "d"))
	c.want(c.client("default", "a"), "a:4 b:4 c:4")
	for range 2 {
		testkit.Eventually(t, "the removed member to stop", func() bool {
			return strings.Contains(c.members["d"].Log(), "to join again, empty its folder")
		})
		c.members["d"].Kill()
		c.members["d"].Launch()
	}
}
