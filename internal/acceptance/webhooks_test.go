package acceptance

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// A hookServer keeps the requests that it gets.
type hookServer struct {
	*httptest.Server
	t *testing.T
	// status is what it answers, if not 200.
	status atomic.Int64

	mu    sync.Mutex
	posts []hookPost
}

type hookPost struct {
	Body    string            `json:"body"`
	Headers map[string]string `json:"headers"`
}

func startHookServer(t *testing.T, start func(http.Handler) *httptest.Server) *hookServer {
	s := &hookServer{t: t}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		post := hookPost{string(body), map[string]string{}}
		for name := range r.Header {
			post.Headers[strings.ToLower(name)] = r.Header.Get(name)
		}
		w.WriteHeader(max(int(s.status.Load()), http.StatusOK))
		s.mu.Lock()
		defer s.mu.Unlock()
		s.posts = append(s.posts, post)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *hookServer) all() []hookPost {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.posts)
}

// await returns the first request whose body holds a text.
func (s *hookServer) await(text string) (found hookPost) {
	s.t.Helper()
	testkit.Eventually(s.t, "a request with "+text, func() bool {
		posts := s.all()
		i := slices.IndexFunc(posts, func(p hookPost) bool { return strings.Contains(p.Body, text) })
		if i >= 0 {
			found = posts[i]
		}
		return i >= 0
	})
	return found
}

func (n node) awaitAccepted(name string, seq uint64) {
	n.t.Helper()
	testkit.Eventually(n.t, "the acknowledgement", func() bool { return n.status(name).Acknowledged >= seq })
}

func TestTheRecipeForAChatAlert(t *testing.T) {
	t.Parallel()
	page := must(os.ReadFile(filepath.Join(testkit.Root(t), "docs", "webhooks.md")))
	rules := regexp.MustCompile("(?s)```yaml\n(# alerts.yaml\n.*?)```").FindSubmatch(page)[1]
	promised := regexp.MustCompile("(?m)^```json\n(\\{\"text\".*)$").FindSubmatch(page)[1]
	n, chat := serve(t), startHookServer(t, httptest.NewServer)
	apply := process.Command("sub", "apply", "--file", "-", "--server", n.URL)
	apply.Stdin, apply.Env = strings.NewReader(string(rules)), append(apply.Env, "CHAT_URL="+chat.URL+"/services/T0/B0/key")
	if output, err := apply.CombinedOutput(); err != nil || strings.Contains(string(output), "warning") {
		t.Fatalf("%v: %s", err, output)
	}
	n.publish("%s", strings.Repeat(`{"event":"login-failed","ip":"192.0.2.7","user":"<!channel>"}`, 3))
	post := chat.await("text")
	equal(t, "the message", post.Body, string(promised))
	equal(t, "its type", post.Headers["content-type"], "application/json")
}

const verifyWithNPM = `
import { Webhook } from "standardwebhooks";
const [posts, ...secrets] = process.argv.slice(1);
const verifies = (secret, post) => {
  try { new Webhook(secret).verify(post.body, post.headers); return true; } catch { return false; }
};
console.log(JSON.stringify(JSON.parse(posts).map((post) => secrets.map((secret) => verifies(secret, post)))));`

func TestNPMsStandardWebhooksVerifiesThroughARotation(t *testing.T) {
	t.Parallel()
	testkit.Node(t, "")
	first, second := "whsec_"+strings.Repeat("AAAB", 8), "whsec_"+strings.Repeat("CCCD", 8)
	n, customer := serve(t), startHookServer(t, httptest.NewServer)
	n.Run("", "sub", "create", "s", "[step,isPresent]", "--webhook", customer.URL, "--secret", first, "--template", `{"é":"{{data.step}}"}`)
	var posts []hookPost
	deliver := func(step string) {
		n.publish(`{"step":%q}`, step)
		posts = append(posts, customer.await(step))
	}
	deliver("before")
	n.Run("", "sub", "update", "s", "--secret", second)
	deliver("during")
	n.Run("", "sub", "update", "s", "--rate", "100")
	n.Crash()
	deliver("restarted")
	n.Run("", "sub", "update", "s", "--secret-overlap", "0s")
	deliver("after")
	verdicts := must(testkit.Node(t, verifyWithNPM, string(must(json.Marshal(posts))), first, second).Output())
	equal(t, "which secrets verify", string(verdicts), "[[true,false],[true,true],[true,true],[false,true]]\n")
}

