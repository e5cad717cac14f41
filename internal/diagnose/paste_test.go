package diagnose

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// awkward returns a word that needs care wherever it is written.
func awkward(r *rand.Rand) string {
	word := pick(r, "alpha", "within", "größe", "lower", "time")
	for range r.IntN(4) {
		mark := pick(r, ".", " ", "'", `"`, ",", "]", "[", "(", ")", `\`, "$", "#", "*", ";", "-", "{", "|")
		word = pick(r, mark+word, word+mark, word+mark+"x")
	}
	return word
}

func object(pairs ...any) []byte {
	fields := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i].(string)] = pairs[i+1]
	}
	data, _ := json.Marshal(fields)
	return data
}

// hintAfter returns what follows some words in the lines for a pattern.
func hintAfter(t *testing.T, words, pattern string, rows ...[]byte) string {
	t.Helper()
	lines := explain(parse(t, pattern), rows, Run{Now: testNow})
	for _, line := range lines {
		if _, hint, found := strings.Cut(line, words); found {
			return strings.TrimSuffix(hint, "?")
		}
	}
	t.Fatalf("%s on %s: no %q in %q", pattern, rows, words, lines)
	return ""
}

func mustMatch(t *testing.T, pattern string, rows ...[]byte) {
	t.Helper()
	if matches, _ := match(parse(t, pattern), rows); matches == 0 {
		t.Fatalf("%s finds nothing in %s", pattern, rows)
	}
}

func TestEveryNameThatIsOfferedCanBePasted(t *testing.T) {
	r := testkit.Rand(t)
	for range 300 {
		outer, inner, value := awkward(r), awkward(r), awkward(r)
		name := publication.Quote(outer) + "." + publication.Quote(inner)
		nested := func(v any) []byte { return object(outer, json.RawMessage(object(inner, v))) }
		if dotted := outer + "." + inner; r.IntN(2) == 0 && !strings.ContainsAny(dotted, `'",]*`) && dotted == strings.TrimSpace(dotted) {
			name = dotted // which is legal alone, and may not be inside a reading
			if r.IntN(2) == 0 || strings.Count(dotted, ".") > 1 {
				nested = func(v any) []byte { return object(dotted, v) }
			}
		}
		slip := publication.Quote(strings.ToUpper(outer + "." + inner))

		for _, row := range [][]byte{nested(1), object(outer, string(object(inner, 1)))} {
			mustMatch(t, "["+hintAfter(t, "did you mean ", "["+slip+",eq,1]", row)+",eq,1]", row)
		}
		row := object(outer, json.RawMessage(object(inner, "2026-03-02")))
		mustMatch(t, "[z,isAbsent] by "+hintAfter(t, "did you mean ", "[z,isAbsent] by "+slip, row)+" late 1s", row)
		row = object("k", value)
		mustMatch(t, "[k,eq,"+hintAfter(t, "did you mean ", "[k,eq,"+publication.Quote(strings.ToUpper(value))+"]", row)+"]", row)

		mustMatch(t, hintAfter(t, " suits ", "["+name+",eq,$X]", nested([]int{1})), nested([]int{1}))
		mustMatch(t, hintAfter(t, " suits ", "["+name+",str-prefix,1]", nested(12)), nested(12))
		mustMatch(t, "["+hintAfter(t, " write ", "["+name+",>,1]", nested("2"))+",>,1]", nested("2"))
		rows := [][]byte{nested(7), nested("7")}
		mustMatch(t, hintAfter(t, "matches with: ", "["+name+",eq,$X] * 2", rows...)+" * 2", rows...)
		mustMatch(t, "["+hintAfter(t, " write ", "["+name+",eq,$X] * 2", rows...)+",eq,$X] * 2", rows...)
		rows = [][]byte{object(outer, 2000, "n", 2), object(outer, 1000, "n", 1)}
		mustMatch(t, "[n,eq,1] -> [n,eq,2] "+hintAfter(t, "matches with: ", "[n,eq,1] -> [n,eq,2] by "+publication.Quote(outer), rows...), rows...)
	}
}

