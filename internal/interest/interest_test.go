package interest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/language/languagetest"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func mustParse(t testing.TB, text string) *language.Pattern {
	t.Helper()
	p, err := language.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func setOf(t testing.TB, texts ...string) Set {
	t.Helper()
	var b Builder
	for _, text := range texts {
		b.Add(mustParse(t, text))
	}
	return b.Set()
}

func encode(s Set) []byte {
	var w codec.Writer
	s.Write(&w)
	return w
}

func matcherOf(s Set) *Matcher {
	m := new(Matcher)
	m.Use(s)
	return m
}

func TestWhatIsLeftOfSomePatterns(t *testing.T) {
	for given, want := range map[string]string{
		"[b, eq, 1][a, eq, $X] -> ![c, eq, 2][a, >, $X * 2] within 1m":              "[b, eq, 1] ; [c, eq, 2]",
		"[a, eq, $X] having count() > 2 per $X within 1m ; [b, eq, 1]":              "",
		"[a, eq, 1][_start_time, eq, -1d]":                                          "[a, eq, 1]",
		"[a, eq, 1] {[b, eq, 1] || [b, eq, 2]} ; [b, eq, 2]":                        "[a, eq, 1][b, eq, 1] ; [b, eq, 2]",
		"[a, eq, 1] not {[b, eq, 1]}":                                               "[a, eq, 1]not {[b, eq, 1]}",
		"[a, eq, 1][b, eq, 2] ; [b, eq, 2][a, eq, 1.0]":                             "[a, eq, 1][b, eq, 2]",
		"[s, eq, A][p, >, 7] ; [s, eq, A][p, >=, 5] ; [p, eq, 5]":                   "[p, >=, 5][s, eq, A] ; [p, eq, 5]",
		"[p, >, 5] ; [p, eq, 6] ; [p, in, (7, 8)] ; [p, eq, 5]":                     "[p, >, 5] ; [p, eq, 5]",
		"[a, eq, abc] ; [a, str-prefix, abd] ; [a, str-prefix, ab]":                 "[a, str-prefix, ab]",
		"[a, cidr, 10.1.0.0/16] ; [a, cidr, 10.0.0.0/8]":                            "[a, cidr, 10.0.0.0/8]",
		"[a, neq, 1] ; [a, isPresent] ; [a, eq, null]":                              "[a, eq, null] ; [a, isPresent]",
		"[lower(a), eq, AB] ; [lower(a), in, (ab, c)]":                              "[lower(a), in, (ab,c)]",
		"[t, topic-filter, a/+/c] ; [t, topic-filter, a/#] ; [t, eq, a]":            "[t, topic-filter, 'a/#']",
		"[t, topic-filter, $a/b] ; [t, topic-filter, +/b] ; [t, topic-filter, c/b]": "[t, topic-filter, '$a/b'] ; [t, topic-filter, '+/b']",
		"[t, topic-filter, ab/+] ; [t, str-prefix, ab/] ; [t, topic-filter, ab/#]":  "[t, str-prefix, ab/] ; [t, topic-filter, 'ab/#']",
		"[a, neq, 2] ; [a, eq, 1]":                                                  "[a, eq, 1] ; [a, neq, 2]", // {"a":[1,2]}
	} {
		if got := strings.Join(setOf(t, strings.Split(given, " ; ")...).Filters(), " ; "); got != want {
			t.Errorf("%s\nleaves %s\n  want %s", given, got, want)
		}
	}
}

