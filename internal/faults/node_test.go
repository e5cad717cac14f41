//go:build linux

package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/cli"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func TestMain(m *testing.M) {
	must(0, flag.Set("test.parallel", "4")) // these tests mostly wait
	process.Main(m, cli.Main)
}

// A node is "tidings serve", which is not expected to be ready, or to stay up.
type node struct {
	// The client asks this node alone, once.
	*client.Client
	t                  *testing.T
	name, dir, address string
	flags              []string
	binary             process.Binary

	// user is nil for the test's own.
	user *syscall.Credential

	logFile string
	command *exec.Cmd
	exited  chan struct{}
}

func newNode(t *testing.T, name string, flags ...string) *node {
	scratch := t.TempDir()
	n := &node{t: t, name: name, dir: filepath.Join(scratch, "data"), address: process.FreeAddress(), flags: flags, binary: process.Tested(), logFile: filepath.Join(scratch, "log")}
	n.Client = must(client.New(n.address, client.WithRetryFor(0)))
	t.Cleanup(func() {
		n.end(syscall.SIGKILL)
		if log := n.log(); t.Failed() || strings.Contains(log, "DATA RACE") {
			t.Errorf("the end of the log of %s:\n%s", name, log[max(0, len(log)-8000):])
		}
	})
	return n
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (n *node) start() {
	log := must(os.OpenFile(n.logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
	defer log.Close()
	command := n.binary.Command(append([]string{"serve", "--data", n.dir, "--listen", n.address}, n.flags...)...)
	command.Stdout, command.Stderr = log, log
	command.SysProcAttr = &syscall.SysProcAttr{Credential: n.user, Pdeathsig: syscall.SIGKILL} // a test that panics leaves none behind
	if err := command.Start(); err != nil {
		n.t.Fatal(err)
	}
	exited := make(chan struct{})
	n.command, n.exited = command, exited
	go func() {
		_ = command.Wait() // the status stays in command
		close(exited)
	}()
}

func (n *node) signal(signal syscall.Signal) { _ = n.command.Process.Signal(signal) } // it may have ended

func (n *node) end(signal syscall.Signal) {
	if n.command != nil {
		n.signal(signal)
		testkit.Eventually(n.t, n.name+" to end", n.hasExited)
	}
}

// stop wants a clean exit.
func (n *node) stop() {
	if n.end(syscall.SIGTERM); !n.command.ProcessState.Success() {
		n.t.Fatalf("%s ended with %v", n.name, n.command.ProcessState)
	}
}

func (n *node) wipe() {
	if err := os.RemoveAll(n.dir); err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) hasExited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

func (n *node) log() string {
	text, _ := os.ReadFile(n.logFile) // empty before the first run
	return string(text)
}

// get returns the status 0 if there is no answer.
func (n *node) get(path string) (status int, body string) {
	reply, err := (&http.Client{Timeout: 3 * time.Second}).Get("http://" + n.address + path)
	if err != nil {
		return 0, ""
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body) // a part fails the caller's check
	return reply.StatusCode, string(text)
}

func (n *node) isReady() bool {
	status, _ := n.get("/readyz")
	return status == http.StatusOK
}

func (n *node) metric(name string) (value float64) {
	_, text := n.get("/metrics")
	_, rest, _ := strings.Cut(text, "\n"+name+" ")
	_, _ = fmt.Sscan(rest, &value) // one that is absent is 0
	return value
}

func (n *node) listeningPorts() (count int) {
	const stateField, inodeField, listening = 3, 9, "0A"
	process := fmt.Sprint("/proc/", n.command.Process.Pid)
	sockets := map[string]bool{}
	for _, path := range must(filepath.Glob(process + "/fd/*")) {
		target, _ := os.Readlink(path) // it may have been closed
		sockets[target] = true
	}
	for _, table := range must(filepath.Glob(process + "/net/tcp*")) {
		for line := range strings.Lines(string(must(os.ReadFile(table)))) {
			if fields := strings.Fields(line); fields[stateField] == listening && sockets["socket:["+fields[inodeField]+"]"] {
				count++
			}
		}
	}
	return count
}

func (n *node) awaitReady() {
	n.t.Helper()
	testkit.Eventually(n.t, n.name+" to be ready", func() bool {
		if n.hasExited() {
			n.t.Fatalf("%s ended by itself: %v", n.name, n.command.ProcessState)
		}
		return n.isReady()
	})
}

// awaitFailure wants the node to stop by itself, and to say these things.
func (n *node) awaitFailure(words ...string) {
	n.t.Helper()
	testkit.Eventually(n.t, n.name+" to stop", n.hasExited)
	if n.command.ProcessState.ExitCode() != 1 {
		n.t.Fatalf("%s ended with %v", n.name, n.command.ProcessState)
	}
	wantWords(n.t, n.log(), words...)
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is missing from: %s", word, text)
		}
	}
}

func hasStatus(err error, status int) bool {
	p, ok := errors.AsType[*client.Problem](err)
	return ok && p.Status == status
}

// in returns a node whose client and paths are for a space. Only its requests may be used.
func (n *node) in(space string) *node {
	address := n.address + basePath(space)
	return &node{Client: must(client.New(address, client.WithRetryFor(0))), t: n.t, name: n.name, address: address}
}

func basePath(space string) string {
	if space == defaultSpace {
		return ""
	}
	return "/spaces/" + space
}

const defaultSpace = "default"

// A cluster is nodes, each of which reaches each other through a proxy.
type cluster struct {
	// The client fails over between them.
	*client.Client
	t *testing.T
	// Each machine is a member, and so in nodes, or spare. Clients know the addresses of all.
	machines, nodes, spares []*node
	listens                 map[*node]string
	links                   map[[2]*node]*proxy
	flags                   []string
	// joins counts the members that came later.
	joins int
}

// newCluster has three members, and starts nothing.
func newCluster(t *testing.T, flags ...string) *cluster { return newClusterOf(t, 3, 0, flags...) }

func newClusterOf(t *testing.T, members, spares int, flags ...string) *cluster {
	c := &cluster{t: t, listens: map[*node]string{}, links: map[[2]*node]*proxy{}, flags: flags}
	for i := range members + spares {
		n := newNode(t, string(rune('a'+i)))
		c.machines, c.listens[n] = append(c.machines, n), process.FreeAddress()
	}
	for _, from := range c.machines {
		for _, to := range c.machines {
			if from != to {
				c.links[[2]*node{from, to}] = newProxy(t, c.listens[to])
			}
		}
	}
	c.setMembers(slices.Clone(c.machines[:members]))
	c.spares = slices.Clone(c.machines[members:])
	c.Client = c.clientFrom(0)
	return c
}

// setMembers also gives each the flags for its next start.
func (c *cluster) setMembers(members []*node) {
	c.nodes = members
	for _, from := range members {
		var peers []string
		for _, to := range members {
			if from == to {
				peers = append(peers, c.listens[to])
			} else {
				peers = append(peers, c.links[[2]*node{from, to}].address)
			}
		}
		from.flags = append([]string{
			"--node", from.name, "--cluster-listen", c.listens[from], "--peers", strings.Join(peers, ","), "--cluster-secret", "open sesame",
		}, c.flags...)
	}
}

func startCluster(t *testing.T, flags ...string) *cluster {
	c := newCluster(t, flags...)
	c.start()
	return c
}

func (c *cluster) start() {
	for _, n := range c.nodes {
		n.start()
	}
	c.awaitReady()
}

func (c *cluster) awaitReady() {
	c.t.Helper()
	for _, n := range c.nodes {
		n.awaitReady()
	}
}

// servers lists the nodes' addresses, starting with a chosen one.
func (c *cluster) servers(first int) string {
	var addresses []string
	for i := range c.machines {
		addresses = append(addresses, c.machines[(first+i)%len(c.machines)].address)
	}
	return strings.Join(addresses, ",")
}

func (c *cluster) clientFrom(first int) *client.Client { return c.clientIn(defaultSpace, first) }

func (c *cluster) clientIn(space string, first int) *client.Client {
	servers := strings.ReplaceAll(c.servers(first), ",", basePath(space)+",") + basePath(space)
	return must(client.New(servers, client.WithRetryFor(2*time.Minute)))
}

func (c *cluster) leader() (leader *node) {
	c.t.Helper()
	testkit.Eventually(c.t, "a leader", func() bool {
		i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.metric("tidings_cluster_leader") == 1 })
		leader = c.nodes[max(i, 0)]
		return i >= 0
	})
	return leader
}

