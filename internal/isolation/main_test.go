//go:build linux

package isolation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/cli"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

var (
	full            = flag.Bool("full", false, "run at full size")
	inCluster       = flag.Bool("cluster", false, "put a follower of three members in the place of each broker that has a memory limit")
	throughOutsider = flag.Bool("outsider", false, "as -cluster, but with a fourth member, which has no copy of the space")
)

func TestMain(m *testing.M) {
	flag.DurationVar(&testkit.Patience, "patience", testkit.Patience, "how long to wait for an answer or a condition")
	process.Main(m, cli.Main)
}

func sized(quick, atFullSize int) int {
	if *full {
		return atFullSize
	}
	return quick
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("is heavy, or measures what the race detector inflates")
	}
}

// skipUnlessLong is testkit.Long, but -full asks for the test too.
func skipUnlessLong(t *testing.T) {
	if !*full {
		testkit.Long(t)
	}
}

// A broker is a process, with calls that fail the test if they are refused or never answered.
type broker struct {
	*process.Broker
	t *testing.T
	// once does not retry, which would hide a refusal.
	once *client.Client
}

func serve(t *testing.T, flags ...string) *broker {
	return start(t, process.Tested().NewBroker(t, "", flags...))
}

func start(t *testing.T, p *process.Broker) *broker {
	endWithTest(p)
	p.Start()
	return attach(t, p)
}

// endWithTest sees to it that a test that times out leaves no process behind.
func endWithTest(p *process.Broker) {
	prepare := p.Prepare
	p.Prepare = func(command *exec.Cmd) {
		command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		if prepare != nil {
			prepare(command)
		}
	}
}

func attach(t *testing.T, p *process.Broker) *broker {
	once, err := client.New(p.URL, client.WithRetryFor(0))
	check(t, "making a client", err)
	return &broker{p, t, once}
}

// attachMember retries, as a busy machine may cause an election, and with it a 503.
func attachMember(t *testing.T, p *process.Broker) *broker { return &broker{p, t, p.Client} }

func check(t *testing.T, what string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*client.Problem](err); ok {
		return refusal.Code
	}
	return ""
}

// patiently returns the context of one call.
func (b *broker) patiently() context.Context {
	ctx, cancel := context.WithTimeout(b.t.Context(), testkit.Patience)
	b.t.Cleanup(cancel)
	return ctx
}

// lines returns count publications, which format makes from their numbers.
func lines(count int, format func(i int) string) []byte {
	var body bytes.Buffer
	for i := range count {
		body.WriteString(format(i) + "\n")
	}
	return body.Bytes()
}

func (b *broker) tryPublish(body []byte) (client.Published, error) {
	return b.once.PublishBody(b.patiently(), client.Body{ContentType: "application/x-ndjson", Data: body})
}

func (b *broker) publish(body []byte) client.Published {
	b.t.Helper()
	published, err := b.tryPublish(body)
	check(b.t, "publishing", err)
	return published
}

// subscribe makes one subscription, named name, or that many with a number after it.
func (b *broker) subscribe(name string, count int, filter string) (names []string) {
	b.t.Helper()
	definitions := make([]client.Definition, count)
	for i := range definitions {
		if definitions[i] = (client.Definition{Name: name, Filter: filter}); count > 1 {
			definitions[i].Name = fmt.Sprint(name, "-", i)
		}
		names = append(names, definitions[i].Name)
	}
	check(b.t, "subscribing", b.once.CreateAll(b.patiently(), definitions))
	return names
}

// request sends what the Go client has no call for, and wants a success.
func (b *broker) request(method, path, body string) []byte {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.patiently(), method, b.URL+path, strings.NewReader(body))
	check(b.t, path, err)
	request.Close = true // the broker may have restarted since the last one
	reply, err := http.DefaultClient.Do(request)
	check(b.t, path, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode >= http.StatusMultipleChoices {
		b.t.Fatalf("%s %s: %s: %s", method, path, cmp.Or(err, errors.New(reply.Status)), text)
	}
	return text
}

// A status is what an operator reads to find a costly subscription.
type status struct {
	Lag                float64 `json:"lag"`
	CPUSeconds         float64 `json:"cpu_seconds"`
	Holding            int     `json:"holding"`
	HoldingBytes       int64   `json:"holding_bytes"`
	DeadLetters        int     `json:"dead_letters"`
	DeadLettersDropped int     `json:"dead_letters_dropped"`
	Scanning           bool    `json:"scanning"`
}

func (b *broker) status(name string) (s status) {
	b.t.Helper()
	check(b.t, "reading "+name, json.Unmarshal(b.request(http.MethodGet, "/v1/subscriptions/"+name, ""), &s))
	return s
}

// caughtUp returns a subscription's status once it has judged every publication.
func (b *broker) caughtUp(name string) (s status) {
	b.t.Helper()
	testkit.Eventually(b.t, name+" to catch up", func() bool {
		s = b.status(name)
		return s.Lag == 0 && !s.Scanning
	})
	return s
}

func (b *broker) metric(name string) (value float64) {
	b.t.Helper()
	_, rest, _ := strings.Cut(string(b.request(http.MethodGet, "/metrics", "")), "\ntidings_"+name+" ")
	_, err := fmt.Sscan(rest, &value)
	check(b.t, "the metric "+name, err)
	return value
}

const maxPull = 10_000

func (b *broker) pull(inbox, ack string) client.Pulled {
	b.t.Helper()
	pulled, err := b.once.Pull(b.patiently(), inbox, client.PullRequest{Max: maxPull, Ack: ack, Lease: client.Duration(time.Hour)})
	check(b.t, "pulling from "+inbox, err)
	return pulled
}

// drain pulls and acknowledges until the inbox has caught up.
func (b *broker) drain(inbox string) (all []client.Notification) {
	b.t.Helper()
	var receipt string
	testkit.Eventually(b.t, inbox+" to be drained", func() bool {
		pulled := b.pull(inbox, receipt)
		all, receipt = append(all, pulled.Notifications...), pulled.Receipt
		return receipt == "" && pulled.CaughtUp
	})
	return all
}

// restartFromSnapshot publishes enough to bring a snapshot about, and has the broker load it.
func (b *broker) restartFromSnapshot() {
	b.t.Helper()
	const requests = 18
	restart := func() (fromSnapshot bool) {
		for range requests {
			b.publish(fmt.Appendf(nil, `{"padding":%q}`, strings.Repeat("x", 1_000_000)))
		}
		b.Stop()
		b.Start()
		_, rest, _ := strings.Cut(b.Log(), "replayed_records=")
		var replayed int
		_, err := fmt.Sscan(rest, &replayed)
		return err == nil && replayed < requests
	}
	if *throughOutsider {
		b.Crash() // it has no copy to load
	} else if *inCluster { // a follower takes none as it stops
		testkit.Eventually(b.t, "a start from the leader's snapshot", restart)
	} else if !restart() {
		b.t.Fatal("the broker did not start from a recent snapshot")
	}
}

// Start is that of the process, but waits for a member to catch up.
func (b *broker) Start() {
	b.t.Helper()
	b.Broker.Start()
	b.AwaitServing()
}

func (b *broker) Crash() {
	b.t.Helper()
	b.Kill()
	b.Start()
}
