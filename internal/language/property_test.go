package language

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

// grammar writes subscriptions that lean on what came with level.Rules. The
// first choice of each rule leads to an end.
var grammar = map[string][]string{
	"rule": {
		"‹row›", "‹term› || ‹term›‹gap›", "‹term› && ‹term›‹gap›‹by›", "{‹row› || ‹row›} * 100", "{‹row› || ‹keyed› || ‹row›} -> ‹term›",
		"‹keyed› -> ‹keyed›[‹name›, ‹compare›, ‹sum›] within 1m by ts per $K late 1s",
		"!‹term› -> !{‹row› || ‹row›} -> ‹term›‹gap›within 5m‹by›",
		"‹keyed› having ‹condition›‹gap›per $K within 1h quiet 1m‹by›", "‹keyed› within 1h having ‹condition›",
	},
	"term":  {"‹row›", "{‹row›}", "‹keyed›", "{‹row› || ‹row›}"},
	"keyed": {"[‹name›, eq, $K][b, eq, $V]‹item›"},
	"row":   {"‹item›", "‹item›", "‹item›‹gap›‹row›", "‹item›, ‹row›"},
	"item": {
		"[‹name›, ‹test›]", "[‹name›, ‹test›]", "[‹name›, ‹test›]", "[‹name›, ‹test›]",
		"{‹row› || ‹row›}", "not {‹row›}", "not{‹row›‹gap›|| ‹row›}", "[a, has, {[‹name›, ‹test›] || not {[b, ‹test›]}}]",
	},
	"name": {
		"a", "b", "a.b", "'lower(a)'", "*", "'*'", "x (y)", "lower(‹name›)", "number(‹name›)", "Text( ‹name› )", "length(‹name›)", "first(‹name›)",
		"json(‹name›)", "json(‹name›).a.'b c'", `extract(‹name›, '(a|[,)''])')`, "time(‹name›, 'Asia/Tokyo')", "hour(‹name›)", "weekday(‹name›, -03:30)",
	},
	"test": {
		"eq, ‹text›", "neq, ‹text›", "in, (‹text›, 5)", "isPresent", "isAbsent", ">, 1", "after, '02/Mar/2026:09:00:01 +0000'", "eq, $HOME/2",
		"‹listed›, ‹text›", "not ‹listed›, (‹text›, ‹text›)", "‹listed›, (‹text›,)", "‹listed›, (a)", "cidr, (10.0.0.0/8, ::1/128)",
	},
	"listed":  {"like", "str-prefix", "str-suffix", "str-contains", "eq-ignore-case"},
	"text":    {"a", "AB", "a*", "?", "5.0", "007", "true", "'It''s, É)'", "''", "#1", "'$K'"},
	"compare": {"eq", "neq", "<", "not >="},
	"sum":     {"$V + 1", "($F$V)", "-‹sum›", "abs(‹sum›)", "2.5e-7 * (‹sum›)", "‹sum› / $K", "1e999 - (‹sum›)", "$V--1"},
	"measure": {"count()", "distinct($K)", "sum($V)", "avg($I$V)", "min($V) - max($V)", "2 * (oldest($V) + 1)", "‹sum›"},
	"condition": {
		"‹measure› > 1", "‹measure› != ‹measure›", "‹condition› and ‹condition›", "(‹condition› or ‹condition›) and ‹measure›<=-1",
	},
	"by":  {"", " by ts", " by number(ts) idle never", " by time(a.t, 'Europe/Paris')", " by json(a).t late 0s", " by seq #"},
	"gap": {" ", " ", "\n", " # it's [not] {this\n"},
}

var grammarRule = regexp.MustCompile(`‹\w+›`)

func expand(r *rand.Rand, text string, depth int) string {
	return grammarRule.ReplaceAllStringFunc(text, func(rule string) string {
		choices := grammar[strings.Trim(rule, "‹›")]
		if depth > 7 {
			choices = choices[:1]
		}
		return expand(r, choices[r.IntN(len(choices))], depth+1)
	})
}

func TestRandomRulesRoundTrip(t *testing.T) {
	r := testkit.Rand(t)
	for range 600 {
		p, data := mustParse(t, expand(r, "‹rule›", 0)), languagetest.Publication(r)
		checkRoundTrip(t, p)
		if e := Explain(p, data); p.Plain() && e.Match != p.Selects(data) {
			t.Fatalf("%s on %s: %+v", p, data, e)
		}
	}
}