func TestOnlyWhatCannotOverlapAnAdvertisementIsLeftOut(t *testing.T) {
	for _, c := range []struct {
		send, filter string
		overlaps     bool
	}{
		{"[class, neq, internal]", "[class, eq, internal][n, >, 1]", false},
		{"[class, neq, internal]", "[class, in, (internal, order)]", true},
		{"[class, eq, order]", "[class, not in, (order, quote)]", false},
		{"[class, eq, order]", "[class, eq, quote]", true}, // {"class":["order","quote"]}
		{"[secret, isAbsent]", "[secret, >, 1]", false},
		{"not {[a, eq, 1][b, >, 2]}", "[a, eq, 1][b, eq, 3]", false},
		{"[a, neq, 1] || [b, eq, 2]", "[a, eq, 1]", true},
	} {
		if got := setOf(t, c.filter).Overlapping(mustParse(t, c.send)).Len() > 0; got != c.overlaps {
			t.Errorf("%s and %s overlap: %v", c.send, c.filter, got)
		}
	}
}

// A source is a pattern of any level, perhaps with a token's filter.
type source struct {
	pattern *language.Pattern
	bounds  []*language.Pattern
}

func (s source) needs(data []byte) bool {
	return s.pattern.Selects(data) && (s.bounds == nil || s.bounds[0].Selects(data))
}

func randomSource(r *rand.Rand) (s source) {
	for s.pattern == nil {
		text := []func(*rand.Rand) string{languagetest.Filter, languagetest.RuleFilter, languagetest.Pattern}[r.IntN(3)](r)
		s.pattern, _ = language.ParseAt(text, []level.Level{level.First, level.Rules, level.Rules}[r.IntN(3)])
	}
	if r.IntN(5) == 0 {
		if bound, err := language.ParseBound(languagetest.RuleFilter(r), level.Rules); err == nil {
			s.bounds = append(s.bounds, bound)
		}
	}
	return s
}

// alertSource draws from a narrow family, in which filters often cover each other and merge well.
func alertSource(t *testing.T, r *rand.Rand) source {
	word := func() string { return fmt.Sprintf("%s%d", []string{"é", "ab", "abé"}[r.IntN(3)], r.IntN(60)) }
	key := []string{
		"[s, eq, " + word() + "]", "[s, in, (" + word() + ", " + word() + ", 7)]", "[s, str-prefix, " + word() + "]", "[s, str-suffix, " + word() + "]",
		fmt.Sprintf("[n, eq, %d]", r.IntN(300)), fmt.Sprintf("[n, >, %d][n, <=, %d]", r.IntN(300), r.IntN(300)),
	}[[]int{0, 0, 0, 0, 1, 2, 3, 4, 4, 4, 4, 5}[r.IntN(12)]]
	rest := fmt.Sprintf("[p, %s, %d]", []string{">", ">=", "<", "eq", "neq"}[r.IntN(5)], r.IntN(6))
	return source{pattern: mustParse(t, key+rest)}
}

func alertPublication(r *rand.Rand) []byte {
	return fmt.Appendf(nil, `{"s":"%s%d","n":[%d,%d],"p":%d}`, []string{"é", "ab", "abé"}[r.IntN(3)], r.IntN(60), r.IntN(300), r.IntN(900), r.IntN(6))
}

func topicOf(r *rand.Rand, wildcards ...string) string {
	levels := make([]string, 1+r.IntN(3))
	for i := range levels {
		choices := append([]string{"plant", "plants", "$é", fmt.Sprint(r.IntN(9)), fmt.Sprint(r.IntN(9))}, wildcards...)
		levels[i] = choices[r.IntN(len(choices))]
	}
	return strings.Join(levels, "/")
}

func topicSource(t *testing.T, r *rand.Rand) source {
	return source{pattern: mustParse(t, fmt.Sprintf("[t, topic-filter, '%s%s'][p, >, %d]", topicOf(r, "+"), []string{"", "", "", "/#"}[r.IntN(4)], r.IntN(6)))}
}

func topicPublication(r *rand.Rand) []byte {
	return fmt.Appendf(nil, `{"t":"%s","p":%d}`, topicOf(r), r.IntN(6))
}

