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
	node, tools := Program(t, "node"), filepath.Join(Root(t), ".ci", "js")
	if _, err := os.Stat(filepath.Join(tools, "node_modules", "mqtt")); err != nil {
		Missing(t, "the packages that `npm ci` installs in .ci/js")
	}
	command := exec.CommandContext(t.Context(), node, append([]string{"--input-type=module", "--eval", script, "--"}, args...)...)
	command.Dir = tools
	return command
}
