package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// runHere runs a command in this process, with files for its three streams. If
// onTerminal, it takes them for a terminal with colour.
func runHere(t *testing.T, onTerminal bool, stdin string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	dir := t.TempDir()
	open := func(name, text string) *os.File {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	written := func(s *screen) string {
		_ = s.file.Close()
		text, err := os.ReadFile(s.file.Name())
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	a := &app{
		stdin:  open("in", stdin),
		stdout: &screen{file: open("out", ""), terminal: onTerminal, colour: onTerminal},
		stderr: &screen{file: open("err", ""), terminal: onTerminal, colour: onTerminal},
	}
	defer a.stdin.Close()
	status = a.execute(t.Context(), args)
	return written(a.stdout), written(a.stderr), status
}

func TestConformance(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testkit.Root(t), "testdata", "conformance", "*.jsonl"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for i, line := range slices.Collect(strings.Lines(string(text))) {
			t.Run(filepath.Base(path)+":"+strconv.Itoa(i+1), func(t *testing.T) { checkCase(t, line) })
		}
	}
}

var placed = regexp.MustCompile(`\d+:\d+: .+\n.*\n *\^`)

func checkCase(t *testing.T, line string) {
	var c struct {
		Filter       string
		Publications []string
		Matches      [][]uint64
		Refused      bool
	}
	if err := json.Unmarshal([]byte(line), &c); err != nil {
		t.Fatal(err)
	}
	stdin := strings.Join(c.Publications, "\n\n")
	stdout, stderr, status := runHere(t, false, stdin, "match", c.Filter)
	if c.Refused {
		if status != exitMistake || stdout != "" || !placed.MatchString(stderr) {
			t.Errorf("%sstatus %d, output %q, errors %q", line, status, stdout, stderr)
		}
		return
	}
	var matches [][]uint64
	for text := range strings.Lines(stdout) {
		var n client.Notification
		if err := json.Unmarshal([]byte(text), &n); err != nil {
			t.Fatal(err)
		}
		var positions []uint64
		for _, p := range n.Publications {
			positions = append(positions, p.Position)
		}
		matches = append(matches, positions)
	}
	if status != exitOK || !slices.EqualFunc(matches, c.Matches, slices.Equal) {
		t.Errorf("%sstatus %d, matches %v, errors %q", line, status, matches, stderr)
	}
	if count, _, _ := runHere(t, false, stdin, "match", c.Filter, "--count"); count != strconv.Itoa(len(c.Matches))+"\n" {
		t.Errorf("%s--count printed %q", line, count)
	}
}