// workloadOf gives most rounds a few rules of any kind, and some many alerts or topics, which merge.
func workloadOf(t *testing.T, r *rand.Rand, round int) (newSource func(*rand.Rand) source, newPublication func(*rand.Rand) []byte, count int) {
	switch round % 8 {
	case 0:
		return func(r *rand.Rand) source { return alertSource(t, r) }, alertPublication, 1 + r.IntN(300)
	case 1, 2:
		return func(r *rand.Rand) source { return topicSource(t, r) }, topicPublication, 1 + r.IntN(100)
	}
	return randomSource, languagetest.RulePublication, 1 + r.IntN(12)
}

func TestCoveringAndMergingNeverDropAPublication(t *testing.T) {
	r := testkit.Rand(t)
	var (
		m                             Matcher // one for all rounds, so that it takes each set as a change
		previous                      Set
		needed, keptOut, mergedRounds int
	)
	for round := range 240 {
		newSource, newPublication, count := workloadOf(t, r, round)
		b, unbounded := Builder{MaxBytes: 80 + r.IntN(30*count)}, Builder{}
		sources := make([]source, count)
		for i := range sources {
			sources[i] = newSource(r)
			b.Add(sources[i].pattern, sources[i].bounds...)
			if unbounded.Add(sources[i].pattern, sources[i].bounds...); r.IntN(count) == 0 {
				b.Set()
			}
		}
		merged, exact := b.Set(), unbounded.Set()
		if len(encode(merged)) > b.MaxBytes {
			t.Fatalf("%d bytes, over the bound of %d", len(encode(merged)), b.MaxBytes)
		}
		if !merged.Equal(exact) && !merged.IsEverything() {
			mergedRounds++
		}
		send := newSource(r).pattern
		asked, both, old := matcherOf(exact.Overlapping(send)), matcherOf(Union(exact, previous)), matcherOf(previous)
		covered, unmerged := merged.covers(previous), matcherOf(exact)
		m.Use(merged)
		for range 60 {
			data := newPublication(r)
			if old.Match(data) && (!both.Match(data) || covered && !m.Match(data)) {
				t.Fatalf("%s is selected by %q, but not with %q or by %q", data, previous.texts, exact.texts, merged.texts)
			}
			i := slices.IndexFunc(sources, func(s source) bool { return s.needs(data) })
			if i < 0 {
				if !m.Match(data) {
					keptOut++
				}
				continue
			}
			if needed++; !m.Match(data) || !unmerged.Match(data) || !both.Match(data) || send.Selects(data) && !asked.Match(data) {
				t.Fatalf("%s is needed by %s %v, and dropped\nexact  %q\nmerged %q\nsend   %s", data, sources[i].pattern, sources[i].bounds, exact.texts, merged.texts, send)
			}
		}
		if next, err := previous.Apply(Diff(previous, merged)); err != nil || !next.Equal(merged) {
			t.Fatalf("the difference from %q to %q gives %q, %v", previous.texts, merged.texts, next.texts, err)
		}
		previous = merged
	}
	if needed < 1000 || keptOut < 1000 || mergedRounds < 20 {
		t.Errorf("too little was tried: %d publications needed, %d kept out, %d sets merged", needed, keptOut, mergedRounds)
	}
}

func TestAnOlderFilterAndATokensKeepTheirMeaning(t *testing.T) {
	for text, data := range map[string]string{
		"[t, after, 2030-01-01]": `{"t":100000000000000}`,
		"[lower(a.b), eq, X]":    `{"lower(a":{"b)":"X"}}`,
		"[lower(a), eq, X]":      `{"lower(a)":"X"}`,
		"[a, str-prefix, (x,y)]": `{"a":"(x,y)"}`,
		"[*, isAbsent]":          `{"a":1}`,
	} {
		p, err := language.ParseAt(text, level.First)
		if err != nil {
			continue // it was refused then
		}
		if !p.Selects([]byte(data)) || !matcherOf(interestOf(p)).Match([]byte(data)) {
			t.Errorf("%s: selects %v, and its interest is %q", text, p.Selects([]byte(data)), interestOf(p).texts)
		}
	}
	bound, err := language.ParseBound("[lower(a), eq, x][tenant, eq, 1]", level.Rules)
	if err != nil {
		t.Fatal(err)
	}
	var b Builder
	b.Add(mustParse(t, "[n, eq, $N] -> [n, >, $N]"), bound)
	if m := matcherOf(b.Set()); !m.Match([]byte(`{"a":"X","lower(a)":"y","tenant":1}`)) || m.Match([]byte(`{"a":"X","tenant":2}`)) {
		t.Errorf("the interest within a token's filter is %q", b.Set().texts)
	}
}

