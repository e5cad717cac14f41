package acceptance

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// asGitHub delivers {"n": number} to the source gh, and returns the first status that is not a passing failure.
func (n node) asGitHub(secret string, number int) (status int) {
	body := fmt.Sprintf(`{"n":%d}`, number)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	testkit.Eventually(n.t, "an answer from the source", func() bool {
		r := must(http.NewRequestWithContext(n.t.Context(), http.MethodPost, n.SourceURL("gh"), strings.NewReader(body)))
		r.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		r.Close = true
		reply, err := http.DefaultClient.Do(r)
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		status = reply.StatusCode
		return status != http.StatusServiceUnavailable
	})
	return status
}

func (n node) everyMatch(filter string) []client.Notification {
	var matches []client.Notification
	for _, m := range n.query(client.WatchRequest{Filter: filter, From: "earliest", Until: "now"}) {
		if len(m.Publications) > 0 {
			matches = append(matches, m)
		}
	}
	return matches
}

func TestARedeliveryIsStoredOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	n := serve(t)
	n.Run("", "source", "create", "gh", "--verify", "github", "--secret", "hush")
	// A crash replays the journal, and a stop leaves a snapshot.
	for last, restart := range []func(){n.Crash, func() { n.Stop(); n.Start() }, func() {}} {
		for number := range last + 1 {
			equal(t, "status", n.asGitHub("hush", number), http.StatusAccepted)
		}
		restart()
	}
	equal(t, "stored", positions(n.everyMatch("[body.n, >=, 0]")), []uint64{1, 2, 3})

	const shown = `{"name":"gh","verify":{"scheme":"github"},"set":{"rank":2,"team":"web"}}` + "\n"
	n.Run("", "source", "create", "gh", "--replace", "--verify", "github", "--set", "team=web", "--set", "rank=2")
	equal(t, "with the secret kept", n.asGitHub("hush", 3), http.StatusAccepted)
	equal(t, "shown and listed", n.Run("", "source", "show", "gh")+n.Run("", "source", "list"), shown+shown)
	n.Run("", "source", "delete", "gh")
	equal(t, "once it is deleted", n.asGitHub("hush", 4), http.StatusNotFound)
}

func TestASourceIsTheSameOnEveryMember(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	var members []node
	for _, member := range process.Tested().ServeCluster(t, t.TempDir()) {
		members = append(members, node{member, t})
	}
	for i, member := range members {
		secret, next := fmt.Sprint("hush", i), members[(i+1)%len(members)]
		testkit.Eventually(t, "the level that has sources", func() bool {
			_, err := member.PutSource(t.Context(), client.Source{Name: "gh", Verify: &client.Verify{Scheme: "github", Secret: secret}})
			return err == nil
		})
		equal(t, "the secret before", next.asGitHub(fmt.Sprint("hush", i-1), 9), http.StatusUnauthorized)
		equal(t, "the new secret", next.asGitHub(secret, 1), http.StatusAccepted)
	}
	members[0].Kill()
	for _, member := range members[1:] {
		equal(t, "a redelivery", member.asGitHub("hush2", 1), http.StatusAccepted)
		equal(t, "a new delivery", member.asGitHub("hush2", 2), http.StatusAccepted)
	}
	equal(t, "stored", positions(members[1].everyMatch("[body.n, >=, 0]")), []uint64{1, 2})
}

// sendEvents sends each event in both modes to each URL, and then an empty batch.
const sendEvents = `
import { CloudEvent, emitterFor, httpTransport, Mode } from "cloudevents";
const json = "application/json";
const cases = [
  { data: { n: 1, city: "Zürich" } },
  { data: Buffer.from('{"n": 2}'), datacontenttype: json },
  { data: Buffer.from("[3]") },
  { data: 'unquoted "text"', subject: "café" },
  { data: "[INFO] 5", datacontenttype: json, subject: "100% é" },
  { data: Buffer.from("six"), datacontenttype: "text/plain", subject: "50%" },
  { data: Buffer.from([0, 255, 7]) },
  { data: Buffer.from([1, 2, 8]) },
  { data: Buffer.from("nine"), datacontenttype: "application/octet-stream" },
];
for (const url of process.argv.slice(1)) {
  for (const [i, fields] of cases.entries()) {
    for (const mode of [Mode.BINARY, Mode.STRUCTURED]) {
      const reply = await emitterFor(httpTransport(url), { mode })(new CloudEvent({ id: "" + i, type: "t", source: "/sdk", ...fields }));
      if (reply.body.includes("detail")) throw new Error(mode + " " + i + ": " + reply.body);
    }
  }
  const empty = await fetch(url, { method: "POST", headers: { "content-type": "application/cloudevents-batch+json" }, body: "[]" });
  if (!empty.ok) throw new Error(await empty.text());
}`

func TestTheJavaScriptSDKsEventsReadAlikeInBothModes(t *testing.T) {
	t.Parallel()
	n := serve(t)
	must(n.PutSource(t.Context(), client.Source{Name: "sdk"}))
	if out, err := testkit.Node(t, sendEvents, n.URL+"/v1/publications", n.SourceURL("sdk")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	want := []string{
		`|{"n":1,"city":"Zürich"}|`, `|{"n":2}|`, `|[3]|`, `café|"unquoted \"text\""|`, `100% é|"[INFO] 5"|`, `50%|"six"|`, `||AP8H`, `||AQII`, `||bmluZQ==`,
	}
	matches := n.everyMatch("[type, eq, t] || [source, eq, sdk][body.type, eq, t]")
	equal(t, "stored", len(matches), 4*len(want))
	for i, m := range matches {
		type event struct {
			Subject string
			Data    json.RawMessage
			Base64  string `json:"data_base64"`
			Body    *event
		}
		var e event
		if must(0, json.Unmarshal(m.Publications[0].Data, &e)); e.Body != nil {
			e = *e.Body
		}
		equal(t, fmt.Sprint("event ", i), fmt.Sprintf("%s|%s|%s", e.Subject, e.Data, e.Base64), want[i/2%len(want)])
	}
}

// receiveEvents subscribes singly and in batches, publishes, and prints what the SDK reads of each webhook.
const receiveEvents = `
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { HTTP } from "cloudevents";
const read = [];
const server = createServer(async (request, reply) => {
  for (const event of [HTTP.toEvent({ headers: request.headers, body: await text(request) })].flat()) {
    read.push([event.validate(), event.source, event.type, event.data.publications[0].data.city].join(" "));
  }
  reply.end();
  if (read.length === 2) process.stdout.write(read.sort().join("\n"), () => process.exit());
}).listen(0, "127.0.0.1", async () => {
  const post = async (path, body) => {
    const reply = await fetch(process.argv[1] + path, { method: "POST", body: JSON.stringify(body) });
    if (!reply.ok) throw new Error(await reply.text());
  };
  const url = "http://127.0.0.1:" + server.address().port;
  for (const [name, batch] of [["one", 1], ["many", 10]]) {
    await post("/v1/subscriptions", { name, filter: "[n, =, 1]", consumer: { url, format: "cloudevents", batch } });
  }
  await post("/v1/publications", { n: 1, city: "Zürich" });
});
setTimeout(() => { throw new Error("only read " + read); }, 60000);`

func TestTheJavaScriptSDKReadsWebhooks(t *testing.T) {
	t.Parallel()
	out, err := testkit.Node(t, receiveEvents, serve(t).URL).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	equal(t, "read", string(out), "true /v1/subscriptions/many tidings.match Zürich\ntrue /v1/subscriptions/one tidings.match Zürich")
}
