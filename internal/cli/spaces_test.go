package cli

import (
	"strings"
	"testing"
)

func TestSpaceCommands(t *testing.T) {
	url := startBroker(t)
	t.Setenv("TIDINGS_SERVER", url)
	t.Setenv("TIDINGS_SPACE", "eu")
	t.Setenv("TIDINGS_RETAIN", "1s")
	for _, c := range []struct {
		command, stdin string
		onTerminal     bool
		status         int
		says           string
	}{
		{"pub [a,1]", "", false, 1, `no space named "eu"`},
		{"pub [a,1] --space EU", "", false, 2, "a-z"},
		{"space update eu --retain 1d", "", false, 1, `no space named "eu"`},
		{"space create eu --max-bytes 50GB", "", false, 0, `"retain":"7d","max_bytes":50000000000`},
		{"space create eu", "", false, 1, "exists already"},
		{"pub [a,1]", "", false, 0, `"first":1`},
		{"space update eu", "", false, 2, "say what to change"},
		{"space update eu --retain 0 --max-bytes default --max-subscriptions 9", "", false, 0, `"retain":"0s","max_bytes":0,"max_subscriptions":9`},
		{"space list", "", true, 0, "0 of 9"},
		{"space show eu", "", true, 0, "for ever"},
		{"space delete eu", "y\n", false, 2, "--yes"},
		{"space show eu", "", false, 0, `"position":1`},
		{"space delete default", "", false, 2, "cannot be deleted"},
		{"space delete eu --yes", "", true, 0, "Deleted eu."},
		{"space show eu", "", false, 1, `no space named "eu"`},
	} {
		stdout, stderr, status := runHere(t, c.onTerminal, c.stdin, strings.Fields(c.command)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.says) {
			t.Errorf("%s: status %d: %s%s", c.command, status, stdout, stderr)
		}
	}
}