func TestACrowdOfAlertsStillKeepsOutOtherKeys(t *testing.T) {
	for name, key := range map[string]func(*rand.Rand) string{
		"symbols": func(r *rand.Rand) string { return fmt.Sprintf(`"S%05X"`, r.IntN(1<<20)) },
		"ids":     func(r *rand.Rand) string { return fmt.Sprintf(`"x%016x%016x"`, r.Uint64(), r.Uint64()) },
		"numbers": func(r *rand.Rand) string { return fmt.Sprint(r.Int64N(10)*1e16 + r.Int64N(1e14)) },
	} {
		// A twentieth of the alerts that the benchmark has, in a twentieth of the room.
		r, b := testkit.Rand(t), Builder{MaxBytes: MaxBytes / 20}
		b.Add(mustParse(t, "[class, eq, halt][reason, eq, news]"))
		keys := make([]string, 5000)
		for i := range keys {
			keys[i] = key(r)
			b.Add(mustParse(t, fmt.Sprintf("[class, eq, quote][key, eq, %s][price, %s, %d]", keys[i], []string{"<", ">"}[i%2], 1+r.IntN(99))))
		}
		s := b.Set()
		m, strangers := matcherOf(s), 0
		for i, k := range keys {
			if !m.Match(fmt.Appendf(nil, `{"class":"quote","key":%s,"price":%d}`, k, i%2*100)) {
				t.Fatalf("%s: %s is dropped", name, k)
			}
			if name == "numbers" {
				k = fmt.Sprint(r.Int64N(1e17))
			} else {
				k = key(r)
			}
			if m.Match(fmt.Appendf(nil, `{"class":"quote","key":%s,"price":50}`, k)) {
				strangers++
			}
		}
		if len(encode(s)) > b.MaxBytes || strangers > len(keys)/20 || !slices.Contains(s.texts, "[class, eq, halt][reason, eq, news]") {
			t.Errorf("%s: %d filters of %d bytes let in %d of %d others", name, s.Len(), len(encode(s)), strangers, len(keys))
		}
		b.Add(mustParse(t, "[class, eq, quote][key, eq, new][price, >, 5]"))
		if d := Diff(s, b.Set()); d.Added.Len() != 1 || !b.Set().covers(s) || s.covers(b.Set()) {
			t.Errorf("%s: one more alert adds %d filters and removes %d", name, d.Added.Len(), d.Removed.Len())
		}
	}
}

func TestACrowdOfTopicFiltersStillKeepsOutOtherTopics(t *testing.T) {
	r, b := testkit.Rand(t), Builder{MaxBytes: MaxBytes / 20}
	device := func() string { return fmt.Sprintf("d/%016x%016x", r.Uint64(), r.Uint64()) }
	devices := make([]string, 5000)
	for i := range devices {
		devices[i] = device()
		b.Add(mustParse(t, "[topic, topic-filter, "+devices[i]+"/+/#]"))
	}
	m, strangers := matcherOf(b.Set()), 0
	for _, d := range devices {
		if !m.Match([]byte(`{"topic":"` + d + `/a"}`)) {
			t.Fatalf("%s is dropped", d)
		}
		if m.Match([]byte(`{"topic":"` + device() + `/a"}`)) {
			strangers++
		}
	}
	if strangers > len(devices)/20 {
		t.Errorf("%d of %d others are let in", strangers, len(devices))
	}
}

