package index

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

func parse(t testing.TB, text string) *language.Filter {
	t.Helper()
	p, err := language.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p.Filters[0]
}

// A model is an index beside the plain list of its filters.
type model struct {
	*Index
	t    testing.TB
	held []held
	// suspended holds those that are still to be removed.
	suspended []Handle
	lastTag   uint64
}

type held struct {
	text   string
	filter *language.Filter
	tag    uint64
	handle Handle
}

func newModel(t testing.TB) *model { return &model{Index: New(), t: t} }

func (m *model) add(text string) {
	m.lastTag++
	f := parse(m.t, text)
	m.held = append(m.held, held{text, f, m.lastTag, m.Add(f, m.lastTag)})
}

func (m *model) remove(i int) {
	// Some are suspended for a while first, as those of a lagging feed are.
	if handle := m.held[i].handle; m.held[i].tag%3 == 0 {
		m.Suspend(handle)
		m.suspended = append(m.suspended, handle)
	} else {
		m.Remove(handle)
	}
	for len(m.suspended) > len(m.held)/4 {
		m.Remove(m.suspended[0])
		m.suspended = m.suspended[1:]
	}
	m.held[i] = m.held[len(m.held)-1]
	pop(&m.held)
}

// check compares the index with plain evaluation, and returns the number of matches.
func (m *model) check(json string) int {
	m.t.Helper()
	data, err := publication.AppendJSON(nil, []byte(json))
	if err != nil {
		m.t.Fatalf("%s: %v", json, err)
	}
	got := map[uint64]int{}
	tags := m.Match(data, nil)
	_, outline, _ := new(publication.Validator).Compact(data)
	if outlined := m.MatchOutlined(data, outline, nil); !slices.Equal(slices.Sorted(slices.Values(outlined)), slices.Sorted(slices.Values(tags))) {
		m.t.Fatalf("%s matched %v with its outline, and %v without", data, outlined, tags)
	}
	m.checkOverflows(data, tags)
	for _, tag := range tags {
		got[tag]++
	}
	for _, h := range m.held {
		if want := h.filter.Matches(data); want != (got[h.tag] == 1) || got[h.tag] > 1 {
			m.t.Fatalf("%s was reported %d times for %s, but plain evaluation says %t", h.text, got[h.tag], data, want)
		}
		delete(got, h.tag)
	}
	if len(got) > 0 || m.Len() != len(m.held)+len(m.suspended) {
		m.t.Fatalf("removed filters were reported: %v; Len is %d of %d", got, m.Len(), len(m.held))
	}
	return len(tags)
}

func (m *model) wantNoAllocation(events [][]byte) {
	m.t.Helper()
	var tags []uint64
	if n := testing.AllocsPerRun(1, func() {
		for _, data := range events {
			tags = m.Match(data, tags[:0])
		}
	}); n > 0 {
		m.t.Errorf("%v allocations", n)
	}
}

// exercise grows an index, churns it and empties it, checking all the while.
func exercise(t *testing.T, size int, filter, event func(*rand.Rand) string) {
	r, m := testkit.Rand(t), newModel(t)
	matches := 0
	for step := range 3 * size {
		phase := step / size
		if phase < 2 {
			m.add(filter(r))
		}
		if phase > 0 {
			m.remove(r.IntN(len(m.held)))
		}
		if r.IntN(size) < 40 {
			matches += m.check(event(r))
		}
	}
	if matches == 0 {
		t.Error("nothing ever matched")
	}
}

func TestAgreesOnTheWholeLanguage(t *testing.T) {
	event := func(r *rand.Rand) string { return string(languagetest.Publication(r)) }
	for _, size := range []int{100, 8000} {
		exercise(t, size, languagetest.Filter, event)
	}
}

