package index

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAgreesOnExpressionsWithRuns(t *testing.T) {
	repetition := func(r *rand.Rand) string {
		class := oneOf(r, "[a-c]", "[^c]", "[^é]", "[aé]", `\w`, "(?i:[j-l])", "[ab1]", ".", "(.)", "(?s:.)", "([aé])")
		return fmt.Sprintf(oneOf(r, "%s{%d}", "%s{%d,}", "%s{%d,12}", "(%s{%d})+", "(%s{%d})?", "(%s{%d}){0,2}", "(%s{%d}|1)", "(%s{%d}c){2}"), class, minRunBytes-1+r.IntN(4))
	}
	exercise(t, 400, func(r *rand.Rand) string {
		return fmt.Sprintf("[s,matches,'%s%s%s']", oneOf(r, "", "^", "c"), repetition(r), oneOf(r, "", "$", repetition(r)))
	}, func(r *rand.Rand) string {
		var b strings.Builder
		for range r.IntN(6) {
			b.WriteString(strings.Repeat(oneOf(r, "a", "ab", "c", "1", "é", " ", "k", "\u212a", `\n`, "ü"), 1+r.IntN(7)))
		}
		return `{"s":"` + b.String() + `"}`
	})
}

func TestAnExpressionWaitsForItsRun(t *testing.T) {
	m := newModel(t)
	m.add(`[s,matches,'\s[a-f0-9]{16}\s']`)
	nearly := strings.Repeat(" 0123456789abcde", 20)
	if m.check(`{"s":"`+nearly+`"}`) != 0 || m.operands.byNumber[0].compiled.Load() != nil {
		t.Error("it ran on text with only 15 digits in a row")
	}
	if m.check(`{"s":"`+nearly+`f "}`) != 1 {
		t.Error("it did not match 16")
	}
}

func TestAnExpressionThatIsOnlyARunNeverRuns(t *testing.T) {
	m := newModel(t)
	m.add(`[s,matches,'.{1000,}']`)
	for text, want := range map[string]int{
		strings.Repeat("é", 1000): 1, strings.Repeat("é", 999): 0, strings.Repeat(strings.Repeat("a", 999)+`\n`, 2): 0,
	} {
		if got := m.check(`{"s":"` + text + `"}`); got != want || m.operands.byNumber[0].compiled.Load() != nil {
			t.Errorf("%d matches in %d bytes, or it ran", got, len(text))
		}
	}
}
