package index

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// The lower case of Ⱥ is longer than it, and that of İ and of the Kelvin sign shorter.
var unusualSpellings = map[string][]string{
	"É": {"É", `\u00c9`}, "é": {"é"}, "Ⱥ": {"Ⱥ", `\u023A`}, "İ": {"İ"}, "\u212a": {"\u212a"}, "k": {"k", `\u006b`}, "K": {"K", `\u004b`},
	"𐐀": {"𐐀", `\ud801\udc00`}, "®": {"®"}, "\n": {`\n`}, `\`: {`\\`, `\u005c`}, `"`: {`\"`, `\u0022`}, ":": {":"}, "n": {"n"},
}

var unusualCharacters = strings.Split("ÉéȺİ\u212akK𐐀®\n\\\":n", "")

// unusualString is sometimes about as long as what is lowered for nothing.
func unusualString(r *rand.Rand) string {
	text := strings.Repeat("x", []int{0, 0, 0, 25, minMeteredTextBytes - 20}[r.IntN(5)]+r.IntN(2)*r.IntN(20))
	for range r.IntN(5) {
		text += oneOf(r, unusualSpellings[oneOf(r, unusualCharacters...)]...)
	}
	return `"` + text + `"`
}

func unusualFilter(r *rand.Rand, names ...string) string {
	operand := oneOf(r, unusualCharacters...) + oneOf(r, "", oneOf(r, unusualCharacters...))
	name := oneOf(r, names...)
	return oneOf(r,
		fmt.Sprintf("[%s,%s,'%s']", name, oneOf(r, "eq", "neq", "eq-ignore-case", "str-contains", "str-suffix", "not str-suffix"), operand),
		fmt.Sprintf("[%s,matches,'%s\\Q%s\\E%s']", name, oneOf(r, "", "(?i)"), operand, oneOf(r, "", "$", ".")),
		fmt.Sprintf("[%s,%s]", name, oneOf(r, "isPresent", "isAbsent", "eq,true", "eq,12", ">,0", "in,(k,'É',12)", "str-contains,1")))
}

func TestAgreesOnEverySpellingOfText(t *testing.T) {
	checkSmallIndexes(t, []string{"s", "lower(s)", "lower(t)", "u"}, func(r *rand.Rand) string {
		return fmt.Sprintf(`{"s":%s,"u":%s,"t":%s}`, unusualString(r), unusualString(r), unusualString(r))
	})
}

func TestAgreesOnReadingsOfEverything(t *testing.T) {
	var value func(r *rand.Rand, depth int) string
	object := func(r *rand.Rand, depth int) string {
		keys := []string{`"s"`, `"k"`, `"É\":"`, `"n\\"`, oneOf(r, `"*"`, `"lower(*)"`, `"a"`, `"b"`, `"c"`, `"d"`)}
		var members []string
		for _, i := range r.Perm(len(keys))[:r.IntN(3)] {
			members = append(members, keys[i]+":"+value(r, depth-1))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	value = func(r *rand.Rand, depth int) string {
		switch kind := r.IntN(5); {
		case depth > 0 && kind == 0:
			return object(r, depth)
		case depth > 0 && kind == 1:
			return "[" + oneOf(r, "", value(r, depth-1), value(r, depth-1)+","+value(r, depth-1)) + "]"
		case kind == 2:
			return oneOf(r, "null", "true", "false", "12", "-1.5e3")
		}
		return unusualString(r)
	}
	checkSmallIndexes(t, []string{"*", "lower(*)", "lower(*)", "lower(s)"}, func(r *rand.Rand) string { return object(r, 3) })
}

// checkSmallIndexes takes many, as a name that has only one view is scanned by a short cut.
func checkSmallIndexes(t *testing.T, names []string, event func(*rand.Rand) string) {
	r, matches := testkit.Rand(t), 0
	for range 150 {
		m := newModel(t)
		for range 1 + r.IntN(12) {
			m.add(unusualFilter(r, names...))
		}
		for range 20 {
			matches += m.check(event(r))
		}
	}
	if matches == 0 {
		t.Error("nothing ever matched")
	}
}
