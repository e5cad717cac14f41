package language

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func TestOperators(t *testing.T) {
	// Each row gives values of x for which the condition holds, and does not.
	for _, c := range [][3]string{
		{"eq, null", `null [1,null]`, `"null" [] 0`},
		{"isPresent", `0 "" [] {} [null]`, `null`},
		{"isPresent, 0", `1.5 ["a",1]`, `"1" true []`},
		{"isPresent, any", `"" true`, `1 null {}`},
		{"not in, (a, b)", `"c" ["c",1]`, `"a" 1 ["c","b"] null`},
		{"not in, (a, 1)", `"c" 2`, `1.0 null {}`},
		{"not >, 5", `5 [1,"9"]`, `[1,[9]] "1" []`},
		{"str-prefix, tr", `true "\u0074ree"`, `false 1`},
		{"not matches, ^a", `"ba"`, `"ab" 1`},
		{"cidr, 10.9.9.9/8", `"10.1.2.3" "::ffff:10.1.2.3"`, `"11.0.0.1" "10.1.2" 10`},
		{"cidr, fe80::/10", `"fe80::1%eth0"`, `"10.0.0.1"`},
		{"before, 3000-01-01", `"2999-12-31" 0 -1e999`, `"3000-01-01" "9999-01-01" 1e300 "0"`},
		{"not after, 100", `100 "1970-01-01"`, `100.001 "soon"`},
		{"has, {[a.b, eq, 1][c, isAbsent]}", `{"a.b":1} [[{"a":{"b":1}}]]`, `{"a.b":1,"c":0} 1`},
		{"not has, {[a, eq, 1]}", `{} [{"a":2},1]`, `[{"a":2},{"a":1}] [] 1`},
	} {
		f := mustParse(t, "[x, "+c[0]+"]").Filters[0]
		for i, want := range []bool{true, false} {
			for _, value := range strings.Fields(c[1+i]) {
				if f.Matches(mustPublish(t, `{"x":`+value+`}`)) != want {
					t.Errorf("%s on %s: want %t", f, value, want)
				}
			}
		}
	}
}

func TestVariables(t *testing.T) {
	for _, c := range []struct {
		condition, x, value string
		want                bool
	}{
		{"eq, $V", `5.0`, `5`, true},
		{"eq, $V", `[5]`, `5`, false},
		{"eq, $V", `null`, `null`, false},
		{"eq, $S$V", `true`, `"true"`, true},
		{"eq, $I$V", `1.5`, `1.5`, false},
		{"neq, $V", `[1,2]`, `3`, true},
		{"neq, $V", `"3"`, `4`, false},
		{">, $V", `[1,9]`, `3`, true},
		{">, $V", `"b"`, `"a"`, false},
		{"not >, $V", `"a"`, `"b"`, false},
		{">, $I$V", `2`, `1.5`, false},
		{"not str-prefix, $V", `1`, `2`, false},
		{"after, $V", `"2026-01-01"`, `0`, true},
		{"not after, $V", `"2026-01-01"`, `"soon"`, false},
	} {
		p := &mustParse(t, "[x, "+c.condition+"][v, eq, $V]").Filters[0].Predicates[0]
		if p.HoldsWith(mustPublish(t, `{"x":`+c.x+`}`), publication.ValueOf([]byte(c.value))) != c.want {
			t.Errorf("%s on %s with %s: want %t", p, c.x, c.value, c.want)
		}
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	f := mustParse(t, "[a.b,>,1.5][c,in,(x,y)][l,has,{[t,after,2020-01-01]}][z,isAbsent]").Filters[0]
	data := mustPublish(t, `{"\u0061":{"b":[1,2.25]},"c":"y","l":[{"t":1.5},{"t":"2026-01-01 12:00"}]}`)
	matched := false
	if n := testing.AllocsPerRun(10, func() { matched = f.Matches(data) }); n > 0 || !matched {
		t.Errorf("%v allocations, matched: %t", n, matched)
	}
}

func TestExplainReasons(t *testing.T) {
	data := mustPublish(t, `{"v":"5","n":2,"City":"x\u001b","tags":["a","b"],"none":[],"items":[{"qty":1}]}`)
	for filter, want := range map[string]string{
		"[v, >, 2]":                   "`v` is the text \"5\", not a number",
		"[n, >, 2]":                   "`n` is the number 2, which is not greater than 2",
		"[City, eq, y]":               "`City` is the text \"x\\x1b\", which is not \"y\"",
		"[city, eq, y]":               "`city` is missing (letter case counts, and there is \"City\")",
		"[none, eq, 1]":               "`none` is an empty array",
		"[tags, neq, b]":              "`tags` has 2 values (\"a\", \"b\"), and the text \"b\" is ruled out",
		"[tags, cidr, ::/0]":          "`tags` has 2 values (\"a\", \"b\"), and none is an IP address",
		"[items, has, {[qty, >, 5]}]": "`items` is an object, and no object there satisfies every predicate; in the first, `qty` is the number 1, which is not greater than 5",
		"[v, eq, $I$X]":               "`v` is the text \"5\", but $I$X needs a whole number",
		"[items.qty, eq, $X]":         "`items.qty` is the number 1, but $X needs a single value with no array on its path",
		"[n, eq, $X][v, eq, $X]":      "`v` is the text \"5\", and $X is the number 2",
		"[n, eq, $X] -> [v, >, $X]":   "`v` is the text \"5\", which > cannot compare with $X",
		"[n, eq, 2] by ts":            "`ts` is missing, so the publication has no single instant and is left out",
	} {
		e := Explain(mustParse(t, filter), data)
		if last := e.Predicates[len(e.Predicates)-1]; e.Match || last.Holds || last.Reason != want {
			t.Errorf("%s: got %+v\nwant %s", filter, e, want)
		}
	}
}

func TestExplainMatchesAlone(t *testing.T) {
	data := mustPublish(t, "[a,1][b,2]")
	for filter, want := range map[string]bool{
		"[a,=,$X] && [b,>,$X]": true, "[a,=,$X] && [b,=,$X]": false, "[a,=,1] -> [b,=,2]": false, "[a,=,1] * 2": false,
		"[a,=,1] -> ![c,=,1] within 1s": false, "[a,=,1] * 2 || [b,=,2]": true,
	} {
		if got := Explain(mustParse(t, filter), data).Match; got != want {
			t.Errorf("%s: got %t", filter, got)
		}
	}
}

func TestExplainAgreesWithMatches(t *testing.T) {
	r := testkit.Rand(t)
	const rounds = 20_000
	matches := 0
	for range rounds {
		p, data := mustParse(t, languagetest.Filter(r)), mustPublish(t, string(languagetest.Publication(r)))
		e := Explain(p, data)
		fails := slices.ContainsFunc(e.Predicates, func(f Finding) bool { return !f.Holds && f.Reason != "" })
		if e.Match != p.Filters[0].Matches(data) || e.Match == fails {
			t.Fatalf("%s on %s: %+v", p, data, e)
		}
		if e.Match {
			matches++
		}
	}
	if matches < rounds/50 {
		t.Errorf("only %d of %d random pairs matched", matches, rounds)
	}
}
