package language

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/prose"
	"github.com/tidings/tidings/internal/testkit"
)

// spell expands the letters A to C into filters.
var spell = strings.NewReplacer("<A>", "[t, eq, a]", "<B>", "[t, eq, b]", "<C>", "[t, eq, c]").Replace

var canonical = [][2]string{
	{"[ a ,== , 5.0 ],\n[b,<>,'5'] [c, NOT  In, (z, 3, 'z', 3.0)];", "[a, eq, 5][b, neq, '5'][c, not in, (3, z)]"},
	{"[zip,str-suffix,90][n,str-contains,null][p,eq,$5][q,eq,'$x']", "[zip, str-postfix, '90'][n, str-contains, 'null'][p, eq, '$5'][q, eq, '$x']"},
	{"[x,neq,null][y,not neq,1][z,isPresent,$F$v]", "[x, isPresent][y, eq, 1][z, eq, $F$v]"},
	{`[Origin State,eq,a -> b][l."app.io/x,y" ,isAbsent][it's.x,=,1]`, "['Origin State', eq, 'a -> b'][l.'app.io/x,y', isAbsent][it's.x, eq, 1]"},
	{"[i,has,{[_end_time,eq,1],[j,not has,{[k,>,1]}]}]", "[i, has, {['_end_time', eq, 1][j, not has, {[k, >, 1]}]}]"},
	{"<A> || <B> & <C> -> <A>", "{<A>} || {{{<B>} && {<C>}} -> {<A>}}"},
	{"{{<A>||<B>}||{{<C>}}}", "{<A> || <B> || <C>}"},
	{"<A>*3 once", "{<A>} * 3"},
	{"<A>->!{<B>||<C>}->!<A>||<B> within 90s", "{{<A>} -> !{<B> || <C>} -> !{<A>}} || {<B>} within 1m30s"},
	{"<A> -> ![x,eq,$L][y,>,$L] -> <C>", "{<A>} -> !{[x, eq, $L][y, >, $L]} -> {<C>}"},
	{"[a,>,$P] && [b,eq,$P]", "{[a, >, $P]} && {[b, eq, $P]}"},
	{"[a,eq,$X][b,eq,$Y] by p.t idle never late 0s quiet 1h per $Y,$S$X once", "[a, eq, $X][b, eq, $Y] once quiet 1h per $Y, $X by p.t late 0s idle never"},
	{"<A> by Flight Date within 1d;", "<A> within 1d by 'Flight Date'"},
	{"<A> by a.'b c' late 5s idle 60s", "<A> by a.'b c'"},
	{"[class,eq,historic],[subclass,eq,stock],[_query_id,eq,q1]", "[class, eq, stock][_start_time, eq, earliest][_end_time, eq, 0s]"},
	{"[class,eq,historic],[subclass,eq,stock]", "[class, eq, historic][subclass, eq, stock]"},
	{"[_query_id,eq,1][class,eq,historic][_start_time,eq,'Thu Jul 20 22:23:59 EDT 2010']", "[_start_time, eq, 2010-07-21T02:23:59Z][_end_time, eq, 0s]"},
	{"[_end_time,eq,Tue Mar 03 09:08:07 GMT+05:30 2026][_start_time,=,-30d]", "[_start_time, eq, -30d][_end_time, eq, 2026-03-03T03:38:07Z]"},
	{"{<A>||{<B>||<C>}},NOT{<A>},{<B>} # why", "{<A> || <B> || <C>} not {<A>}<B>"},
	{"!<A>->{<B>||<C>}*100 within 1m", "!{<A>} -> {<B> || <C>} * 100 within 1m"},
	{"[lower(a),like,(A*,)][b,eq,$B][c,>,(($B)*2)+1]", "[lower(a), like, ('a*',)][b, eq, $B][c, >, $B * 2 + 1]"},
	{"[h,eq,$H] by ts per $H HAVING COUNT()<>1 within 1m per $H", "[h, eq, $H] having count() != 1 per $H within 1m by ts per $H"},
	{"['_start_time',>,1]", "['_start_time', >, 1]"},
}

func TestCanonicalText(t *testing.T) {
	for _, c := range canonical {
		p := mustParse(t, spell(c[0]))
		if got := p.String(); got != spell(c[1]) {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, spell(c[1]))
		}
		checkRoundTrip(t, p)
	}
}

