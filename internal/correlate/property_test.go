package correlate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/testkit"
)

func describe(events []publication.Event) string {
	var b strings.Builder
	for _, e := range events {
		fmt.Fprintf(&b, "%d at %d: %s\n", e.Position, e.Time/second, e.Data)
	}
	return b.String()
}

func summarize(outputs []Output) string {
	var b strings.Builder
	for _, o := range outputs {
		fmt.Fprintf(&b, "\n\t%v %s%s %d %d %d %s", positions(o), o.Variables, o.Values, o.Time-epoch, o.MatchTime-epoch, o.Window, o.Gap)
	}
	return b.String()
}

func checkOutputs(t *testing.T, about any, events []publication.Event, got, want []Output) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		same := 0
		for same < min(len(got), len(want)) && reflect.DeepEqual(got[same], want[same]) {
			same++
		}
		t.Fatalf("%s\n%safter %d that agree, got:%s\nwant:%s", about, describe(events), same, summarize(got[same:]), summarize(want[same:]))
	}
}

// play runs a whole stream, and calls between before each publication and at the end.
func play(t testing.TB, p *language.Pattern, events []publication.Event, until int64, between func(d *driver, next int64)) *driver {
	d := newDriver(t, p)
	for _, e := range events {
		between(d, e.Time)
		d.offer(e)
	}
	between(d, until)
	d.finish(until)
	return d
}

func undisturbed(*driver, int64) {}

// dawdle advances to some moment before the next publication.
func dawdle(r *rand.Rand, d *driver, next int64) {
	d.advance(d.now + pick(r, 0, r.Int64N(next-d.now+1), next-d.now))
}

// inReferenceOrder sorts outputs by clock, with the gaps last and unworded.
func inReferenceOrder(p *language.Pattern, outputs []Output) []Output {
	outputs = slices.Clone(outputs)
	group := func(o Output) string {
		if o.Gap != "" {
			return "~"
		}
		key, _ := clockOf(p, o.Events[0])
		return key
	}
	slices.SortStableFunc(outputs, func(a, b Output) int { return strings.Compare(group(a), group(b)) })
	for i, o := range outputs {
		if strings.Contains(o.Gap, "left out") {
			outputs[i].Gap, outputs[i].LeftOut = "left out", nil
		}
	}
	return outputs
}

// playToEnd is play for an input that may be a file.
func playToEnd(t testing.TB, p *language.Pattern, events []publication.Event, until int64, end ending) *driver {
	d := newDriver(t, p)
	for _, e := range events {
		if d.offer(e); end != endOfFile || p.By == nil {
			continue
		}
		if instant, ok := OwnTime(p.By.Path, p.Instants(), e.Data); ok && !IsAhead(instant, e.Time) {
			d.input.Reset(e)
			d.engine.Overhear(&d.input, instant)
		}
	}
	if end == runningOut {
		d.engine.RunOut()
	}
	d.finish(until)
	return d
}

func TestAgreesWithBruteForce(t *testing.T) {
	r, matches := testkit.Rand(t), 0
	rounds := roundsOf(3500)
	for range rounds {
		size := pick(r, 2, 3, 3, 4, 5)
		k, options := randomSubscription(r, size)
		p, end := parse(t, k.write(nil)+options), pick(r, endOfRange, endOfFile, runningOut)
		if released, err := language.ParseAt(k.write(nil)+options, level.First); err == nil && !p.NeedsRules && r.IntN(3) == 0 {
			p, end = released, endOfRange
		}
		length := 90 / (size + 2)
		if p.Having != nil {
			length = 70
		}
		events, until := randomStream(r, length)
		want, stats := referenceOutputs(p, events, until, end)
		d := playToEnd(t, p, events, until, end)
		checkOutputs(t, fmt.Sprintf("%s, level %d, ending %d", p, p.Level, end), events, inReferenceOrder(p, d.outputs), want)
		if !slices.IsSortedFunc(d.outputs, func(a, b Output) int { return cmp.Compare(a.Time, b.Time) }) {
			t.Fatalf("%s\n%slog time runs backwards:%s", p, describe(events), summarize(d.outputs))
		}
		got := d.engine.Stats()
		// The reference holds everything, so what is held is checked against a recount.
		if d.restart(); d.engine.Stats() != got {
			t.Fatalf("%s\n%scounted %+v, and after a restart %+v", p, describe(events), got, d.engine.Stats())
		}
		if got.Holding, got.HoldingBytes = 0, 0; got != stats {
			t.Fatalf("%s\n%scounted %+v, want %+v", p, describe(events), got, stats)
		}
		matches += len(want)
	}
	if matches < rounds {
		t.Errorf("only %d matches were compared", matches)
	}
}

