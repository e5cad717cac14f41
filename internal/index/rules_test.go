package index

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/testkit"
)

func ruleEvent(r *rand.Rand) string { return string(languagetest.RulePublication(r)) }

func TestAgreesOnGroupsListsAndReadings(t *testing.T) {
	for _, size := range []int{10, 100, 1000} {
		exercise(t, size, languagetest.RuleFilter, ruleEvent)
	}
}

func TestAgreesOnGroupsInDeepTrees(t *testing.T) {
	for name, f := range families {
		t.Run(name, func(t *testing.T) {
			row := func(r *rand.Rand) string {
				return oneOf(r, f.filter(r), f.predicate(r, oneOf(r, "lower(x)", "first(o.x)", "*", "text(y)")))
			}
			exercise(t, 200, func(r *rand.Rand) string {
				return fmt.Sprintf("%s %s{%s || %s {%s || %s}}", oneOf(r, "", row(r)), oneOf(r, "", "", "", "not "), row(r), row(r), row(r), row(r))
			}, f.event)
		})
	}
}

func TestAgreesOnLongRowsAndManyReadings(t *testing.T) {
	m := newModel(t)
	m.add(numbered("[n,>,-%d]", 0, 100) + "[s,str-contains,(x,y)]")
	m.add(numbered("[extract(s,'.{0,%d}'),like,'*x*']", 1, 2*maxFilterReadings))
	got := []int{m.check(`{"n":1,"s":"x"}`), m.check(`{"n":0,"s":"x"}`), m.check(`{"n":1,"s":"ay"}`), m.check(`{"n":1,"s":"a"}`)}
	if !slices.Equal(got, []int{2, 1, 1, 0}) || len(m.schema.readings) != maxFilterReadings {
		t.Errorf("%v matches, and %d readings", got, len(m.schema.readings))
	}
}

func TestFiltersThatAreSpeltAlikeKeepTheirOwnMeanings(t *testing.T) {
	x := New()
	for _, text := range []string{"[t,after,2030-01-01]", "[t,before,2030-01-01]", "[lower(s),eq,a]"} {
		for tag, parse := range []func() (*language.Pattern, error){
			func() (*language.Pattern, error) { return language.ParseAt(text, level.Rules-1) },
			func() (*language.Pattern, error) { return language.ParseAt(text, level.Rules) },
			func() (*language.Pattern, error) { return language.ParseBound(text, level.Rules) },
		} {
			p, err := parse()
			if err != nil {
				t.Fatal(err)
			}
			x.Add(p.Filters[0], uint64(tag))
		}
	}
	for data, want := range map[string][]uint64{
		`{"t":"20310101T000000Z"}`: {1, 2},
		`{"t":1767268801000000}`:   {0, 1, 2}, // far ahead as milliseconds, and 2026 as microseconds
		`{"s":"A"}`:                {1, 2},
		`{"s":"B","lower(s)":"a"}`: {0, 1},
		`{"s":"A","lower(s)":"b"}`: {2},
	} {
		if got := x.Match([]byte(data), nil); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Errorf("%s matches %v, want %v", data, got, want)
		}
	}
}

func TestGroupsAreNotMultipliedOut(t *testing.T) {
	m := newModel(t)
	m.add(numbered("{[a%d,eq,1] || [b%[1]d,eq,1] || [c,str-prefix,(x%[1]d,y%[1]d)]}", 0, 500))
	if m.check(`{`+numbered(`"b%d":1`, 0, 500)+`}`) != 1 || m.recordCount > 1+4 {
		t.Errorf("%d records", m.recordCount)
	}
}

// A budget is a meter that gives each tag so much work.
type budget struct {
	left     map[uint64]int
	refused  map[uint64]bool
	asked    int
	heaviest int
}

func newBudget(left map[uint64]int) *budget { return &budget{left: left, refused: map[uint64]bool{}} }

func (b *budget) Allow(tag uint64, work int) bool {
	b.asked, b.heaviest = b.asked+1, max(b.heaviest, work)
	if work > b.left[tag] {
		b.refused[tag] = true
		return false
	}
	b.left[tag] -= work
	return true
}

func (b *budget) Undecided(tag uint64) { b.refused[tag] = true }