var (
	gotTo    = regexp.MustCompile(`\* \d+ got to (\d+) of`)
	ruledOut = regexp.MustCompile(`at position (\d+) ruled out`)
	option   = regexp.MustCompile(`it matches with: (within \S+|by ts.* late \S+)$`)
)

// Each claim is checked by running what it promises.
func TestNearMissesAreTrue(t *testing.T) {
	r, checked := testkit.Rand(t), map[*regexp.Regexp]int{}
	for range 800 {
		var rows [][]byte
		for i := range 4 + r.IntN(10) {
			rows = append(rows, object("t", pick(r, "a", "a", "b", "c"), "k", r.IntN(2), "v", r.IntN(9), "ts", 1772442000+4*i-pick(r, 0, 0, 0, 0, 1, 11)))
		}
		shape := strings.NewReplacer("A", "[t,eq,a][k,eq,$K]", "B", "[t,eq,b][k,eq,$K]", "C", "[t,eq,c][k,eq,$K]").Replace(pick(r,
			"A * 4", "A * 4 -> B", "{A && B} -> C", "A -> !B -> C", "!B -> C", "C -> !A", "A -> B -> !C", "{B -> C} * 4 || C -> B",
			"A[v,eq,$V] -> B[v,>,$V*2]", "A having count() >= 3 per $K"))
		within, by := fmt.Sprintf("within %ds", 3+r.IntN(20)), pick(r, "by ts", "by ts per $K")
		text := func(shape, within, by string) string { return shape + " " + within + " " + by }
		matches, s := match(parse(t, text(shape, within, by)), rows)
		if matches > 0 {
			continue
		}
		for _, line := range s.Findings() {
			if strings.Contains(line, "does hold") {
				t.Fatalf("%s on %s: %s", text(shape, within, by), rows, line)
			}
			if found := option.FindStringSubmatch(line); found != nil {
				if checked[option]++; strings.HasPrefix(found[1], "by") {
					mustMatch(t, text(shape, within, found[1]), rows...)
				} else {
					mustMatch(t, text(shape, found[1], by), rows...)
				}
			}
			if found := gotTo.FindStringSubmatch(line); found != nil && !strings.Contains(shape, "||") {
				checked[gotTo]++
				n, _ := strconv.Atoi(found[1])
				mustMatch(t, text(strings.Replace(shape, "* 4", strings.TrimSuffix("* "+found[1], "* 1"), 1), within, by), rows...)
				if more, _ := match(parse(t, text(strings.Replace(shape, "* 4", fmt.Sprint("* ", n+1), 1), within, by)), rows); more > 0 {
					t.Fatalf("%s on %s got further than: %s", shape, rows, line)
				}
			}
			if found := ruledOut.FindStringSubmatch(line); found != nil {
				checked[ruledOut]++
				p := parse(t, text(shape, within, by))
				position, _ := strconv.Atoi(found[1])
				if !p.Filters[nodesOf(p.Root, language.NodeNot)[0].Children[0].Term].Matches(rows[position-1]) {
					t.Fatalf("%s on %s blames the wrong publication: %s", shape, rows, line)
				}
			}
		}
	}
	if checked[option] < 20 || checked[gotTo] < 20 || checked[ruledOut] < 20 {
		t.Errorf("too few claims were checked: %v", checked)
	}
}

func TestAnyPatternIsReplayedAsItRunsAndGetsAnAnswer(t *testing.T) {
	r := testkit.Rand(t)
	for range 500 {
		p, err := language.Parse(pick(r, languagetest.Pattern, languagetest.Pattern, languagetest.RuleFilter)(r))
		if err != nil {
			continue
		}
		var rows [][]byte
		for range 12 {
			rows = append(rows, pick(r, languagetest.Publication, languagetest.RulePublication)(r))
		}
		matches, s := match(p, rows)
		if replayed := s.newReplayer().first(p); (replayed != nil) != (matches > 0) {
			t.Fatalf("%s on %s has %d matches, but its replay has %v", p, rows, matches, replayed)
		}
		if s.Warnings(); matches == 0 && len(s.Findings()) == 0 {
			t.Fatalf("%s on %s has no findings", p, rows)
		}
		if selector := parse(t, s.Selector()); !selector.Plain() {
			t.Fatalf("%s has the selector %s", p, selector)
		}
	}
}
