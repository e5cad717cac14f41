package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func filterOf(t *testing.T, text string) *language.Filter {
	t.Helper()
	pattern, err := language.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return pattern.Filters[0]
}

func summaryOf(t *testing.T, z *summarizer, publications []string) summary {
	t.Helper()
	data := make([][]byte, len(publications))
	for i, text := range publications {
		var err error
		if data[i], err = publication.AppendJSON(nil, []byte(text)); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	s, ok := parseSummary(z.summarize(slices.Values(data)))
	if !ok {
		t.Fatalf("the summary of %s does not parse", publications)
	}
	return s
}

// The pools are small, and spell each thing in several ways, so that filters often match.
var (
	keys    = [][]string{{`"a"`, `"\u0061"`}, {`"b"`}, {`"a.b"`, `"a\u002eb"`}, {`"b.a"`}, {`""`}, {`"a."`}, {`"é"`, `"\u00e9"`}, {`"x\"y"`}}
	names   = []string{"a", "b", "a.b", "b.a", "a.a", "a.b.a", "'a.b'", "a.'a.b'", "'b.a'.b", "''", "'a.'", "é", "a.é", `'x"y'`}
	numbers = []string{
		"0", "-0", "-0.0", "1", "1.0", "1e0", "10E-1", "-1", "2.5", "100", "1e2", "0.1", "1e-400", "1e308", "-1e308", "1700000000",
		"9007199254740992", "9007199254740993", "9007199254740992.0", "9223372036854775807", "9223372036854775808", "-9223372036854775808",
	}
	jsonTexts = []string{
		`""`, `"x"`, `"\u0078"`, `"X"`, `"xy"`, `"1"`, `"true"`, `"null"`, `"é"`, `"\u00e9"`, `"\ud83d\ude00"`, `"a\\b"`, `"x\"y"`, `"a\/b"`,
		`"10.1.2.3"`, `"2026-01-02"`, "true", "false", "null",
	}
	texts     = []string{"''", "x", "X", "xy", "'1'", "true", "'false'", "'null'", "é", "😀", `'a\b'`, `'x"y'`, "a/b", "10.1.2.3"}
	operators = []string{
		"eq", "in", "<", "<=", ">", ">=", "str-lt", "str-le", "str-gt", "str-ge", "str-prefix", "str-suffix", "str-contains",
		"eq-ignore-case", "matches", "topic-filter", "cidr", "before", "after", "has", "isPresent", "isAbsent",
	}
)

type generator struct{ *rand.Rand }

func (g generator) pick(items ...string) string { return items[g.IntN(len(items))] }

func (g generator) object(depth int) string {
	var members []string
	for i, spellings := range keys {
		if g.IntN(3+i) < 2 {
			members = append(members, g.pick(spellings...)+":"+g.value(depth))
		}
	}
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}"
}

func (g generator) value(depth int) string {
	switch choice := g.IntN(6); {
	case choice == 0 && depth > 0:
		return g.object(depth - 1)
	case choice == 1 && depth > 0:
		items := make([]string, g.IntN(4))
		for i := range items {
			items[i] = g.value(depth - 1)
		}
		return "[" + strings.Join(items, ",") + "]"
	default:
		return g.pick(g.pick(numbers...), g.pick(jsonTexts...))
	}
}

func (g generator) predicate(operator string) string {
	scalar := func() string { return g.pick(g.pick(numbers...), g.pick(texts...)) }
	var operand string
	switch operator {
	case "isAbsent":
		return "[" + g.pick(names...) + ",isAbsent]"
	case "isPresent":
		return "[" + g.pick(names...) + ",isPresent" + g.pick("", ",1", ",x") + "]"
	case "eq":
		operand = g.pick(scalar(), scalar(), scalar(), "null")
	case "in":
		operand = "(" + scalar() + "," + scalar() + ")"
	case "<", "<=", ">", ">=":
		operand = g.pick(numbers...)
	case "matches":
		operand = g.pick("'^x'", "'.'")
	case "topic-filter":
		operand = g.pick("x", "a/+", "+", "x/#")
	case "cidr":
		operand = "10.0.0.0/8"
	case "before", "after":
		operand = g.pick("2025-01-01", "2027-01-01")
	case "has":
		operand = "{" + g.predicate(g.pick("eq", ">", "isAbsent", "isPresent", "in")) + "}"
	default:
		operand = g.pick(texts...)
	}
	return "[" + g.pick(names...) + "," + g.pick("", "", "not ") + operator + "," + operand + "]"
}

