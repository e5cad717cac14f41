package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestHeldKeysOnATerminal(t *testing.T) {
	url := startBroker(t)
	cases := map[string]string{
		`[t,eq,a][k,eq,$K] -> [t,eq,b][k,eq,$K]`:        `$K = "\u001b[2J"  1 of 2, needs [t, eq, b][k, eq, $K]  never     1`,
		`![t,eq,a] -> [t,eq,b] within 1h`:               `(all)  0 of 1, ruled out by ![t, eq, a]`,
		`[k,eq,$K] having count() > 5 per $K within 1h`: `count() = 1`,
	}
	filters := slices.Sorted(maps.Keys(cases))
	for i, filter := range filters {
		succeed(t, url, "", "sub", "create", fmt.Sprint("s", i), filter)
	}
	succeed(t, url, `{"t":"a","k":"\u001b[2J"}`, "pub")
	for i, filter := range filters {
		if stdout, stderr, _ := runHere(t, true, "", "sub", "held", fmt.Sprint("s", i), "--server", url); !strings.Contains(stdout, cases[filter]) {
			t.Errorf("%s: want %s in:\n%s%s", filter, cases[filter], stdout, stderr)
		}
	}
}
