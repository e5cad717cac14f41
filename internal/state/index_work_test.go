package state_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/subscription"
)

func joined(count int, separator string, item func(i int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, separator)
}

// None of these filters has a slow test, or matches the costly publication.
func TestFiltersThatMakeTheIndexSlowFallBehindAlone(t *testing.T) {
	numbers := joined(200, ",", func(i int) string { return fmt.Sprint(i) })
	for _, c := range []struct {
		name                  string
		filters, publications int
		filter                func(i int) string
		costly, matches       string
	}{
		{"entries that a prefilter rejects", 1024, 10_000, func(int) string { return "[z,isPresent]" }, `"y":1`, `"z":1`},
		{
			"a list that is reached by every item", 64, 100,
			func(int) string { return "[a,in,(" + numbers + ")][z,neq,1]" }, `"z":1,"a":[` + numbers + `]`, `"z":2,"a":7`,
		},
		{
			"a long row", 16, 200,
			func(int) string {
				return joined(300, "", func(i int) string { return fmt.Sprintf("[n,neq,%d]", i) }) + "[n,neq,-1]"
			},
			`"n":-1`, `"n":-2`,
		},
		{
			"prefixes of an array", 64, 100,
			func(i int) string { return fmt.Sprintf("[t,not str-prefix,b%d][t,not str-suffix,z]", i) },
			`"t":[` + strings.Repeat(`"a",`, 300) + `"z"]`, `"t":"a"`,
		},
		{
			"a probe for each length of prefix", 4000, 2000,
			func(i int) string { return fmt.Sprintf("[t,str-prefix,%sb%02d]", strings.Repeat("a", 300+i/20), i%20) },
			`"t":"` + strings.Repeat("a", 510) + `"`, `"t":"` + strings.Repeat("a", 400) + `b07"`,
		},
		{
			"literals that share a window", 256, 500,
			func(i int) string {
				return "[t,str-contains," + strings.Repeat("a", 8+i/16) + "b" + strings.Repeat("a", 8+i%16) + "]"
			},
			`"t":"` + strings.Repeat("aaaaaaabaaaaaaac", 20) + `"`, `"t":"` + strings.Repeat("a", 30) + "b" + strings.Repeat("a", 30) + `"`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			alone(t, level.Latest, roomyQueues, func(w *world, n *node) {
				n.Shrink(0, 20_000)
				var all, others []subscription.Definition
				for i := range 100 {
					others = append(others, define(fmt.Sprint("other", i), fmt.Sprintf("[k,eq,%d]", i), "others"))
				}
				w.subscribe("", others...)
				for i := range c.filters {
					all = append(all, define(fmt.Sprint("s", i), c.filter(i), "all"))
					all[i].Filter.Level = level.Latest
				}
				w.subscribe("", all...)
				w.store(c.publications, "{"+c.costly+"}")
				if behind := n.Stats().Scanning; behind < c.filters/4 {
					failf("only %d fall behind", behind)
				}
				for _, d := range others {
					if n.view(d.Name).Scanning {
						failf("%s falls behind too", d.Name)
					}
				}
				w.store(1, "{"+c.matches+"}")
				want := len(slices.DeleteFunc(all, func(d subscription.Definition) bool {
					return !parse(d.Filter).Filters[0].Matches([]byte("{" + c.matches + "}"))
				}))
				n.peek("all", 1)
				n.scanAll()
				if got := len(n.peek("all", 2*c.filters).Notifications()); got != want || want == 0 || n.Stats().Scanning > 0 {
					failf("they get %d matches of %d: %+v", got, want, n.Stats())
				}
			})
		})
	}
}
