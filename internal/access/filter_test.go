package access_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/language/languagetest"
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
		{"{[t, eq, a]} || {[u, eq, c]}", `{"t":[],"u":"c"}`, `{"t":[],"u":["c","d"]}`},
		{"[k, eq, 1] {[o.'t', eq, a] || [u, eq, c]}", `{"k":1,"o":{"t":"a"}}`, `{"k":1,"o.t":"a","u":["c","d"]} {"k":[1,2],"u":"c"}`},
		{"[o, has, {[t, eq, a] || [u, eq, c]}]", `{"o":[{"u":"c"},{"u":"c"}]}`, `{"o":{"t":[],"u":["c","d"]}} {"o":{"t":"a"},"o.t":"b"}`},
		{"not {[o.t, eq, b]}", `{} {"o":{"t":["a",5]}}`, `{"o.t":"a","o":{"t":"b"}}`},
		{"not {[t, neq, a]}", `{} {"t":"a"}`, `{"t":["a","b"]}`},
		{"not {not {[t, eq, a]}}", `{"t":"a"}`, `{"t":["a","b"]}`},
		{"not {[o.t, eq, b] || [u, eq, b][v, eq, 1]}", `{"u":"b"}`, `{"u":"b","o.t":"a","o":{"t":"b"}}`},
		{"not {[o, has, {[t, eq, b]}]}", `{} {"o":{"t":"a"}}`, `{"o.t":"b"}`},
		{"[t, str-prefix, (a, b)]", `{"t":["a1","b1"]}`, `{"t":["a1","c1"]} {"t":["a1",1]}`},
		{"[t, like, 'a*']", `{"t":["a","ab"]}`, `{"t":["a","b"]}`},
		{"[lower(o.t), eq, a]", `{"o":{"t":["A","a"]}}`, `{"o":{"t":["A","B"]}} {"o":{"t":["A",7]}} {"o.t":"A","o":{"t":"B"}}`},
		{"not {[lower(o.t), eq, b]}", `{} {"o":{"t":["A",7]}}`, `{"o.t":"A","o":{"t":"B"}}`},
		{"[number(n), <, 5]", `{"n":["01",2]}`, `{"n":["01","x"]} {"n":[1,"7"]}`},
		{"[first(t), eq, a]", `{"t":["a","a"]}`, `{"t":["a","b"]}`},
		{"[length(o.t), <, 3]", `{"o":{"t":["long","longer"]}}`, `{"o.t":"a","o":{"t":"long"}} {"o":[{"t":"a"},{"t":1}]}`},
		{"[extract(s, '^(.)-'), eq, a]", `{"s":"a-1"}`, `{"s":["a-1","b-1"]} {"s":["a-1","b"]}`},
		{
			"[json(m).o.t, eq, a]", `{"m":"{\"o.t\":\"a\"}"}`,
			`{"m":"{\"o.t\":[\"a\",1]}"} {"m":"{\"o.t\":\"a\",\"o\":{\"t\":1}}"} {"m":["{\"o.t\":\"a\"}","{"]}`,
		},
		{"[json(m), has, {[t, eq, 1]}]", `{"m":"{\"t\":1}"}`, `{"m":"{\"t\":[1,2]}"} {"m":"[{\"t\":1},{}]"}`},
		{"[*, eq, a]", `{"t":"a","u":[{"v":"a"}]}`, `{"t":"a","u":[{"v":"b"}]}`},
		{"not {[o, has, {[lower(*), eq, b]}]}", `{"o":{"t":"A"},"u":"b"}`, `{"o":{"t":"A"},"o.u":"B"}`},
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

func TestAKeySpeltLikeAReadingDoesNotStandInForIt(t *testing.T) {
	for _, text := range []string{"[lower(t), eq, a]", "[text(lower(t)), eq, a]", "not {[lower(t), eq, b]}"} {
		f := parse(t, text)
		forged, honest := []byte(`{"t":"B","lower(t)":"a"}`), []byte(`{"t":"A","lower(t)":"b"}`)
		if f.MaySee(forged) || f.MayPublish(forged) || !f.MaySee(honest) || !f.MayPublish(honest) {
			t.Errorf("%s goes by the key", text)
		}
	}
}

// spellings are the ways to test the name x.y.z.
var spellings = []string{
	"[x.y.z, %s]", "[x.y.'z', %s]", "['x.y.z', %s]", "['x.y'.z, %s]", "[x.'y.z', %s]",
	"[x, has, {[y.z, %s]}]", "[x.y, has, {[z, %s]}]", "['x.y', has, {[z, %s]}]", "[x, has, {[y, has, {[z, %s]}]}]",
}

// wrappings say what a filter does, in a group.
var wrappings = []string{"%s", "%s", "{%s || [never, eq, 1]}", "not {not {%s}}", "not {[never, eq, 1] || not {%s}}"}

// No single value passes both tests of a pair.
var disjointTests = [][2]string{
	{"eq, a", "eq, b"}, {"eq, a", "neq, a"}, {"eq, a", "eq, 7"}, {"neq, b", "eq, b"}, {"neq, b", ">, 0"},
	{"in, (a, 1)", "in, (b, 7)"}, {"not in, (b, c)", "str-prefix, b"}, {"<, 5", ">=, 5"}, {"matches, '^a'", "eq, true"},
	{"isAbsent", "eq, b"}, {"has, {[id, eq, a]}", "has, {[id, eq, b]}"}, {"has, {[id, eq, a]}", "eq, b"},
	{"not has, {[id, eq, b]}", "has, {[id, eq, b]}"}, {"like, 'a*'", "str-prefix, (b, t)"},
	{"has, {[lower(id), eq, a]}", "has, {[id, eq, b]}"}, {"has, {[first(id), eq, a]}", "has, {[*, eq, b]}"},
	{"has, {not {[id, eq, b]}}", "has, {[id, eq, b] || [id, eq, c]}"},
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
		if tests[0] == "isAbsent" || strings.Contains(tests[0], "not {") {
			side = 0 // a filter for what is absent in one spelling sees every other spelling
		}
		a := parse(t, fmt.Sprintf(wrappings[r.IntN(len(wrappings))], fmt.Sprintf(spellings[r.IntN(len(spellings))], tests[side])))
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

func TestWhatMayBePublishedMayBeSeen(t *testing.T) {
	r, published := testkit.Rand(t), 0
	for range 1000 {
		f := parse(t, languagetest.RuleFilter(r))
		for range 20 {
			if data := languagetest.RulePublication(r); f.MayPublish(data) {
				if published++; !f.MaySee(data) {
					t.Fatalf("%s may publish %s, but not see it", f, data)
				}
			}
		}
	}
	if published < 100 {
		t.Errorf("too easy: %d were published", published)
	}
}