func TestAnHTTPSEndpointNeedsACertificateThatIsTrusted(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only here does SSL_CERT_FILE name the certificates to trust")
	}
	n, api := serve(t), startHookServer(t, httptest.NewTLSServer)
	n.Run("", "sub", "create", "s", "[a,isPresent]", "--webhook", api.URL, "--webhook-format", "data", "--header", "X-Api-Key: open sesame")
	n.publish(`{"a":1.0}`)
	testkit.Eventually(t, "a refusal of the certificate", func() bool { return strings.Contains(n.status("s").LastError, "certificate") })
	equal(t, "requests", len(api.all()), 0)
	if shown := n.Run("", "sub", "show", "s") + n.Log(); strings.Contains(shown, "sesame") {
		t.Errorf("a header's value is shown: %s", shown)
	}

	roots := filepath.Join(t.TempDir(), "roots.pem")
	must(0, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw}), 0o600))
	n.Prepare = func(command *exec.Cmd) { command.Env = append(command.Env, "SSL_CERT_FILE="+roots) }
	n.Stop()
	n.Start()
	post := api.await("a")
	equal(t, "the request", []string{post.Body, post.Headers["x-api-key"]}, []string{`{"a":1.0}`, "open sesame"})
}

// idsByName wants one id for each publication's name, and one name for each id.
func (s *hookServer) idsByName() map[string]string {
	s.t.Helper()
	ids, names := map[string]string{}, map[string]string{}
	for _, post := range s.all() {
		var event struct {
			ID   string
			Data client.Notification
		}
		must(0, json.Unmarshal([]byte(post.Body), &event))
		id, name := post.Headers["webhook-id"], field(event.Data.Publications[0], "name").(string)
		if id != event.ID || ids[name] != "" && ids[name] != id || names[id] != "" && names[id] != name {
			s.t.Fatalf("%s came as %s and %s, after %v", name, id, event.ID, ids)
		}
		ids[name], names[id] = id, name
	}
	return ids
}

// leaveInFlight has a broker try a match in vain, and returns a backup.
func (s *hookServer) leaveInFlight(n node) (backup string) {
	s.status.Store(http.StatusServiceUnavailable)
	n.subscribe(client.Definition{Name: "s", Filter: "[name,isPresent]", Consumer: client.Consumer{URL: s.URL, Format: "cloudevents"}})
	n.publish(`{"name":"in flight"}`)
	s.await("in flight")
	backup = filepath.Join(s.t.TempDir(), "backup")
	n.Run("", "backup", backup)
	return backup
}

func TestAWebhookIDNamesOneMatchWhateverIsRestored(t *testing.T) {
	t.Parallel()
	n, customer := serve(t), startHookServer(t, httptest.NewServer)
	backup := customer.leaveInFlight(n)
	customer.status.Store(http.StatusOK)
	n.publish(`{"name":"original"}`)
	n.awaitAccepted("s", 2)
	n.Kill()

	dir := filepath.Join(t.TempDir(), "data")
	process.Run(t, "", "restore", backup, "--data", dir)
	n = node{process.Serve(t, dir), t}
	n.awaitAccepted("s", 1)
	customer.status.Store(http.StatusServiceUnavailable)
	n.publish(`{"name":"restored","padding":"%0900000d"}`, 0)
	customer.await("restored")
	n.Stop()
	customer.status.Store(http.StatusOK)
	n.Start()
	n.awaitAccepted("s", 2)
	n.Kill()

	dir = t.TempDir()
	for _, member := range []string{"a", "b"} {
		process.Run(t, "", "restore", backup, "--data", filepath.Join(dir, member), "--node", member)
	}
	n = node{process.Tested().ServeCluster(t, dir)[2], t}
	n.publish(`{"name":"in a cluster"}`)
	n.awaitAccepted("s", 2)
	equal(t, "matches", len(customer.idsByName()), 4)
}

func TestAWebhookIDInFlightSurvivesTheUpgrade(t *testing.T) {
	t.Parallel()
	old, customer := node{previousRelease(t).Serve(t, ""), t}, startHookServer(t, httptest.NewServer)
	backup := customer.leaveInFlight(old)
	old.Kill()
	customer.status.Store(http.StatusOK)
	restored := filepath.Join(t.TempDir(), "data")
	process.Run(t, "", "restore", backup, "--data", restored)
	for name, dir := range map[string]string{"upgraded": old.Dir, "restored": restored} {
		n := node{process.Serve(t, dir), t}
		n.publish(`{"name":%q}`, name)
		n.awaitAccepted("s", 2)
	}
	equal(t, "matches", len(customer.idsByName()), 3)
}