// In each text, ‸ marks where the mistake is reported.
var mistakes = [][2]string{
	{"‸", "expected a filter"},
	{"[severity, >‸]", `">" needs a value`},
	{"[a, eq, ‸]", "needs a value"},
	{"[‸, eq, 1]", "name of an attribute"},
	{"[a‸]", "an operator"},
	{"[‸items[0].sku, eq, 1]", "no index"},
	{"[城市, ‸Toronto]", "[name, eq, Toronto]"},
	{"[a, ‸str-prefx, 1]", `did you mean "str-prefix"`},
	{"[a, ‸not conntains, 1]", `did you mean "not str-contains"`},
	{"[a, ‸gte, 1]", `did you mean ">="`},
	{"[a, ‸> 1]", `"," between`},
	{"[a, ‸not isPresent]", "opposite"},
	{"[a, isAbsent, ‸1]", "takes no value"},
	{"[a, isPresent, ‸null]", "null"},
	{"[a, <, ‸abc]", "str-lt for text or before"},
	{"[a, >=, ‸'5']", "remove them"},
	{"[a, eq, x‸, y]", "needs quotes"},
	{"[a, eq, ‸'x]", "never closed"},
	{"[a, eq, 1‸", "the text ends"},
	{"[a, eq, 1],‸", "a predicate"},
	{"[a, eq, ‸\xff]", "UTF-8"},
	{"[a, in, ‸x]", "parentheses"},
	{"[a, in, (‸)]", "an item"},
	{"[a, in, (1, ‸null)]", "null"},
	{"[a, in, (‸$X)]", "variable"},
	{"[a, in, (1‸]", `")"`},
	{"[a, matches, ‸^[a-z]+]", "needs quotes"},
	{"[a, matches, ‸$X]", "cannot take a variable"},
	{"[a, cidr, ‸10.0.0.1]", "10.0.0.1/32"},
	{"[a, before, ‸soon]", "an instant"},
	{"[a, has, {[b, eq, ‸$X]}]", `inside "has"`},
	{"<A>; ‸x", `nothing after the ";"`},
	{"<A>‸}", "closes nothing"},
	{"{<A> ‸within 1m}", "outside all braces"},
	{"<A> ‸withn 1m", `did you mean "within"`},
	{"<A> by ts ‸withn 1m", `did you mean "within"`},
	{"<A> within ‸5", "not a duration"},
	{"<A> within ‸0s", "above zero"},
	{"<A> once ‸once", "only once"},
	{"<A> ‸late 1s", `after "by"`},
	{"<A> by‸", "name of an attribute"},
	{"<A> within 1m ‸|| <B>", "follow the whole pattern"},
	{"<A> quiet 1m per ‸$X", "not in the pattern"},
	{"[a,eq,$X] ‸per $X", `after "quiet"`},
	{"[a,eq,$X] || <B> quiet 1m per ‸$X", "one alternative"},
	{"<A> -> ![a,eq,$X] within 1m quiet 1m per ‸$X", "gets no value"},
	{"[a, neq, ‸$X]", "gets no value"},
	{"{[a,eq,$X] || <B>} -> [c,>,‸$X]", "one alternative"},
	{"<A> -> ![a,eq,$X] -> [c,>,‸$X]", "gets no value"},
	{"<A> -> !{[a,eq,$X] || [c,>,‸$X]} -> <C>", "gets no value"},
	{"‸!<A> -> <B>", "needs a window"},
	{"<A> && ‸!<B>", `begin a sequence or follow "->"`},
	{"<A> -> ‸!<B>", "needs a window"},
	{"<A> -> !‸{<B> && <C>} -> <A>", "must be a filter"},
	{"<A> -> !‸<B> * 2 -> <A>", "must be a filter"},
	{"<A> -> !<B> ‸&& <C>", "cannot join"},
	{"{<A> -> ‸!<B>} -> <C> within 1m", `only "||"`},
	{"<C> -> {<A> -> ‸!<B> || <C>} within 1m", `only "||"`},
	{"{<A> -> ‸!<B>} * 2 within 1m", `only "||"`},
	{"<A> * ‸1", "at least 2"},
	{"<A> * ‸x", "a count"},
	{"<A> * ‸1001", "limit of 1,000"},
	{"<A> * ‸99999999999999999999", "limit of 1,000"},
	{"{<A> * 1000} * ‸1000", "limit of 1,000"},
	{"{[a,eq,$X] || [b,eq,$X]} * ‸1000", "64 alternatives"},
	{"[_start_time, ‸>, -1d]", `only "eq"`},
	{"[_start_time, eq, ‸1d]", "negative duration"},
	{"[_end_time, eq, ‸earliest]", "negative duration"},
	{"[_start_time, eq, ‸'Thu Jul 20 22:23:59 XYZ 2010']", "zone"},
	{"[_end_time, eq, 1][‸_end_time, eq, 2]", "only once"},
	{"[a, matches, ‸" + strings.Repeat("a{1000}", 11) + "]", "10,000 steps"},
	{"[a, matches, ‸" + strings.Repeat(`\pL`, 1000) + "]", "10,000 steps"},
	{"[a, matches, ‸" + strings.Repeat("a", 9000) + "]", "8 KiB"},
}

func TestMistakes(t *testing.T) {
	for _, c := range slices.Concat(mistakes, ruleMistakes) {
		before, after, _ := strings.Cut(spell(c[0]), "‸")
		_, err := Parse(before + after)
		mistake, ok := errors.AsType[*Error](err)
		if !ok || mistake.Column != len([]rune(before))+1 || !strings.Contains(mistake.Message, c[1]) {
			t.Errorf("%s: want %q, got %v", prose.Shorten(c[0], 80), c[1], err)
		}
	}
}

func TestErrorShowsTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"[a, eq, 1]\r\n\t[東京\x1b, >]\r\n[b, eq, 2]": "2:9: \">\" needs a value to compare with, as in [name, >, 5]\n [東京\ufffd, >]\n          ^",
		"[" + strings.Repeat("a", 500) + ",>,]" + strings.Repeat("b", 500): "1:505: \">\" needs a value to compare with, as in [name, >, 5]\n..." +
			strings.Repeat("a", 67) + ",>,]" + strings.Repeat("b", 39) + "...\n" + strings.Repeat(" ", 73) + "^",
	} {
		if _, err := Parse(text); err == nil || err.Error() != want {
			t.Errorf("got\n%v\nwant\n%s", err, want)
		}
	}
}

func TestLimitsAreExact(t *testing.T) {
	repeat := strings.Repeat
	for _, c := range []struct {
		limit int
		name  string
		text  func(n int) string
	}{
		{MaxTextBytes, "64 KiB", func(n int) string { return "[a,=," + repeat("x", n-6) + "]" }},
		{MaxBraceDepth, "32 levels", func(n int) string { return repeat("{[a,=,1]&", n) + "[a,=,1]&[a,=,1]" + repeat("}", n) }},
		{MaxBraceDepth, "32 levels", func(n int) string { return repeat("[a,has,{", n) + "[a,=,1]" + repeat("}]", n) }},
		{MaxPredicates, "2,000 predicates", func(n int) string { return repeat("[a,=,1]", n-1) + "[_query_id,=,q]" }},
		{MaxListItems, "10,000 list items", func(n int) string { return "[a,in,(" + repeat("1,", n-1) + "1)]" }},
		{MaxAlternatives, "64 alternatives", func(n int) string { return repeat("[a,=,$X]||", n-1) + "[a,=,$X]" }},
		{6, "64 alternatives", func(n int) string { return repeat("{[a,=,$X]||[b,=,$X]}&", n) + "[a,=,1]" }},
		{6, "64 alternatives", func(n int) string { return fmt.Sprint("{[a,=,$X]||[b,=,$X]}*", n) }},
		{MaxCount, "1,000", func(n int) string { return fmt.Sprint("[a,=,1]*", n) }},
	} {
		checkRoundTrip(t, mustParse(t, c.text(c.limit)))
		if _, err := Parse(c.text(c.limit + 1)); err == nil || !strings.Contains(err.Error(), "limit of "+c.name) {
			t.Errorf("past %s: got %v", c.name, err)
		}
	}
}

func TestPlainAndTimed(t *testing.T) {
	for text, want := range map[string]string{
		"<A>": "true false ", "{<A> || {<B>}}": "true false ", "<A>[_start_time,eq,-1d]": "true false ",
		"<A> once": "false false ", "[a,eq,$X]": "false false ", "<A> || <B> & <C>": "false false ",
		"<A> quiet 1s": "false true ", "<A> by 'ts'": "false true ts",
	} {
		p := mustParse(t, spell(text))
		if got := fmt.Sprintf("%t %t %s", p.Plain(), p.Timed(), p.TimeBasis()); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func checkRoundTrip(t testing.TB, p *Pattern) {
	t.Helper()
	again := mustParse(t, p.String())
	// These describe the text, not its meaning.
	again.source, again.Warnings, again.NeedsRules = p.source, p.Warnings, p.NeedsRules
	if !reflect.DeepEqual(p, again) {
		t.Fatalf("%q changes when printed as %q", p.source, p)
	}
}

func TestRandomPatternsRoundTrip(t *testing.T) {
	r := testkit.Rand(t)
	const rounds = 3000
	accepted := 0
	for range rounds {
		checkRoundTrip(t, mustParse(t, languagetest.Filter(r)))
		if p, err := Parse(languagetest.Pattern(r)); err == nil {
			accepted++
			checkRoundTrip(t, p)
		}
	}
	if accepted < rounds/4 {
		t.Errorf("only %d of %d random patterns were valid", accepted, rounds)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range slices.Concat(canonical, mistakes, ruleMistakes, warnings) {
		f.Add(strings.Replace(spell(c[0]), "‸", "", 1))
	}
	for _, c := range selections {
		f.Add(c[0])
	}
	data := []byte(`{"a":[1,"x",{"b":null}],"b":2,"t":"a"}`)
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err == nil {
			checkRoundTrip(t, p)
			Explain(p, data)
			return
		}
		lines := strings.Split(err.Error(), "\n")
		if len(lines) != 3 || strings.ContainsFunc(strings.Join(lines, ""), unicode.IsControl) {
			t.Fatalf("the error is not three harmless lines: %q", err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse("[class, eq, stock][symbol, eq, ACME][price, >=, 10.5][price, <, 20]"); err != nil {
			b.Fatal(err)
		}
	}
}
