// Package process runs the tidings command as real processes. The test binary
// stands in for the command, so nothing is built twice and -race covers both.
package process

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const asCommand = "RUN_TEST_BINARY_AS_TIDINGS"

// Main is the body of a TestMain. command is cli.Main.
func Main(m *testing.M, command func() int) {
	if os.Getenv(asCommand) != "" {
		os.Exit(command())
	}
	m.Run()
}

// A Binary is the path of a tidings command. The empty one is the test binary.
type Binary string

// Tested returns the test binary, unless TIDINGS_TEST_BINARY names another.
func Tested() Binary { return Binary(os.Getenv("TIDINGS_TEST_BINARY")) }

// Command returns the tested binary's command with these arguments.
func Command(args ...string) *exec.Cmd { return Tested().Command(args...) }

// Run runs a command of the tested binary.
func Run(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	return Tested().Run(t, stdin, args...)
}

// Command returns the command with these arguments.
func (b Binary) Command(args ...string) *exec.Cmd {
	path := string(b)
	if path == "" {
		path, _ = os.Executable() // Start reports the lack of one
	}
	command := exec.Command(path, args...)
	command.Env = append(os.Environ(), asCommand+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return command
}

// Run returns the standard output of a command, which must succeed.
func (b Binary) Run(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := b.Command(args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := command.Run(); err != nil {
		t.Fatalf("tidings %q: %v: %s", args, err, &stderr)
	}
	return stdout.String()
}
