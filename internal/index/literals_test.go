package index

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/regex"
	"github.com/tidings/tidings/internal/testkit"
)

func randomExpression(r *rand.Rand, depth int) string {
	var b strings.Builder
	for range r.IntN(4) {
		switch inner := func() string { return randomExpression(r, depth-1) }; {
		case depth == 0 || r.IntN(2) == 0:
			b.WriteString(oneOf(r, word(r, 3), word(r, 3), word(r, 3), "-", "^", "$", ".", ".*", "(?s:.*)", "[ak]", "[aA]", "[kK]", "[^a]", "[à-ü]", "[À-Üà-ü]", `\b`, `\n`, "(?m:^)"))
		case r.IntN(2) == 0:
			fmt.Fprintf(&b, "(%s|%s|%s)", inner(), inner(), inner())
		default:
			fmt.Fprintf(&b, oneOf(r, "(%s)?", "(%s)*", "(%s)+", "(%s){2}", "(%s){0,2}", "(?i:%s)", "(?-i:%s)"), inner())
		}
	}
	return b.String()
}

func TestAgreesOnExpressions(t *testing.T) {
	r := testkit.Rand(t)
	for range 100 {
		m := newModel(t)
		for range 40 {
			m.add(fmt.Sprintf("[s,%s,'%s%s']", oneOf(r, "matches", "not matches"), oneOf(r, "", "(?i)"), randomExpression(r, 2)))
		}
		for range 40 {
			text := func() string { return `"` + word(r, 4) + oneOf(r, "", "", "-", `\n`, "A") + word(r, 3) + `"` }
			m.check(`{"s":` + oneOf(r, text(), text(), "["+text()+","+text()+"]") + `}`)
		}
	}
}

func TestAgreesOnListsOfLiterals(t *testing.T) {
	// Two letters make windows collide, and the long run passes what a dictionary takes.
	text := func(r *rand.Rand, longest int) string {
		var b strings.Builder
		for range r.IntN(longest + 1) {
			b.WriteString(oneOf(r, "a", "b", "B"))
		}
		if r.IntN(10) == 0 {
			b.WriteString(strings.Repeat("a", maxLiteralBytes-10+r.IntN(10)))
		}
		return b.String()
	}
	exercise(t, 1500, func(r *rand.Rand) string {
		op := oneOf(r, "str-contains", "str-prefix", "str-suffix", "eq-ignore-case", "like")
		item := func() string {
			if op == "like" {
				return "'" + oneOf(r, "", "*") + text(r, 6) + oneOf(r, "", "", "*", "?") + text(r, 6) + oneOf(r, "", "*") + "'"
			}
			return "'" + text(r, 14) + "'"
		}
		return fmt.Sprintf("[%s,%s%s,%s]", oneOf(r, "s", "lower(s)", "lower(o.s)", "lower(*)"), oneOf(r, "", "", "not "), op,
			oneOf(r, item(), "("+item()+","+item()+","+item()+")"))
	}, func(r *rand.Rand) string {
		value := func() string { return `"` + text(r, 40) + `"` }
		return fmt.Sprintf(oneOf(r, `{"s":%s,"o":{"s":%s},"x":%s}`, `{"s":[%s,%s],"o.s":%s}`, `{"o":[{"s":%s},{"s":%s}],"s":%s}`,
			`{"o":{"s":%s},"o.s":%s,"s":%s}`, `{"s":%s,"lower(s)":%s,"lower(o.s)":%s}`), value(), value(), value())
	})
}

func guardWord(r *rand.Rand) string {
	return oneOf(r, "Quick", "brown", `\fox`, "x", "é") + fmt.Sprint(r.IntN(3)) + oneOf(r, "", "-jumps")
}