func TestASummaryNeverExcludesAMatch(t *testing.T) {
	g := generator{testkit.Rand(t)}
	var z summarizer
	matched, excluded := map[string]int{}, 0
	for range 2000 {
		block := make([]string, 1+g.IntN(2))
		for i := range block {
			block[i] = g.object(3)
		}
		s := summaryOf(t, &z, block)
		for range 100 {
			operator := g.pick(g.pick(operators...), g.pick(operators[:6]...))
			text := g.predicate(operator)
			if g.IntN(5) == 0 {
				text += g.predicate(g.pick(operators...))
			}
			f := filterOf(t, text)
			matches := slices.ContainsFunc(block, func(data string) bool { return f.Matches([]byte(data)) })
			switch mayHold := s.mayHold(f.Predicates); {
			case matches && !mayHold:
				t.Fatalf("%s is ruled out for %s", text, block)
			case matches:
				matched[operator]++
			case !mayHold:
				excluded++
			}
		}
	}
	if len(matched) != len(operators) || excluded == 0 {
		t.Errorf("the matches are %v, and %d are excluded", matched, excluded)
	}
}

func TestASummaryNeverExcludesAMatchOfGroupsListsOrReadings(t *testing.T) {
	r := testkit.Rand(t)
	filters := make([]string, 2000)
	parsed := make([]*language.Filter, len(filters))
	for i := range filters {
		filters[i] = languagetest.RuleFilter(r)
		parsed[i] = filterOf(t, filters[i])
	}
	var z summarizer
	excluded := 0
	for range 150 {
		data := languagetest.RulePublication(r)
		s := summaryOf(t, &z, []string{string(data)})
		for i, f := range parsed {
			if !s.mayHold(f.Predicates) {
				if excluded++; f.Matches(data) {
					t.Fatalf("%s is ruled out for %s", filters[i], data)
				}
			}
		}
	}
	if excluded == 0 {
		t.Error("nothing is excluded")
	}
}

func TestASummaryExcludesWhatIsNotThere(t *testing.T) {
	block := make([]string, 2000)
	for i := range block {
		block[i] = fmt.Sprintf(`{"id":"u%d","order":{"total":%d,"items":[{"sku":"A"}]}}`, i, 100+i)
	}
	s := summaryOf(t, &summarizer{}, block)
	for text, want := range map[string]bool{
		"[order.total,>=,2099]": true, "[order.total,>,2100]": false, "[order.total,<,99]": false, "[id,>,0]": false,
		"[order.items,has,{[sku,eq,A]}]": true, "[order.items,has,{[sku,eq,B]}]": false,
		"[id,in,(u7,x)]": true, "[id,in,(x,y)]": false, "[id,eq,u7][city,isPresent]": false, "[city,isAbsent]": true,
		"[city,eq,$C]": true,

		"{[id,eq,x] || [id,eq,u7]}": true, "{[id,eq,x] || [total,>,2100]}": false,
		"not {[id,eq,u7]}": true, "not {[city,eq,x]}": true, "not {[id,isAbsent]}": true,
		"not {[city,isAbsent]}": false, "not {not {[id,eq,x]}}": false,
		"[lower(id),eq,x]": true, "[lower(city),eq,x]": false, "[json(id).city,eq,x]": true, "[*,eq,u7]": true,
		"[first(id),eq,u7]": true, "[first(id),eq,x]": false, "[city,like,('a*','b*')]": false,
	} {
		if got := s.mayHold(filterOf(t, text).Predicates); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
	passed := 0
	for i := range 2000 {
		if s.mayHold(filterOf(t, fmt.Sprintf("[id,eq,v%d]", i)).Predicates) {
			passed++
		}
	}
	if passed > 40 {
		t.Errorf("%d of 2000 absent values get through", passed)
	}
}

func TestNumbersBeyondTheLastRangeAreStillFound(t *testing.T) {
	block := make([]string, 2*maxRanges)
	for i := range block {
		block[i] = fmt.Sprintf(`{"n%d":%d}`, i, i)
	}
	s := summaryOf(t, &summarizer{}, block)
	for i := range block {
		if text := fmt.Sprintf("[n%d,>=,%[1]d][n%[1]d,eq,%[1]d]", i); !s.mayHold(filterOf(t, text).Predicates) {
			t.Errorf("%s is ruled out", text)
		}
	}
}

// The summarizer remembers keys by their order, which must not show in what it writes.
func TestASummaryDoesNotDependOnHowKeysAreRemembered(t *testing.T) {
	var inner strings.Builder
	for i := range 8 * len(summarizer{}.recent) {
		fmt.Fprintf(&inner, `"k%d":true,`, i)
	}
	block := []string{`{"a":1,"ab":2}`, `{"ab":3,"a":4}`, `{"a":5,"\u0061b":-6}`, `{"list":[7,{` + inner.String() + `"a":8},9]}`}
	var z summarizer
	summaryOf(t, &z, []string{`{"other":0,"a":100}`})
	s := summaryOf(t, &z, block)
	for name, edges := range map[string][2]float64{"a": {1, 8}, "ab": {-6, 3}, "list": {7, 9}} {
		hash, low, high := nameHash([]byte(name)), edges[0], edges[1]
		if !s.mayOverlap(hash, low, low) || !s.mayOverlap(hash, high, high) || s.mayOverlap(hash, -1000, low-0.5) || s.mayOverlap(hash, high+0.5, 1000) {
			t.Errorf("the range of %s is not %v", name, edges)
		}
	}
}
