package index

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

// extractName returns a name with "extract" in it, and every reading within that.
func extractName(r *rand.Rand) (levels []string) {
	name := oneOf(r, "s", "s", "o.s", "lower(s)", "json(j).s", "*", `extract(s,'.*')`)
	levels = append(levels, name)
	name = fmt.Sprintf("extract(%s,'%s')", name, oneOf(r, `from (\w+)`, `(?i)from (\w+)`, `^user (\d+)$`, `from|user`, `(from|1)`, `tru(e)`, `(\d+)`, `user (\d+)|from`))
	levels = append(levels, name)
	if r.IntN(3) == 0 {
		levels = append(levels, oneOf(r, "number", "lower", "first", "length")+"("+name+")")
	}
	return levels
}

func extractEvent(r *rand.Rand) string {
	text := func() string {
		return oneOf(r, `"from 1"`, `"FROM a"`, `"user 1"`, `"uſer 1"`, `"user 1 from a"`, `"1"`, `"none"`, "true")
	}
	value := func() string {
		return oneOf(r, text(), text(), text(), "null", "1", "[null]", "["+text()+","+text()+"]")
	}
	members := []string{`"s":` + value(), `"o":{"s":` + value() + "}", `"j":` + quoted(`{"s":`+value()+"}"), `"k":1`}
	members = slices.DeleteFunc(members, func(string) bool { return r.IntN(4) == 0 })
	for _, key := range []string{oneOf(r, extractName(r)[1:]...), "lower(s)"}[:r.IntN(3)] {
		members = append(members, quoted(key)+":"+value())
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestAgreesOnExtracts(t *testing.T) {
	test := func(r *rand.Rand) string {
		levels := extractName(r)
		return "[" + levels[len(levels)-1] + "," + oneOf(r, "eq,a", "eq,'1'", "eq,1", "neq,a", "isPresent", "isAbsent", "eq,null", "in,(a,1)", "str-prefix,from", ">,0") + "]"
	}
	filter := func(r *rand.Rand) string {
		return oneOf(r, "", "", "[k,eq,1]") + oneOf(r, test(r), test(r), test(r)+test(r), "{"+test(r)+" || "+test(r)+"}[k,>,0]", " not {"+test(r)+"}")
	}
	for _, size := range []int{20, 20, 20, 100, 100, 1000} {
		exercise(t, size, filter, extractEvent)
	}
}

func TestANarrowedFilterIsFoundWhereverItsVariableHasAValue(t *testing.T) {
	r, leftOut := testkit.Rand(t), 0
	for range 300 {
		levels := extractName(r)
		x, f := New(), parse(t, "["+levels[len(levels)-1]+",eq,$V]")
		x.AddNarrowed(f, 1)
		for range 100 {
			data := []byte(extractEvent(r))
			if len(x.Match(data, nil)) > 0 {
				continue
			}
			leftOut++
			f.Predicates[0].Path.Values(data, func(raw []byte) bool {
				if raw[0] != 'n' {
					t.Fatalf("%s was left out for %s, where it has %s", levels[len(levels)-1], data, raw)
				}
				return true
			})
		}
	}
	if leftOut == 0 {
		t.Error("it was never left out")
	}
}

func TestOnlyTheExpressionsWhoseLiteralsALineHasAreRun(t *testing.T) {
	m, b := newModel(t), newBudget(map[uint64]int{})
	for i := range 200 {
		m.add(fmt.Sprintf(`[extract(line,'(?i)\bservice%d: refused .* from (\S+)'),cidr,10.0.0.0/8]`, i))
		b.left[m.lastTag] = 1 << 30
	}
	tags, _ := m.MatchMetered([]byte(`{"line":"Service17: refused ada from 10.1.2.3"}`), nil, b, false)
	if candidates := m.own.candidateCount(); !slices.Equal(tags, []uint64{18}) || candidates > 2 || b.asked > 2 {
		t.Errorf("tags %v, from %d candidates, with %d charges", tags, candidates, b.asked)
	}
}

func TestFiltersThatShareAnExtractAreFoundByItsValue(t *testing.T) {
	m := newModel(t)
	for i := range 2000 {
		m.add(fmt.Sprintf(`[extract(line,'user (\w+)'),eq,u%d]`, i))
	}
	tags, _ := m.MatchMetered([]byte(`{"line":"user u1500"}`), nil, &purse{limit: 1 << 30}, false)
	if candidates := m.own.candidateCount(); !slices.Equal(tags, []uint64{1501}) || candidates > maxLateExtracts+2 {
		t.Errorf("tags %v, from %d candidates", tags, candidates)
	}
}

func TestALateExtractPaysOnlyForItsOwnMember(t *testing.T) {
	for _, filter := range []string{`[extract(ref,'refs/tags/v(\d+)'),eq,'7']`, `[kind,eq,push][extract(ref,'(\d+)'),eq,'7']`} {
		m, p := newModel(t), &purse{limit: 50_000}
		m.add(filter)
		data := []byte(`{"kind":"push","body":"` + strings.Repeat("x", 100_000) + `","ref":"refs/tags/v7"}`)
		if tags, _ := m.MatchMetered(data, nil, p, false); len(tags) != 1 {
			t.Errorf("%s: tags %v, and %+v", filter, tags, p)
		}
	}
}