// guardedFilter returns a filter with several tests of literals.
func guardedFilter(r *rand.Rand) string {
	word := func() string { return guardWord(r) }
	test := func() string {
		name, op := oneOf(r, "s", "lower(s)", "lower(t)", "lower(o.s)"), oneOf(r, "str-contains", "str-contains", "str-prefix", "str-suffix")
		return oneOf(r, fmt.Sprintf("[%s,%s,'%s']", name, op, word()), fmt.Sprintf("[%s,%s%s,('%s','%s')]", name, oneOf(r, "", "not "), op, word(), word()),
			fmt.Sprintf("[t,matches,'(?i)%s.*%s']", regexp.QuoteMeta(word()), regexp.QuoteMeta(word())))
	}
	return test() + oneOf(r, test(), "{"+test()+" || "+test()+test()+"}") + oneOf(r, "", test(), " not {"+test()+"}")
}

// guardedEvent returns a publication for those, in which a text may repeat a word so many times.
func guardedEvent(r *rand.Rand, repeats int) string {
	word := func() string { return guardWord(r) }
	text := func() string {
		return string(publication.AppendString(nil, word()+strings.ToUpper(word())+oneOf(r, "", "\n", strings.Repeat(word(), repeats))+word()+word()))
	}
	value := func() string { return oneOf(r, text(), text(), text(), "null", "["+text()+","+text()+"]") }
	return fmt.Sprintf(oneOf(r, `{"s":%s,"t":%s,"o":{"s":%s},"x":%s}`, `{"o":[{"s":%s},{"s":%s}],"t":%s,"s":%s}`,
		`{"t":%s,"lower(t)":%s,"o":{"s":%s},"o.s":%s}`), value(), value(), value(), value())
}

func TestAgreesOnLiteralsBehindGuards(t *testing.T) {
	r, late := testkit.Rand(t), 0
	for range 40 {
		m := newModel(t)
		for step := range 60 {
			m.add(guardedFilter(r))
			for ts := m.header(ref(m.held[len(m.held)-1].handle)).tests(); len(ts) > 0; ts = ts.next() {
				if ts[0].isLate() {
					late++
				}
			}
			if step%2 == 1 {
				m.remove(r.IntN(len(m.held)))
			}
			m.check(guardedEvent(r, 1000))
		}
	}
	if late == 0 {
		t.Error("no test was late")
	}
}

func TestLiteralsAreFoundWhereTheSifterFillsUp(t *testing.T) {
	m := newModel(t)
	for i := range 2 * firstDirect {
		for _, literal := range []string{"x%d", "four%d", "eight-or-more%d"} {
			m.add(fmt.Sprintf("[s,str-contains,'"+literal+"']", i))
			m.add(fmt.Sprintf("[t,str-contains,'"+literal+"']", i))
		}
	}
	m.add("[s,str-contains,'!']")
	for filler := range 2100 {
		m.check(fmt.Sprintf(`{"s":["x0","%sx1four2eight-or-more3","!"],"t":"four0"}`, strings.Repeat(".", filler)))
	}
	m.wantNoAllocation([][]byte{[]byte(`{"s":"` + strings.Repeat("four1", 1000) + `"}`)})
}

func TestALateSearchOfLongTextIsPaidFor(t *testing.T) {
	const size = 100_000
	m := newModel(t)
	m.add("[image,str-contains,(certutil.exe,bitsadmin.exe)][command,str-contains,(-f,/f)]")
	for _, c := range []struct {
		image, command string
		paid           bool
	}{{"certutil.exe", "-f", false}, {"other", strings.Repeat("x", size), false}, {"certutil.exe", strings.Repeat("x", size), true}} {
		b := newBudget(map[uint64]int{1: 1 << 30})
		m.MatchMetered(fmt.Appendf(nil, `{"image":%q,"command":%q}`, c.image, c.command), nil, b, false)
		if paid := b.heaviest >= 2*size/searchBytesPerWork; paid != c.paid {
			t.Errorf("%s with %d bytes paid %d", c.image, len(c.command), b.heaviest)
		}
	}
}

