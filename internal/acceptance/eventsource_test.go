package acceptance

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// The script never reconnects by itself.
const printEvents = `
import { EventSource } from "eventsource";
const source = new EventSource(process.argv[1]);
source.onmessage = ({ data }) => {
  const n = JSON.parse(data);
  console.log(n.kind === "match" ? "n=" + n.publications[0].data.n : (n.code ?? n.kind));
};
source.onerror = () => source.readyState === EventSource.CLOSED && console.log("closed");
`

// An eventSource is one of npm's, which watches with a ticket.
type eventSource struct {
	t      *testing.T
	output string
}

func openEventSource(t *testing.T, base string, ticket client.Ticket) eventSource {
	query := url.Values{"filter": {"[n,>,0]"}, "latest": {"device"}, "ticket": {ticket.Ticket}}
	script := testkit.Node(t, printEvents, base+"/v1/watch?"+query.Encode())
	output := must(os.Create(filepath.Join(t.TempDir(), "events")))
	defer output.Close()
	script.Stdout, script.Stderr = output, output
	must(0, script.Start())
	t.Cleanup(func() { _ = script.Wait() }) // the test's end kills it
	return eventSource{t, output.Name()}
}

// await returns the matches so far, once a line has come so many times.
func (s eventSource) await(line string, times int) (matches []string) {
	s.t.Helper()
	testkit.Eventually(s.t, line, func() bool {
		printed := string(must(os.ReadFile(s.output)))
		if strings.Contains(printed, "closed") {
			s.t.Fatalf("the EventSource gave up:\n%s", printed)
		}
		matches = slices.DeleteFunc(strings.Fields(printed), func(line string) bool { return !strings.HasPrefix(line, "n=") })
		return strings.Count(printed, line+"\n") >= times
	})
	return matches
}

func withToken(brokers ...*process.Broker) *client.Client {
	return must(client.New(process.URLs(brokers), client.WithToken("hush"), client.WithRetryFor(testkit.Patience)))
}

func publishReadings(t *testing.T, c *client.Client, first, last int) {
	for n := first; n <= last; n++ {
		must(c.PublishBody(t.Context(), client.Body{Data: fmt.Appendf(nil, "[device, a] [n, %d]", n)}))
	}
}

func TestAnEventSourceOutlivesARestart(t *testing.T) {
	t.Parallel()
	n := serve(t, "--token", "hush")
	c := withToken(n.Broker)
	publishReadings(t, c, 1, 2)
	source := openEventSource(t, n.URL, must(c.NewTicket(t.Context(), 0)))
	source.await("caught-up", 1)
	n.Stop()
	n.Start()
	publishReadings(t, c, 3, 4)
	source.await("n=4", 1)

	// A member whose peers never come stands in for a broker that is slow to start.
	n.Kill()
	peers := []string{process.FreeAddress(), process.FreeAddress(), process.FreeAddress()}
	starting := process.Tested().NewBroker(t, "", "--token", "hush",
		"--node", "a", "--cluster-listen", peers[0], "--peers", strings.Join(peers, ","), "--cluster-secret", "open sesame")
	starting.URL = n.URL
	told := strings.Count(string(must(os.ReadFile(source.output))), "unavailable")
	starting.Launch()
	source.await("unavailable", told+1)
	starting.Kill()

	n.Start()
	publishReadings(t, c, 5, 6)
	equal(t, "matches", source.await("n=6", 1), []string{"n=2", "n=3", "n=4", "n=5", "n=6"})
}

func leads(t *testing.T, member *process.Broker) bool {
	return strings.Contains(askProxy(t, "GET", member.URL+"/metrics", "", "Authorization", "Bearer hush"), "tidings_cluster_leader 1")
}

func TestAnEventSourceOutlivesAFailover(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	proxy := process.NewNginx(t, "/tidings")
	testkit.Node(t, "") // to skip before a cluster is started for nothing
	members := process.Tested().ServeCluster(t, t.TempDir(), "--token", "hush", "--behind-proxy", "--public-url", proxy.URL)
	leader := -1
	testkit.Eventually(t, "a leader", func() bool {
		leader = slices.IndexFunc(members, func(m *process.Broker) bool { return leads(t, m) })
		return leader >= 0
	})
	members[0], members[leader] = members[leader], members[0]
	// nginx turns to the followers only when the leader, which makes the ticket, is gone.
	proxy.Start(members[1:], "keepalive 16;", "server "+strings.TrimPrefix(members[0].URL, "http://")+" weight=1000 max_fails=0;")
	var ticket client.Ticket
	testkit.Eventually(t, "the level that tickets need", func() bool {
		var err error
		ticket, err = withToken(members[0]).NewTicket(t.Context(), 0)
		return err == nil
	})

	c := withToken(members...)
	publishReadings(t, c, 1, 2)
	sources := []eventSource{openEventSource(t, proxy.URL, ticket), openEventSource(t, members[1].URL, ticket)}
	for _, source := range sources {
		source.await("caught-up", 1)
	}
	members[0].Kill()
	publishReadings(t, c, 3, 5)
	for _, source := range sources {
		equal(t, "matches", source.await("n=5", 1), []string{"n=2", "n=3", "n=4", "n=5"})
	}
}
