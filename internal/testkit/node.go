package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Node returns a command that runs an ES module, which may import the packages
// in .ci/js/package.json. Its arguments start at process.argv[1].
func Node(t testing.TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	return node(t, append([]string{"--input-type=module", "--eval", script, "--"}, args...))
}

// NodeTool returns a command that runs a program of one of those packages, such as tsc.
func NodeTool(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	command := node(t, append([]string{filepath.Join(Root(t), ".ci", "js", "node_modules", ".bin", name)}, args...))
	// Redocly would otherwise report its use, and look for a later version.
	command.Env = append(os.Environ(), "REDOCLY_TELEMETRY=off", "REDOCLY_SUPPRESS_UPDATE_NOTICE=true")
	return command
}

func node(t testing.TB, args []string) *exec.Cmd {
	t.Helper()
	program, tools := Program(t, "node"), filepath.Join(Root(t), ".ci", "js")
	if _, err := os.Stat(filepath.Join(tools, "node_modules", "mqtt")); err != nil {
		Missing(t, "the packages that `npm ci` installs in .ci/js")
	}
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = tools
	return command
}