func TestAnExpressionRunsOnlyWhereLiteralsCannotDecide(t *testing.T) {
	for _, c := range []struct {
		expression, text string
		runs             bool
	}{
		{`(?i)(\\cmd\.exe|\\powershell\.exe|\\pwsh\.exe)$`, `C:\PWSH.exe`, false},
		{`(?i)^(cmd|wscript)\.exe$`, `Cmd.Exe`, false},
		{`(?i).*[-/]enc .*`, `x /ENC y`, false},
		{`(?is)^(?:.*whoami.*|net user.*)$`, `a WhoAmI`, false},
		{`(?i)mimikatz|reg.*save`, `MIMIKATZ reg save`, false},
		{`(?i)mimikatz|reg.*save`, `save`, false},
		{`(?i)mimikatz|reg.*save`, `save reg`, true},
		{`(?i)а|в|е|к|м|н|о|р|с|т|х|xyz`, `paypАl`, false},
		{`\S{20}`, `too-short`, false},
		{`(foo|bar)\d+(baz|qux)`, `foo1`, false},
		{`(foo|bar)\d+(baz|qux)`, `foo1qux`, true},
	} {
		for _, op := range []string{"matches", "not matches"} {
			m, b := newModel(t), newBudget(map[uint64]int{1: 1 << 30})
			m.add(fmt.Sprintf("[s,%s,'%s']", op, c.expression))
			data := append(publication.AppendString([]byte(`{"s":`), c.text), '}')
			m.MatchMetered(data, nil, b, false)
			if ran := slices.ContainsFunc(m.operands.byNumber, func(o *operand) bool { return o.compiled.Load() != nil }); ran != c.runs {
				t.Errorf("[s,%s,'%s'] on %s: ran %t", op, c.expression, c.text, ran)
			}
			m.check(string(data))
		}
	}
}

func TestASketchIsInProportionToItsExpression(t *testing.T) {
	for _, source := range []string{
		strings.Repeat("(a|bc|d)", 1000),
		strings.Repeat("x", 4000) + "(" + strings.ReplaceAll(numbered("%d", 0, 800), ",", "|") + ")",
		strings.Repeat("([a-h][a-h]z|", 400) + strings.Repeat(")", 400),
		strings.Repeat("(a?", 300) + strings.Repeat(")+", 300),
	} {
		parsed, err := regex.Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		o := sketchExpression(parsed.Compile())
		if size := sizeOf(slices.Concat(append(o.needed, o.sure)...)); size > 32*len(source) {
			t.Errorf("%d bytes for %.40s", size, source)
		}
	}
}

func TestCasesAgreeWithTheStandardLibrary(t *testing.T) {
	r := testkit.Rand(t)
	for range 5000 {
		runes := make([]rune, r.IntN(30))
		for i := range runes {
			if runes[i] = r.Int32N(128); r.IntN(20) == 0 {
				runes[i] = r.Int32N(0x2200)
			}
		}
		text := string(runes)
		lowered, folded := string(appendLowered(nil, text)), string(appendFolded(nil, text))
		if lowered != strings.ToLower(text) || folded != strings.Map(leastCase, text) || !strings.EqualFold(folded, text) {
			t.Fatalf("%q is lowered to %q, and folded to %q", text, lowered, folded)
		}
	}
}

func TestMatchingAheadDoesNotDependOnTheCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	defer func(was int) { maxCores = was }(maxCores)
	maxCores = 4
	r, m := testkit.Rand(t), newModel(t)
	for round := range 6 {
		for range 200 {
			m.add(oneOf(r, languagetest.RuleFilter(r), languagetest.Filter(r)))
		}
		for range 100 {
			m.remove(r.IntN(len(m.held)))
		}
		var publications [][]byte
		for range 200 {
			publications = append(publications, languagetest.RulePublication(r))
		}
		var want [][]uint64
		for _, data := range publications {
			want = append(want, slices.Sorted(slices.Values(m.Match(data, nil))))
		}
		for done := 0; done < len(publications); {
			m.meanWork.Store(minShareWork)
			for _, result := range m.MatchAhead(publications[done:], round%2<<40) {
				if got := slices.Sorted(slices.Values(result.Tags)); !reflect.DeepEqual(got, want[done]) || result.TooCostly {
					t.Fatalf("%s matches %v, want %v", publications[done], got, want[done])
				}
				done++
			}
		}
	}
	if len(m.crew.teams) != 4 {
		t.Errorf("%d teams", len(m.crew.teams))
	}
}

