package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tidings/tidings/internal/testkit"
)

func TestMatchRealFiles(t *testing.T) {
	for _, c := range []struct{ file, records, filter, want string }{
		{"birdstrikes.csv", "", "[Origin State, eq, Texas][Cost Total $, >, 0]", "12"},
		{"birdstrikes.csv", "", "[Speed IAS in knots, isAbsent]", "2836"},
		{"earthquakes.json", "features", "[properties.mag, >=, 4.5]", "85"},
		{"earthquakes.json", "features", "{[properties.net,eq,$N][properties.mag,>=,4]} * 3 within 1h by properties.time late 8d", "13"},
		{"github-webhooks.jsonl", "", "[payload.issue.labels.name, eq, bug]", "35"},
	} {
		stdout, stderr, _ := runHere(t, false, "", "match", c.filter, testkit.Shared(t, "data/"+c.file), "--records", c.records, "--count")
		if stdout != c.want+"\n" || strings.Contains(stderr, "warning") {
			t.Errorf("%s: got %q, %q; want %s", c.filter, stdout, stderr, c.want)
		}
	}
}

// There are enough filters and publications for several runs and blocks.
func TestManyFiltersKeepTheirLineNumbers(t *testing.T) {
	const count = 3000
	var filters, publications strings.Builder
	for n := 1; n <= count; n++ {
		fmt.Fprintf(&filters, "[n, eq, %d]\n", n)
		fmt.Fprintf(&publications, "{\"n\":%d,\"padding\":\"%0500d\"}\n", n, 0)
	}
	path := filepath.Join(t.TempDir(), "filters")
	if err := os.WriteFile(path, []byte(filters.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	stdout, stderr, _ := runHere(t, false, publications.String(), "match", "--filters", path)
	n := 0
	for line := range strings.Lines(stdout) {
		if n++; !strings.Contains(line, fmt.Sprintf(`"subscription":"%d"`, n)) || !strings.Contains(line, fmt.Sprintf(`{"n":%d,`, n)) {
			t.Fatalf("match %d is %.200s", n, line)
		}
	}
	if n != count {
		t.Errorf("%d matches, want %d: %s", n, count, stderr)
	}
}

func TestTerminalsGetNoControlCharactersFromUsers(t *testing.T) {
	const hostile = "{\"a\":\"\u009b2J\u202e\x7f\\u001b]0;x\",\"\u009bkey\":1}"
	for _, args := range [][]string{
		{"match", "[a, eq, $A]"},
		{"match", "[a, eq, '\x1b[2J'][key, isPresent]"},
		{"match", "[a, isPresent]", "missing\x1b[2J"},
		{"explain", "[a, eq, '\x1b[2J']", "-"},
	} {
		stdout, stderr, _ := runHere(t, true, hostile, args...)
		shown := colours.ReplaceAllString(stdout+stderr, "")
		if shown == "" || strings.ContainsAny(shown, "\x1b\u009b\u202e\x7f") {
			t.Errorf("%q shows %q", args, shown)
		}
	}
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]+m")

func TestCompositeMatchOnATerminal(t *testing.T) {
	stdout, _, _ := runHere(t, true, "[id,7][n,1]\n[id,7][n,2]", "match", "{[id,eq,$I]} * 2")
	want := "match 1 $I=7\n  @1 {\"id\": 7, \"n\": 1}\n  @2 {\"id\": 7, \"n\": 2}\n"
	if got := colours.ReplaceAllString(stdout, ""); got != want || got == stdout {
		t.Errorf("got %q, want this in colour: %q", stdout, want)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%q has no example of itself", command.CommandPath())
		}
		for _, inner := range command.Commands() {
			check(inner)
		}
	}
	check(new(app).rootCommand())
}
