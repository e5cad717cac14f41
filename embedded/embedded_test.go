package embedded_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/embedded"
	"github.com/tidings/tidings/embedded/tidingstest"
	"github.com/tidings/tidings/internal/testkit"
	"github.com/tidings/tidings/internal/testkit/process"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, o embedded.Options) *embedded.Broker {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // which must not stop the broker
	b, err := embedded.Start(ctx, o)
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

func publish(t *testing.T, b *embedded.Broker, data string) (position uint64) {
	t.Helper()
	published, err := b.Client().Publish(t.Context(), json.RawMessage(data))
	check(t, err)
	return published.Last
}

func TestTwoBrokersKeepApart(t *testing.T) {
	t.Parallel()
	first, second := tidingstest.Start(t), tidingstest.Start(t)
	publish(t, first, `{"n":1}`)
	if a, b := publish(t, first, `{"n":2}`), publish(t, second, `{"n":3}`); a != 2 || b != 1 {
		t.Errorf("the positions are %d and %d", a, b)
	}
	check(t, first.Close())
	publish(t, second, `{"n":4}`)
	connection, err := net.Dial("tcp", strings.TrimPrefix(second.MQTTURL(), "mqtt://"))
	check(t, err)
	check(t, connection.Close())
}

func TestCloseReleasesTheFolderAndThePort(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b := start(t, embedded.Options{Dir: dir, Listen: process.FreeAddress()})
	_, err := b.Client().Create(t.Context(), client.Definition{Name: "all", Filter: "[n, isPresent]"})
	check(t, err)
	publish(t, b, `{"n":1}`)
	if _, err := embedded.Start(t.Context(), embedded.Options{Dir: dir}); err == nil {
		t.Fatal("two brokers share a folder")
	}
	select {
	case <-b.Done():
		t.Fatal("it is done before Close")
	default:
	}
	check(t, b.Close())
	<-b.Done()

	again := start(t, embedded.Options{Dir: dir, Listen: strings.TrimPrefix(b.URL(), "http://")})
	pulled, err := again.Client().Pull(t.Context(), "all", client.PullRequest{Wait: client.Duration(testkit.Patience / 3)})
	if err != nil || len(pulled.Notifications) != 1 {
		t.Errorf("after a restart: %+v, %v", pulled, err)
	}
}

func TestAStartThatFailsReleasesItsPorts(t *testing.T) {
	t.Parallel()
	o := embedded.Options{Dir: t.TempDir(), Listen: process.FreeAddress(), MQTTListen: process.FreeAddress()}
	start(t, embedded.Options{Dir: o.Dir})
	for range 200 {
		if _, err := embedded.Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), o.Dir) {
			t.Fatalf("got %v, want to hear that the folder is taken", err)
		}
	}
}

func TestATokenKeepsOthersOut(t *testing.T) {
	t.Parallel()
	b := start(t, embedded.Options{Dir: t.TempDir(), Token: "a token of some length"})
	publish(t, b, `{"n":1}`)
	stranger, err := client.New(b.URL())
	check(t, err)
	_, err = stranger.Publish(t.Context(), json.RawMessage(`{"n":2}`))
	if refusal, ok := errors.AsType[*client.Problem](err); !ok || refusal.Status != http.StatusUnauthorized {
		t.Errorf("a stranger got %v", err)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for want, o := range map[string]embedded.Options{
		"Options.Dir":                            {},
		"negative":                               {Dir: dir, Retain: -1},
		"give Options.Listen a host and a port":  {Dir: dir, Listen: "7470"},
		"Options.Listen needs Options.Token":     {Dir: dir, Listen: ":0"},
		"Options.MQTTListen needs Options.Token": {Dir: dir, MQTTListen: ":0"},
	} {
		if _, err := embedded.Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// It is not parallel, as it looks at the whole process.
func TestTheProcessIsLeftAsItWas(t *testing.T) {
	settings := func() string {
		percent := debug.SetGCPercent(100)
		debug.SetGCPercent(percent)
		return fmt.Sprintf("%d %d %d %p %q", percent, debug.SetMemoryLimit(-1), runtime.GOMAXPROCS(0), slog.Default(), os.Environ())
	}
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged) // where slog's default logger writes too
	before, goroutines := settings(), runtime.NumGoroutine()

	b := start(t, embedded.Options{Dir: t.TempDir(), MQTTListen: "127.0.0.1:0", MemoryBytes: 1 << 30})
	publish(t, b, `{"n":1}`)
	if during := settings(); during != before {
		t.Errorf("the settings went from %s to %s", before, during)
	}
	check(t, b.Close())
	testkit.Eventually(t, "its goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
	if logged.Len() > 0 {
		t.Errorf("the default logger got %s", &logged)
	}
}

func TestTheOtherPublicPackagesLeaveTheBrokerOut(t *testing.T) {
	t.Parallel()
	command := exec.CommandContext(t.Context(), testkit.Program(t, "go"), "list", "-deps", "./client", "./match")
	command.Dir = testkit.Root(t)
	listed, err := command.Output()
	check(t, err)
	for _, heavy := range []string{"/internal/broker", "/internal/server", "nats-io", "prometheus", "expvar"} {
		if strings.Contains(string(listed), heavy) {
			t.Errorf("they import %s", heavy)
		}
	}
}