// Lists must be long before their comparisons are sifted.
func TestLongListsAgreeWithBruteForce(t *testing.T) {
	r := testkit.Rand(t)
	for _, text := range []string{
		"A(n=N) -> B(n>N) once", "A(n<N) -> B(n=N)", "A(n=N) -> B(n!=N) once", "A(n=N) && B(n<N) within 9m",
		"A(n=N) -> {[t,eq-ignore-case,b][n,after,$N]}", "A(n=N) -> {[t,eq-ignore-case,b][n,not <=,$I$N]} once",
		"{[t,eq-ignore-case,a][n,str-lt,$N]} -> B(n=N) once", "B(n=N) -> !A(n>N) within 10m",
		"A(n=N) -> B(n<N) once", "A(n=N) -> {[t,eq-ignore-case,b][n,>=,$N * 1.01]} once", "A(n=N) -> {[t,eq-ignore-case,b][n,eq,$N - 30]}",
		"{[t,eq-ignore-case,a][n,eq,$N + 30]} -> B(n=N)", "A(n=N) -> {[t,eq-ignore-case,b][n,<,9000 - $I$N]} once", "!A(n<N) -> B(n=N) within 10m",
		"A(n=N) -> {[t,eq-ignore-case,b][n,>,abs($N - 4800) * 99]} once",
	} {
		var events []publication.Event
		for i := range 800 {
			kind, n := "A", fmt.Sprint(5000-i+r.IntN(3))
			if i%40 == 7 {
				kind = "B"
			}
			if r.IntN(100) == 0 || kind == "B" && r.IntN(2) == 0 {
				n = pick(r, fmt.Sprint(4000+r.IntN(1100)), "4700.5", `"x"`, `"y"`, "[4500,4900]", `"1970-01-01 01:18"`)
			}
			if i == 700 || i == 727 {
				n = map[string]string{"A": `"x"`, "B": `"y"`}[kind]
			}
			if i == 767 {
				n = "4700.5" // well above the latest, whatever the seed
			}
			data := fmt.Appendf(nil, `{"t":%q,"n":%s}`, kind, n)
			events = append(events, publication.Event{Position: uint64(i + 1), Time: epoch + int64(i)*second, Data: data})
		}
		p, until := parse(t, shorthand(text)), epoch+2000*second
		want, _ := referenceOutputs(p, events, until, endOfRange)
		if len(want) == 0 {
			t.Errorf("%s: nothing to compare", text)
		}
		checkOutputs(t, p, nil, play(t, p, events, until, undisturbed).outputs, want)
	}
}

func TestAdvancingAndRestartingAlterNothing(t *testing.T) {
	r := testkit.Rand(t)
	for range roundsOf(1000) {
		k, options := randomSubscription(r, 4)
		p := parse(t, k.write(nil)+options)
		events, until := randomStream(r, 30)
		var states [][]byte
		want := play(t, p, events, until, func(d *driver, next int64) {
			if due, ok := d.engine.Due(); ok && due <= next {
				d.advance(next)
			}
			states = append(states, d.engine.AppendState(nil, nil))
		})
		got := play(t, p, events, until, func(d *driver, next int64) {
			for range 2 {
				if dawdle(r, d, next); r.IntN(4) == 0 {
					d.restart()
				}
			}
			if d.advance(next); !bytes.Equal(d.engine.AppendState(nil, nil), states[0]) {
				t.Fatalf("%s\n%sthe state differs after %d", p, describe(events), d.position)
			}
			states = states[1:]
		})
		checkOutputs(t, p, events, got.outputs, want.outputs)
	}
}

// A feed that runs out of its slice stops between any two steps, and may be saved there.
func TestPausingAltersNothing(t *testing.T) {
	r := testkit.Rand(t)
	for range roundsOf(1000) {
		k, options := randomSubscription(r, 4)
		p := parse(t, k.write(nil)+options)
		events, until := randomStream(r, 30)
		limit := pick[int64](r, 0, 0, 1500, 4000)
		var runs [2][]Output
		for i, restarts := range []bool{false, true} {
			d := newDriver(t, p)
			settle := func(now int64) {
				for did := true; did; d.outputs, did = d.engine.Step(now, d.outputs) {
					if restarts && r.IntN(6) == 0 {
						d.restartByReference()
					}
					d.engine.Limit(limit, 0)
				}
			}
			for _, e := range events {
				if settle(e.Time); termsOf(p)(e) != nil {
					d.input.Reset(e)
					d.outputs = d.engine.Accept(&d.input, termsOf(p)(e), d.outputs)
				}
				if settle(e.Time); limit > 0 && d.engine.HoldingBytes() > limit {
					t.Fatalf("%s holds %d bytes, past its limit of %d", p, d.engine.HoldingBytes(), limit)
				}
			}
			settle(until)
			d.engine.EndInput(until)
			settle(until)
			d.finish(until)
			runs[i] = d.outputs
		}
		if checkOutputs(t, p, events, runs[1], runs[0]); limit == 0 {
			checkOutputs(t, p, events, runs[0], play(t, p, events, until, undisturbed).outputs)
		}
	}
}

