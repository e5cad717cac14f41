package access_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/testkit"
)

func parse(t *testing.T, text string) *access.Filter {
	t.Helper()
	f, err := access.ParseFilter(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return f
}

func TestToPublishEveryValueMustPass(t *testing.T) {
	// Each of the refused ones matches the filter, so the token could see it.
	for _, c := range []struct{ filter, allowed, refused string }{
		{
			"[t, eq, a]", `{"t":"a"} {"t":["a",["a"],[]]} {"t":"a","t.x":"b","u":{"t":"b"}}`,
			`{"t":["a","b"]} {"t":["a",[["b"]]]} {"t":["a",1]} {"t":["a",null]} {"t":["a",true]} {"t":["a",{}]} {"\u0074":["a","b"]}`,
		},
		{
			"[o.t, eq, a]", `{"o":{"t":"a"}} {"o.t":"a"} {"o.t":"a","o":[{"t":"a"},{}]}`,
			`{"o":[{"t":"a"},{"t":"b"}]} {"o.t":"a","o":{"t":"b"}} {"o.t":"a","o":[[{"t":["b"]}]]} {"o\u002et":"a","o":{"t":"b"}}`,
		},
		{"[o.'t', eq, a]", `{"o":{"t":"a"}}`, `{"o":{"t":"a"},"o.t":"b"}`},
		{"['o.t', eq, a]", `{"o.t":"a"}`, `{"o":{"t":"b"},"o.t":"a"}`},
		{"[x.y.z, eq, a]", `{"x":{"y":{"z":"a"}}}`, `{"x":{"y":{"z":"a"},"y.z":"b"}} {"x.y.z":"a","x.y":{"z":"b"}}`},
		{
			"[o, has, {[t, eq, a]}]", `{"o":[{"t":"a"},{"t":["a"]}]}`,
			`{"o":[{"t":"a"},{"t":"b"}]} {"o":{"t":["a","b"]}} {"o":{"t":"a"},"o.t":"b"} {"o":[{"t":"a"},"b"]} {"o":[{"t":"a"},{}]}`,
		},
		{
			"[o, not has, {[t, eq, b]}]", `{"o":{"t":"a"}} {"o":[{},{"t":5}]}`,
			`{"o":{"t":"a"},"o.t":"b"} {"o":[{"t":"a"},"b"]}`,
		},
		{"[o, not has, {[t, neq, a]}]", `{"o":{"t":"a"}}`, `{"o":{"t":["a","b"]}}`},
		{"[o, not has, {[t, eq, b][u, isAbsent]}]", `{"o":{"t":"b","u":1}}`, `{"o":{"t":"a"},"o.t":"b"}`},
		{"[t, neq, b]", `{"t":["a","c"]}`, `{"t":["a",5]} {"t":["a",{"t":"b"}]}`},
		{"[o.t, not in, (b, c)]", `{"o.t":"a"}`, `{"o.t":"a","o":{"t":"b"}}`},
		{"[n, >, 0][n, <, 10]", `{"n":[1,9]}`, `{"n":[-5,20]} {"n":[5,"5"]}`},
		{"[o.t, isAbsent]", `{} {"o":{"t":null}}`, `{"o.t":null,"o":{"t":"b"}} {"o.t":null,"o":{"t":[]}}`},
		{"[t, isPresent]", `{"t":[]} {"t":[1,"a"]}`, `{"t":[1,null]}`},
		{"{[t, eq, a]} || {[t, eq, c]}", `{"t":"a"} {"t":["c"]}`, `{"t":["a","c"]} {"t":["c","b"]}`},
	} {
		f := parse(t, c.filter)
		for data := range strings.FieldsSeq(c.allowed) {
			if !f.MayPublish([]byte(data)) {
				t.Errorf("%s refuses %s", c.filter, data)
			}
		}
		for data := range strings.FieldsSeq(c.refused) {
			if sees, publishes := f.MaySee([]byte(data)), f.MayPublish([]byte(data)); !sees || publishes {
				t.Errorf("%s on %s: may see %t, may publish %t", c.filter, data, sees, publishes)
			}
		}
	}
}

// spellings are the ways to test the name x.y.z.
var spellings = []string{
	"[x.y.z, %s]", "[x.y.'z', %s]", "['x.y.z', %s]", "['x.y'.z, %s]", "[x.'y.z', %s]",
	"[x, has, {[y.z, %s]}]", "[x.y, has, {[z, %s]}]", "['x.y', has, {[z, %s]}]", "[x, has, {[y, has, {[z, %s]}]}]",
}

// No single value passes both tests of a pair.
var disjointTests = [][2]string{
	{"eq, a", "eq, b"}, {"eq, a", "neq, a"}, {"eq, a", "eq, 7"}, {"neq, b", "eq, b"}, {"neq, b", ">, 0"},
	{"in, (a, 1)", "in, (b, 7)"}, {"not in, (b, c)", "str-prefix, b"}, {"<, 5", ">=, 5"}, {"matches, '^a'", "eq, true"},
	{"isAbsent", "eq, b"}, {"has, {[id, eq, a]}", "has, {[id, eq, b]}"}, {"has, {[id, eq, a]}", "eq, b"},
	{"not has, {[id, eq, b]}", "has, {[id, eq, b]}"},
}

// randomValue returns JSON with values under the remaining steps, spelt in any ways.
func randomValue(r *rand.Rand, steps []string, depth int) string {
	var parts []string
	if depth < 6 && r.IntN(5) == 0 {
		for range r.IntN(3) {
			parts = append(parts, randomValue(r, steps, depth+1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	if len(steps) > 0 {
		return randomObject(r, steps, depth)
	}
	leaves := []string{`"a"`, `"a"`, `"b"`, `1`, `7`, `true`, `null`, `{"id":"a"}`, `{"id":"b"}`, `{"id":["a","b"]}`}
	return leaves[r.IntN(len(leaves))]
}

func randomObject(r *rand.Rand, steps []string, depth int) string {
	var members []string
	for n := 1; n <= len(steps); n++ {
		if len(steps) == 1 || r.IntN(2) == 0 {
			members = append(members, fmt.Sprintf("%q:%s", strings.Join(steps[:n], "."), randomValue(r, steps[n:], depth+1)))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestWhatOneTenantMayPublishNeverMatchesAnothersFilter(t *testing.T) {
	r := testkit.Rand(t)
	var published, seenByBoth int
	for range 2000 {
		tests, side := disjointTests[r.IntN(len(disjointTests))], r.IntN(2)
		if tests[0] == "isAbsent" {
			side = 0 // a filter for what is absent in one spelling sees every other spelling
		}
		a := parse(t, fmt.Sprintf(spellings[r.IntN(len(spellings))], tests[side]))
		b := parse(t, fmt.Sprintf(spellings[r.IntN(len(spellings))], tests[1-side]))
		for range 50 {
			data := []byte(randomObject(r, []string{"x", "y", "z"}, 0))
			if a.MaySee(data) && b.MaySee(data) {
				seenByBoth++
			}
			if a.MayPublish(data) {
				if published++; b.MaySee(data) || !a.MaySee(data) {
					t.Fatalf("%s may publish %s, which %s sees", a, data, b)
				}
			}
		}
	}
	if published < 1000 || seenByBoth < 100 {
		t.Errorf("too easy: %d were published, and %d matched both filters", published, seenByBoth)
	}
}

func TestCheckingAPublicationAllocatesNothing(t *testing.T) {
	f, data := parse(t, "[org.tenant, eq, a][n, >, 0]"), []byte(`{"n":1,"org":{"tenant":["a"]}}`)
	if allocations := testing.AllocsPerRun(10, func() { f.MayPublish(data) }); allocations > 0 {
		t.Errorf("%.0f allocations", allocations)
	}
}