func TestATeamFindsWhatOneMatcherDoes(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	for i := range minTeamRecords {
		m.add(fmt.Sprintf("[id,eq,%d]", i%500) + oneOf(r, families["fragments"].predicate(r, "x"), "[lower(y),matches,'a.+b']", "{[x,isPresent] || [n,>,1]}", ""))
	}
	var publications [][]byte
	for range 300 {
		padding := strings.Repeat("x", r.IntN(40)/39*maxTeamBytes)
		publications = append(publications, fmt.Appendf(nil, `{"id":%d,"x":%s,"y":%s,"z":%q}`, r.IntN(500), quotedWord(r), quotedWord(r), padding))
	}
	for done := 0; done < len(publications); {
		m.meanWork.Store(teamWork / (2 + r.Int64N(maxTeam)))
		for _, result := range m.MatchAhead(publications[done:min(done+1+r.IntN(50), len(publications))], 1<<40) {
			want := m.Match(publications[done], nil)
			if !slices.Equal(slices.Sorted(slices.Values(result.Tags)), slices.Sorted(slices.Values(want))) || result.TooCostly {
				t.Fatalf("%s matches %v, want %v", publications[done], result.Tags, want)
			}
			done++
		}
	}
	if len(m.crew.teams[0]) < 2 {
		t.Error("there was no team")
	}
}

func TestMatchingAheadIsBounded(t *testing.T) {
	m := newModel(t)
	m.add(`[s,matches,'a\d+']`)
	short, long := []byte(`{"s":"a1"}`), []byte(`{"s":"`+strings.Repeat("a", 10_000)+`"}`)
	m.Match(short, nil) // the first run also pays for compiling
	results := m.MatchAhead([][]byte{short, long}, 10_000)
	if r := results[0]; len(r.Tags) != 1 || len(r.Charges) != 1 || r.TooCostly || !results[1].TooCostly {
		t.Errorf("%+v", results)
	}
	for range 20_000 {
		m.add("[s,eq,a1]")
	}
	if results := m.MatchAhead(slices.Repeat([][]byte{short}, 1000), 0); len(results) > 100 {
		t.Errorf("%d results of 20,000 tags each", len(results))
	}
}

func TestCheapPublicationsDoNotOpenTheWayForATeamOfCostlyOnes(t *testing.T) {
	const filters = 100_000
	x, f := New(), parse(t, "[s,eq,a]")
	for tag := range uint64(filters) {
		x.Add(f, tag)
	}
	cheap, costly := []byte(`{"s":"b"}`), []byte(`{"s":"a"}`)
	for lead := range maxTeam {
		x.MatchAhead([][]byte{cheap}, 0)
		results := x.MatchAhead(slices.Concat(slices.Repeat([][]byte{cheap}, lead), slices.Repeat([][]byte{costly}, 2*maxTeam)), 0)
		if matched := len(results) - lead; matched < 1 || matched > 1+maxAheadWork/(filters*candidateWork) {
			t.Fatalf("%d costly ones were matched after %d", matched, lead)
		}
		for i, result := range results {
			if len(result.Tags) != filters*min(max(i+1-lead, 0), 1) {
				t.Fatalf("result %d after %d has %d tags", i, lead, len(result.Tags))
			}
		}
	}
	for _, m := range x.crew.teams[0][1:] {
		if cap(m.candidates) >= filters {
			t.Fatalf("a matcher keeps room for %d candidates", cap(m.candidates))
		}
	}
}