func oneOf(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func word(r *rand.Rand, longest int) string {
	var b strings.Builder
	for range r.IntN(longest + 1) {
		b.WriteString(oneOf(r, "a", "b", "k", "K", "\u212a", "é", "É"))
	}
	return b.String()
}

// number returns one of many in a few clusters, at the edges of what floats can hold.
func number(r *rand.Rand, cluster int) string {
	n := r.IntN(400) - 200
	switch cluster {
	case 0:
		return fmt.Sprint(n)
	case 1:
		return fmt.Sprint(float64(n) / 64)
	case 2:
		return fmt.Sprint(1<<53 + n)
	case 3:
		return fmt.Sprint(int64(1<<63-1) - int64(n+200)*7)
	case 4:
		return fmt.Sprint(int64(-1<<63) + int64(n+200)*7)
	case 5:
		return fmt.Sprintf("%de-323", n)
	}
	return fmt.Sprintf("%de305", n)
}

func address(r *rand.Rand) string {
	return fmt.Sprintf(oneOf(r, "10.%d.0.%d", "::ffff:10.%d.0.%d", "2001:%d::%d"), r.IntN(20), r.IntN(200))
}

// A family is a kind of predicate with enough operands to split a tree deeply.
type family struct {
	predicate func(r *rand.Rand, name string) string
	value     func(r *rand.Rand) string
}

func anyNumber(r *rand.Rand) string { return number(r, r.IntN(7)) }

func quotedWord(r *rand.Rand) string { return `"` + word(r, 12) + `"` }

var families = map[string]family{
	"bounds": {func(r *rand.Rand, name string) string {
		return fmt.Sprintf("[%s,%s,%s]", name, oneOf(r, "<", "<=", ">", ">=", "=", "not <"), anyNumber(r))
	}, anyNumber},
	"ranges": {func(r *rand.Rand, name string) string {
		cluster := r.IntN(7)
		return fmt.Sprintf("[%s,%s,%s][%[1]s,%[4]s,%[5]s]", name, oneOf(r, ">", ">="), number(r, cluster), oneOf(r, "<", "<="), number(r, cluster))
	}, anyNumber},
	"fragments": {func(r *rand.Rand, name string) string {
		return fmt.Sprintf("[%s,%s,'%s']", name, oneOf(r, "str-prefix", "str-suffix", "str-contains", "eq-ignore-case", "eq"), word(r, 7))
	}, quotedWord},
	"expressions": {func(r *rand.Rand, name string) string {
		form := oneOf(r, "%s%s", "%s.%s", "(%s)+%s", "(%s|%s)", "(%s)?%s", "(%s){2}%s", "(^%s)+%s")
		return fmt.Sprintf("[%s,%s,'%s%s%s']", name, oneOf(r, "matches", "matches", "not matches"),
			oneOf(r, "", "^", "(?i)", "(?i)^", "(?m)^"), fmt.Sprintf(form, word(r, 3), word(r, 3)), oneOf(r, "", "$"))
	}, quotedWord},
	"lists": {func(r *rand.Rand, name string) string {
		item := func() string { return oneOf(r, "'"+word(r, 4)+"'", number(r, 0), number(r, 2)) }
		return fmt.Sprintf("[%s,in,(%s,%s,%s)]", name, item(), item(), item())
	}, func(r *rand.Rand) string { return oneOf(r, `"`+word(r, 4)+`"`, number(r, 0), number(r, 2)+".0") }},
	"networks": {func(r *rand.Rand, name string) string {
		network := address(r)
		if strings.Contains(network, ":") {
			return fmt.Sprintf("[%s,cidr,%s/%d]", name, network, r.IntN(129))
		}
		return fmt.Sprintf("[%s,cidr,%s/%d]", name, network, r.IntN(33))
	}, func(r *rand.Rand) string { return `"` + address(r) + oneOf(r, "", "", "%eth0") + `"` }},
	"topics": {func(r *rand.Rand, name string) string {
		operand := "'" + topicFilter(r) + "'"
		return fmt.Sprintf("[%s,%s,%s]", name, oneOf(r, "topic-filter", "topic-filter", "topic-filter", "not topic-filter"),
			oneOf(r, operand, operand, "("+operand+",'"+topicFilter(r)+"','"+topicFilter(r)+"')"))
	}, func(r *rand.Rand) string { return `"` + topicOf(r, topicLevels...) + `"` }},
	"instants": {func(r *rand.Rand, name string) string {
		return fmt.Sprintf("[%s,%s,'%s-01-01T00:00:00.%09dZ']", name, oneOf(r, "before", "after"), oneOf(r, "2020", "2020", "1000", "9000"), r.IntN(900))
	}, func(r *rand.Rand) string {
		return oneOf(r, "1577836800", fmt.Sprintf(`"%s-01-01T00:00:00.%09dZ"`, oneOf(r, "2020", "2020", "1000", "9000"), r.IntN(900)))
	}},
}

func (f family) filter(r *rand.Rand) string {
	text := ""
	for range 1 + r.IntN(2) {
		if r.IntN(8) == 0 {
			text += fmt.Sprintf("[%s,has,{%s}]", oneOf(r, "o", "o.p"), f.predicate(r, oneOf(r, "x", "p.x")))
		} else {
			text += f.predicate(r, oneOf(r, "x", "x", "y", "o.x", "o.'x'", fmt.Sprint("n", r.IntN(300))))
		}
	}
	return text
}

func (f family) event(r *rand.Rand) string {
	value := func() string {
		return oneOf(r, f.value(r), f.value(r), f.value(r), "null", "["+f.value(r)+",["+f.value(r)+"],{},"+f.value(r)+"]")
	}
	members := []string{
		`"x":` + value(), `"\u0079":` + value(), `"o.x":` + value(), `"o.p":{"x":` + value() + `}`,
		fmt.Sprintf(`"o":[{"x":%s},{"p":{"x":%s},"x":%s}]`, value(), value(), value()),
		fmt.Sprintf(`"n%d":%s`, r.IntN(300), value()),
	}
	r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.ReplaceAll(strings.Join(members[r.IntN(3):], ","), "é", oneOf(r, "é", `\u00e9`)) + "}"
}

func TestAgreesInDeepTrees(t *testing.T) {
	for name, f := range families {
		t.Run(name, func(t *testing.T) { exercise(t, 2000, f.filter, f.event) })
	}
}

func TestIgnoresPredicatesWithVariables(t *testing.T) {
	m := newModel(t)
	m.add("[id,eq,$X]")
	m.add("[id,eq,$X][n,>,1]")
	if got := []int{m.check(`{}`), m.check(`{"n":2}`)}; !slices.Equal(got, []int{1, 2}) {
		t.Errorf("got %v matches", got)
	}
}

func FuzzAgreesWithPlainEvaluation(f *testing.F) {
	r := testkit.Rand(f)
	for range 20 {
		f.Add(languagetest.Filter(r), languagetest.Publication(r))
	}
	for _, family := range families {
		f.Add(family.filter(r), []byte(family.event(r)))
	}
	f.Fuzz(func(t *testing.T, filter string, json []byte) {
		_, filterErr := language.Parse(filter)
		if _, err := publication.AppendJSON(nil, json); err != nil || filterErr != nil {
			t.Skip()
		}
		m := newModel(t)
		// Alone it stays at the root. Enough copies send it down every route it has.
		for _, copies := range []int{1, 600} {
			for range copies {
				m.add(filter)
			}
			m.check(string(json))
		}
	})
}
