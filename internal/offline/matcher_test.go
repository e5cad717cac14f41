package offline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/correlate"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/testkit"
)

var now = time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC).UnixNano()

func newMatcher(t testing.TB, patterns ...string) *Matcher {
	t.Helper()
	m := New(now)
	for i, text := range patterns {
		p, err := language.Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if number := m.Add(p); number != i {
			t.Fatalf("pattern %d got the number %d", i, number)
		}
	}
	return m
}

func offerAll(t *testing.T, m *Matcher, body []byte, o input.Options, emit func(*Match)) {
	t.Helper()
	err := input.Each(body, o, func(data []byte) error {
		m.Offer(data, emit)
		return nil
	})
	if err != nil {
		t.Fatalf("%.200s: %v", body, err)
	}
}

func positions(m *Match) (all []uint64) {
	for _, e := range m.Events {
		all = append(all, e.Position)
	}
	return all
}

func TestConformance(t *testing.T) {
	for _, name := range []string{"padres", "corrections", "extensions"} {
		lines, err := os.ReadFile(filepath.Join("..", "..", "testdata", "conformance", name+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(lines) {
			var c struct {
				Filter       string
				Publications []string
				Matches      [][]uint64
				Refused      bool
			}
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatal(err)
			}
			if c.Refused {
				continue // the parser's tests have these
			}
			var got [][]uint64
			m, collect := newMatcher(t, c.Filter), func(m *Match) {
				if m.Gap == "" {
					got = append(got, positions(m))
				}
			}
			for _, text := range c.Publications {
				offerAll(t, m, []byte(text), input.Options{}, collect)
			}
			if m.Finish(collect); !slices.EqualFunc(got, c.Matches, slices.Equal) {
				t.Errorf("%s on %q: got %v, want %v", c.Filter, c.Publications, got, c.Matches)
			}
		}
	}
}

func TestEarthquakesNewestFirst(t *testing.T) {
	body, err := os.ReadFile(testkit.Shared(t, "data/earthquakes.json"))
	if err != nil {
		t.Fatal(err)
	}
	m := newMatcher(t, "{[properties.net,eq,$N][properties.mag,>=,4]} * 3 within 1h by properties.time late 8d", "[properties.mag, >=, 4.5]")
	var counts [2]int
	count := func(m *Match) { counts[m.Pattern]++ }
	offerAll(t, m, body, input.Options{Records: "features"}, count)
	if m.Finish(count); counts != [2]int{13, 85} {
		t.Errorf("got %v matches, want 13 and 85", counts)
	}
}

func TestPatternsShareOneInput(t *testing.T) {
	m := newMatcher(t, "{[a,eq,$X]} -> {[b,eq,$X]} by ts", "{[a,>,0]} || {[a,<,5]}", "{[a,eq,$X][_start_time,eq,2099-01-01]}")
	var got []string
	collect := func(m *Match) {
		got = append(got, fmt.Sprintf("%d.%d@%d%v%s", m.Pattern, m.Seq, m.Position, positions(m), m.Variables))
	}
	offerAll(t, m, []byte(`{"b":1,"ts":101} {"a":1,"ts":100} {"a":2,"ts":50} {"b":2} {"b":2,"ts":9e10}`), input.Options{}, collect)
	if stats, want := m.Stats(), (correlate.Stats{Holding: 2, Late: 1, Unreadable: 1, Future: 1}); stats != want {
		t.Errorf("got %+v, want %+v", stats, want)
	}
	m.Finish(collect)
	want := []string{"1.1@2[2]", `2.1@2[2]{"X":1}`, "0.1@3[]", "1.2@3[3]", `2.2@3[3]{"X":2}`, `0.2@5[2 1]{"X":1}`, "0.3@5[]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhereTheEndOfAFileLeavesTheClock(t *testing.T) {
	const silence = "[t,eq,A][h,eq,$H] -> ![t,eq,B][h,eq,$H] within 10s"
	for _, c := range []struct{ pattern, file, finished, closed string }{
		{silence + " by ts", `{"t":"A","h":1,"ts":0} {"ts":10}`, "[]", "[[1]]"},
		{silence + " by ts", `{"t":"A","h":1,"ts":0} {"ts":11}`, "[[1]]", "[[1]]"},
		{silence + " by ts", `{"ts":11} {"t":"A","h":1,"ts":0}`, "[[2]]", "[[2]]"},
		{silence + " by ts", `{"t":"A","h":1,"ts":0} {"ts":9e9} {"ts":"soon"}`, "[]", "[[1]]"},
		{silence + " by ts per $H", `{"t":"A","h":1,"ts":1} {"t":"A","h":2,"ts":0} {"h":1,"ts":12}`, "[[1]]", "[[2] [1]]"},
		{silence + " by ts per $H", `{"h":1,"ts":11} {"t":"A","h":1,"ts":0}`, "[[2]]", "[[2]]"},
		{silence, `{"t":"A","h":1} {"t":"A","h":2} {"t":"B","h":1}`, "[]", "[[2]]"},
		{"[t,eq,A] having count() < 2 within 10s", `{"t":"A"} {"t":"A"}`, "[]", "[[2]]"},
		{"[t,eq,A] having count() < 2 within 10s by ts", `{"t":"A","ts":0} {"t":"A","ts":1} {"t":"A","ts":2}`, "[]", "[[3]]"},
	} {
		for i, end := range []func(*Matcher, func(*Match)){(*Matcher).Finish, (*Matcher).Close} {
			var got [][]uint64
			m, collect := newMatcher(t, c.pattern), func(m *Match) { got = append(got, positions(m)) }
			offerAll(t, m, []byte(c.file), input.Options{}, collect)
			if end(m, collect); fmt.Sprint(got) != []string{c.finished, c.closed}[i] {
				t.Errorf("%s on %s, closed %t: got %v", c.pattern, c.file, i == 1, got)
			}
		}
	}
}

func TestPlainMatchesAllocateNothing(t *testing.T) {
	m, matches := newMatcher(t, "[a,eq,1]", "{[a,>,0]} || {[b,eq,x]}"), 0
	data, count := []byte(`{"a":1,"b":"x"}`), func(*Match) { matches++ }
	if allocations := testing.AllocsPerRun(99, func() { m.Offer(data, count) }); allocations != 0 || matches != 200 {
		t.Errorf("%d matches took %v allocations a publication, want 200 and none", matches, allocations)
	}
}

// Joins and aggregates keep one copy of a publication between them. An aggregate that has it alone reuses an old one's.
func TestCommonMatchesMakeNoGarbage(t *testing.T) {
	const (
		join      = "{[a,eq,1][k,eq,$K]} && {[a,eq,2][k,eq,$K]} within 1s"
		aggregate = "[a,>,0][k,eq,$K] having count() >= 2 per $K within 1s"
	)
	for _, c := range []struct {
		patterns []string
		copies   float64
	}{{[]string{join}, 2}, {[]string{aggregate}, 0}, {[]string{aggregate, join, aggregate}, 2}} {
		const keys, runs = 20, 500
		m, matches, data := newMatcher(t, c.patterns...), 0, make([]byte, 0, 32)
		count := func(*Match) { matches++ }
		key := 0
		allocations := testing.AllocsPerRun(runs, func() {
			for _, start := range [...]string{`{"a":1,"k":`, `{"a":2,"k":`} {
				m.Offer(append(strconv.AppendInt(append(data, start...), int64(key), 10), '}'), count)
			}
			key = (key + 1) % keys
			m.Wait(100 * time.Millisecond)
		})
		if matches <= runs || allocations > c.copies {
			t.Errorf("%s: %d matches, with %v allocations for each two publications", c.patterns, matches, allocations)
		}
	}
}

func TestAggregatesThatHoldOnePublicationShareIt(t *testing.T) {
	const aggregate = "[k,eq,$K] having count() >= 1 per $K within 1s"
	m, copies, matches := newMatcher(t, aggregate, aggregate, aggregate), map[*byte]bool{}, 0
	m.Offer([]byte(`{"k":1}`), func(match *Match) {
		copies[&match.Events[0].Data[0]] = true
		matches++
	})
	if matches != 3 || len(copies) != 1 {
		t.Errorf("%d matches show %d copies, want 3 and 1", matches, len(copies))
	}
}