// underNames rewrites the variables of outputs with their names mapped, in sorted order.
func underNames(t *testing.T, outputs []Output, names *strings.Replacer) []Output {
	outputs = slices.Clone(outputs)
	for i, o := range outputs {
		outputs[i].LeftOut = nil // it names variables, and Gap says the rest
		var variables map[string]any
		if outputs[i].Values = []byte(names.Replace(string(o.Values))); o.Variables == nil {
			continue
		}
		err := json.Unmarshal([]byte(strings.ReplaceAll(names.Replace(string(o.Variables)), `"true"`, "true")), &variables)
		if err != nil {
			t.Fatal(err)
		}
		outputs[i].Variables = fmt.Append(nil, variables)
	}
	return outputs
}

func TestAnEquivalentFilterChangesNothing(t *testing.T) {
	r, same := testkit.Rand(t), strings.NewReplacer()
	rename, back := strings.NewReplacer("X", "Y", "Y", "Z", "Z", "X"), strings.NewReplacer("Y", "X", "Z", "Y", "X", "Z")
	for range roundsOf(2000) {
		k, options := randomSubscription(r, 4)
		versions := []*language.Pattern{parse(t, k.write(nil)+options), parse(t, rename.Replace(k.write(r)+options))}
		events, until := randomStream(r, 24)
		want := underNames(t, play(t, versions[0], events, until, undisturbed).outputs, same)
		if !reflect.DeepEqual(want, underNames(t, play(t, versions[1], events, until, undisturbed).outputs, back)) {
			// Where a set fits in two ways, the order of the text decides its variables.
			versions[1] = parse(t, rename.Replace(k.write(nil)+options))
		}
		var got []Output
		collect := func(d *driver) {
			got, d.outputs = append(got, underNames(t, d.outputs, map[bool]*strings.Replacer{true: same, false: back}[d.pattern == versions[0]])...), nil
		}
		collect(play(t, versions[0], events, until, func(d *driver, next int64) {
			if r.IntN(4) == 0 {
				dawdle(r, d, next)
				collect(d)
				d.change(pick(r, versions...))
			}
		}))
		checkOutputs(t, fmt.Sprint(versions[0], "\n", versions[1]), events, got, want)
	}
}

func countSets(outputs []Output) map[string]int {
	counts := map[string]int{}
	for _, o := range outputs {
		if o.Gap == "" {
			counts[fmt.Sprint(positions(o))]++
		}
	}
	return counts
}

// relatedPatterns returns two that often select the same sets.
func relatedPatterns(r *rand.Rand) (old, next string) {
	for {
		s := sketcher{r, false, r.IntN(2) == 0}
		a, aCloses := s.root(3)
		b, bCloses, basis := a, aCloses, ""
		switch r.IntN(4) {
		case 0:
			b, bCloses = s.root(3)
		case 1:
			b, bCloses = sketch{operator: "->", parts: []sketch{a, s.absence()}}, true
		default:
			basis = randomBasis(r, a.hasOneKey())
		}
		old, next = a.write(nil)+randomWindow(r, aCloses)+basis, b.write(r)+randomWindow(r, bCloses)+basis
		if r.IntN(2) == 0 {
			old, next = next, old
		}
		if accepted(old) && accepted(next) {
			return old, next
		}
	}
}

// changeAfter changes the filter once, some time after a position, and then restarts.
func changeAfter(r *rand.Rand, position int, next *language.Pattern) func(*driver, int64) {
	return func(d *driver, before int64) {
		if d.position == uint64(position) {
			dawdle(r, d, before)
			d.change(next)
			d.restart()
		}
	}
}