func TestAListAtTheLimitOfTheLanguageIsKept(t *testing.T) {
	items := make([]string, language.MaxListItems)
	for i := range items {
		items[i] = fmt.Sprintf("a+%03x", i%4096) // each needs quotes when it is printed
		if i >= 4096 {
			items[i] = fmt.Sprintf("%c+%03x", 'a'+i/4096, i%4096)
		}
	}
	m := matcherOf(setOf(t, "[k, in, ("+strings.Join(items, ",")+")]"))
	if !m.Match([]byte(`{"k":"c+001"}`)) || m.Match([]byte(`{"k":"d+001"}`)) {
		t.Error("the list was not kept as it was")
	}
}

func TestAStrangersSetIsBounded(t *testing.T) {
	many, long := make([]string, MaxFilters+1), make([]string, 20)
	for i := range many {
		many[i] = fmt.Sprintf("[a, matches, '%05d.{1000}']", i)
	}
	for i := range long {
		long[i] = strings.Repeat("x", 60_000+i)
	}
	for name, texts := range map[string][]string{"many": many, "long": long, "unsorted": {"b", "a"}, "repeated": {"a", "a"}} {
		if r := codec.NewReader(encode(Set{texts})); Read(r).Len() != 0 || r.Err() == nil {
			t.Errorf("%s: it was read", name)
		}
	}
	for name, texts := range map[string][]string{"too heavy to compile": many[:MaxFilters], "too slow to run": {`[a, matches, '.{900}\d']`}, "unreadable": {"[a, from-a-later-release, 1]"}} {
		if !matcherOf(Set{texts}).Match([]byte(`{"a":"` + strings.Repeat("b", 2000) + `"}`)) {
			t.Errorf("%s: it is not taken for everything", name)
		}
	}
	a, full := setOf(t, "[a, eq, 1]"), Set{many[:MaxFilters]}
	for name, c := range map[string]struct {
		Set
		Difference
	}{"absent": {Set{}, Difference{Removed: a}}, "present": {a, Difference{Added: a}}, "full": {full, Difference{Added: a}}} {
		if _, err := c.Apply(c.Difference); err == nil {
			t.Errorf("%s: the difference was applied", name)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(encode(setOf(f, "[a, in, (1, b)][b, >, 2]", "not {[a, eq, 1]}", "[lower(c), str-prefix, (a, b)]")), `{"a":1,"b":3}`)
	f.Add(encode(Set{[]string{"[a, eq, $X]", "[b, eq, 1] || [c, eq, 1]"}}), `{"c":1}`)
	f.Fuzz(func(t *testing.T, encoded []byte, text string) {
		s := Read(codec.NewReader(encoded))
		b := Builder{MaxBytes: 150}
		b.AddSet(s)
		data, err := publication.AppendJSON(nil, []byte(text))
		if err != nil {
			return
		}
		for _, text := range s.texts {
			if p, err := language.Parse(text); (err != nil || p.Selects(data)) && (!matcherOf(s).Match(data) || !matcherOf(b.Set()).Match(data)) {
				t.Errorf("%s is dropped by %q or by %q", data, s.texts, b.Set().texts)
			}
		}
	})
}

// interestOf returns the interest of some patterns.
func interestOf(patterns ...*language.Pattern) Set {
	var b Builder
	for _, p := range patterns {
		b.Add(p)
	}
	return b.Set()
}

// covers reports whether s is known to select all that other does. It may parse both.
func (s Set) covers(other Set) bool {
	if other = other.without(s); other.Len() == 0 || s.IsEverything() {
		return true
	}
	var x coverIndex
	for _, f := range s.parse() {
		x.add(f)
	}
	return !slices.ContainsFunc(other.parse(), func(f *filter) bool { return !x.coversJointly(f.row) })
}
