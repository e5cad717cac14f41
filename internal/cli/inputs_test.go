package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestInputsAsToolsWriteThem(t *testing.T) {
	const folder = "testdata/inputs/"
	cases, err := os.ReadFile(folder + "cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(cases) {
		var c struct {
			File, Filter, Says string
			Flags              []string
			Count              int
		}
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.File, func(t *testing.T) {
			var stderr strings.Builder
			command := exec.CommandContext(t.Context(), "tidings", append([]string{"match", c.Filter, folder + c.File, "--count"}, c.Flags...)...)
			command.Stderr = &stderr
			stdout, err := command.Output()
			if err != nil || strings.TrimSpace(string(stdout)) != strconv.Itoa(c.Count) || !regexp.MustCompile(c.Says).MatchString(stderr.String()) {
				t.Errorf("%s: printed %q, %v, and said:\n%s\nwant %d, and %q", c.Filter, stdout, err, &stderr, c.Count, c.Says)
			}
		})
	}
}