func TestWhatBothFiltersMatchIsDeliveredOnce(t *testing.T) {
	r, shared := testkit.Rand(t), 0
	rounds := roundsOf(2500)
	for range rounds {
		oldText, nextText := relatedPatterns(r)
		old, next := parse(t, oldText), parse(t, nextText)
		events, until := randomStream(r, 16)
		byOld := countSets(play(t, old, events, until, undisturbed).outputs)
		byNext := countSets(play(t, next, events, until, undisturbed).outputs)
		position := r.IntN(len(events) + 1)
		got := countSets(play(t, old, events, until, changeAfter(r, position, next)).outputs)
		for set := range byOld {
			shared += byNext[set]
			if got[set] > 1 || got[set] < byNext[set] {
				t.Fatalf("%s\n%s\n%schanged after %d, %s came %d times", old, next, describe(events), position, set, got[set])
			}
		}
	}
	if shared < rounds {
		t.Errorf("only %d matches were compared", shared)
	}
}

func TestUsedPublicationsStayUsed(t *testing.T) {
	r := testkit.Rand(t)
	for range roundsOf(1000) {
		oldText, nextText := relatedPatterns(r)
		old, next := parse(t, oldText+" once"), parse(t, nextText+pick(r, "", " once"))
		events, until := randomStream(r, 20)
		position, used := r.IntN(len(events)), map[uint64]bool{}
		change := changeAfter(r, position, next)
		d := play(t, old, events, until, func(d *driver, before int64) {
			if d.pattern == old {
				d.advance(before)
				for _, o := range d.outputs {
					for _, e := range o.Events {
						used[e.Position] = true
					}
				}
				d.outputs = nil
			}
			change(d, before)
		})
		for _, o := range d.outputs {
			if slices.ContainsFunc(positions(o), func(p uint64) bool { return used[p] }) {
				t.Fatalf("%s\n%s\n%schanged after %d, %v uses one again", old, next, describe(events), position, positions(o))
			}
		}
	}
}

func TestQuietPeriodsKeepRunning(t *testing.T) {
	r := testkit.Rand(t)
	for range roundsOf(1000) {
		var versions []*language.Pattern
		for _, name := range []string{"$X", pick(r, "$X", "$W")} {
			var text string
			for {
				k, closes := sketcher{r, true, true}.root(3)
				text = strings.ReplaceAll(k.write(nil), "[j,eq,$X]", "") + randomWindow(r, closes) + " quiet 5s per $X"
				if text = strings.ReplaceAll(text, "$X", name); accepted(text) {
					versions = append(versions, parse(t, text))
					break
				}
			}
		}
		events, until := randomStream(r, 24)
		last := map[publication.Value]int64{}
		outputs := play(t, versions[0], events, until, changeAfter(r, r.IntN(len(events)), versions[1])).outputs
		for _, o := range outputs {
			key := publication.ValueOf(publication.Field(o.Events[0].Data, "k"))
			if at, ok := last[key]; ok && o.Time-at < 5*second {
				t.Fatalf("%s\n%s\n%s%v broke a quiet period:%s", versions[0], versions[1], describe(events), positions(o), summarize(outputs))
			}
			last[key] = o.MatchTime
		}
	}
}

func TestWindowsAreInheritedAtAChange(t *testing.T) {
	r, atChange := testkit.Rand(t), 0
	const rounds = 400
	for range rounds {
		per, attribute := pick(r, "", " per $X"), pick(r, "[n,", "[v,")
		version := func() *language.Pattern {
			k, having := randomAggregate(r, per)
			filter := strings.NewReplacer("[n,", attribute, "[v,", attribute).Replace(k.write(nil))
			return parse(t, filter+having+randomWindow(r, true)+" quiet 2s")
		}
		events, until := randomStream(r, 30)
		d := newDriver(t, version())
		want, about := (&reference{pattern: d.pattern}).newTally(), d.pattern.String()
		for i, e := range events {
			if r.IntN(8) == 0 {
				dawdle(r, d, e.Time)
				before := len(d.outputs)
				d.change(version())
				d.restart()
				want.change(d.pattern, d.now)
				about += fmt.Sprintf("\nafter %d, at %d: %s", d.position, d.now-epoch, d.pattern)
				atChange += len(d.outputs) - before
			}
			d.offer(e)
			want.taken = append(want.taken, timed{Event: e, at: e.Time})
			want.arrive(i)
		}
		d.finish(until)
		want.passTime(until)
		checkOutputs(t, about, events, d.outputs, want.outputs)
	}
	if atChange < rounds/8 {
		t.Errorf("only %d keys fired at a change", atChange)
	}
}

// roundsOf shortens a property test for the race detector, as an engine has one goroutine.
func roundsOf(full int) int {
	if testing.Short() {
		return full / 5
	}
	return full
}