// Each reading of an array takes many times the array's bytes, and one subscription can have thousands.
func TestUnderAMeterReadingsTakeBoundedMemory(t *testing.T) {
	const filters, elements = 16, 100_000
	data := []byte(`{"kind":"a","list":[` + strings.Repeat(`"0",`, elements) + `"7"]}`)
	for _, form := range []string{`[%s,eq,'7']`, `[kind,eq,a] not {[%s,eq,'8']}`} {
		m, b := newModel(t), newBudget(map[uint64]int{})
		for i := range filters {
			name := "list"
			for bit := range 5 {
				name = []string{"lower", "text"}[i>>bit&1] + "(" + name + ")"
			}
			m.add(fmt.Sprintf(form, name))
			b.left[m.lastTag] = 1 << 40
		}
		tags, _ := m.MatchMetered(data, nil, b, false)
		if most := maxDerivedBytes/(elements*valueBytes) + 1; len(tags) == 0 || len(tags) > most {
			t.Errorf("%s: %d were decided, and there is room for %d", form, len(tags), most)
		}
		for _, h := range m.held {
			if slices.Contains(tags, h.tag) == b.refused[h.tag] {
				t.Errorf("%s must be either reported or undecided", h.text)
			}
		}
		if kept := cap(m.own.event.values); kept > 0 {
			t.Errorf("%s: room for %d values is kept", form, kept)
		}
		if !m.MatchAhead([][]byte{data}, 1<<40)[0].TooCostly {
			t.Errorf("%s: matching ahead gives a result", form)
		}
		m.check(`{"kind":"a","list":["7"]}`)
	}
}

func TestAMeterLosesOnlyTheFiltersThatItRefuses(t *testing.T) {
	r, m := testkit.Rand(t), newModel(t)
	for range 300 {
		m.add(languagetest.RuleFilter(r))
	}
	refusals := 0
	for round := range 400 {
		b, data := newBudget(map[uint64]int{}), languagetest.RulePublication(r)
		for _, h := range m.held {
			b.left[h.tag] = r.IntN(1 << r.IntN(20))
		}
		tags, _ := m.MatchMetered(data, nil, b, round%2 == 0)
		for _, h := range m.held {
			if got, holds := slices.Contains(tags, h.tag), h.filter.Matches(data); got != (holds && !b.refused[h.tag]) {
				t.Fatalf("%s on %s: reported %t, holds %t, refused %t", h.text, data, got, holds, b.refused[h.tag])
			}
		}
		refusals += len(b.refused)
	}
	if refusals == 0 {
		t.Error("nothing was refused")
	}
}

func TestLiteralsThatAreGivenUpLeaveEveryFilterThatHoldsUndecided(t *testing.T) {
	const sides = 30
	crowded := strings.Repeat("aaaaaaabaaaaaaac", 200) + strings.Repeat("a", 20) + "b" + strings.Repeat("a", 20)
	// A negated reading is computed only when a filter is verified.
	for _, form := range []string{`[t,str-contains,%s]`, `[t,not str-contains,%s]`, `[k,eq,1] not {[lower(t),str-contains,%s]}`} {
		m := newModel(t)
		for i := range sides * sides {
			m.add(fmt.Sprintf(form, strings.Repeat("a", 8+i/sides)+"b"+strings.Repeat("a", 8+i%sides)))
		}
		m.add(`[t,str-contains,cab][k,eq,1]`)
		m.add(`[k,eq,1]`)
		data, b := []byte(`{"k":1,"t":"`+crowded+`"}`), newBudget(map[uint64]int{})
		for _, h := range m.held {
			b.left[h.tag] = 1 << 30
		}
		tags, _ := m.MatchMetered(data, nil, b, true)
		for _, h := range m.held {
			if got := slices.Contains(tags, h.tag); !b.refused[h.tag] && got != h.filter.Matches(data) || b.refused[h.tag] && got {
				t.Fatalf("%s: reported %t, undecided %t", h.text, got, b.refused[h.tag])
			}
		}
		if len(b.refused) == 0 {
			t.Errorf("%s: nothing was given up", form)
		}
		m.check(string(data))

		// Suspended filters cost nothing.
		for _, h := range m.held[:sides*sides] {
			m.Suspend(h.handle)
		}
		clear(b.refused)
		if tags, _ = m.MatchMetered(data, nil, b, true); len(tags) != 1 || len(b.refused) > 0 {
			t.Errorf("%s: with those suspended, %d match and %d are undecided", form, len(tags), len(b.refused))
		}
	}
}

