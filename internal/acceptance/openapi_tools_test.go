package acceptance

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// saveDescription returns a folder that has a broker's openapi.json, and npm's packages.
func saveDescription(t *testing.T, n node) string {
	dir := t.TempDir()
	_, _, text := (&description{t: t, url: n.URL}).send("GET", "/openapi.json", "", nil)
	must(0, os.WriteFile(filepath.Join(dir, "openapi.json"), []byte(text), 0o600))
	must(0, os.Symlink(filepath.Join(testkit.Root(t), ".ci", "js", "node_modules"), filepath.Join(dir, "node_modules")))
	return dir
}

func runIn(t *testing.T, dir, tool string, args ...string) []byte {
	t.Helper()
	var complaints strings.Builder
	command := testkit.NodeTool(t, tool, args...)
	command.Dir, command.Stderr = dir, &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", tool, err, output, &complaints)
	}
	return output
}

func TestRedoclyAcceptsOpenAPI(t *testing.T) {
	t.Parallel()
	var report struct {
		Problems []struct {
			RuleID, Message string
			Location        []struct{ Pointer string }
		}
	}
	must(0, json.Unmarshal(runIn(t, saveDescription(t, serve(t)), "redocly", "lint", "--format=json", "openapi.json"), &report))
	for _, p := range report.Problems {
		// It warns of the WebSocket between brokers, whose success is a 101.
		if p.RuleID != "operation-2xx-response" || !strings.Contains(p.Location[0].Pointer, "~1link") {
			t.Errorf("%+v", p)
		}
	}
}

func TestTypeScriptFromOpenAPICompilesAndRuns(t *testing.T) {
	testkit.Long(t)
	t.Parallel()
	n := serve(t)
	dir := saveDescription(t, n)
	must(0, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "typescript"))))
	must(0, os.WriteFile(filepath.Join(dir, "manual.mts"), []byte(testkit.ManualBlock(t, "http.md", "ts", "http://127.0.0.1:7470", n.URL)), 0o600))
	runIn(t, dir, "openapi-typescript", "openapi.json", "--output", "tidings.d.ts")
	runIn(t, dir, "tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "manual.mts", "ordinary.mts")
	run := func(program string) string {
		output, err := testkit.Node(t, "await import(process.argv[1])", filepath.Join(dir, program), n.URL).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output)
		}
		return string(output)
	}
	equal(t, "what the manual's program prints", run("manual.mjs"), "urgent 1 { city: 'Toronto', severity: 3 }\n")
	equal(t, "what the other prints", run("ordinary.mjs"), "orders 3 true 1 not_found ORDERS changed 1 default\n")
}