// outline is what a pattern makes of one publication: its shape, with the
// outcome of each filter. A choice of constant filters is one filter.
func outline(p *Pattern, n *Node, data []byte) string {
	if n.Kind == NodeFilter {
		f := p.Filters[n.Term]
		rest := Filter{Start: f.Start, End: f.End, Predicates: slices.DeleteFunc(slices.Clone(f.Predicates), func(q Predicate) bool { return q.Variable == nil })}
		return map[bool]string{true: "yes", false: "no"}[f.Matches(data)] + rest.String()
	}
	var parts []string
	for _, child := range n.Children {
		parts = append(parts, outline(p, child, data))
	}
	if n.Kind == NodeOr {
		passed, constant := slices.Contains(parts, "yes"), slices.Contains(parts, "no")
		parts = slices.DeleteFunc(parts, func(s string) bool { return s == "yes" || s == "no" })
		if passed {
			parts = append(parts, "yes")
		} else if constant {
			parts = append(parts, "no")
		}
		if len(parts) == 1 {
			return parts[0]
		}
	}
	return publication.IntValue(int64(n.Kind)+10*int64(n.Count)).String() + "(" + strings.Join(parts, " ") + ")"
}

func TestOlderTextKeepsItsMeaning(t *testing.T) {
	r := testkit.Rand(t)
	const rounds = 2000
	compared := 0
	for i := range rounds {
		text := languagetest.Pattern(r)
		if i%2 == 0 {
			text = expand(r, "[a, ‹test›]‹gap›[b, ‹test›] || ['lower(a)', ‹test›]", 0)
		}
		old, err := ParseAt(text, level.Isolation)
		if err != nil {
			continue
		}
		now := mustParse(t, text)
		if now.NeedsRules || strings.Contains(old.String(), "before") || strings.Contains(old.String(), "after") {
			continue // corrected
		}
		compared++
		was, is := printer{pattern: old}, printer{pattern: now}
		was.options()
		is.options()
		for range 5 {
			data := languagetest.Publication(r)
			if outline(old, old.Root, data)+was.text.String() != outline(now, now.Root, data)+is.text.String() {
				t.Fatalf("%s has changed its meaning for %s", text, data)
			}
		}
	}
	if compared < rounds/10 {
		t.Errorf("only %d of %d random patterns were compared", compared, rounds)
	}
}

func TestCorrectionsWaitForTheirLevel(t *testing.T) {
	// Each publication matches now, and did not before.
	for text, published := range map[string]string{
		"[lower(a),=,x]":                       `{"a":"X"}`,
		"[*,=,1]":                              `{"a":1}`,
		"[a,=,$P][b,=,$P+1]":                   `{"a":1,"b":2}`,
		"[t,after,2026-01-01]":                 `{"t":"1772442001"}`,
		"[t,before,2027-01-01]":                `{"t":1772442001000000}`,
		"[t,isPresent] by t":                   `{"t":"20260302T090001Z"}`,
		"[t,isPresent] by t\n# the time":       `{"t":1}`,
		"[t,after,1772442001000000000][a,=,1]": `{"t":"2027-01-01","a":1}`,
	} {
		old, err := ParseAt(text, level.Isolation)
		if err != nil {
			t.Fatal(err)
		}
		if data := mustPublish(t, published); Explain(old, data).Match || !Explain(mustParse(t, text), data).Match || old.Warnings != nil {
			t.Errorf("%s on %s", text, published)
		}
	}
	for _, text := range []string{
		"<A>{<B> || <C>}", "not {<A>}", "[a,like,x]", "[a,str-prefix,(x,y)]", "<A> # why", "!<A> -> <B> within 1m", "{<A> || <B>} * 7",
		"<A> having count() > 1 within 1m", "[h,=,$H] by ts per $H", "[a,=,$A][b,>,$A*2]", "[l,has,{<A> || <B>}]", strings.Repeat("<A>", 257),
	} {
		mustParse(t, spell(text))
		if _, err := ParseAt(spell(text), level.Isolation); err == nil {
			t.Errorf("%.60s is accepted at an older level", text)
		}
	}
}
