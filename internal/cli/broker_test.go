package cli

import (
	"bufio"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	neturl "net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tidings/tidings/internal/diagnose"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

// startBroker runs "tidings serve" on a free port until the test ends.
func startBroker(t *testing.T, flags ...string) (url string) {
	t.Helper()
	return process.Binary("tidings").Serve(t, "", flags...).URL // testscript has put it on the PATH
}

func TestWithBroker(t *testing.T) {
	runScripts(t, "testdata/broker", func(env *testscript.Env) error {
		env.Setenv("TIDINGS_SERVER", startBroker(t, "--token", "open-sesame"))
		env.Setenv("TIDINGS_TOKEN", "open-sesame")
		return nil
	})
}

// succeed runs a command against a broker, and returns its standard output.
func succeed(t *testing.T, url, stdin string, args ...string) string {
	t.Helper()
	stdout, stderr, status := runHere(t, false, stdin, append(args, "--server", url)...)
	if status != exitOK {
		t.Fatalf("%q: status %d: %s", args, status, stderr)
	}
	return stdout
}

func TestImportResumesAfterBadData(t *testing.T) {
	url := startBroker(t)
	const records, bad = 10_000, 9000
	var file strings.Builder
	for n := 1; n <= records; n++ {
		fmt.Fprintf(&file, "{\"n\":%d,\"padding\":\"%01000d\"}\n", n, 0)
	}
	damaged := strings.Replace(file.String(), fmt.Sprintf(`"n":%d,`, bad), `"n":,`, 1)
	_, stderr, status := runHere(t, false, damaged, "pub", "--server", url)
	for _, want := range []string{"line 9000, record 9000", "Stored 8,999 records", "--skip 8999"} {
		if status != exitFailure || !strings.Contains(stderr, want) {
			t.Fatalf("status %d, and no %q in: %s", status, want, stderr)
		}
	}
	if got := succeed(t, url, file.String(), "pub", "--skip", "8999"); got != `{"count":1001,"first":9000,"last":10000}`+"\n" {
		t.Errorf("resuming printed %s", got)
	}
	seam := succeed(t, url, "", "query", "[n, in, (8999, 9000)]")
	if !regexp.MustCompile(`\A.*"position":8999,.*"n":8999,.*\n.*"position":9000,.*"n":9000,.*\n\z`).MatchString(seam) {
		t.Errorf("at the seam: %s", seam)
	}
}

func TestQuietPipeIsSentAndWatched(t *testing.T) {
	url := startBroker(t)
	start := func(command *exec.Cmd) {
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
	}
	must := func(pipe io.ReadCloser, err error) *bufio.Reader {
		if err != nil {
			t.Fatal(err)
		}
		return bufio.NewReader(pipe)
	}
	watch := exec.CommandContext(t.Context(), "tidings", "watch", "[n, >, 0]", "--server", url)
	matches, notices := must(watch.StdoutPipe()), must(watch.StderrPipe())
	start(watch)
	if notice, err := notices.ReadString('\n'); !strings.HasPrefix(notice, "Watching") {
		t.Fatalf("watch began with %q, %v", notice, err)
	}
	pub := exec.CommandContext(t.Context(), "tidings", "pub", "--server", url)
	typed, err := pub.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	start(pub)
	for i, text := range []string{"n,x\n1,a\n", "2,b\n3", ",c\n"} {
		_, _ = io.WriteString(typed, text)
		if match, err := matches.ReadString('\n'); !strings.Contains(match, fmt.Sprintf(`{"n":%d,`, i+1)) {
			t.Fatalf("after %q, watch printed %q, %v", text, match, err)
		}
	}
	if _ = typed.Close(); pub.Wait() != nil {
		t.Errorf("pub ended with %v", pub.ProcessState)
	}
	if runtime.GOOS == "windows" {
		return // it has no way to send Ctrl-C to one process
	}
	_ = watch.Process.Signal(os.Interrupt)
	if rest, _ := io.ReadAll(notices); watch.Wait() != nil || len(rest) > 0 {
		t.Errorf("Ctrl-C ended watch with %v and %q", watch.ProcessState, rest)
	}
}

func TestPullKeepsWhatItCouldNotWrite(t *testing.T) {
	url := startBroker(t)
	succeed(t, url, "", "sub", "create", "all", "[n, >, 0]")
	succeed(t, url, `{"n":1} {"n":2}`, "pub")
	nobody, closed, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer closed.Close()
	_ = nobody.Close()
	var stderr bytes.Buffer
	pull := exec.Command("tidings", "pull", "all", "--server", url)
	if pull.Stdout, pull.Stderr = closed, &stderr; pull.Run() != nil || stderr.Len() > 0 {
		t.Errorf("pull ended with %v and %q", pull.ProcessState, &stderr)
	}
	if got := succeed(t, url, "", "pull", "all", "--count"); got != "2\n" {
		t.Errorf("then pulled %q, want both", got)
	}
}

func TestPullDrainsACatchUpScan(t *testing.T) {
	url := startBroker(t)
	succeed(t, url, strings.Repeat("{\"n\":0}\n{\"n\":1}\n", 3*pullBatch), "pub")
	succeed(t, url, "", "sub", "create", "old", "[n, eq, 1]", "--from", "earliest")
	if got, want := succeed(t, url, "", "pull", "old", "--count"), fmt.Sprintln(3*pullBatch); got != want {
		t.Errorf("pulled %q, want %q", got, want)
	}
}

func TestEmptyQueryIsExplainedFromAllOfItsRange(t *testing.T) {
	url := startBroker(t)
	succeed(t, url, strings.Repeat("{\"old\":1}\n", diagnose.SpreadCount-1)+`{"severity":1}`, "pub")
	for _, want := range []string{"No matches in 10,000 publications", "In a sample of 10,000 publications"} {
		_, stderr, _ := runHere(t, false, "", "query", "[sevrity, >, 0]", "--server", url)
		if !strings.Contains(stderr, want) || !strings.Contains(stderr, "did you mean severity?") {
			t.Errorf("want %q and a suggestion: %s", want, stderr)
		}
		succeed(t, url, strings.Repeat("{\"old\":1}\n", 2*diagnose.SpreadCount+7)+`{"severity":1}`, "pub")
	}
}

func TestEmptyInboxIsExplained(t *testing.T) {
	url := startBroker(t)
	succeed(t, url, "", "sub", "create", "urgent", "[n, >, 0]", "--inbox", "ops")
	succeed(t, url, "", "sub", "pause", "urgent")
	for inbox, want := range map[string]string{"ops": "urgent is paused", "urgent": "delivers to inbox ops", "opps": "no subscription feeds the inbox opps"} {
		if _, stderr, _ := runHere(t, true, "", "pull", inbox, "--server", url); !strings.Contains(stderr, want) {
			t.Errorf("pull %s said %q, want %q", inbox, stderr, want)
		}
	}
}

func TestDeadLettersAreShownAndRedriven(t *testing.T) {
	url := startBroker(t)
	var mended atomic.Bool
	var delivered atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if mended.Load() {
			delivered.Add(1)
		} else {
			w.WriteHeader(http.StatusTeapot)
		}
	}))
	defer endpoint.Close()
	succeed(t, url, "", "sub", "create", "hook", "[n, >, 0]", "--webhook", endpoint.URL, "--max-attempts", "1")
	succeed(t, url, `{"n":1} {"n":2}`, "pub")
	letters := func() string { return succeed(t, url, "", "sub", "dead-letters", "hook") }
	testkit.Eventually(t, "two dead letters", func() bool { return strings.Count(letters(), "answered 418") == 2 })

	mended.Store(true)
	succeed(t, url, "", "sub", "redrive", "hook", "2")
	testkit.Eventually(t, "the redriven match", func() bool { return delivered.Load() == 1 })
	if left := letters(); strings.Count(left, "\n") != 1 || !strings.Contains(left, `{"n":1}`) {
		t.Errorf("what is left: %s", left)
	}
}

func TestPrivateCertificateIsTrustedOnlyWhenNamed(t *testing.T) {
	target, err := neturl.Parse(startBroker(t))
	if err != nil {
		t.Fatal(err)
	}
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	defer front.Close()
	_, stderr, status := runHere(t, false, "[n, 1]", "pub", "--server", front.URL)
	if status != exitFailure || !strings.Contains(stderr, "--tls-ca") || strings.Contains(stderr, "no answer") {
		t.Errorf("status %d: %s", status, stderr)
	}
	roots := filepath.Join(t.TempDir(), "roots.pem")
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := succeed(t, front.URL, "[n, 1]", "pub", "--tls-ca", roots); !strings.Contains(got, `"first":1`) {
		t.Errorf("pub printed %s", got)
	}
}