func (c *cluster) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })
}

func (c *cluster) setLinks(n *node, state linkState, others ...*node) {
	for _, other := range others {
		c.links[[2]*node{n, other}].set(state)
		c.links[[2]*node{other, n}].set(state)
	}
}

// queryFor returns some kinds of notification for all that a broker retains.
func queryFor(ctx context.Context, c *client.Client, filter string, kinds ...client.Kind) (matches []client.Notification, err error) {
	watch, err := c.Watch(ctx, client.WatchRequest{Filter: filter, From: "earliest", Until: "now"})
	if err != nil {
		return nil, err
	}
	for n, err := range watch.All() {
		if err != nil {
			return nil, err
		}
		if slices.Contains(kinds, n.Kind) {
			matches = append(matches, n)
		}
	}
	return matches, nil
}

// query asks this node alone, until it answers.
func (n *node) query(filter string) []client.Notification {
	n.t.Helper()
	return n.queryFor(filter, client.Match)
}

func (n *node) queryFor(filter string, kinds ...client.Kind) (matches []client.Notification) {
	n.t.Helper()
	testkit.Eventually(n.t, "a query on "+n.name, func() bool {
		var err error
		if matches, err = queryFor(n.t.Context(), n.Client, filter, kinds...); err != nil && !hasStatus(err, http.StatusServiceUnavailable) {
			n.t.Fatalf("a query on %s: %v", n.name, err)
		}
		return err == nil
	})
	return matches
}

// create makes a subscription, though its first answer may be lost.
func create(t *testing.T, c *client.Client, d client.Definition) client.Subscription {
	t.Helper()
	testkit.Eventually(t, "the creation of "+d.Name, func() bool {
		_, err := c.Create(t.Context(), d)
		if err != nil && !hasStatus(err, http.StatusConflict) && !hasStatus(err, http.StatusServiceUnavailable) {
			t.Fatal(err)
		}
		return !hasStatus(err, http.StatusServiceUnavailable)
	})
	return must(c.Get(t.Context(), d.Name))
}
