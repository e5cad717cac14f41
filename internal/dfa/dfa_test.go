package dfa

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/tidings/tidings/internal/regex"
	"github.com/tidings/tidings/internal/testkit"
)

func mustCompile(source string, budget *Budget) *Regexp {
	parsed, err := regex.Parse(source)
	if err != nil {
		panic(err)
	}
	return Compile(new(parsed.Compile().Stub()), budget)
}

func oneOf(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

// The Kelvin sign and the long s are cases of ASCII letters, and sigma has three.
var characters = []string{"a", "a", "a", "b", "b", "A", "k", "K", "\u212a", "s", "ſ", "1", "_", " ", "-", "\n", "é", "É", "σ", "ς", "Σ", "語", "😀", "\ufffd", "\U0010ffff", "\x00"}

func randomText(r *rand.Rand, longest int) string {
	var b strings.Builder
	for range r.IntN(longest + 1) {
		b.WriteString(oneOf(r, characters...))
	}
	return b.String()
}

func randomExpression(r *rand.Rand, depth int) string {
	var b strings.Builder
	for range r.IntN(4) {
		switch inner := func() string { return randomExpression(r, depth-1) }; {
		case depth == 0 || r.IntN(2) == 0:
			b.WriteString(oneOf(r, randomText(r, 2), randomText(r, 2), oneOf(r, "^", "$", `\b`, `\B`, "(?m:^)", "(?m:$)", `\A`, `\z`),
				oneOf(r, ".", ".*", "(?s:.)", `\w`, `\W`, `\s`, `\d`, "[ak]", "[^a]", "[à-ü]", `\pL`, `\p{Greek}`, `\P{Lu}`, `[^\x00-\x{10ffff}]`)))
		case r.IntN(3) == 0:
			fmt.Fprintf(&b, "(%s|%s)", inner(), inner())
		default:
			fmt.Fprintf(&b, oneOf(r, "(%s)?", "(%s)*", "(%s)+?", "(%s){2}", "(%s){1,3}", "(?i:%s)", "(?-i:%s)"), inner())
		}
	}
	return b.String()
}

func TestAgreesWithPackageRegexp(t *testing.T) {
	r := testkit.Rand(t)
	verdicts := map[Verdict]int{}
	for range 4000 {
		source := oneOf(r, "", "", "(?i)", "ab", "^") + randomExpression(r, 2)
		var budget Budget
		got, want := mustCompile(source, &budget), regexp.MustCompile(source)
		for range 40 {
			text := randomText(r, 8) + oneOf(r, "", "", "ab", "aab", "\xff", "\xe8\xaa") + randomText(r, 4)
			if got.Match(text) != want.MatchString(text) {
				t.Fatalf("%q on %q: got %v", source, text, got.Match(text))
			}
			verdicts[got.Try(text, 0)]++
		}
		if got.Release(); budget.Spent() != 0 {
			t.Fatalf("%q kept %d bytes of its budget", source, budget.Spent())
		}
	}
	if least := min(verdicts[Matches], verdicts[Fails]); least < 10*verdicts[Full] || least < 10_000 || verdicts[Unbuilt] > 0 {
		t.Errorf("the automata's verdicts on texts that they had seen were %v", verdicts)
	}
}

// explosive has a state for each of the last 20 letters' combinations.
const explosive = "a[ab]{20}c"

func letters(r *rand.Rand, count int) string {
	var b strings.Builder
	for range count {
		b.WriteString(oneOf(r, "a", "b"))
	}
	return b.String()
}

func TestAgreesWhileOthersBuildAndWhenFull(t *testing.T) {
	r, want := testkit.Rand(t), regexp.MustCompile(explosive)
	for range 10 {
		got := mustCompile(explosive, new(Budget))
		var group sync.WaitGroup
		for range 4 {
			own := rand.New(rand.NewPCG(r.Uint64(), 0))
			group.Go(func() {
				for range 100 {
					if text := letters(own, 15+own.IntN(15)) + "c"; got.Match(text) != want.MatchString(text) {
						t.Errorf("%q: got %v", text, got.Match(text))
					}
				}
			})
		}
		group.Wait()
		if got.Try(letters(r, 1000), math.MaxInt) != Full {
			t.Fatal("the automaton never became full")
		}
	}
}

func TestTryBuildsNoMoreThanItMay(t *testing.T) {
	r, text := mustCompile(`\d[a-z]{8}\d`, new(Budget)), "1abcdefgh1"
	if r.Try(text, 0) != Unbuilt || len(r.automaton.states) != 1 {
		t.Fatalf("with no work it has %d states, or a verdict", len(r.automaton.states))
	}
	// Each character needs a cell, and so does the end.
	for range len(text) {
		if r.Try(text, r.automaton.cellWork()) != Unbuilt {
			t.Fatal("it built more than a cell at a time")
		}
	}
	if r.Try(text, r.automaton.cellWork()) != Matches {
		t.Error("it did not keep what it had built")
	}
}

func TestAgreesOnWhatIsTooLargeForAnAutomaton(t *testing.T) {
	var distinct strings.Builder
	for i := range rune(300) {
		distinct.WriteRune('一' + i)
	}
	for source, text := range map[string]string{
		distinct.String():             distinct.String(),
		"a{1000}b{1000}c{1000}":       strings.Repeat("a", 1000) + strings.Repeat("b", 1000) + strings.Repeat("c", 1000),
		strings.Repeat(`[\pL\d]`, 40): strings.Repeat("é", 40),
	} {
		var budget Budget
		got := mustCompile(source, &budget)
		if got.automaton != nil || budget.Spent() != 0 {
			t.Errorf("%.20q has an automaton, or has spent %d bytes", source, budget.Spent())
		}
		if !got.Match(text) || got.Match(text[:len(text)/2]) {
			t.Errorf("%.20q gave a wrong answer", source)
		}
	}
}

func TestAgreesOnHalfASurrogatePair(t *testing.T) {
	for _, source := range []string{`^\x{d800}`, `\x{d800}`, `^a\x{dfff}$`, `^[\x{d800}-\x{dfff}]`} {
		for _, text := range []string{"\ufffd", "a\ufffd"} {
			if got := mustCompile(source, new(Budget)).Match(text); got != regexp.MustCompile(source).MatchString(text) {
				t.Errorf("%q on %q: got %v", source, text, got)
			}
		}
	}
}

func TestAutomataStayWithinTheirBudget(t *testing.T) {
	r := testkit.Rand(t)
	for _, source := range []string{explosive, "a[ab]{300}c", `\pL\d`, "a.*b.*c", "^b"} {
		var (
			budget Budget
			all    []*automaton
		)
		text, before := letters(r, 2000), testkit.LiveBytes()
		for a := mustCompile(source, &budget).automaton; a != nil; a = mustCompile(source, &budget).automaton {
			if a.run(text, math.MaxInt); a.bytes > MaxBytes {
				t.Fatalf("%q takes %d bytes", source, a.bytes)
			}
			all = append(all, a)
		}
		if live := testkit.LiveBytes() - before; live > BudgetBytes || live < BudgetBytes/3 {
			t.Errorf("%d automata for %q take %d bytes of the heap, with a budget of %d", len(all), source, live, BudgetBytes)
		}
		runtime.KeepAlive(all)
	}
}

func BenchmarkAgainstPackageRegexp(b *testing.B) {
	line := `"C:\Windows\System32\cmd.exe" /c set x=1 && powershell -nop -w hidden -c "Get-Item http://10.1.2/a.ps1" `
	for _, source := range []string{`(?i)set.*&&\s?set.*invoke`, "\\w+`\\w+`", `://\d+\.\d+\.\d+\.\d+`, `\b[a-z]+@[a-z]+\.com\b`} {
		b.Run(source, func(b *testing.B) {
			text := strings.Repeat(line, 4)
			engines := [2]func(string) bool{mustCompile(source, new(Budget)).Match, regexp.MustCompile(source).MatchString}
			var took [2]float64
			for b.Loop() {
				for i, match := range engines {
					start := b.Elapsed()
					for range 100 {
						match(text)
					}
					took[i] += float64(b.Elapsed() - start)
				}
			}
			b.ReportMetric(took[1]/took[0], "times-as-fast")
			b.ReportMetric(took[0]/float64(100*b.N*len(text)), "ns/byte")
		})
	}
}
