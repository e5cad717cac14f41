package process

import (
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

// A Broker is "tidings serve". It keeps its folder and its address across restarts.
type Broker struct {
	*client.Client
	Binary   Binary
	Dir, URL string
	Flags    []string
	// Prepare, if set, may change the command before each start, and Started is told of each.
	Prepare func(*exec.Cmd)
	Started func(*os.Process)

	t       testing.TB
	log     string
	command *exec.Cmd
	exited  chan struct{}
}

// Serve starts a broker of the tested binary.
func Serve(t testing.TB, dir string, flags ...string) *Broker {
	t.Helper()
	return Tested().Serve(t, dir, flags...)
}

// Serve starts a broker in dir, or in a new folder if that is empty, until the test ends.
func (b Binary) Serve(t testing.TB, dir string, flags ...string) *Broker {
	t.Helper()
	broker := b.NewBroker(t, dir, flags...)
	broker.Start()
	return broker
}

// NewBroker is Serve without the start.
func (b Binary) NewBroker(t testing.TB, dir string, flags ...string) *Broker {
	scratch := t.TempDir()
	if dir == "" {
		dir = filepath.Join(scratch, "data")
	}
	broker := &Broker{Binary: b, Dir: dir, URL: "http://" + FreeAddress(), Flags: flags, t: t, log: filepath.Join(scratch, "log")}
	t.Cleanup(func() {
		if broker.Kill(); t.Failed() || strings.Contains(broker.Log(), "DATA RACE") {
			t.Errorf("the broker's log:\n%s", broker.Log())
		}
	})
	return broker
}

// Start runs the broker, and returns when it is ready.
func (b *Broker) Start() {
	b.t.Helper()
	b.Launch()
	b.awaitReady()
}

// Launch runs the broker, and does not wait for it.
func (b *Broker) Launch() {
	b.t.Helper()
	log, err := os.Create(b.log)
	if err != nil {
		b.t.Fatal(err)
	}
	defer log.Close()
	command := b.Binary.Command(append([]string{"serve", "--data", b.Dir, "--listen", strings.TrimPrefix(b.URL, "http://")}, b.Flags...)...)
	command.Stdout, command.Stderr = log, log
	if b.Prepare != nil {
		b.Prepare(command)
	}
	if err := command.Start(); err != nil {
		b.t.Fatal(err)
	}
	exited := make(chan struct{})
	b.command, b.exited = command, exited
	go func() {
		_ = command.Wait() // Stop reads the status
		close(exited)
	}()
	if b.Started != nil {
		b.Started(command.Process)
	}
}

var listening = regexp.MustCompile(`https?://127\.0\.0\.1:\d+`)

func (b *Broker) awaitReady() {
	b.t.Helper()
	testkit.Eventually(b.t, "the broker's address", func() bool {
		if b.hasExited() {
			b.t.Fatalf("the broker did not start, and ended with %v: %s", b.command.ProcessState, b.Log())
		}
		return listening.MatchString(b.Log())
	})
	b.URL = listening.FindString(b.Log())
	if b.Client == nil {
		var err error
		if b.Client, err = client.New(b.URL); err != nil {
			b.t.Fatal(err)
		}
	}
}

func (b *Broker) hasExited() bool {
	select {
	case <-b.exited:
		return true
	default:
		return false
	}
}

// PID returns the process id of the latest run.
func (b *Broker) PID() int { return b.command.Process.Pid }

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
	testkit.Eventually(b.t, "the broker to obey SIGTERM", b.hasExited)
	if !b.command.ProcessState.Success() {
		b.t.Fatalf("the broker ended with %v: %s", b.command.ProcessState, b.Log())
	}
}

// Run returns the standard output of a command against this broker.
func (b *Broker) Run(stdin string, args ...string) string {
	b.t.Helper()
	return b.Binary.Run(b.t, stdin, append(args, "--server", b.URL)...)
}
