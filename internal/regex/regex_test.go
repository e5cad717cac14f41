package regex

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

func compile(t *testing.T, source string) *Expression {
	t.Helper()
	parsed, err := Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	return parsed.Compile()
}

func TestOrdinaryExpressionsCostNothing(t *testing.T) {
	for _, source := range []string{
		``, `^/v[0-9]+/`, `(?i)\\(cmd|pwsh)\.exe$`, `(?i)[a-z0-9-]+@[a-z.-]+`, `(?i)\\plugins\\[^\\]+\.dll`, `(?i)[^\x00-\x7f]`, `[\x{80}-\x{10ffff}]`,
		`^(\d{1,3}\.){3}\d{1,3}$`, `[a-f0-9]{64}`, `(?i)é-ü`, `^(\S+) (\S+) \[([^\]]+)\] "(\w+) (\S+)"`,
	} {
		if cost := compile(t, source).cost; cost != (Cost{}) {
			t.Errorf("%s costs %+v", source, cost)
		}
	}
}

func TestParseWorkSeesEachSpellingOfWhatIsSlow(t *testing.T) {
	const wide = foldWork * 100_000
	for source, least := range map[string]int{
		`\pL`: tableWork, `\PL\p{Greek}[\p{^Lu}x]`: 3 * tableWork, `\\\pN`: tableWork, `(?i)\p{Ll}`: foldedTableWork,
		`(?i)[\x{80}-\x{10ffff}]`: wide, `(?i:[b-\x{0000001e900}])`: wide, "(?si)[B-\U0001e900]": wide, "(?i)[\u0100-\U0010ffff]": wide,
		`(?i)[]-\x{1e900}]`: wide, `(?i)[[:alpha:]\]\101-\x{1e900}]`: wide, `(?mi-s)[^\n-\x{1e900}]`: wide, `(?i)[b-\x{1e900}c-\x{1e900}]`: 2 * wide,
	} {
		if compile(t, source); ParseWork(source) < least {
			t.Errorf("%s takes %d, which is less than %d", source, ParseWork(source), least)
		}
	}
}

func TestParseWorkTakesAnyText(t *testing.T) {
	r := testkit.Rand(t)
	pieces := []string{`\`, `\x{`, `}`, `-`, `[`, `]`, `(`, `(?i`, `)`, `p`, `L`, `0`, `f`, "\xff", "\U0001e900"}
	for range 20_000 {
		var text strings.Builder
		for range r.IntN(12) {
			text.WriteString(pieces[r.IntN(len(pieces))])
		}
		if work := ParseWork(text.String()); work < 0 {
			t.Fatalf("%q takes %d", text.String(), work)
		}
	}
}

func TestTheBytesOfALargeExpressionAreAboutWhatItKeeps(t *testing.T) {
	for _, source := range []string{
		`x{1000}y{1000}`, `(ab|cd){500}`, strings.Repeat(`\pL`, 100), strings.Repeat(`[\pL\pN]x`, 50),
		`^\pL{300}`, `^(?:\pL|\d\d){100}`, `^[a-z]{0,300}`, `(?:^\pL{300})+`, `(?:\A\pL{300}){2}`,
	} {
		all, before := make([]*Expression, 10), testkit.LiveBytes()
		for i := range all {
			all[i] = compile(t, fmt.Sprint(source, i, "$"))
		}
		if kept, said := (testkit.LiveBytes()-before)/len(all), all[0].cost.Bytes; kept > 2*said || kept < said/8 {
			t.Errorf("%.30s keeps %d bytes, and says %d", source, kept, said)
		}
		runtime.KeepAlive(all)
	}
}

func TestAnExpressionWithoutItsTablesMatchesTheSame(t *testing.T) {
	r := testkit.Rand(t)
	oneOf := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	changed := 0
	for range 300 {
		source := oneOf("^", "(?i)^", `\A`, "(?m)^", "(?:^a)+", "(?:^b?){1,2}", "(?:^a)*", "^a|^", "(?U)^") + `(\pL{1,3})` + oneOf("", `(\pN*)`, "|b", `\n?`) + oneOf("", "$", `\Q)`)
		got, want := compile(t, source), regexp.MustCompile(source)
		if got.Regexp.String() != source {
			changed++
		}
		for range 30 {
			text := oneOf("", "a", "\n", "1\n", "A") + oneOf("a", "éb", "ab") + oneOf("", "1", ")", "\nb")
			if !slices.Equal(got.FindStringSubmatchIndex(text), want.FindStringSubmatchIndex(text)) || got.String() != source {
				t.Fatalf("%s on %q: got %v", source, text, got.FindStringSubmatchIndex(text))
			}
		}
	}
	if changed == 0 {
		t.Error("all have kept their tables")
	}
}

func TestAStubKeepsOnlyWhatIsCostly(t *testing.T) {
	for source, want := range map[string]bool{`é+`: false, `^é$`: false, `\pL+`: true, `(?i)[\x{80}-\x{ffff}]`: true, `é|x{1000}`: true} {
		e := compile(t, source)
		stub := e.Stub()
		if kept := stub.Regexp() == e.Regexp; kept != want {
			t.Errorf("%s: kept is %v", source, kept)
		}
		if !stub.Regexp().MatchString("é") || !stub.Tree().Equal(e.Tree) {
			t.Errorf("%s: the stub stands for another expression", source)
		}
	}
}

func TestACostlyExpressionIsSharedWhileItIsInUse(t *testing.T) {
	const source = `\pL{99} shared`
	first := compile(t, source)
	runtime.GC()
	if again, _ := Parse(source); again.Compile() != first || again.Size != first.Size || again.Cost != (Cost{Work: first.cost.Work}) {
		t.Errorf("the second time it is %+v", again)
	}
	testkit.Eventually(t, "the pool to forget it", func() bool {
		runtime.GC()
		_, listed := costly.bySource.Load(source)
		return !listed
	})
}
