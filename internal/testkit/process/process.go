// Package process runs the tidings command as real processes. The test binary
// stands in for the command, so nothing is built twice and -race covers both.
package process

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

const asCommand = "RUN_TEST_BINARY_AS_TIDINGS"

// Main is the body of a TestMain. command is cli.Main.
func Main(m *testing.M, command func() int) {
	if os.Getenv(asCommand) != "" {
		os.Exit(command())
	}
	m.Run()
}

// Command returns the tidings command with these arguments.
func Command(args ...string) *exec.Cmd {
	self, _ := os.Executable() // Start reports the lack of one
	command := exec.Command(self, args...)
	command.Env = append(os.Environ(), asCommand+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return command
}

// Run returns the standard output of a command, which must succeed.
func Run(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := Command(args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := command.Run(); err != nil {
		t.Fatalf("tidings %q: %v: %s", args, err, &stderr)
	}
	return stdout.String()
}

// A Broker is "tidings serve". It keeps its folder and its address across restarts.
type Broker struct {
	*client.Client
	Dir, URL string
	Flags    []string

	t       testing.TB
	log     string
	command *exec.Cmd
	exited  chan struct{}
}

// Serve starts a broker in dir, or in a new folder if that is empty, until the test ends.
func Serve(t testing.TB, dir string, flags ...string) *Broker {
	t.Helper()
	scratch := t.TempDir()
	if dir == "" {
		dir = filepath.Join(scratch, "data")
	}
	b := &Broker{Dir: dir, URL: "http://127.0.0.1:0", Flags: flags, t: t, log: filepath.Join(scratch, "log")}
	t.Cleanup(func() {
		if b.Kill(); t.Failed() || strings.Contains(b.Log(), "DATA RACE") {
			t.Errorf("the broker's log:\n%s", b.Log())
		}
	})
	b.Start()
	var err error
	if b.Client, err = client.New(b.URL); err != nil {
		t.Fatal(err)
	}
	return b
}

var listening = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// Start runs the broker, and returns when it is ready.
func (b *Broker) Start() {
	b.t.Helper()
	log, err := os.Create(b.log)
	if err != nil {
		b.t.Fatal(err)
	}
	defer log.Close()
	command := Command(append([]string{"serve", "--data", b.Dir, "--listen", strings.TrimPrefix(b.URL, "http://")}, b.Flags...)...)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		b.t.Fatal(err)
	}
	exited := make(chan struct{})
	b.command, b.exited = command, exited
	go func() {
		_ = command.Wait() // Stop reads the status
		close(exited)
	}()
	testkit.Eventually(b.t, "the broker's address", func() bool {
		select {
		case <-exited:
			b.t.Fatalf("the broker did not start: %s", b.Log())
		default:
		}
		return listening.MatchString(b.Log())
	})
	b.URL = listening.FindString(b.Log())
}

// Log returns what the latest run has printed.
func (b *Broker) Log() string {
	text, _ := os.ReadFile(b.log) // empty before the first run
	return string(text)
}

// Kill ends the broker with SIGKILL.
func (b *Broker) Kill() {
	if b.command != nil {
		_ = b.command.Process.Kill() // it may have ended already
		<-b.exited
	}
}

// Crash kills the broker, and starts it again.
func (b *Broker) Crash() {
	b.t.Helper()
	b.Kill()
	b.Start()
}

// Stop ends the broker with SIGTERM, and wants a clean exit.
func (b *Broker) Stop() {
	b.t.Helper()
	if err := b.command.Process.Signal(syscall.SIGTERM); err != nil {
		b.Kill() // Windows has no SIGTERM
		return
	}
	if <-b.exited; !b.command.ProcessState.Success() {
		b.t.Fatalf("the broker ended with %v: %s", b.command.ProcessState, b.Log())
	}
}

// Run returns the standard output of a command against this broker.
func (b *Broker) Run(stdin string, args ...string) string {
	b.t.Helper()
	return Run(b.t, stdin, append(args, "--server", b.URL)...)
}