func TestAReadingIsPaidForOnceAndOnlyWhereItIsNeeded(t *testing.T) {
	for _, c := range []struct {
		filter, event string
		asked         int
	}{
		{`[extract(s,'\d+'),eq,'%d']`, `{"s":"a 7"}`, 1},
		{`[extract(s,'\d+'),eq,'%d']`, `{"other":"a 7"}`, 0},
		{`[kind,eq,a][extract(s,'\d+'),eq,'%d']`, `{"kind":"a","s":"not free: 7"}`, 1},
		{`[kind,eq,a][extract(s,'\d+'),eq,'%d']`, `{"kind":"b","s":"a 7"}`, 0},
		{`[kind,eq,a] not {[lower(s),eq,'%d']}`, `{"kind":"b","s":"a 7"}`, 0},
	} {
		m, b := newModel(t), newBudget(map[uint64]int{})
		for i := range 100 {
			m.add(fmt.Sprintf(c.filter, i))
			b.left[m.lastTag] = 1 << 30
		}
		if m.MatchMetered([]byte(c.event), nil, b, false); b.asked != c.asked {
			t.Errorf("%s on %s: the meter was asked %d times, want %d", c.filter, c.event, b.asked, c.asked)
		}
	}
}

func TestALongListIsOneLongOperation(t *testing.T) {
	const items = 500
	m, b, text := newModel(t), newBudget(map[uint64]int{1: 1 << 30}), numbered("%d", 0, items)+"end"
	m.add("[s,not like,(" + numbered("*%d?", 0, items) + ")]")
	tags, _ := m.MatchMetered([]byte(`{"s":"`+text+`"}`), nil, b, false)
	if len(tags) != 1 || b.heaviest < items*len(text)/2 || b.asked > 20 {
		t.Errorf("%d matches; asked %d times, for at most %d", len(tags), b.asked, b.heaviest)
	}
}

// detectionRule returns a filter in the shape of a rule for process logs.
func detectionRule(r *rand.Rand) string {
	list := func(format string, most int) string {
		items := make([]string, 2+r.IntN(most))
		for i := range items {
			items[i] = fmt.Sprintf(format, r.IntN(100_000))
		}
		return "(" + strings.Join(items, ",") + ")"
	}
	images := "[lower(Image),str-suffix," + list(`'\tool%d.exe'`, 6) + "]"
	arguments := "[lower(CommandLine),str-contains," + list("' -opt%d '", 20) + "]"
	return oneOf(r, "", "[EventID,eq,1]") + oneOf(r,
		"{"+images+" || [OriginalFileName,eq-ignore-case,"+list("tool%d.exe", 3)+"]}"+arguments,
		arguments+" not {"+images+"}",
		"[lower(CommandLine),like,"+list("'*run%d *.dll*'", 5)+"]",
		"[lower(*),str-contains,"+list("'keyword%d!'", 10)+"]",
		"[DestinationIp,cidr,(10.0.0.0/8,192.168.0.0/16)]"+images,
	)
}

func processEvent(r *rand.Rand) []byte {
	return fmt.Appendf(nil, `{"EventID":1,"Image":"C:\\Windows\\System32\\Tool%d.exe","OriginalFileName":"Tool%[1]d.EXE",`+
		`"CommandLine":"Tool%[1]d.exe -Opt%d -Opt%d Run%d C:\\Users\\Public\\library.dll","User":"CORP\\someone",`+
		`"ParentImage":"C:\\Windows\\explorer.exe","DestinationIp":"10.1.2.3","ProcessId":4242}`,
		r.IntN(100_000), r.IntN(100_000), r.IntN(100_000), r.IntN(100_000))
}

func detectionRules(tb testing.TB, count int) (m *model, events [][]byte) {
	r := rand.New(rand.NewPCG(1, 2))
	m = newModel(tb)
	for range count {
		m.add(detectionRule(r))
	}
	for range 256 {
		events = append(events, processEvent(r))
	}
	return m, events
}

func TestAPublicationMeetsFewDetectionRules(t *testing.T) {
	const rules = 2000
	m, events := detectionRules(t, rules)
	for _, data := range events[:10] {
		if m.check(string(data)); len(m.own.candidates) > rules/10 {
			t.Errorf("%d candidates for %s", len(m.own.candidates), data)
		}
	}
	m.wantNoAllocation(events)
}

func BenchmarkDetectionRules(b *testing.B) {
	m, events := detectionRules(b, 4000)
	var tags []uint64
	b.Run("index", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			tags = m.Match(events[i%len(events)], tags[:0])
		}
	})
	b.Run("scan", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			tags = tags[:0]
			for _, h := range m.held {
				if h.filter.Matches(events[i%len(events)]) {
					tags = append(tags, h.tag)
				}
			}
		}
	})
}
